import logging
import zlib
from dataclasses import dataclass

import numpy as np
import pytest

from core.base.errors import Problem
from core.base.text.terms import terms
from core.knowledge.documents import indexing
from tests.harness import eventually
from tests.knowledge.documents.looking import sources, sql

SYNONYMS = {"car": "automobil"}


@dataclass
class Model:
    """Knows one synonym, so that a test can tell whether vectors were used."""

    name: str = "small"
    dimensions: int = 32
    calls_left: float = float("inf")
    embedded: int = 0

    async def embed(self, texts, *, max_tokens=256):
        if self.calls_left <= 0:
            raise Problem("embedder_down", "The embedder is down.", "Start it.")
        self.calls_left -= 1
        self.embedded += len(texts)
        vectors = np.full((len(texts), self.dimensions), -0.01, np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for term in terms(text):
                vector[zlib.crc32(SYNONYMS.get(term, term).encode()) % self.dimensions] += 1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.fixture
def use(plain_bot):
    def use(model):
        plain_bot.rewire(embedder=model)
        return model

    return use


def long_text(sections):
    return "\n\n".join(f"# Part {n}\n\n{f'Topic {n} is dull. ' * 15}" for n in range(sections))


async def test_keywords_are_found_before_the_vectors_are_there(plain_bot, chat, use, sweep):
    use(Model())
    ana = await chat()
    await ana.run("docs add --name fleet --text Automobile.", finish_jobs=False)

    early = await ana.run("docs search automobile")
    assert [hit["source"] for hit in early["hits"]] == ["fleet"]
    assert "keyword only" in early["notes"][0]
    assert (await ana.run("docs search car"))["hits"] == []

    await sql(plain_bot, "UPDATE vector_work SET retry_at = now()")  # The job never came back.
    await sweep(plain_bot)

    late = await ana.run("docs search car")
    assert ([hit["source"] for hit in late["hits"]], late["notes"]) == (["fleet"], [])


async def test_filling_goes_on_where_a_failing_embedder_left_it(
    plain_bot, use, write, sweep, caplog
):
    model = use(Model(calls_left=1))
    added = await plain_bot.run(["docs", "add", write("long.md", long_text(100))])
    assert "error" not in added
    assert "The embedder is down" in caplog.text
    degraded = await plain_bot.run("docs search topic 7")
    assert degraded["hits"] and "The embedder is down" in degraded["notes"][0]

    model.calls_left = float("inf")
    await sweep(plain_bot)
    assert model.embedded == 64, "it waits before it tries again"
    await sql(plain_bot, "UPDATE vector_work SET retry_at = now()")
    await sweep(plain_bot)

    assert model.embedded == len(await sql(plain_bot, "SELECT 1 FROM chunks")) > 100


@pytest.mark.parametrize("dimensions", [32, 48])
async def test_a_new_model_never_meets_the_old_vectors(plain_bot, use, write, sweep, dimensions):
    use(Model())
    await plain_bot.run(["docs", "add", write("fleet.md", "Automobile.")])
    assert await sources(plain_bot, "car") == ["fleet.md"]

    use(Model("large", dimensions))
    meanwhile = await plain_bot.run("docs search car")
    await sweep(plain_bot)

    assert meanwhile["hits"] == [] and "keyword only" in meanwhile["notes"][0]
    assert await sources(plain_bot, "car") == ["fleet.md"]
    assert await sql(plain_bot, "SELECT DISTINCT model FROM chunks") == [{"model": "large"}]


@pytest.mark.parametrize("first", ["docs search car", "docs add --text Boats."])
async def test_a_new_model_behind_an_old_name_is_noticed(plain_bot, use, write, first):
    use(Model())
    await plain_bot.run(["docs", "add", write("fleet.md", "Automobile.")])
    use(Model(dimensions=48))

    assert "error" not in await plain_bot.run(first)
    await plain_bot.run("docs sync")

    assert await sources(plain_bot, "car") == ["fleet.md"]


async def test_the_search_that_meets_a_new_model_behind_an_old_name_says_so(plain_bot, use, write):
    use(Model())
    await plain_bot.run(["docs", "add", write("fleet.md", "Automobile.")])
    use(Model(dimensions=48))

    assert "keyword only" in (await plain_bot.run("docs search car"))["notes"][0]


async def test_progress_is_one_message_in_chat_and_lines_in_the_log(
    plain_bot, chat, use, monkeypatch, caplog
):
    use(Model())
    monkeypatch.setattr(indexing, "_STEP_SECONDS", 0)
    caplog.set_level(logging.INFO, "insightgap.progress")

    await (await chat()).run(f"docs add --text {long_text(100)}", thread="17.1")

    (notice,) = await sql(plain_bot, "SELECT * FROM outbox WHERE key LIKE 'vectors:%'")
    assert notice["version"] > 1 and notice["under"] == "17.1"
    assert "is done" in str(notice["message"])
    assert "64 of " in caplog.text


async def test_a_running_bot_fills_in_what_was_added_without_an_embedder(plain_bot, use, write):
    await plain_bot.run(["docs", "add", write("fleet.md", "Automobile.")])
    use(Model())

    async with plain_bot.serving():
        assert await eventually(lambda: sources(plain_bot, "car")) == ["fleet.md"]

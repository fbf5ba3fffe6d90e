"""Whether `docs check` finds 20 contradictions that are planted in a company's handbook.

    python -m tests.benchmarks.contradictions [--lookup] [--held-out] [--out FILE]

The plants are model-labelled, and were written before the check was. Each contradicts a line in other
words, and goes before the middle heading of another document, whatever that section is about. With
INSIGHTGAP_MODEL set, that model judges. `--lookup` puts a stand-in that finds nothing in its place,
which measures only what a model is shown. Every pair is written to `--out`, since those that were not
planted have to be read. The look-up was tuned on these plants. `--held-out` takes 20 later ones.
"""

import argparse
import asyncio
import json
import os
import re
import shutil
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

from core.features.contradictions import check
from tests.benchmarks.drift import holds, record_prompts, records
from tests.benchmarks.vector_cache import CachedEmbedder
from tests.benchmarks.verdicts import SETTINGS
from tests.harness import started
from tests.machine import CACHE, SHARED, temporary_cluster
from tests.standins.model import ModelServer


def plant_in(folder, plants):
    shutil.copytree(
        SHARED / "data/handbook/docs/sourcegraph/content", folder, copy_function=shutil.copyfile
    )
    for plant in plants:
        text = (folder / plant["into"]).read_text("utf-8")
        places = [found.start() for found in re.finditer(r"\n(?=\n##+ )|\Z", text)]
        at = places[len(places) // 2]
        (folder / plant["into"]).write_text(f"{text[:at]}\n\n{plant['text']}\n{text[at:]}", "utf-8")
    return folder


def has_both(text, plant):
    return holds(text, plant["line"]) and holds(text, plant["text"])


async def main(options):
    name = "planted_held_out.jsonl" if options.held_out else "planted_contradictions.jsonl"
    plants = records(Path(__file__).with_name(name))
    check.AT_ONCE = options.at_once
    settings = {key: value for key, value in os.environ.items() if key.startswith(SETTINGS)}
    async with AsyncExitStack() as stack:
        folder = plant_in(
            Path(stack.enter_context(tempfile.TemporaryDirectory())) / "handbook", plants
        )
        url = stack.enter_context(temporary_cluster(durable=False)).url
        if options.lookup:
            model = await stack.enter_async_context(ModelServer())
            settings |= {"OPENAI_BASE_URL": model.url, "INSIGHTGAP_MODEL": "finds-nothing"}
        bot = await stack.enter_async_context(
            started(url, INSIGHTGAP_RUN_MINUTES="120", **settings)
        )
        bot.rewire(embedder=CachedEmbedder(bot.wired.embedder, options.cache))
        added = await bot.run(["docs", "add", folder])
        assert "error" not in added, added["error"]
        chars = sum(len(path.read_text("utf-8")) for path in folder.rglob("*.md"))
        by_channel = record_prompts(bot)
        result = await bot.run(["docs", "check"])
    prompts = [prompt for own in by_channel.values() for prompt in own]
    for pair in (pairs := result["conflicts"]):
        quotes = " ".join(citation["quote"] for citation in pair["citations"])
        pair["planted"] = [n for n, plant in enumerate(plants) if has_both(quotes, plant)]
    apart = [n for n, plant in enumerate(plants) if not any(has_both(p, plant) for p in prompts)]
    found = {n for pair in pairs for n in pair["planted"]}
    print(
        f"{len(prompts)} calls, with {sum(map(len, prompts)) / chars:.2f} times the files' characters\n"
        f"planted pairs that share a prompt: {len(plants) - len(apart)} of {len(plants)}, not {apart}\n"
        f"found (target 16): {len(found)}, not {sorted(set(range(len(plants))) - found)}\n"
        f"other pairs: {sum(not pair['planted'] for pair in pairs)}\n"
        f"{result['usage']} {result['notes']} {result.get('error', '')}"
    )
    options.out.write_text("".join(f"{json.dumps(each)}\n" for each in pairs), "utf-8")
    print(f"The pairs are in {options.out}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lookup", action="store_true")
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--at-once", type=int, default=check.AT_ONCE)
    parser.add_argument("--cache", type=Path, default=CACHE / "benchmark-vectors.sqlite")
    parser.add_argument("--out", type=Path, default=Path(tempfile.gettempdir()) / "pairs.jsonl")
    asyncio.run(main(parser.parse_args()))

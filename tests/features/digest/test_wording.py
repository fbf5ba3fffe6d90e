from dataclasses import replace
from datetime import UTC, datetime

import pytest

from adapters.models.chat import OpenAIChat
from core.base.errors import Problem
from core.base.models.chat import ChatModels, Tier
from core.features.digest.ranking import rank
from core.features.digest.similarity import Candidate, Example, Taste
from core.features.digest.wording import draft_card, extract, subject_of, worded
from core.knowledge.evidence.writing import check_all
from tests.standins.model import ModelServer
from tests.standins.payers import new_payer

NOW = datetime(2026, 3, 2, tzinfo=UTC)
URL = "https://example.org/quill"
TASTE = Taste("vector search, billing", None, (Example("Tuning HNSW indexes", "", None, True),))
TITLE = "Quill: disk-based vector search"
TEXT = (
    "arXiv:2603.00001v1 Announce Type: new\n\nAbstract: Memory is costly at scale. "
    "We introduce Quill, an engine for vector search that keeps its graph on disk. "
    "Experiments show that Quill reduces memory use by 80% at equal recall.\n\n"
    "The post Quill appeared first on Example Blog."
)
DRAFT = {
    "summary": {
        "sentences": [3],
        "text": "Quill is a vector search engine with its graph on disk.",
    },
    "why": {"sentences": [], "text": "It continues your interest in “Tuning HNSW indexes”."},
    "gap": {"sentences": [4], "text": "Memory use falls by 80%, so hosts could be smaller."},
    "next": {"sentences": [], "text": "Benchmark it against your present index."},
}


def ranked(title=TITLE, text=TEXT, taste=TASTE):
    return rank([Candidate(1, title, text, NOW, "Example Blog")], taste, NOW)[0]


def fields(wording):
    return [wording.summary, wording.why, wording.gap, wording.next]


def test_without_a_model_a_card_is_the_items_own_best_sentences():
    wording = extract(ranked(), URL, TASTE)

    assert wording.summary.startswith("We introduce Quill")
    assert "“vector search”" in wording.why
    assert "80% at equal recall" in wording.gap
    assert "Quill" in wording.next
    assert [(each.source, each.quote in TEXT) for each in wording.citations] == [(URL, True)] * 2
    assert not wording.by_model


@pytest.mark.parametrize(
    ("title", "text"),
    [
        (TITLE, ""),
        ("", "Expecting the new Apple TV today."),
        ("数据库发布新版本", "我们今天发布了开源数据库的新版本。查询速度比上一个版本提高了三倍。"),
        ("Long", "word " * 5000),
        ("", "https://example.org/only-a-link"),
    ],
    ids=["title only", "no title", "Chinese", "one endless sentence", "only a link"],
)
@pytest.mark.parametrize("taste", [TASTE, Taste()], ids=["with a taste", "without"])
def test_every_item_gets_four_different_short_fields_and_real_quotes(title, text, taste):
    wording = extract(ranked(title, text, taste), URL, taste)

    assert len(set(fields(wording))) == 4
    assert all(0 < len(field) <= 300 for field in fields(wording))
    assert wording.citations
    assert all(each.quote in f"{title} {text}" for each in wording.citations)


@pytest.mark.parametrize(
    ("title", "text", "named"),
    [
        ("Security release", "This fixes CVE-2026-12345 in the parser.", "CVE-2026-12345 affects"),
        ("Quill v2.1.0", "Breaking change: the old API is gone.", "what v2.1.0 breaks"),
        ("Quill", "Code is at https://github.com/acme/quill.", "https://github.com/acme/quill on"),
        (
            "Outage",
            "The outage hit every region today. All users should rotate keys.",
            "rotate keys",
        ),
        ("How to shrink an index", "Indexes grow over the years.", "Try its method"),
    ],
)
def test_the_next_step_suits_the_kind_of_item(title, text, named):
    assert named in extract(ranked(title, text), URL, TASTE).next


@pytest.mark.parametrize(
    ("title", "text", "subject"),
    [
        ("Bad App Citizens", "Jon Darke wrote this. Jon Darke has a point.", None),
        ("Apps Doubled in Four Years", "Apps are twice as large as four years ago.", None),
        ("Mailer Will Stop Reading Your Post", "It will stop reading post next year.", None),
        ("RNA Editing in Grapes", "RNA editing is common. Heat slows RNA editing.", "RNA editing"),
        ("Shop Plans an ARKit App", "The shop has shown what it built with ARKit.", "ARKit"),
    ],
)
def test_a_subject_is_named_only_if_the_title_and_the_text_agree_on_it(title, text, subject):
    assert subject_of(title, [text]) == subject


@pytest.mark.parametrize(
    "rest",
    [
        "Sponsored by:\n\nAcme improves your sleep and reduces snoring by 50% in a week.",
        "Use code QUILL for 10% off your first order.",
        "In the following report, we delve deeper into what we found.",
    ],
)
def test_adverts_and_signposts_are_not_what_an_item_adds(rest):
    gist = "Quill keeps its whole search graph on a cheap disk."
    wording = extract(
        ranked(text=f"Ana Lee, writing for The Paper:\n\n{gist}\n\n{rest}"), URL, TASTE
    )

    assert [each.quote for each in wording.citations] == [gist]


@pytest.fixture
async def server():
    async with ModelServer() as server:
        yield server


@pytest.fixture
async def written(database, server):
    chat = OpenAIChat(server.url, None)
    models = ChatModels(database, chat, {Tier.FAST: "small", Tier.DEFAULT: "big"})
    payer = await new_payer(database)

    async def written(*replies):
        server.script(*replies)
        draft = await draft_card(models, payer, ranked(), URL, TASTE)
        (checked,) = await check_all(models, payer, [draft])
        return worded(checked, ranked(), URL, TASTE)

    yield written
    await chat.close()


async def test_a_model_writes_the_card_in_one_fast_call_and_code_copies_the_quotes(server, written):
    wording = await written(DRAFT)

    assert fields(wording) == [statement["text"] for statement in DRAFT.values()]
    assert [each.quote[:12] for each in wording.citations] == ["We introduce", "Experiments "]
    assert wording.by_model
    assert [body["model"] for body in server.requests] == ["small"]
    assert TASTE.focus in server.prompts[0]


@pytest.mark.parametrize("field", DRAFT)
@pytest.mark.parametrize(
    "text",
    [
        "Quill vector search is described at https://invented.example/quill.",
        "Quill keeps its graph on disk. Its vector search is 73% faster.",
        'Quill calls its vector search "the fastest ever built".',
        "N/A",
    ],
)
async def test_a_field_with_an_invention_is_extracted_instead(written, field, text):
    wording = await written(DRAFT | {field: {"sentences": [3, 7319], "text": text}})

    assert getattr(wording, field) == getattr(extract(ranked(), URL, TASTE), field)
    assert sum(DRAFT[name]["text"] == getattr(wording, name) for name in DRAFT) == 3


async def test_a_card_of_which_nothing_passed_is_not_credited_to_the_model(written):
    wording = await written({name: {"sentences": [], "text": ""} for name in DRAFT})

    assert wording == extract(ranked(), URL, TASTE)


async def test_a_model_that_gives_no_json_is_a_problem(written):
    with pytest.raises(Problem, match="did not answer in the form"):
        await written("Sure!", "Here you go.")


def test_a_neighbouring_item_names_the_topic_once():
    near = replace(ranked(), kind="adjacent", topic="billing", matched=("billing",))
    assert extract(near, URL, TASTE).why.count("“billing”") == 1

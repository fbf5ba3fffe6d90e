from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.models.local import LocalEmbedder
from core.base.errors import Problem
from core.features.digest.interests import topics_of
from core.features.digest.items import Item
from core.features.digest.ranking import embedding_text, focus_parts, rank, shortlist
from core.features.digest.similarity import Example, RankedItem, Taste, pick

NOW = datetime(2026, 3, 2, tzinfo=UTC)


def items(*titles, source="feed"):
    """Each a day older than the one before."""
    return [Item(n, t, "", NOW - timedelta(days=n), source) for n, t in enumerate(titles)]


def titles(ranked):
    return [each.item.title for each in ranked]


NEWS = items(
    "Sourdough starters in cold kitchens",
    "Bitcoin price swings again",
    "Comparing vector databases for search",
    "Postgres replication lag explained",
    "A bitcoin ledger on Postgres",
)
SAVED = Example("Postgres replication slots", "", None, True)
IGNORED = Example("Sourdough in cold kitchens", "", None, False)


@pytest.mark.parametrize(
    ("focus", "wanted", "unwanted"),
    [
        ("We work on Postgres, Node.js and C++.", ("Postgres", "Node.js", "C++"), ()),
        ("We're interested in robots but not drones or toys", ("robots",), ("drones", "toys")),
        ("- no-code tools\n- billing\nNo crypto", ("no-code tools", "billing"), ("crypto",)),
        ("数据库、网页设计", ("数据库", "网页设计"), ()),
        ("IT", ("IT",), ()),
        (" ", (), ()),
    ],
)
def test_a_focus_is_read_as_its_topics(focus, wanted, unwanted):
    assert (topics_of(focus).wanted, topics_of(focus).unwanted) == (wanted, unwanted)


def test_a_focus_puts_its_topics_first_and_names_them_as_written():
    ranked = rank(NEWS, Taste("Vector Database, postgres; not bitcoin"), NOW)

    assert {each.item.id: each.matched for each in ranked if each.kind == "relevant"} == {
        2: ("Vector Database",),
        3: ("postgres",),
    }
    assert {each.item.id for each in ranked[:2]} == {2, 3}


def test_the_best_of_a_bad_lot_is_not_called_relevant():
    assert {each.kind for each in rank(NEWS, Taste("marine biology"), NOW)} == {"distant"}


def test_a_focus_in_chinese_matches_without_spaces():
    best, _ = rank(items("今天天气很好", "开源数据库的新版本"), Taste("数据库"), NOW)

    assert (best.item.id, best.kind, best.matched) == (1, "relevant", ("数据库",))


def test_with_nothing_to_go_on_the_newest_comes_first():
    ranked = rank(NEWS[::-1], Taste(), NOW + timedelta(days=4000))

    assert [each.item for each in ranked] == NEWS
    assert Taste().basis == "freshness"


def test_one_save_raises_what_is_like_it():
    best = rank(NEWS, Taste(examples=(SAVED,)), NOW)[0]

    assert (best.item.id, best.like, best.kind) == (3, SAVED.title, "relevant")


@pytest.mark.parametrize("focus", ["", "sourdough, vector databases"])
def test_one_ignore_lowers_what_is_like_it(focus):
    ranked = rank(NEWS, Taste(focus, None, (IGNORED,)), NOW)

    assert ranked[0].item.id != 0
    assert [each.item.id for each in ranked if each.unlike] == [0]


def test_a_save_off_the_focus_makes_its_like_adjacent_and_not_relevant():
    ranked = rank(NEWS, Taste("vector databases", None, (SAVED,)), NOW)

    assert [(each.item.id, each.kind) for each in ranked[:2]] == [
        (2, "relevant"),
        (3, "adjacent"),
    ]


@pytest.mark.parametrize("offset", [0, 1.6], ids=["spread out", "all cosines above 0.7"])
async def test_vectors_find_a_topic_in_other_words_whatever_their_scale(offset):
    async def embed(texts):
        try:
            vectors = await LocalEmbedder().embed(texts)
        except Problem:
            pytest.skip("needs the default embedding model in the download cache")
        shifted = np.pad(vectors, ((0, 0), (0, 1)), constant_values=offset)
        return shifted / np.linalg.norm(shifted, axis=1, keepdims=True)

    news = items("Onion soup for winter", "Battery-powered automobiles gain range")
    vectors = await embed([embedding_text(each.title, "") for each in news])
    news = [each._replace(vector=vector) for each, vector in zip(news, vectors, strict=True)]

    best, other = rank(news, Taste("electric cars", await embed(focus_parts("electric cars"))), NOW)

    assert (best.item.id, best.topic, other.kind) == (1, "electric cars", "distant")


def test_a_shortlist_keeps_old_matches_and_a_quiet_source():
    busy = items(*(f"Gossip number {n}" for n in range(50)), "Postgres tuning", "Vector search")
    quiet = Item(99, "A rare post", "", NOW - timedelta(days=400), "quiet")

    kept = shortlist([*busy, quiet], Taste("vector search", None, (SAVED,)), 10, NOW)

    assert len(kept) == 10
    assert {50, 51, 99} <= {each.id for each in kept}


def card(n, title, score, kind="relevant", source=None):
    candidate = Item(n, title, "", NOW, source or f"source{n}")
    return RankedItem(candidate, score, kind)


def test_one_place_in_five_leaves_the_focus():
    ranked = [card(n, f"topic{n}", 0.9 - n / 100) for n in range(12)]
    ranked += [card(20, "near", 0.3, "adjacent"), card(21, "close", 0.2, "adjacent")]
    ranked += [card(22, "far", 0.1, "distant")]

    kinds = [each.kind for each in pick(ranked, 10)]

    assert kinds == [*["relevant"] * 4, "adjacent", *["relevant"] * 4, "distant"]


def test_one_story_told_five_times_takes_one_place():
    same = [card(n, f"Acme buys Globex for billions, says paper{n}", 0.9) for n in range(5)]
    others = [card(n, f"topic{n}", 0.5) for n in range(5, 9)]

    assert [each.item.id for each in pick(same + others, 5)] == [0, 5, 6, 7, 8]


def test_a_busy_source_leaves_room_for_another():
    ranked = [card(n, f"topic{n}", 0.8, source="busy") for n in range(9)] + [card(9, "other", 0.6)]

    assert "other" in titles(pick(ranked, 5))


TEXT = st.lists(
    st.sampled_from(["the", "Postgres", "数据库", "é", ". ", "\n", "not ", "1.2.3", " "])
)
TEXT = TEXT.map("".join)
VECTOR = st.sampled_from([None, *np.eye(2, dtype=np.float32)])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.tuples(TEXT, TEXT, VECTOR), max_size=7),
    TEXT,
    st.lists(st.builds(Example, TEXT, TEXT, VECTOR, st.booleans()), max_size=3),
    st.integers(1, 8),
)
def test_any_items_give_a_full_digest_with_the_best_first(rows, focus, examples, size):
    news = [Item(n, t, x, NOW + timedelta(n), "feed", vector=v) for n, (t, x, v) in enumerate(rows)]
    vectors = np.tile(np.float32([0.6, 0.8]), (len(focus_parts(focus)), 1))
    taste = Taste(focus, vectors, tuple(examples))

    ranked = rank(news, taste, NOW)
    picked = pick(ranked, size)

    assert all(0 <= each.score <= 1 for each in ranked)
    assert len({each.item.id for each in picked}) == len(picked) == min(size, len(news))
    assert picked[:1] == ranked[:1]
    assert len(shortlist(news, taste, size, NOW)) == len(picked)

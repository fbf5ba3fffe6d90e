import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.base.text.sentences import MAX_SENTENCE_CHARS, sentence_spans, sentences


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. Smith paid $3.50 for v2.3.1, e.g. by card.", " 30 people came."],
        ["We keep logs for\n180 days.", " Backups last longer."],
        ["今日は晴れです。", "明日は雨！", "你好？"],
        ["Retention", "\nLogs go after a week."],
        ["1. Stop the server", "\n2. Copy the files"],
        ["| Plan | Price |", "\n| Free | 0 |"],
        ["Team: Toronto Maple Leafs; Stanley Cups won: 13", "\nTeam: Boston Bruins; Cups: 6"],
        ["It goes to $XDG_DATA_HOME/../bin by default.", " Run ./check next."],
        ["Prefer sys._base_executable to os.Path here.", ' Call println!("hi") then.'],
        ["Open security.tf?L1 first.", " Match *.{js,ts} there."],
        ["好吗?", "我很好。"],
        ["Smile 😀 first.", " Then \ud800 go."],
    ],
)
def test_text_is_cut_where_a_reader_would_cut_it(expected):
    assert sentences("".join(expected)) == [sentence.strip() for sentence in expected]


def test_an_endless_sentence_is_cut_between_words():
    pieces = sentences("word " * 1000)

    assert max(map(len, pieces)) <= MAX_SENTENCE_CHARS
    assert {word for piece in pieces for word in piece.split()} == {"word"}


PIECES = [
    "Ab",
    "cd",
    ". ",
    "!",
    "\n",
    "\r\n",
    "\n\n",
    " ",
    '"',
    "(",
    "1.",
    "- ",
    "。",
    "😀",
    "é" * 400,
]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES)).map("".join) | st.text())
def test_sentences_are_slices_in_order_that_lose_only_white_space(text):
    spans = sentence_spans(text)
    offsets = [offset for span in spans for offset in span]

    assert offsets == sorted(offsets)
    assert all(0 < end - start <= MAX_SENTENCE_CHARS for start, end in spans)
    assert "".join("".join(sentences(text)).split()) == "".join(text.split())


def test_an_endless_row_of_marks_is_cut_up_with_nothing_lost():
    text = ".¦" * 2000
    assert "".join(sentences(text)) == text
    assert sentences(f"{text}. It is fast.")[-1].endswith("It is fast.")

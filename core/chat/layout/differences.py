"""Showing how two versions of a passage differ."""

from difflib import SequenceMatcher
from itertools import groupby

from core.chat.message import Span, Text, bold


def marked(text: str, other: str) -> Text:
    """With the words in bold that the other text lacks."""
    own = text.split()
    matches = SequenceMatcher(None, own, other.split(), autojunk=False).get_matching_blocks()
    same = {each.a + step for each in matches for step in range(each.size)}
    spans: list[Span] = []
    for kept, run in groupby(enumerate(own), key=lambda pair: pair[0] in same):
        stretch = " ".join(word for _, word in run)
        spans += [Span(" "), Span(stretch) if kept else bold(stretch)]
    return tuple(spans[1:])

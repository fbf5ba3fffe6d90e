"""Lines: the sentences, table rows and lines of code that are compared, each with its lead-in."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from core.base.text.plain import shorten
from core.base.text.sentences import Excerpt, Sentence
from core.knowledge.search.passages import Passage, even_runs, spans_of

_LEAD_CHARS = 200
_CHANGE_CHARS = 400


@dataclass(frozen=True, slots=True)
class Line(Sentence):
    block: int = 0  # Its block's position in the passage.
    lead: str = ""  # What leads into its list, table or code, or the item that it stands in.


def lines_of(passage: Passage, source: Excerpt) -> list[Line]:
    """`source` says whose they are. A heading is no line: it is the place of those under it."""
    code = tuple((each.start, each.end) for each in passage.blocks if each.kind == "code")
    section = replace(source, text=passage.text, code=code, headings=passage.headings)
    only_headings = all(block.kind == "heading" for block in passage.blocks)
    lines: list[Line] = []
    for at, block in enumerate(passage.blocks):
        if block.kind == "heading" and not only_headings:
            continue
        excerpt = replace(section, where=block.where or source.where)
        above = None if block.parent is None else passage.blocks[block.parent]
        lead = shorten(passage.text[above.start : above.end], _LEAD_CHARS) if above else ""
        lines += [
            Line(excerpt, block.start + start, block.start + end, at, lead)
            for start, end in spans_of(passage.text[block.start : block.end], block.kind)
        ]
    return lines


def changes_in(lines: Iterable[Line]) -> list[str]:
    """The text to look up for each block, or for each part of a long one."""
    changes = []
    for _, of_block in groupby(lines, lambda line: (line.excerpt, line.block)):
        runs: Sequence[Sequence[Line]] = even_runs(
            list(of_block), lambda line: line.end - line.start, _CHANGE_CHARS
        )
        changes += [" ".join([run[0].lead, *(line.text for line in run)]).strip() for run in runs]
    return list(dict.fromkeys(changes))

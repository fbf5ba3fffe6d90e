"""How a checked answer looks: its blocks for people, and its text for scripts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from core.base.chat.message import (
    Block,
    Bullets,
    CodeBlock,
    Footnote,
    Paragraph,
    Span,
    Table,
    Text,
    link,
    with_code,
)
from core.base.text.sentences import Sentence
from core.features.answers.records import quote, reference_to
from core.knowledge.evidence.sources import References
from core.knowledge.evidence.writing import CheckedPart, Kind

_PARAGRAPH_CHARS = 300
_SHORT_QUOTES_CHARS = 400  # In all. Longer ones wait behind Sources.


@dataclass(frozen=True, slots=True)
class Line:
    kind: Kind
    text: str
    marks: tuple[int, ...] = ()
    step: int = 0
    links: tuple[str, ...] = ()

    @property
    def marked(self) -> str:
        return f"{self.text} {''.join(f'[{n}]' for n in self.marks)}".rstrip()

    def plain(self, words: str) -> str:
        """With what tells its kind where there is no layout."""
        if self.kind == "code":
            return f"```\n{self.text}\n```"
        return {"step": f"{self.step}. ", "item": "- "}.get(self.kind, "") + words


def lines_of(parts: Sequence[CheckedPart], references: References) -> list[Line]:
    """A run of parts from one passage has its mark once: after prose, or at the head of a list.

    A part shows all of its marks or none, or one source would seem to say what another does.
    """
    cites = [references.marks(part.cited) for part in parts]
    kinds: list[Kind] = ["text" if part.kind == "judgement" else part.kind for part in parts]
    lines, step, running = [], 0, set[int]()
    for at, (part, kind, own) in enumerate(zip(parts, kinds, cites, strict=True)):
        goes_on = kinds[at : at + 2] == ["text", "text"]
        after_prose = at > 0 and kinds[at - 1 : at + 1] == ["text", "text"]
        shown_nearby = (goes_on and own <= cites[at + 1]) or (own <= running and not after_prose)
        marks = set() if shown_nearby else own
        if own and kind != "code":
            running = running & own | marks
        # Code, or a list under a step, does not end a procedure. Prose between two may.
        restarts = at > 0 and kinds[at - 1] == "text" and parts[at - 1].text.endswith((":", "："))
        step = (1 if restarts else step + 1) if kind == "step" else step
        lines.append(Line(kind, part.text, tuple(sorted(marks)), step, part.links))
    return lines


def text_of(lines: Sequence[Line], *, marks: bool = True) -> str:
    return "\n".join(
        (" " if kind == "text" else "\n").join(
            each.plain(each.marked if marks else each.text) for each in run
        )
        for kind, run in groupby(lines, lambda line: line.kind)
    )


def blocks_of(lines: Sequence[Line]) -> Iterator[Block]:
    for kind, some in groupby(lines, lambda line: line.kind):
        run = list(some)
        match kind:
            case "step" | "item":
                start = run[0].step if kind == "step" else 0
                yield Bullets(tuple(_spans(each.marked, run) for each in run), start)
            case "code":
                yield from (CodeBlock(each.text) for each in run)
            case "row":
                header, *rows = (tuple(each.marked.replace("`", "").split(" | ")) for each in run)
                yield Table(header, tuple(rows))
            case _:
                yield from _paragraphs(run)


def sources_under(references: References, *, quoted: bool) -> list[Block]:
    """A short answer shows its quotes, if they are short too. Any other names its sources."""
    cited = references.numbers
    short = sum(len(each.text) for each in cited) <= _SHORT_QUOTES_CHARS
    if quoted and short and len(cited) <= 2:
        return [block for each, n in cited.items() for block in quote(n, each)]
    sources: dict[tuple[str, str | None], dict[int, Sentence]] = {}
    for each, n in cited.items():
        sources.setdefault((each.excerpt.source, each.excerpt.url), {})[n] = each
    spans = [span for some in sources.values() for span in (Span("\n"), *reference_to(some))]
    return [Footnote(tuple(spans[1:]))] if spans else []


def _paragraphs(run: Sequence[Line]) -> Iterator[Paragraph]:
    words = ""
    for line in run:
        if words and len(words) + len(line.text) > _PARAGRAPH_CHARS:
            yield Paragraph(_spans(words, run))
            words = ""
        words = f"{words} {line.marked}".lstrip()
    yield Paragraph(_spans(words, run))


def _spans(words: str, lines: Sequence[Line]) -> Text:
    """Only an address that a source links to can be clicked, and it shows where it leads."""
    links = {each for line in lines for each in line.links if "://" in each}
    longest_first = "|".join(map(re.escape, sorted(links, key=len, reverse=True)))
    whole = f"({longest_first})(?![!-~]*[0-9A-Za-z])"  # Not where it only begins another address.
    spans: list[Span] = []
    for span in with_code(words):
        pieces = re.split(whole, span.text) if links and span.style == "plain" else [span.text]
        spans += [link(p, p) if at % 2 else Span(p, span.style) for at, p in enumerate(pieces) if p]
    return tuple(spans)

"""A Document as Markdown (CommonMark, with GitHub's tables)."""

import re

from core.artifacts.document import Document
from core.artifacts.layout import Grid, Line, Part, Piece, Reference, Run, lay_out
from core.chat.layout.markdown import inline

_OPENINGS = {"title": "# ", "heading": "## ", "subheading": "### ", "closing": "---\n\n"}
# Code and links are passed over. Elsewhere GitHub would make a link of any bare address.
_BARE_ADDRESS = re.compile(
    r"\\.|(`+).*?(?<!`)\1(?!`)|\[(?:\\.|[^\]\\])*\]\([^)]*\)|(?P<mark>:(?=//)|(?<=www)\.)",
    re.IGNORECASE,
)


def to_markdown(document: Document) -> str:
    written: list[str] = []
    previous = ""
    for piece in lay_out(document):
        gap = "\n" if piece.kind == previous == "reference" else "\n\n"
        written += [gap, _piece(piece)]
        previous = piece.kind
    return "".join(written[1:]) + "\n"


def _piece(piece: Piece) -> str:
    match piece:
        case Reference():
            return f"- [{piece.n}] {_line(piece.line)}"
        case Grid():
            rows = [[_cell(cell) for cell in row] for row in piece.rows]
            rows.insert(1, ["---"] * len(rows[0]))
            return "\n".join(f"| {' | '.join(row)} |" for row in rows)
        case Part(kind="bullets"):
            return "\n".join(f"- {_line(line)}" for line in piece.lines)
        case Part(kind="numbered"):
            return "\n".join(f"{n}. {_line(line)}" for n, line in enumerate(piece.lines, 1))
        case Part(kind="quote"):
            return "\n>\n".join(f"> {_line(line)}" for line in piece.lines)
        case Part():
            return _OPENINGS.get(piece.kind, "") + _line(piece.lines[0])


def _cell(line: Line) -> str:
    # Text comes with its bars escaped, but code does not, and a bar ends a cell even there.
    return re.sub(r"(?<!\\)\|", r"\\|", _line(line))


def _line(line: Line) -> str:
    return " ".join(map(_run, line))


def _run(run: Run) -> str:
    words = _BARE_ADDRESS.sub(lambda m: "\\" * bool(m["mark"]) + m[0], inline(run.spans))
    return f"{words} {''.join(f'[{n}]' for n in run.cites)}".strip()

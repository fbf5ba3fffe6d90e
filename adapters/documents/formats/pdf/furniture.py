"""What is printed around a page's text: running headers, page numbers and line numbers."""

import re
from collections import Counter
from itertools import groupby

from adapters.documents.formats.pdf.runs import Run

_PAGE_NUMBER = re.compile(r"(page|seite|p\.)?[-– ]*\d{1,4}( ?(of|/|von) ?\d+)?[-– ]*", re.I)


def without_furniture(pages: list[list[Run]]) -> list[list[Run]]:
    """A running header stays where it first occurs, since it may say what nothing else does."""
    pages = [_without_line_numbers(runs) for runs in pages]
    margins = [_in_margins(runs) for runs in pages]
    repeats = Counter(key for n, runs in enumerate(margins) for key in {_key(r, n) for r in runs})
    seen = set()
    for number, (runs, margin) in enumerate(zip(pages, margins, strict=True)):
        for run in margin:
            key = _key(run, number)
            running = key in seen and repeats[key] >= max(3, len(pages) / 4)
            if running or (_PAGE_NUMBER.fullmatch(run.text) and len(runs) > 1):
                runs.remove(run)
            seen.add(key)
    return pages


def _key(run: Run, page: int) -> tuple[str, int]:
    """Equal for "Report, page 7" and the next page's "Report, page 8", but not for two amounts."""
    numbered = re.search(r"^\d{1,4}\b|\b\d{1,4}(?=( of \d+)?$)", run.text)
    text = run.text
    if numbered and abs(int(numbered[0]) - page) < 30:
        text = f"{text[: numbered.start()]}{int(numbered[0]) - page}{text[numbered.end() :]}"
    return text, round(run.top / 10)


def _in_margins(runs: list[Run]) -> list[Run]:
    """The first and last line, where each stands apart from the rest."""
    found: list[Run] = []
    ordered = sorted(runs, key=lambda run: run.top)
    for side in (ordered, ordered[::-1]) if runs else ():
        line = [run for run in side if run.beside(side[0])]
        rest = [run for run in side if not run.beside(side[0])]
        if line and rest and len(line) < 4 and abs(rest[0].top - side[0].top) > 2.1 * side[0].size:
            found += [run for run in line if run not in found]
    return found


def _without_line_numbers(runs: list[Run]) -> list[Run]:
    kept = []
    for is_number, group in groupby(runs, key=lambda run: run.text.isdecimal()):
        stretch = list(group)
        counted = [run.text for run in stretch] == [str(n + 1) for n in range(len(stretch))]
        if not (is_number and counted and len(stretch) > 9 and not stretch[0].beside(stretch[1])):
            kept += stretch
    return kept

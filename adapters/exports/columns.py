"""How a table shares the width of the page among its columns."""

from core.artifacts.layout import Grid, Line
from core.chat.layout.tidy import words

_LONGEST_WORD = 20  # characters; a longer one is broken
_PADDING = 3


def widths(grid: Grid) -> list[float]:
    """Shares that add up to 1. A column fits its longest word, and grows slowly with its text."""
    needs = [max(map(_need, column)) + _PADDING for column in zip(*grid.rows, strict=True)]
    return [need / sum(needs) for need in needs]


def _need(cell: Line) -> float:
    shown = " ".join(f"{words(run.spans)} {'[n]' * len(run.cites)}" for run in cell)
    longest = min(max(map(len, shown.split()), default=0), _LONGEST_WORD)
    return max(longest, float(min(len(shown), 300) ** 0.7))

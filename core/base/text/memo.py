"""Working a text out once, for all the channels that read it at about the same time.

A result is kept under the very words that it was made from. So it cannot go stale, and it reaches
only a caller who holds those words already.
"""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar, TypeVarTuple

Arguments = TypeVarTuple("Arguments")
T = TypeVar("T")

# Of the arguments in one generation. Each stands for several bytes, and 7,500 abstracts make 40 million.
_MOST_CHARS = 50_000_000


class _Generations:
    """Threads share it with no lock: a race only has something worked out again."""

    def __init__(self) -> None:
        self.young: dict[Hashable, tuple[Any, int]] = {}
        self.old: dict[Hashable, tuple[Any, int]] = {}
        self.chars = 0

    def age(self) -> None:
        """Drops what has not been used since the last time."""
        self.old, self.young, self.chars = self.young, {}, 0


memo = _Generations()


def remembered(work: Callable[[*Arguments], T]) -> Callable[[*Arguments], T]:
    """For a pure function of texts, whose result nobody changes."""

    @wraps(work)
    def recall(*arguments: *Arguments) -> T:
        kept: tuple[T, int] | None = memo.young.get(key := (work, *arguments))
        if not kept:
            kept = memo.old.pop(key, None) or (work(*arguments), len(repr(key)))
            memo.young[key] = kept
            memo.chars += kept[1]
            if memo.chars > _MOST_CHARS:
                memo.age()
        return kept[0]

    return recall

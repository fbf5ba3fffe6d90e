"""How one of their sentences stands to one of ours."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from core.evidence.sources import Sentence


class Relation(StrEnum):
    KNOWN = "known"
    UPDATES = "updates"
    CONFLICTS = "conflicts"


@dataclass(frozen=True, slots=True, kw_only=True)
class Contrast:
    relation: Relation
    ours: Sentence
    theirs: Sentence
    our_figure: str = ""  # As written, such as "180 days". Empty where no figure differs.
    their_figure: str = ""
    strength: float  # From 0 to 1. It only orders.
    by_model: bool = False  # Without a model, a conflict is worded as a possible one.


_URGENCY = (Relation.CONFLICTS, Relation.UPDATES, Relation.KNOWN)


def in_order(found: Iterable[Contrast]) -> list[Contrast]:
    """Conflicts, then updates, then what is known, and the strongest of each first."""
    return sorted(found, key=lambda each: (_URGENCY.index(each.relation), -each.strength))

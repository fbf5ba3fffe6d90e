"""Taking a text apart into claims that can be checked one by one."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from core.base.text.plain import one_line
from core.base.text.sentences import sentences
from core.base.text.terms import terms, words
from core.knowledge.evidence.checker import invention
from core.knowledge.evidence.comparison import figures, unstated_figures

_BULLET = re.compile(r"^(?:[-*+•]|\d{1,3}[.)]) ")


@dataclass(frozen=True, slots=True)
class Claim:
    text: str
    context: str = ""  # The words before it, on which it may lean.
    where: str = ""  # Its place in a draft.

    @property
    def has_figure(self) -> bool:
        return any(not figure.faint for figure in figures(self.text))


def claims_in(text: str, before: str = "") -> list[Claim]:
    lines = [_BULLET.sub("", one_line(sentence)) for sentence in sentences(text)]
    return [Claim(line, previous) for previous, line in pairwise([before, *lines]) if terms(line)]


def factual(claims: Iterable[Claim], least_terms: int = 3) -> list[Claim]:
    """Without questions, lead-ins and fragments. A model tells which others claim nothing."""
    return [
        claim
        for claim in claims
        if not claim.text.endswith(("?", "？", ":"))
        and len(terms(claim.text)) + len(figures(claim.text)) >= least_terms
    ]


def split(claim: Claim, written: Sequence[str]) -> list[Claim]:
    """A model's split of it. Empty unless that adds nothing, and loses only a word at each joint."""
    parts = list(dict.fromkeys(one_line(each) for each in written if terms(each)))
    joined = "\n".join(parts)
    own, kept = set(words(claim.text)), set(words(joined))
    same_words = len(parts) > 1 and kept <= own and len(own - kept) < len(parts)
    if not same_words or invention(joined, claim.text) or unstated_figures(claim.text, joined):
        return []
    return [Claim(part, f"{claim.context} {claim.text}".strip()) for part in parts]

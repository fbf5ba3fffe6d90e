"""How much a round added to what was known: the measure by which a run digs on or stops."""

from collections.abc import Iterable, Sequence

from core.research.findings import Finding
from core.text.terms import terms

WORTH_DIGGING = 0.3
_FULL_ROUND = 3  # This many wholly new findings are a gain of 1.


def information_gain(new: Sequence[Finding], known: Iterable[Finding], question: str) -> float:
    """From 0 to 1. A finding counts by its share of terms that nothing before it had."""
    given = set(terms(question))
    seen = {term for finding in known for term in terms(finding.quoted)}
    novelty = 0.0
    for finding in new:
        if own := set(terms(finding.quoted)) - given:
            novelty += len(own - seen) / len(own) * finding.confidence
        seen |= own
    return min(1.0, novelty / _FULL_ROUND)

"""The coverage map: how well each aspect is answered."""

from collections.abc import Sequence

from core.research.findings import Finding
from core.research.notebook import Aspect
from core.text.plain import count, shorten

_FINDINGS_SHOWN = 3
_FINDING_CHARS = 140


def unanswered(aspects: Sequence[Aspect], findings: Sequence[Finding]) -> list[int]:
    answered = {finding.aspect for finding in findings if not finding.found_on}
    return [number for number in range(len(aspects)) if number not in answered]


def coverage_map(aspects: Sequence[Aspect], findings: Sequence[Finding]) -> str:
    """For a call that writes web queries: it holds nothing from a document, not even a count."""
    lines = []
    for number, aspect in enumerate(aspects):
        own = [f for f in findings if f.aspect == number and f.public and not f.found_on]
        sources = count(len({finding.source.source for finding in own}), "source")
        lines.append(
            f"Aspect {number + 1} ({sources}): {aspect.title} {' '.join(aspect.questions)}"
        )
        best = sorted(own, key=lambda finding: -finding.confidence)[:_FINDINGS_SHOWN]
        lines += [f"- {shorten(each.claim or each.quoted, _FINDING_CHARS)}" for each in best]
    return "\n".join(lines)

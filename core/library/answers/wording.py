"""How a finding is put to people and to scripts. No word of it comes from a model's pen."""

from core.evidence.citations import References
from core.evidence.comparison import Mismatch
from core.library.answers.verdicts import Finding, Verdict

LABELS: dict[Verdict, str] = {
    "contradicted": "Contradicted",
    "mixed": "Mixed",
    "not_found": "Not found",
    "unjudged": "Not judged",
    "supported": "Supported",
}
_MOST_RIVALS = 3


def remarks(finding: Finding) -> list[str]:
    found = [_difference(mismatch, len(finding.quoted)) for mismatch in finding.differences]
    if finding.verdict != "mixed":
        return found
    if not finding.opposing:
        return ["The documents bear out only part of it."]
    sources = {sentence.excerpt.source for sentence in finding.quoted}
    return ["The documents disagree.", *found] if len(sources) > 1 else found


def described(finding: Finding, references: References) -> dict[str, object]:
    references.cite(finding.quoted)
    return {
        "claim": finding.claim.text,
        "verdict": finding.verdict,
        "supporting": [references.numbers[sentence] for sentence in finding.supporting],
        "opposing": [references.numbers[sentence] for sentence in finding.opposing],
        "closest": [references.numbers[sentence] for sentence in finding.closest],
        "remarks": remarks(finding),
    }


def _difference(mismatch: Mismatch, quotes: int) -> str:
    if not mismatch.stated:
        return f"No quote gives {mismatch.claimed}."
    stated = " and ".join(mismatch.stated[:_MOST_RIVALS])
    which = "a quote" if quotes > 1 else "the quote"
    return f"The claim says {mismatch.claimed}, but {which} says {stated}."

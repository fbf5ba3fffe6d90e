"""What was found about a claim, and the rules by which code overrides a model's verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from core.evidence.amounts import Amount
from core.evidence.checker import shared_terms
from core.evidence.comparison import Mismatch, figures, mismatches
from core.evidence.negation import reverses
from core.evidence.sources import Sentence
from core.library.answers.claims import Claim
from core.text.plain import one_line
from core.text.terms import terms, words

Verdict = Literal["supported", "contradicted", "mixed", "not_found", "unjudged"]

_LEAST_SHARED = 0.2  # Of a claim's terms, in a quote that is shown unasked.
_MOSTLY = 0.6


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    claim: Claim
    verdict: Verdict
    supporting: tuple[Sentence, ...] = ()
    opposing: tuple[Sentence, ...] = ()
    closest: tuple[Sentence, ...] = ()  # On the subject, but not found to settle it.
    differences: tuple[Mismatch, ...] = ()

    @property
    def quoted(self) -> tuple[Sentence, ...]:
        return (*self.supporting, *self.opposing, *self.closest)


def overall(findings: Iterable[Finding]) -> Verdict:
    verdicts = {finding.verdict for finding in findings}
    if "unjudged" in verdicts:
        return "unjudged"
    if verdicts == {"contradicted", "not_found"}:
        return "contradicted"
    return verdicts.pop() if len(verdicts) == 1 else "mixed"


def unjudged(claim: Claim, closest: Sequence[Sentence]) -> Finding:
    if not closest:
        return Finding(claim=claim, verdict="not_found")
    # Each quote by itself, or a lesser one with the claim's figure would hide the best one's.
    best = closest[0]
    twins = [each for each in closest[1:] if _same_statement(claim, each, best)]
    found = [difference for each in (best, *twins) for difference in _rivals(claim, [each])]
    differences = tuple(dict.fromkeys(found)) or _mismatches(claim, closest)
    return Finding(claim=claim, verdict="unjudged", closest=tuple(closest), differences=differences)


def unsettled(claim: Claim, closest: Sequence[Sentence]) -> Finding:
    """The model found nothing. Close sentences with another figure are shown all the same."""
    near = [s for s in closest if shared_terms(claim.text, _in_place([s])) >= _LEAST_SHARED]
    differing = [sentence for sentence in near if _rivals(claim, [sentence])]
    if not differing:
        return Finding(claim=claim, verdict="not_found")
    agreeing = [sentence for sentence in near if not _mismatches(claim, [sentence])]
    opposing = [sentence for sentence in differing if _only_figure_differs(claim, sentence)]
    if opposing and not agreeing:
        return weigh(claim, (), opposing, (), wholly=False)
    return Finding(
        claim=claim,
        verdict="not_found",
        closest=(differing[0], *agreeing),
        differences=_rivals(claim, differing[:1]),
    )


def _only_figure_differs(claim: Claim, sentence: Sentence) -> bool:
    """Any other word, or another year or name, might make it a fact about something else."""
    if claim.negated or Claim(sentence.text).negated:
        return False
    difference, *others = _mismatches(claim, [sentence])
    if others or len(difference.stated) != 1:
        return False
    measures = any(isinstance(each, Amount) and each.unit for each in figures(difference.claimed))
    rest = words(claim.text.replace(difference.claimed, ""))
    return measures and rest == words(sentence.text.replace(difference.stated[0], ""))


def bearing_on(claim: Claim, sentences: Sequence[Sentence]) -> list[Sentence]:
    """Those that have a term in common with the claim, or failing that, whose heading has."""
    direct = [each for each in sentences if shared_terms(claim.text, each.text)]
    return direct or [each for each in sentences if shared_terms(claim.text, _in_place([each]))]


def weigh(
    claim: Claim,
    supporting: Sequence[Sentence],
    opposing: Sequence[Sentence],
    seen: Sequence[Sentence],
    *,
    wholly: bool,
) -> Finding:
    """The verdict that the picked sentences allow, once their figures are compared."""
    opposing = [*opposing, *(each for each in supporting if reverses(claim.text, each.text))]
    supporting = [each for each in supporting if not reverses(claim.text, each.text)]
    differing = [s for group in _by_source(supporting) if _rivals(claim, group) for s in group]
    agreeing = [sentence for sentence in supporting if sentence not in differing]
    if claim.negated and differing:
        # A quote of 180 days does not contradict "not 270 days".
        return _inconclusive(claim, [*supporting, *opposing])
    against = list(dict.fromkeys([*opposing, *differing, *_dissent(claim, agreeing, seen)]))
    missing = _mismatches(claim, agreeing) if agreeing else ()
    if missing and not against:
        return _inconclusive(claim, agreeing)
    differences = [each for group in _by_source(against) for each in _rivals(claim, group)]
    verdict: Verdict = "supported" if wholly and not against else "mixed"
    return Finding(
        claim=claim,
        verdict=verdict if agreeing and not missing else "contradicted",
        supporting=() if missing else tuple(agreeing),
        opposing=tuple(against),
        differences=tuple(dict.fromkeys(differences)),
    )


def _inconclusive(claim: Claim, sentences: Sequence[Sentence]) -> Finding:
    differences = _mismatches(claim, sentences)
    return Finding(
        claim=claim, verdict="not_found", closest=tuple(sentences), differences=differences
    )


def _dissent(
    claim: Claim, agreeing: Sequence[Sentence], seen: Sequence[Sentence]
) -> list[Sentence]:
    """Sentences of other documents that say the same thing with another figure."""
    sources = {sentence.excerpt.source for sentence in agreeing}
    return [
        sentence
        for sentence in seen
        if sentence.excerpt.source not in sources
        and any(_same_statement(claim, sentence, each) for each in agreeing)
        and _rivals(claim, [sentence])
    ]


def _same_statement(claim: Claim, sentence: Sentence, other: Sentence) -> bool:
    own, theirs, claimed = _wording(sentence.text), _wording(other.text), _wording(claim.text)
    alike = any(len(own & each) >= _MOSTLY * len(own | each) for each in (theirs, claimed))
    return bool(own) and alike and theirs & claimed <= own


def _wording(text: str) -> set[str]:
    return {term for term in terms(text) if term.isalpha()}


def _by_source(sentences: Sequence[Sentence]) -> list[list[Sentence]]:
    groups: dict[str, list[Sentence]] = {}
    for sentence in sentences:
        groups.setdefault(sentence.excerpt.source, []).append(sentence)
    return list(groups.values())


def _in_place(sentences: Sequence[Sentence]) -> str:
    return " ".join(f"{sentence.excerpt.heading} {sentence.text}" for sentence in sentences)


def _mismatches(claim: Claim, sentences: Sequence[Sentence]) -> tuple[Mismatch, ...]:
    quotes = "\n".join(one_line(sentence.text) for sentence in sentences)
    headings = "\n".join({sentence.excerpt.heading for sentence in sentences})
    return tuple(mismatches(claim.text, quotes, headings))


def _rivals(claim: Claim, sentences: Sequence[Sentence]) -> tuple[Mismatch, ...]:
    return tuple(mismatch for mismatch in _mismatches(claim, sentences) if mismatch.stated)

"""What code alone can tell of an opposite: other figures, a denial, or an opposing word."""

import re
from collections.abc import Sequence

from core.evidence.comparison import figures
from core.evidence.contrast.local import contrasts
from core.evidence.contrast.relation import Relation
from core.evidence.negation import NEGATION
from core.evidence.sources import Excerpt, Sentence, whole
from core.text.terms import stem, terms

_PAIRS = """
    increase/decrease increases/reduces increased/reduced raises/lowers rose/fell rises/falls
    higher/lower high/low faster/slower fast/slow better/worse good/bad best/worst larger/smaller
    cheaper/costlier cheap/expensive safe/unsafe secure/insecure stable/unstable easy/difficult
    reliable/unreliable effective/ineffective efficient/inefficient accurate/inaccurate
    supported/unsupported compatible/incompatible available/unavailable suitable/unsuitable
    possible/impossible legal/illegal allowed/forbidden permitted/prohibited enabled/disabled
    required/optional improves/worsens prevents/causes succeeded/failed approved/rejected
    includes/excludes beneficial/harmful true/false
"""
_OPPOSITES = [tuple(pair.split("/")) for pair in _PAIRS.split()]
_OTHER_WORD = {own: other for pair in _OPPOSITES for own, other in (pair, pair[::-1])}
_OPPOSED_STEMS = {
    (stem(own), stem(other)) for pair in _OPPOSITES for own, other in (pair, pair[::-1])
}
_SAME_STATEMENT = 0.8  # The share of a claim's terms that its denial must have.
_LEAST_TERMS = 3
_CLAUSE_END = re.compile(r"[;:]|,? \b(?:but|although|while|whereas)\b|, and\b")
_WORD = re.compile(r"[^\W\d_]+")


def turned_round(claim: str) -> str:
    """The claim as its opponent would search for it."""
    if NEGATION.search(claim):
        return NEGATION.sub("", claim)
    if word := next((w for w in _WORD.finditer(claim) if w[0].lower() in _OTHER_WORD), None):
        return f"{claim[: word.start()]}{_OTHER_WORD[word[0].lower()]}{claim[word.end() :]}"
    return f"{claim} wrong"


def without_figures(claim: str) -> str:
    """A search for a figure finds only those who agree with it. Its unit stays."""
    for figure in figures(claim):
        claim = claim.replace(figure.text, re.sub(r"(?<![\w-])\d[\d.,]*", "", figure.text), 1)
    return claim


def objections(claim: str, subject: str, sentences: Sequence[Sentence]) -> list[Sentence]:
    """Those that may speak against it, the plainest first. It blocks."""
    own = whole(Excerpt(source="report", text=claim, title=subject))
    differing = [c.theirs for c in contrasts([own], sentences) if c.relation is not Relation.KNOWN]
    # "Does not raise" is no denial of "lowers", though it has a "not" and all the other words.
    differing = [each for each in differing if not _denies_the_opposite(claim, each.text)]
    opposing = [each for each in sentences if _opposes(claim, each.text)]
    return list(dict.fromkeys([*differing, *opposing]))


def _opposes(claim: str, sentence: str) -> bool:
    asks = sentence.endswith(("?", "？"))
    return not asks and any(
        _clause_opposes(own, other)
        for own in _CLAUSE_END.split(claim)
        for other in _CLAUSE_END.split(sentence)
    )


def _denies_the_opposite(claim: str, sentence: str) -> bool:
    return _one_denies(claim, sentence) and bool(_swapped({*terms(claim)}, {*terms(sentence)}))


def _one_denies(one: str, other: str) -> bool:
    return bool(NEGATION.search(one)) != bool(NEGATION.search(other))


def _swapped(own: set[str], theirs: set[str]) -> set[str]:
    """Those of our terms that they have the opposite of."""
    return {a for a, b in _OPPOSED_STEMS if a in own - theirs and b in theirs - own}


def _clause_opposes(claim: str, clause: str) -> bool:
    own, theirs = (set(terms(NEGATION.sub(" ", each))) for each in (claim, clause))
    swapped = _swapped(own, theirs)
    if len(own) < _LEAST_TERMS or len(own & theirs | swapped) < _SAME_STATEMENT * len(own):
        return False
    return _one_denies(claim, clause) != bool(swapped)

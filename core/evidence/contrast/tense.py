"""When a sentence holds: it announces a change, reports the past, or states what stands."""

import re

from core.evidence.contrast.editions import PERIODS
from core.evidence.contrast.placing import Placed
from core.evidence.contrast.relation import Relation
from core.evidence.contrast.subjects import other_edition
from core.evidence.contrast.vocabulary import PRESENT_VERBS

_CHANGE = re.compile(
    r"\b(?:now|no longer|anymore|today|from (?:this|next)|effective [0-9A-Z]|immediate\w*"
    r"|(?<!the )(?:rais|increas|reduc|chang|doubl|halv|mov|revis)(?:e[sd]|ing)"
    r"|(?:lower|extend|shorten|lift|tighten|postpon|delay|amend)(?:s|e[sd]|ing)|drops"
    r"|ha(?:s|ve) (?:been )?cut|(?:goes|gone) (?:up|down)|starting (?:in|on)"
    r"|as (?:of|from) (?:this|next|[0-9])|these days|(?:takes?|took|came in(?:to)?) (?:effect|force)"
    r"|ha(?:s|ve) (?:\w+ )?(?:grown|risen|fallen|dropped|begun|capped|been set|put up|brought)"
    r"|trim(?:s|med)|slash(?:es|ed)|hike[sd]?|relax(?:es|ed)|shrinks|stricter|tougher|banned"
    r"|rises|rose to|fell to|cuts|correct(?:s|ed|ion))\b",
    re.IGNORECASE,
)
_NEWS_OF_CHANGE = re.compile(r"\b(?:amendments?|changelog|revision|update[sd]?)\b", re.I)
_PAST = re.compile(r"\b(?:was|were|had|did|used to|back in|at launch|originally|ago)\b", re.I)
_PAST_VERB = re.compile(
    r"(?<!when )(?<!the )(?<!if )\b(?:[a-z]{2,}[^e\W]ed"
    r"|took|went|came|spent|won|sold|found|saw|stood|kept|held|paid|ran|gave|made)\b"
)
_PRESENT = re.compile(
    r"\b(?:is|are|has|have|will|can|cannot|may|must|shall|should|do|does|now|be)\b|:"
    rf"|\b(?:{PRESENT_VERBS})\b|['’](?:re|ll)\b"
    r"|^(?:\w+ )?[A-Z][\w-]* (?!was)[a-z]+[^s\W]s (?![a-z]+ed\b|of|with|who|in|from)"
)


def announces_change(side: Placed) -> bool:
    said, heading = side.said.text, side.heading.text
    return bool(_CHANGE.search(said) or _CHANGE.search(heading) or _NEWS_OF_CHANGE.search(heading))


def reports_the_past(side: Placed) -> bool:
    text = side.said.text
    return bool((_PAST.search(text) or _PAST_VERB.search(text)) and not _PRESENT.search(text))


def relation_in_time(own: Placed, other: Placed) -> Relation | None:
    """What a difference amounts to. Between two years or versions it is no conflict."""
    if editions := other_edition(own, other):
        ours, theirs = editions
        newer = theirs.number > ours.number and not ours.series.startswith("model")
        return Relation.UPDATES if newer else None
    if _dated(other) and not _dated(own) and _PAST.search(other.said.text):
        return None
    if _dated(own) and not _dated(other) and reports_the_past(own) and not reports_the_past(other):
        return Relation.UPDATES
    return Relation.CONFLICTS


def _dated(side: Placed) -> bool:
    return any(edition.series in PERIODS for edition in side.figures.editions)

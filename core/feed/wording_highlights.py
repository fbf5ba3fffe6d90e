"""The sentences of an item that are worth putting on its card."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile

from core.evidence.sources import Sentence
from core.text.terms import terms, words

_BOILERPLATE = re.compile(
    r"^(?:arxiv:\S+|announce type|submitted by|(?:article|comments) url|points:|# comments"
    r"|(?:read|learn) more|continue reading|click here|subscribe|sign up|posted (?:by|in|on)"
    r"|check out|\[?sponsor|photo (?:by|credit)|full changelog"
    r"|(?:hi|hello|hey|thanks|thank you)\b|copyright|©)"
    r"|for sponsoring|(?:offer|promo|discount|coupon) code|\d% off\b|sponsored by"
    r"|appeared first on|was originally published|all rights reserved|\[link\]|[{}]\s*$",
    re.IGNORECASE,
)
_ANNOUNCES = re.compile(
    r"\b(?:(?:we|i) (?:\w+ )?(?:propose|present|introduce|describe|develop|report|stud|investigate"
    r"|identif|show|analy[sz]|examin|characteri[sz]|buil[dt]|release)"
    r"|this (?:paper|work|study|post|article|release)|here,? we"
    r"|announc|launch|now available)",
    re.IGNORECASE,
)
_CONCLUDES = re.compile(
    r"\b(?:(?:we|results?|findings|data|experiments|analys[ei]s|study) (?:\w+ )?"
    r"(?:show|found|find|demonstrat|suggest|reveal|indicat|provid)|in (?:short|conclusion))",
    re.IGNORECASE,
)
_SPONSORS = re.compile(r"\b(?:sponsored|brought to you) by:?$|^sponsors?:$", re.IGNORECASE)
# It tells that the item has something to say, and not what.
_SIGNPOST = re.compile(
    r"\bthe following (?:report|post|article)|\b(?:read on|stay tuned|let me know)\b"
    r"|\b(?:delve|dive|dig) (?:deeper )?into|\bthis (?:blog|post|page|article) [\w ]{0,20}updated",
    re.IGNORECASE,
)
_ADVISES = re.compile(
    r"\b(?:we (?:\w+ly )?(?:recommend|advise|urge)|(?:is|are) (?:\w+ly )?(?:advised|urged) to"
    r"|(?:users|customers|admins|administrators|operators|developers) (?:should|must)"
    r"|please (?:upgrade|update|migrate))\b",
    re.IGNORECASE,
)
_CHANGE = re.compile(
    r"\b(?:outperform|increas|improv|reduc|achiev|enabl"
    r"|faster|cheaper|breaking|deprecat|remov|vulnerab|risk|fix)",
    re.IGNORECASE,
)
_FIGURE = re.compile(r"\d\s?(?:%|x\b|×|ms\b|[kmgt]b\b|million|billion)|[$€£]\d", re.IGNORECASE)
_LEANS_BACK = re.compile(r"(?:it|they|these|those|that|he|she|but|however|and|so|also)\b", re.I)
ADDRESS = re.compile(r"https?://\S+")
_FEWEST_WORDS = 4
_COMFORTABLE_CHARS = 240
_WORTH_QUOTING = 0.2  # A fragment with no cue and nothing of the subject scores less.


@dataclass(frozen=True, slots=True)
class Highlights:
    """Different sentences, as far as the item has them."""

    gist: Sentence | None  # What it is.
    finding: Sentence | None  # What it adds.
    mention: Sentence | None  # Where it meets the focus, if the card would not show that otherwise.
    advice: Sentence | None  # What it tells its readers to do.


def highlights(
    title: str, sentences: Sequence[Sentence], topic: str | None, known: Collection[str]
) -> Highlights:
    """`known` holds the terms that the channel's focus and saves already cover."""
    about = set(terms(title))
    own = [*sentences[:1], *takewhile(lambda each: not _SPONSORS.search(each.text), sentences[1:])]
    left = {each: set(terms(each.text)) for each in own if _says_something(each.text, title)}
    places = {each: place for place, each in enumerate(left)}

    def as_gist(each: Sentence) -> float:
        on_title = len(left[each] & about) / (len(about) + 2)
        announces = bool(_ANNOUNCES.search(each.text))
        return _readability(each.text) + on_title + 0.8 * announces + 1 / (1 + places[each])

    def as_finding(each: Sentence) -> float:
        new = sum(term not in known for term in left[each] - about) / (len(left[each]) + 4)
        cues = sum(bool(cue.search(each.text)) for cue in (_CHANGE, _CONCLUDES, _FIGURE))
        on_subject = min(len(left[each] & about), 3) / 3
        return _readability(each.text) + new + 0.6 * cues + 0.7 * on_subject

    gist = max(left, key=as_gist, default=None)
    about |= left.pop(gist) if gist else set()
    advice = next((each for each in left if _is_advice(each.text)), None)
    shown = about | (left.pop(advice) if advice else set())
    findings = [each for each in left if as_finding(each) >= _WORTH_QUOTING]
    finding = max(findings, key=as_finding, default=None)
    shown |= left.pop(finding) if finding else set()
    unseen = set(terms(topic or "")) - shown
    mentions = [each for each in left if unseen and _names(each.text, topic or "")]
    mention = max(mentions, key=lambda each: _readability(each.text), default=None)
    return Highlights(gist, finding, mention, advice)


def is_boilerplate(sentence: str) -> bool:
    return bool(_BOILERPLATE.search(sentence))


def _is_advice(sentence: str) -> bool:
    return bool(_ADVISES.search(sentence)) and len(sentence) <= _COMFORTABLE_CHARS


def _names(sentence: str, topic: str) -> bool:
    return f" {' '.join(terms(topic))} " in f" {' '.join(terms(sentence))} "


def _says_something(sentence: str, title: str) -> bool:
    own = words(ADDRESS.sub("", sentence))
    return len(own) >= _FEWEST_WORDS and own != words(title) and not is_boilerplate(sentence)


def _readability(sentence: str) -> float:
    """Zero for a whole sentence that stands alone and fits a phone, and less for any other."""
    faults = (
        len(sentence) > _COMFORTABLE_CHARS,
        len(words(sentence)) < 8,
        bool(_LEANS_BACK.match(sentence)),
        bool(ADDRESS.search(sentence)),
        not sentence.rstrip("\"”’')").endswith((".", "!", "。", "！")),
        sentence.endswith(("?", "…", "...", "…]")),
    )
    only_leads_on = sentence.endswith(":") or bool(_SIGNPOST.search(sentence))
    return -0.4 * sum(faults) - 1.5 * only_leads_on

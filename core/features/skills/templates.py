"""The wording that requests have in common, and the skill that is like a new one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from core.base.chat.channels import Channel
from core.base.store.database import Connection
from core.base.text.terms import terms
from core.features.skills.records import SLOT, Skill, seen_in
from core.knowledge.search.rank import rank

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(
    rf"https?://\S*[^\s.,;:!?)]|[{_UNSPACED}]|['’]s\b"
    rf"|[^\W{_UNSPACED}]+(?:[.@+/-][^\W{_UNSPACED}]+)*[+#]*|\S"
)
_COURTESY = re.compile(r"^(?:(?:please|(?:can|could|would) you),? )+|,? please$", re.I)
_NAME = re.compile(r"(?<=\w )(?:https?://\S*[^\s.,;:!?)]|[A-Z]\w*[a-z]\w*(?: [A-Z]\w+)*)(?![\w@])")
_NAMES_BY_LOOK = {"link": r"https?://\S+", "recipient": r"\S+@\S+", "number": r"[\d.,]+"}
_SAY_NOTHING = frozenset({"quick", "deep", "research"})
_MOST_GAPS = 3
_MOST_TOKENS = 120
_LEAST_FIXED_TERMS = 2
_LEAST_FIXED_SHARE = 0.4  # Of each request's terms, for the requests to be of one kind.

_LEAST_MATCHED_TERMS = 2
_LEAST_MATCHED_SHARE = 0.5  # Of the request's terms.


@dataclass(frozen=True, slots=True)
class Template:
    text: str
    example: dict[str, str]  # The arguments of the first request.

    def applied_to(self, task: str) -> str:
        """A step of the first request, with parameters where its arguments stood."""
        names = {value.lower(): name for name, value in self.example.items()}
        if not names:
            return task
        values = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        whole = rf"(?<![a-z0-9])(?:{values})(?![a-z0-9])"
        return re.sub(whole, lambda v: f"{{{names.get(v[0].lower(), '')}}}", task, flags=re.I)


def bare(request: str) -> str:
    return _COURTESY.sub("", " ".join(request.split()).rstrip(" .?!"))


def fixed_terms(template: str) -> set[str]:
    return set(terms(SLOT.sub(" ", template))) - _SAY_NOTHING


def in_common(requests: Sequence[str]) -> Template | None:
    """What differs becomes a parameter. None if the requests are not of one kind."""
    texts = [bare(each) for each in requests]
    tokens = [list(_TOKEN.finditer(text)) for text in texts]
    if max(map(len, tokens)) > _MOST_TOKENS:
        return None
    text, names, example = "", dict[tuple[str, ...], str](), dict[str, str]()
    starts = [0] * len(texts)
    for spans in [*_anchors(tokens), [(len(each), len(each)) for each in texts]]:
        gaps = [each[at : span[0]] for each, at, span in zip(texts, starts, spans, strict=True)]
        values, piece = tuple(gap.strip().lower() for gap in gaps), gaps[0]
        # Words that only some have, such as "the", are no parameter.
        if all(map(terms, values)) and len(set(values)) > 1:
            name = names.setdefault(values, _name_for(values[0], list(names.values())))
            example[name] = piece.strip()
            piece = piece.replace(piece.strip(), f"{{{name}}}")
        elif any(map(fixed_terms, values)) and len(set(values)) > 1:
            piece = min(gaps, key=len)
        text += piece + texts[0][slice(*spans[0])]
        starts = [span[1] for span in spans]
    fixed = fixed_terms(text)
    alike = all(len(fixed) >= _LEAST_FIXED_SHARE * len(fixed_terms(each)) for each in texts)
    usable = alike and len(fixed) >= _LEAST_FIXED_TERMS and len(names) <= _MOST_GAPS
    return Template(text, example) if usable else None


def guessed_from(request: str) -> Template:
    """With only one request to go by, its first name or link is taken for the subject."""
    text = bare(request)
    found = _NAME.search(text)
    template = Template("", {_name_for(found[0], []): found[0]} if found else {})
    return Template(template.applied_to(text), template.example)


async def matching_skill(db: Connection, channel: Channel, text: str) -> Skill | None:
    """For an agent's context: the skill that is about the same.

    Only its steps have been checked for quotes, so keep it from any call that writes web queries.
    """
    skills, asked = await seen_in(db, channel), fixed_terms(text)
    least = max(_LEAST_MATCHED_TERMS, _LEAST_MATCHED_SHARE * len(asked))
    close = (each for each in skills if len(asked & fixed_terms(_subject(each))) >= least)
    return next((each.item for each in rank(text, close, _subject)), None)


def _anchors(tokens: Sequence[Sequence[re.Match[str]]]) -> list[list[tuple[int, int]]]:
    """For each token that all requests have in the same order, where it is in each."""
    spelled = [[token[0].lower() for token in each] for each in tokens]
    places = []
    for other in spelled:
        blocks = SequenceMatcher(None, spelled[0], other, autojunk=False).get_matching_blocks()
        places.append({a + n: b + n for a, b, size in blocks for n in range(size)})
    return [
        [each[place[at]].span() for each, place in zip(tokens, places, strict=True)]
        for at in range(len(spelled[0]))
        if all(at in place for place in places)
    ]


def _name_for(value: str, taken: Sequence[str]) -> str:
    looks = (name for name, look in _NAMES_BY_LOOK.items() if re.fullmatch(look, value))
    name = next(looks, "subject")
    same = sum(each.startswith(name) for each in taken)
    return f"{name}{same + 1}" if same else name


def _subject(skill: Skill) -> str:
    return f"{skill.name} {skill.recipe.when}"

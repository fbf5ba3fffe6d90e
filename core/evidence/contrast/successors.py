"""A text that brings a later version of something that we hold, or news of a case we follow."""

import re
from collections.abc import Iterator, Sequence

from core.evidence.contrast.editions import PERIODS, Edition
from core.evidence.contrast.placing import Placed
from core.evidence.contrast.relation import Contrast, Relation
from core.evidence.contrast.subjects import shared_names
from core.text.terms import terms

_NUMBERED = terms("figure table section chapter article step part page phase stage type group room")
_OPENING = 2  # A version that is first named later is mentioned in passing.
# Such as CVE-2026-31877, which nothing else is called.
_CASE = re.compile(r"\b[A-Z]{2,}-[0-9]{4,}(?:-[0-9]+)?\b")


def later_versions(ours: Sequence[Placed], theirs: Sequence[Placed]) -> Iterator[Contrast]:
    for other in theirs[:_OPENING]:
        for edition in [] if other.said.unsettled else filter(_is_version, other.editions):
            held = [
                (each, own)
                for own in ours
                if edition.series in own.near and shared_names(own, other)
                for each in own.editions
                if each.series == edition.series
            ]
            if held and all(each.number < edition.number for each, _ in held):
                latest, own = max(held, key=lambda pair: (pair[0].number, _says(*pair)))
                yield Contrast(
                    relation=Relation.UPDATES,
                    ours=own.sentence,
                    theirs=other.sentence,
                    our_figure=latest.text,
                    their_figure=edition.text,
                    strength=0.6 if _says(edition, other) else 0.4,
                )


def _is_version(edition: Edition) -> bool:
    return bool(edition.series) and edition.series not in (*PERIODS, *_NUMBERED)


def _says(edition: Edition, side: Placed) -> bool:
    return edition in side.figures.editions


def same_case(ours: Sequence[Placed], theirs: Sequence[Placed]) -> Iterator[Contrast]:
    for other in theirs[:_OPENING]:
        cases = set(_CASE.findall(f"{other.said.text} {other.heading.text}"))
        for own in ours if cases else ():
            if cases.intersection(_CASE.findall(own.said.text)):
                yield Contrast(
                    relation=Relation.UPDATES,
                    ours=own.sentence,
                    theirs=other.sentence,
                    strength=0.3,
                )

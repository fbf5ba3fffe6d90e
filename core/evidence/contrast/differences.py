"""Two sentences that give different figures for the same property of the same thing."""

from collections.abc import Iterator, Sequence
from itertools import islice

from core.evidence.contrast.agreement import agree, comparable, exclude_each_other
from core.evidence.contrast.placing import Pair, Placed
from core.evidence.contrast.relation import Contrast, Relation
from core.evidence.contrast.rivalry import Match, described, one_voice, rivals
from core.evidence.contrast.subjects import other_subject, shared_names
from core.evidence.contrast.tense import announces_change, relation_in_time
from core.evidence.contrast.values import Value
from core.evidence.contrast.vocabulary import VAGUE

# Evidence is counted in shared words: one is a word that both clauses have.
_ENOUGH = 2.0
_MOST_OF_A_KIND = 3  # In a sentence with more, words alone cannot tell which figure is which.
_MOST_MATCHES = 600  # The closest sentences come first.


def differing_figures(pairs: Sequence[Pair]) -> Iterator[Contrast]:
    matches = islice((match for pair in pairs for match in _matches(*pair)), _MOST_MATCHES)
    weighed = [(match, weight) for match in matches if (weight := _likeness(match)) >= _ENOUGH / 2]
    # A value that the other side bears out elsewhere is not the one that it disputes.
    borne_out: dict[int, float] = {}
    for match, weight in weighed:
        if agree(match.held, match.told):
            for value in (match.held, match.told):
                borne_out[id(value)] = max(borne_out.get(id(value), 0), weight)
    for match, weight in weighed:
        if weight > max(borne_out.get(id(value), 0) for value in (match.held, match.told)):
            yield from _difference(match, weight)


def _matches(own: Placed, other: Placed) -> Iterator[Match]:
    if not own.figures.values:
        return
    alike = [
        (held, told)
        for held in own.figures.values
        for told in other.figures.values
        if not held.former and comparable(held, told)
    ]
    if any(held.condition and not agree(held, told) for held, told in alike):
        return
    for held, told in alike:
        if not told.former and not _crowded(own, held) and not _crowded(other, told):
            replaced = any(a is held and b.former and agree(a, b) for a, b in alike)
            yield Match(own, held, other, told, replaced)


def _crowded(side: Placed, value: Value) -> bool:
    return sum(each.kind == value.kind for each in side.figures.values) > _MOST_OF_A_KIND


def _difference(match: Match, weight: float) -> Iterator[Contrast]:
    own, other = match.own, match.other
    if weight < _ENOUGH or agree(match.held, match.told):
        return
    if not (
        match.replaced
        or exclude_each_other(match.held, match.told, changed=announces_change(other))
    ):
        return
    relation = None if other_subject(own, other) else relation_in_time(own, other)
    if relation is Relation.CONFLICTS:
        relation = relation if rivals(match, weight) else None
    elif not shared_names(own, other):
        weight -= 0.5 * len(other.said.terms - own.around)  # A later study is not our study.
    if relation and weight >= _ENOUGH:
        yield Contrast(
            relation=relation,
            ours=own.sentence,
            theirs=other.sentence,
            our_figure=match.held.figure.text,
            their_figure=match.told.figure.text,
            strength=weight / (weight + _ENOUGH),
        )


def _likeness(match: Match) -> float:
    """How much speaks for the two values being the same property of the same thing."""
    own, held, other, told = match.own, match.held, match.other, match.told
    ours, theirs = described(own, held), described(other, told)
    names = shared_names(own, other)
    direct = (ours & theirs) - names
    above = (ours & other.heading.terms | theirs & own.heading.terms) - names - direct
    beside = (ours & other.around | theirs & own.around) - names - direct - above
    weight = len(direct) - 0.4 * len(direct & VAGUE) + 0.7 * len(above) + 0.35 * len(beside)
    weight += 0.5 * bool(held.each & told.each - direct)
    only_names = not ours - names - VAGUE or not theirs - names - VAGUE
    if not weight and not (names and (match.replaced or only_names)):
        return 0
    one_counts = bool(held.counted) != bool(told.counted) and not match.replaced
    if one_counts and not (held.counted | told.counted) & direct:
        return 0
    if names:  # The words of one name are no independent witnesses.
        weight += 0.6 + 0.4 * min(len(names & (ours | theirs)), 3)
    weight += 0.5 * bool(held.role and held.role == told.role) + 2 * match.replaced
    weight += one_voice(own, other) and own.said.terms == other.said.terms
    unshared = len(ours - other.around), len(theirs - own.around)
    return weight + 0.5 * announces_change(other) - 0.3 * min(unshared) - 0.1 * max(unshared)

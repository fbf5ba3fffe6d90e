"""One item beside what the channel holds on its subject, and the standing that comes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from core.evidence.checker import invention
from core.evidence.contrast.local import contrasts
from core.evidence.contrast.relation import Contrast, Relation
from core.evidence.sources import Sentence
from core.feed.standing.comparison import Comparison, Side
from core.feed.standing.dismissals import Pair
from core.feed.standing.held import Held
from core.text.plain import one_line
from core.text.terms import terms

_MOST_OF_OURS, _MOST_OF_CARDS = 24, 12  # sentences


@dataclass(frozen=True, slots=True, kw_only=True)
class Case:
    held: Held
    theirs: Sequence[Sentence]
    ours: Sequence[Sentence]  # The team's position: from documents, facts and reports.
    closeness: int  # The most terms that one of those shares with one of theirs.
    against_ours: Sequence[Contrast]
    against_cards: Sequence[Contrast]

    def with_verdict(self, judged: Sequence[Contrast]) -> "Case":
        """The model decides what differs. That a text is a copy needs no second opinion."""
        copies = [each for each in self.against_ours if each.relation is Relation.KNOWN]
        return replace(self, against_ours=[*judged, *copies])

    def outcome(self, dismissed: Sequence[Pair]) -> Comparison | None:
        """None if the item is new."""
        open_points = [each for each in self.against_ours if not _dismissed(each, dismissed)]
        repeats = [each for each in self.against_cards if each.relation is Relation.KNOWN]
        # An earlier card is news and not the team's position, so it cannot be contradicted.
        later_news = [
            replace(each, relation=Relation.UPDATES)
            for each in self.against_cards
            if each.relation is not Relation.KNOWN
        ]
        if not (found := next(iter([*open_points, *repeats, *later_news]), None)):
            return None
        return Comparison(
            relation=found.relation,
            holding=self.held[found.ours],
            ours=_side(found.ours, found.our_figure),
            theirs=_side(found.theirs, found.their_figure),
            by_model=found.by_model,
        )


def case_of(held: Held, theirs: Sequence[Sentence]) -> Case:
    """Compared without a model. Call it off the event loop."""
    told = [frozenset(terms(sentence.text)) for sentence in theirs] if held else []
    shared = {sentence: _most_shared(sentence, told) for sentence in held}
    ours = _closest([s for s in held if held[s].kind != "card"], shared, _MOST_OF_OURS)
    news = _closest([s for s in held if held[s].kind == "card"], shared, _MOST_OF_CARDS)
    return Case(
        held=held,
        theirs=theirs,
        ours=ours,
        closeness=max((shared[sentence] for sentence in ours), default=0),
        against_ours=contrasts(ours, theirs) if ours else (),
        against_cards=contrasts(news, theirs) if news else (),
    )


def _most_shared(sentence: Sentence, told: Sequence[frozenset[str]]) -> int:
    own = set(terms(sentence.text))
    return max((len(own & each) for each in told), default=0)


def _closest(
    sentences: Sequence[Sentence], shared: dict[Sentence, int], limit: int
) -> list[Sentence]:
    """In reading order. What an overview or a report repeats is kept once."""
    by_text: dict[tuple[str, str], Sentence] = {}
    for sentence in sentences:
        by_text.setdefault((sentence.excerpt.heading, sentence.text), sentence)
    kept = set(sorted(by_text.values(), key=lambda each: -shared[each])[:limit])
    return [each for each in by_text.values() if each in kept]


def _dismissed(found: Contrast, dismissed: Sequence[Pair]) -> bool:
    if not dismissed or found.relation is Relation.KNOWN:
        return False
    return Pair.of(found.ours.text, found.theirs.text, found.their_figure).is_among(dismissed)


def _side(sentence: Sentence, figure: str) -> Side:
    excerpt = sentence.excerpt
    return Side(
        source=excerpt.source,
        where=excerpt.where,
        quote=sentence.text,
        url=excerpt.url,
        figure="" if invention(figure, sentence.text) else one_line(figure),
    )

"""What each sort of call may see. The builder does not so much as fetch the rest."""

from enum import Enum

from core.agent.context.pieces import Kind

_OWN_WORDS = frozenset({Kind.REQUEST, Kind.OWN_REQUEST})
_FOR_A_READER = frozenset({Kind.REQUEST, Kind.PREFERENCES, Kind.CARD, Kind.SKILL})
_REMEMBERED = frozenset({Kind.MEMORY, Kind.RECENT, Kind.SEGMENT, Kind.SUMMARY})


class View(Enum):
    # These two decide what leaves the channel, so they hold nothing from documents or memories.
    ACTING = _OWN_WORDS  # plans, and chooses tools, recipients and addresses
    SEARCHING = frozenset({Kind.REQUEST, Kind.CARD, Kind.PUBLIC_TURN})  # writes web queries

    MAKING = _OWN_WORDS | {Kind.PREFERENCES}  # writes a program, or reads an image
    JUDGING = frozenset({Kind.REQUEST, Kind.EVIDENCE})  # checks a claim
    READING = _FOR_A_READER | {Kind.EVIDENCE}  # answers from pages or earlier steps
    TALKING = _FOR_A_READER | _REMEMBERED  # answers in its own words
    CITING = _FOR_A_READER | _REMEMBERED | {Kind.EVIDENCE}  # answers from documents and memories

    def shows(self, kind: Kind) -> bool:
        return kind in self.value

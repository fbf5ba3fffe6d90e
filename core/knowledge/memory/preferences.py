"""A person's profile: how they like to be answered, and what they have told the bot and done.

Preferences follow them to every channel of the workspace, and the rest is read channel by channel.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime, tzinfo
from typing import NamedTuple

from core.base.chat.channels import LOCAL, Channel, Person
from core.base.chat.request import Conversation
from core.base.chat.slots import clock_of, parse_timetable, upcoming_slots, zone_named
from core.base.errors import Problem
from core.base.store.database import Connection, rows
from core.base.text.plain import one_line, shorten
from core.base.text.sentences import sentences
from core.knowledge.memory.records import Memory, MemoryKind, memory_from, mend_history

_LANGUAGES = """Arabic Bengali Bulgarian Catalan Chinese Croatian Czech Danish Dutch English Finnish
French German Greek Hebrew Hindi Hungarian Indonesian Italian Japanese Korean Malay Norwegian
Persian Polish Portuguese Romanian Russian Serbian Slovak Spanish Swahili Swedish Tamil Thai Turkish
Ukrainian Urdu Vietnamese""".split()  # noqa: SIM905

_LENGTHS = {"short": "Keep it short.", "long": "Answer at length, with the details."}
_LEVELS = {
    "beginner": "The reader is a beginner: use plain words and explain terms.",
    "intermediate": "The reader knows the basics.",
    "expert": "The reader is an expert: leave out the basics.",
}

_VALUES = {
    "language": {name.lower(): name for name in _LANGUAGES},
    "length": {
        **dict.fromkeys(("short", "shorter", "brief", "briefly", "concise", "terse"), "short"),
        **dict.fromkeys(("medium",), "medium"),
        **dict.fromkeys(("long", "longer", "detailed", "thorough"), "long"),
    },
    "level": {
        **dict.fromkeys(("beginner", "novice", "newbie"), "beginner"),
        **dict.fromkeys(("intermediate",), "intermediate"),
        **dict.fromkeys(("expert", "advanced"), "expert"),
    },
}
_REPLIES = "(?:answers?|repl(?:y|ies)|responses?)"
_WISH = "i(?: always| really| now)? (?:prefer|like|want)|i(?:'d| would) (?:prefer|like)"
_POLITE = re.compile(
    r",? ?\b(?:please|actually|always|from now on|now|in (?:the )?future)\b,?", re.I
)
_LENGTH = f"(?P<length>{'|'.join(_VALUES['length'])})"
_LANGUAGE = f"(?P<language>{'|'.join(_VALUES['language'])})"
_STATED = [
    re.compile(pattern, re.I)
    for pattern in (
        f"(?:{_WISH}) {_LENGTH} {_REPLIES}(?: in {_LANGUAGE})?",
        f"(?:(?:{_WISH})|keep) (?:my |your |the )?{_REPLIES} (?:to be )?{_LENGTH}",
        f"(?:(?:{_WISH}) (?:my |your )?{_REPLIES} in|i prefer|my language is) {_LANGUAGE}",
        f"i(?: am|'m) (?:an? )?(?:complete |total )?(?P<level>{'|'.join(_VALUES['level'])})",
        r"my time ?zone is (?P<zone>[\w/+ -]+)",
        r"i(?: am|'m) (?:in|on) (?:the )?(?P<zone>[\w/+ -]+?) time(?: ?zone)?",
        r"i(?: am|'m) in (?P<zone>\w+/[\w/-]+)",
        f"(?:answer|reply|respond|write|speak)(?: to)?(?: me)? (?:in )?{_LANGUAGE}",
        f"(?:answer|reply|be|keep it|give me) {_LENGTH}(?: {_REPLIES})?",
    )
]

_LATEST = 50


@dataclass(frozen=True, slots=True, kw_only=True)
class Preferences:
    """All values come from closed lists, so they may stand in a model's instructions."""

    language: str | None = None  # in English, such as "German"
    length: str | None = None  # short, medium or long
    level: str | None = None  # beginner, intermediate or expert
    zone: str | None = None  # such as "Europe/Berlin"

    @property
    def stated(self) -> dict[str, str]:
        return {name: value for name, value in asdict(self).items() if value}

    @property
    def instructions(self) -> str:
        """For a model that writes to this person. Empty when there is nothing to say."""
        language = self.language and f"Write in {self.language}, whatever else is said of language."
        lines = (language, _LENGTHS.get(self.length or ""), _LEVELS.get(self.level or ""))
        return " ".join(filter(None, lines))


class PersonProfile(NamedTuple):
    preferences: Preferences
    facts: tuple[Memory, ...]  # What they told the bot here and nobody corrected, latest first.
    events: tuple[Memory, ...]  # What they asked, decided, saved and concluded here, likewise.


async def preferences_of(db: Connection, channel: Channel, person: Person) -> Preferences:
    query = "SELECT name, value FROM preferences WHERE workspace = %s AND author = %s"
    found = await rows(db, query, [channel.workspace, person.key])
    return Preferences(**{row["name"]: row["value"] for row in found})


async def style_for(db: Connection, channel: Channel, person: Person) -> str:
    return (await preferences_of(db, channel, person)).instructions


async def zone_of(db: Connection, channel: Channel, person: Person) -> str | None:
    """The one that they stated, or else the one that the platform has."""
    return (await preferences_of(db, channel, person)).zone or person.zone


async def clock_for(here: Conversation) -> tzinfo:
    return clock_of(await zone_of(here.db, here.channel, here.person) or "UTC")


async def timetable_of(
    here: Conversation, written: str, now: datetime
) -> tuple[str, str, list[datetime], tuple[str, ...]]:
    """The cron line, zone and next slots of what a person schedules, with notes for them."""
    timetable = parse_timetable(written)
    known = timetable.zone or await zone_of(here.db, here.channel, here.person)
    zone = zone_named(known or "UTC")
    notes = ["I do not know your time zone, so this is UTC."] * (not known)
    notes += ["It runs while this channel's terminal chat is open."] * (
        here.channel.platform == LOCAL
    )
    return timetable.cron, zone, upcoming_slots(timetable.cron, zone, now), tuple(notes)


async def set_preferences(
    db: Connection,
    channel: Channel,
    person: Person,
    values: Mapping[str, str | None],
    memory_id: int | None = None,
) -> None:
    """None clears one. The words that stated the former value become history, or go."""
    for name, value in values.items():
        key = [channel.workspace, person.key, name]
        former = await rows(
            db,
            "DELETE FROM preferences WHERE (workspace, author, name) = (%s, %s, %s)"
            " RETURNING memory_id",
            key,
        )
        if value:
            query = "INSERT INTO preferences VALUES (%s, %s, %s, %s, %s)"
            await db.execute(query, [*key, value, memory_id])
        for row in former:
            await _retire(db, row["memory_id"], memory_id)


def preferences_in(text: str) -> dict[str, str]:
    """For `remember`, which takes them in a few fixed forms. Empty if the text says anything else."""
    stated = [_preferences_in(one_line(each)) for each in sentences(text)]
    return {name: v for each in stated for name, v in each.items()} if all(stated) else {}


def value_of(name: str, written: str) -> str:
    if name == "zone":
        return zone_named(written)
    if value := _VALUES[name].get(written.lower()):
        return value
    known = ", ".join(dict.fromkeys(_VALUES[name].values()))
    cause = f"“{shorten(written, 40)}” is not a {name} that I know."
    raise Problem("bad_usage", cause, f"Choose from: {known}.")


async def profile_of(db: Connection, channel: Channel, person: Person) -> PersonProfile:
    return PersonProfile(
        preferences=await preferences_of(db, channel, person),
        facts=await _latest(db, channel, person, ("fact",)),
        events=await _latest(db, channel, person, ("event", "conclusion")),
    )


async def _retire(db: Connection, old: int | None, new: int | None) -> None:
    if old is None or old == new:
        return
    if await rows(db, "SELECT FROM preferences WHERE memory_id = %s", [old]):
        return
    if new:
        await db.execute("UPDATE memories SET superseded_by = %s WHERE id = %s", [new, old])
    else:
        await mend_history(db, [old])
        await db.execute("DELETE FROM memories WHERE id = %s", [old])


def _preferences_in(sentence: str) -> dict[str, str]:
    bare = sentence.replace("’", "'").rstrip(".! ")
    values: dict[str, str] = {}
    for clause in _POLITE.sub("", bare).split(" and "):
        found = next(filter(None, (each.fullmatch(clause.strip()) for each in _STATED)), None)
        if not found:
            return {}
        with suppress(Problem):  # "I am in good time" names no zone.
            stated = {name: value for name, value in found.groupdict().items() if value}
            values |= {name: value_of(name, value) for name, value in stated.items()}
    return values


async def _latest(
    db: Connection, channel: Channel, person: Person, kinds: Sequence[MemoryKind]
) -> tuple[Memory, ...]:
    found = await rows(
        db,
        "SELECT * FROM memories WHERE author = %s AND channel_id = %s AND kind = ANY (%s)"
        " AND superseded_by IS NULL ORDER BY said_at DESC, id DESC LIMIT %s",
        [person.key, channel.id, list(kinds), _LATEST],
    )
    return tuple(map(memory_from, found))

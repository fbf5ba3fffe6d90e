"""What a diagnosis may rest on: one person's record, in one channel."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from core.chat.scope import Channel, Person
from core.learning.records import Roadmap, Step, followed_by
from core.memory.people import Profile, latest_events, profile_of
from core.memory.records import Memory
from core.store.database import Connection
from core.text.plain import count, shorten

_MOST_ROADMAPS = 8
_MEMORY_CHARS = 200


@dataclass(frozen=True, slots=True)
class Ground:
    source: str  # "roadmap 3", "roadmap 3, step 2", "memory 17", "profile" or "events"
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Learner:
    roadmaps: Sequence[Roadmap]
    profile: Profile
    events: Sequence[Memory]

    @property
    def acts(self) -> dict[str, int]:
        return dict(Counter(event.act or event.kind for event in self.events).most_common())

    @property
    def activity(self) -> Ground:
        acts = ", ".join(f"{act} {times}" for act, times in self.acts.items())
        return Ground("events", f"Your latest {count(len(self.events), 'event')} here: {acts}.")

    @property
    def grounds(self) -> list[Ground]:
        stated = self.profile.preferences.stated
        return [
            *(ground for roadmap in self.roadmaps for ground in _with_steps(roadmap)),
            *(Ground("profile", f"Your {name} is {value}.") for name, value in stated.items()),
            *[self.activity] * bool(self.events),
            *map(_of_memory, (*self.profile.facts, *self.events)),
        ]


async def learner_of(db: Connection, channel: Channel, person: Person) -> Learner:
    return Learner(
        roadmaps=await followed_by(db, [channel.id], person.key, _MOST_ROADMAPS),
        profile=await profile_of(db, channel, person),
        events=await latest_events(db, channel, person),
    )


def of_roadmap(roadmap: Roadmap) -> Ground:
    done = f"{len(roadmap.done)} of {len(roadmap.steps)} steps done"
    return Ground(f"roadmap {roadmap.id}", f"{roadmap.topic}: {done}.")


def of_step(roadmap: Roadmap, step: Step) -> Ground:
    state = f"done on {step.done_at.date()}" if step.done_at else "not done"
    return Ground(f"roadmap {roadmap.id}, step {step.n}", f"{step.lesson.title}: {state}.")


def _with_steps(roadmap: Roadmap) -> Iterator[Ground]:
    yield of_roadmap(roadmap)
    yield from (of_step(roadmap, step) for step in roadmap.steps)


def _of_memory(memory: Memory) -> Ground:
    return Ground(memory.source, f"{memory.said_at.date()}: {shorten(memory.text, _MEMORY_CHARS)}")

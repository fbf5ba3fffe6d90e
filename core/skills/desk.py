"""What skills work with, and what they ask of the agent above them."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from core.chat.people import People
from core.chat.request import Request, Result
from core.library.library import Library
from core.models.chat import ChatModels
from core.skills.recipe import Step


@dataclass(frozen=True, slots=True, kw_only=True)
class Errand:
    """A skill with its arguments filled in."""

    title: str
    steps: tuple[Step, ...]
    note: str  # For under the answer.
    may_run_code: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Desk:
    library: Library
    models: ChatModels
    people: People
    start: Callable[[Request, Errand], Awaitable[Result]]  # As the request's person, in a run.
    # A file's front matter and its body, from its name and its bytes. It blocks, and raises Problem.
    read_file: Callable[[str, bytes], tuple[Mapping[str, str], str]]

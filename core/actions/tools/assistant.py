"""Another assistant, which reaches one channel over MCP. It may ask for actions, and no more."""

from core.actions.tools.spec import ToolSpec
from core.chat.events import Role
from core.chat.scope import LOCAL, Person

# A manager, since only they may ask for an action. It is never the operator, so budgets apply.
ASSISTANT = Person(key=f"{LOCAL}:assistant", name="an assistant", role=Role.MANAGER)

_REACH_OTHER_CHANNELS = ("post_to_channel",)


def is_assistant(person: Person) -> bool:
    return person.key == ASSISTANT.key


def is_in_chat(person: Person) -> bool:
    """The operator and an assistant are not: no platform knows them, or could notify them."""
    return not (person.operator or is_assistant(person))


def assistant_may_request(spec: ToolSpec) -> bool:
    """A tool of a lower level would run with nobody looking."""
    return spec.needs_approval and spec.name not in _REACH_OTHER_CHANNELS

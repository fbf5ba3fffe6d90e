"""What is fuzzed, and the inputs to start from."""

from collections.abc import Callable
from dataclasses import dataclass

from bot.command_line import COMMANDS
from core.base.chat.grammar import MAX_LINE_CHARS
from core.features.skills.files import MAX_FILE_BYTES
from tests.base.rendering.messages import HOSTILE
from tests.fuzz import commands, evidence, messages, skills, times


@dataclass(frozen=True, slots=True)
class Target:
    read: Callable[[str], object]  # The product alone, which is what is timed.
    check: Callable[[str], None]  # It may raise Problem. Anything else is a fault.
    seeds: tuple[str, ...]
    limit_chars: int


# Letters whose case, width or value surprises, and numbers at the edges.
ODD = (
    *"ıİſKßẞΐﬁ²٣３½①一万\xa0\xad\u200b\u2028\t\n\0\"'“”`\\{}[]()<>*#-–—=:/.,@%$",
    *("0", "00", "24", "31", "60", "9999", "9" * 20, "1e99", "--", "  ", "\n\n"),
)
_EXAMPLES = tuple(example for command in COMMANDS for example in command.examples)

TARGETS = {
    "commands": Target(commands.read, commands.check, _EXAMPLES + commands.SEEDS, MAX_LINE_CHARS),
    "schedules": Target(times.read_schedule, times.check_schedule, times.SCHEDULES, 2000),
    "dates": Target(times.read_dates, times.check_dates, times.QUESTIONS, MAX_LINE_CHARS),
    "messages": Target(messages.read, messages.check, (*messages.SEEDS, *HOSTILE), MAX_LINE_CHARS),
    "citations": Target(evidence.read_draft, evidence.check_draft, evidence.PAIRS, 20_000),
    "contrasts": Target(evidence.read_pair, evidence.check_pair, evidence.PAIRS, 20_000),
    "skills": Target(skills.read_file, skills.check_file, skills.FILES, MAX_FILE_BYTES),
}

"""The entry point. It answers --help before loading anything slow."""

import io
import os
import sys
from collections.abc import Sequence

from bot.command_line import help_wanted, read_argv
from core.errors import Problem

_INTERRUPTED = 130


def main() -> None:
    # A digest is marked as posted before it is printed, so a locale's missing letter must not stop it.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    sys.exit(status)


def run(argv: Sequence[str]) -> int:
    try:
        if argv == ["--version"]:
            from importlib.metadata import version

            print(f"insightgap {version('insightgap')}")
        elif manual := help_wanted(argv):
            print(manual)
        else:
            invocation = read_argv(argv) if argv else None
            from bot.program import carry_out

            return carry_out(invocation)
    except Problem as problem:
        from bot.output import emit
        from core.chat.request import Result

        return emit(Result(problem=problem), as_json="--json" in argv)
    return 0

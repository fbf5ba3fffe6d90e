"""Running Python where it can do no harm."""

from dataclasses import dataclass
from functools import partial
from typing import Protocol

from core.actions.tools.calls import Failed
from core.actions.tools.spec import TEXT, Level, ToolSpec, fields, string
from core.actions.tools.tool import Attempt, Done, Tool
from core.text.plain import shorten


@dataclass(frozen=True, slots=True)
class Ran:
    stdout: str
    stderr: str
    exit_code: int
    stopped_for: str | None = None  # The limit that ended it, such as "10 seconds".


class Sandbox(Protocol):
    async def probe(self) -> str:
        """Says what runs. Raises Problem with the reason if nothing can."""

    async def run(self, code: str) -> Ran: ...


_SPEC = ToolSpec(
    name="run_python",
    description="Run a Python program with the standard library and no files, network or threads.",
    input_schema=fields(code=string("The whole program. It has to print its results.", 50_000)),
    output_schema=fields(stdout=TEXT, stderr=TEXT),
    level=Level.L0,
)


def python_tool(sandbox: Sandbox) -> Tool:
    return Tool(spec=_SPEC, run=partial(_run, sandbox), probe=sandbox.probe)


async def _run(sandbox: Sandbox, attempt: Attempt) -> Done:
    ran = await sandbox.run(attempt.call.arguments["code"])
    output = {"stdout": ran.stdout, "stderr": ran.stderr}
    if ran.stopped_for:
        cause = f"The program was stopped at the limit of {ran.stopped_for}."
        raise Failed("limit_reached", cause, "Give it less to do.", output)
    if ran.exit_code:
        last = shorten(ran.stderr.strip().rpartition("\n")[2], 300)
        cause = f"The program ended with {last or f'exit status {ran.exit_code}'}."
        raise Failed("program_failed", cause, "Correct it and run it again.", output)
    return Done(output)

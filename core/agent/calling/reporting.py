"""Saying what became of a step's calls. Nothing here comes from a model."""

import json
from collections.abc import Sequence

from core.actions.approvals.outcome import Acted
from core.actions.tools.masking import masked
from core.agent.work import Requested, Status, Work
from core.artifacts.document import statement
from core.chat.message import Block, CodeBlock, Message, code, paragraph

_OUTPUT_CHARS = 1500
_INLINE_CHARS = 80
_ENDINGS = {
    "done": "ran.",
    "waiting": "waits for approval.",
    "withdrawn": "was withdrawn, and did not run.",
    "expired": "was not decided in time, and did not run.",
    "blocked": "was blocked.",
    "failed": "failed.",
    "unknown": "may or may not have happened.",
}


def work_from(outcomes: Sequence[Acted]) -> Work:
    status = _status(outcomes)
    blocks = tuple(block for each in outcomes if _is_news(each) for block in _blocks(each))
    alone = outcomes[0].error if len(outcomes) == 1 and status == "failed" else None
    lines = [f"{each.tool} {_ending(each)} {_output(each)}".strip() for each in outcomes]
    if len(outcomes) == 1 and status == "done" and not outcomes[0].approval:
        lines = [_output(outcomes[0]) or lines[0]]  # It is the answer, which may be passed on.
    return Work(
        status=status,
        message=Message(blocks=blocks) if blocks and not alone else None,
        prose=tuple(map(statement, lines)),
        approvals=tuple(Requested(a.approval, a.tool, a.status) for a in outcomes if a.approval),
        notes=tuple(note for each in outcomes for note in each.notes),
        error=alone,
    )


def _status(outcomes: Sequence[Acted]) -> Status:
    statuses = {each.status for each in outcomes}
    if "waiting" in statuses:
        return "waiting"
    if "done" in statuses:
        return "done" if len(statuses) == 1 else "partial"
    return "failed" if statuses <= {"failed", "blocked"} else "stopped"


def _is_news(acted: Acted) -> bool:
    """A request's card and the notice to its asker tell all but an output."""
    return not acted.approval or bool(_output(acted))


def _blocks(acted: Acted) -> list[Block]:
    request = f" (request {acted.approval})" if acted.approval else ""
    line, output = f"{request} {_ending(acted)}", _output(acted)
    if not output:
        return [paragraph(code(acted.tool), line)]
    if len(output) <= _INLINE_CHARS and "\n" not in output:
        return [paragraph(code(acted.tool), line, " It gave ", code(output))]
    return [paragraph(code(acted.tool), line), CodeBlock(output)]


def _ending(acted: Acted) -> str:
    if acted.status == "rejected":
        reason = f" The reason: “{acted.reason}”" if acted.reason else ""
        return f"was rejected by {' and '.join(acted.by)}, and did not run.{reason}"
    return f"{_ENDINGS[acted.status]} {acted.problem or ''}".strip()


def _output(acted: Acted) -> str:
    """A mail gives only its id, which is on the receipt."""
    if not acted.output or acted.tool == "send_email":
        return ""
    output = masked(acted.output)
    value = next(iter(output.values())) if len(output) == 1 else output
    written = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return written[:_OUTPUT_CHARS] + "…" * (len(written) > _OUTPUT_CHARS)

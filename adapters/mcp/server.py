"""The MCP side of a call: its arguments, progress, cancellation and result."""

import asyncio
import itertools
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from adapters.mcp.offers import INSTRUCTIONS, OFFERS
from core.actions.tools.schemas import check_arguments, read_arguments
from core.actions.tools.spec import Json, Level, ToolSpec
from core.chat.layout.markdown import to_markdown
from core.chat.request import Progress, Result
from core.chat.results import json_of, messages_of, unexpected
from core.errors import Problem
from core.text.plain import one_line, shorten

Answer = Callable[[ToolSpec, Json, Progress], Awaitable[Result]]
Context = ServerRequestContext[Any]

# Each may hold a connection while it asks for another, and runs hold four more, of the pool's 20.
_CALLS_AT_ONCE = 8


@asynccontextmanager
async def open_server(answer: Answer) -> AsyncIterator[Server[Any]]:
    """Leaving it waits until every cancelled call has wound up."""
    calls = _Calls(answer)
    try:
        yield Server(
            "insightgap",
            version=version("insightgap"),
            instructions=INSTRUCTIONS,
            on_list_tools=_list_tools,
            on_call_tool=calls.call_tool,
        )
    finally:
        await asyncio.gather(*calls.working, return_exceptions=True)


class _Calls:
    def __init__(self, answer: Answer) -> None:
        self._answer = answer
        self._turns = asyncio.Semaphore(_CALLS_AT_ONCE)
        self.working: set[asyncio.Task[Result]] = set()

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        # The SDK cancels every await of a handler, those that record the cancellation too. A task
        # of its own is cancelled just once.
        work = asyncio.create_task(self._work(params, _progress_of(context)))
        self.working.add(work)
        work.add_done_callback(self.working.discard)
        try:
            return _shown(await asyncio.shield(work))
        finally:
            work.cancel()

    async def _work(self, params: types.CallToolRequestParams, progress: Progress) -> Result:
        try:
            offer = _offer_named(params.name)
            arguments = _checked(offer, params.arguments or {})
            async with self._turns:
                return await self._answer(offer, arguments, progress)
        except Problem as problem:
            return Result(problem=problem)
        except Exception as error:
            return Result(problem=unexpected(error))


async def _list_tools(context: Context, params: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[_listed(offer) for offer in OFFERS])


def _listed(offer: ToolSpec) -> types.Tool:
    return types.Tool(
        name=offer.name,
        title=offer.name.replace("_", " ").capitalize(),
        description=offer.description,
        input_schema=dict(offer.input_schema),
        output_schema=dict(offer.output_schema),
        annotations=types.ToolAnnotations(
            read_only_hint=offer.level <= Level.L1,
            destructive_hint=False,
            open_world_hint=offer.outward,
        ),
    )


def _offer_named(name: str) -> ToolSpec:
    if offer := next((each for each in OFFERS if each.name == name), None):
        return offer
    remedy = f"Choose from {', '.join(each.name for each in OFFERS)}."
    raise Problem("unknown_tool", f"There is no tool “{shorten(name, 64)}”.", remedy)


def _checked(offer: ToolSpec, given: Json) -> Json:
    """Models write null for what they mean to leave out, and 5.0 for 5."""
    arguments = {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in given.items()
        if value is not None
    }
    try:
        check_arguments(offer, read_arguments(arguments))
    except Problem as problem:
        takes = ", ".join(offer.input_schema["properties"]) or "no arguments"
        remedy = f"It takes {takes}, within the limits of its input schema."
        raise Problem(problem.code, problem.cause, remedy) from None
    return arguments


def _progress_of(context: Context) -> Progress:
    steps = itertools.count(1)  # It must rise, and the total is never known.

    async def report(line: str) -> None:
        await context.session.report_progress(next(steps), message=one_line(line))

    return report


def _shown(result: Result) -> types.CallToolResult:
    """Many clients give their model only the text, so that holds a whole report too."""
    if report := str(result.fields.get("report", "")):
        parts = [report, *(note for note in result.notes if note not in report)]
    else:
        parts = [to_markdown(message) for message in messages_of(result)]
    if result.problem:
        parts.append(f"Error: {result.problem}")
    return types.CallToolResult(
        content=[types.TextContent(type="text", text="\n".join(parts).strip())],
        structured_content=json.loads(json_of(result)),
        is_error=result.problem is not None,
    )

"""One session with an MCP server, through the official SDK, which is slow to import."""

import asyncio
import logging
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import TextIO, cast

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError
from mcp_types import (
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    CallToolResult,
    ContentBlock,
    EmbeddedResource,
    RequestParamsMeta,
    ResourceLink,
    TextContent,
    TextResourceContents,
)

from adapters.tools.mcp_config import LocalServer, RemoteServer
from core.base.errors import Problem, Uncertain
from core.base.text.plain import count, shorten
from core.base.tools.audit import masked
from core.base.tools.effects import Offer
from core.base.tools.tool import Done, Json, changed

log = logging.getLogger(__name__)

MAX_TOOLS = 200
MAX_PAGES = 50
# The SDK logs tracebacks that quote addresses, keys included. Failures are reported from here.
logging.getLogger("mcp").setLevel(logging.CRITICAL)


async def list_offers(name: str, server: LocalServer | RemoteServer, seconds: float) -> list[Offer]:
    offers = None
    try:
        async with asyncio.timeout(seconds), _session(name, server) as client:
            offers = await _offers(name, client)
    except Exception as error:
        if offers is None:
            raise _unavailable(name, error) from None
    return offers


async def call_tool(
    server: LocalServer | RemoteServer,
    offer: Offer,
    arguments: Json,
    key: str,
    start_seconds: float,
    call_seconds: float,
) -> Done:
    sent, result = False, None
    meta = cast(RequestParamsMeta, {"insightgap/idempotencyKey": key})
    try:
        async with (
            asyncio.timeout(start_seconds) as limit,
            _session(offer.server, server) as client,
        ):
            if offer in await _offers(offer.server, client):
                limit.reschedule(asyncio.get_running_loop().time() + call_seconds)
                sent = True
                # The client's own call_tool would send it again in some cases.
                result = await client.session.call_tool(offer.name, dict(arguments), meta=meta)
    except Exception as error:
        if not sent:
            raise _unavailable(offer.server, error) from None
        if result is None:
            raise _unanswered(offer.server, error) from None
    if result is None:
        raise changed(f"The description or a schema of {offer.name} at {offer.server}")
    return _done(offer, result)


@asynccontextmanager
async def _session(name: str, server: LocalServer | RemoteServer) -> AsyncIterator[Client]:
    async with AsyncExitStack() as stack:
        if isinstance(server, RemoteServer):
            hooks = {"response": [stack.enter_context(_explaining_sign_in(name))]}
            http = httpx2.AsyncClient(headers=server.headers, timeout=None, event_hooks=hooks)
            await stack.enter_async_context(http)
            transport = streamable_http_client(server.url, http_client=http)
        else:
            # The SDK adds only HOME, LOGNAME, PATH, SHELL, TERM and USER to `env`.
            program = StdioServerParameters(
                command=server.command, args=server.args, env=server.env, cwd=server.cwd
            )
            transport = stdio_client(program, stack.enter_context(_error_log(name, server)))
        client = Client(transport, cache=None, validate_tool_results=False)
        yield await stack.enter_async_context(client)


@contextmanager
def _explaining_sign_in(name: str) -> Iterator[Callable[[httpx2.Response], Awaitable[None]]]:
    """The SDK words every HTTP failure alike, so the status is read on its way there."""
    statuses: list[int] = []

    async def note(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            statuses.append(response.status_code)

    try:
        yield note
    except Exception:
        if not statuses or statuses[-1] not in (401, 403):
            raise
        cause = f"The MCP server {name} refused the sign-in (HTTP {statuses[-1]})."
        remedy = "The operator can put a token in its `headers`. There is no OAuth sign-in."
        raise Problem("server_down", cause, remedy) from None


@contextmanager
def _error_log(name: str, server: LocalServer) -> Iterator[TextIO]:
    """Servers chatter on standard error, so that is logged only when the session fails."""
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        try:
            yield cast(TextIO, errors)
        except BaseException:
            errors.seek(0)
            if said := errors.read(100_000).strip():
                log.error(
                    "The MCP server %s wrote: %s", name, masked(said, server.env.values())[-1000:]
                )
            raise


async def _offers(name: str, client: Client) -> list[Offer]:
    offers: dict[str, Offer] = {}
    cursor = None
    for _ in range(MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            offers[tool.name] = Offer(
                server=name,
                name=tool.name,
                description=tool.description or "",
                input_schema=tool.input_schema,
                output_schema=tool.output_schema,
            )
        if len(offers) > MAX_TOOLS:
            break
        if not (cursor := page.next_cursor):
            return list(offers.values())
    cause = (
        f"The MCP server {name} lists more than {MAX_TOOLS} tools, or {MAX_PAGES} pages of them."
    )
    raise Problem("too_large", cause, "Set it up to offer fewer.")


def _done(offer: Offer, result: CallToolResult) -> Done:
    texts = [text for text in map(_text, result.content) if text is not None]
    said = "\n".join(texts)
    if result.is_error:
        raise _refused(offer.server, said)
    structured = result.structured_content
    if isinstance(structured, dict):
        return Done(structured)
    others = len(result.content) - len(texts)
    notes = (f"Left out: {count(others, 'part')} that held no text.",) if others else ()
    return Done({"text": said}, notes)


def _text(part: ContentBlock) -> str | None:
    match part:
        case TextContent(text=text) | EmbeddedResource(resource=TextResourceContents(text=text)):
            return text
        case ResourceLink():
            return f"{part.name}: {part.uri}"
    return None


def _refused(name: str, said: str) -> Problem:
    cause = f"The MCP server {name} reports a failure: {shorten(masked(said[:2000]), 500)}"
    return Problem("tool_failed", cause, "Check the arguments.")


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _unavailable(name: str, error: Exception) -> Problem:
    match _first(error):
        case Problem() as problem:
            return problem
        case TimeoutError():
            why = "did not answer in time"
        case FileNotFoundError() | PermissionError() | NotADirectoryError():
            why = "could not be started: its command or folder is missing, or may not be used"
        case httpx2.TransportError() | MCPError(__cause__=httpx2.TransportError()):
            why = "could not be reached"
        case _:
            why = "ended the session or refused it"
    remedy = "Its tools are out until it is back. The operator can check it with `doctor`."
    return Problem("server_down", f"The MCP server {name} {why}.", remedy)


def _unanswered(name: str, error: Exception) -> Problem:
    first = _first(error)
    if isinstance(first, MCPError) and first.code in (INVALID_PARAMS, METHOD_NOT_FOUND):
        return _refused(name, first.message)
    cause = (
        f"The MCP server {name} got the call and gave no result, so it may or may not have acted."
    )
    return Uncertain("unconfirmed", cause, "Look there before you call it again.")

"""Standard input and output, kept for the protocol alone."""

import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, cast

import anyio
import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from adapters.terminal.pipe import Pipe
from core.errors import Problem


async def serve_on_stdio(server: Server[Any]) -> None:
    """Until the client hangs up.

    The SDK would read in a thread that no signal can stop, and at the end give standard output
    back to whatever a library has left in its buffer.
    """
    requests = Pipe(_taken(sys.stdin.fileno(), leaving=os.open(os.devnull, os.O_RDONLY)))
    replies = _taken(sys.stdout.fileno(), leaving=sys.stderr.fileno())

    async def refuse(problem: Problem) -> None:
        """A request that was not read has no id to answer to."""
        error = types.ErrorData(code=types.INVALID_REQUEST, message=str(problem))
        await writing.send(SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=None, error=error)))

    lines = cast("anyio.AsyncFile[str]", _lines(requests, refuse))  # It is only iterated over.
    try:
        async with (
            await anyio.open_file(replies, "w", encoding="utf-8", newline="\n") as out,
            stdio_server(lines, out) as (reading, writing),
        ):
            await server.run(reading, writing, server.create_initialization_options())
    except* BrokenPipeError:
        pass


def _taken(descriptor: int, *, leaving: int) -> int:
    """A private copy. Libraries and child processes find `leaving` in its place."""
    private = os.dup(descriptor)
    os.dup2(leaving, descriptor)
    return private


async def _lines(pipe: Pipe, refuse: Callable[[Problem], Awaitable[None]]) -> AsyncIterator[str]:
    while True:
        try:
            if line := (await pipe.line()).strip():
                yield line
        except EOFError:
            return
        except Problem as problem:
            await refuse(problem)

"""Standard input and output, kept for the protocol alone."""

import os
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, cast

import anyio
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from adapters.terminal.pipe import Pipe


async def serve_on_stdio(server: Server[Any]) -> None:
    """Until the client hangs up.

    The SDK would read in a thread that no signal can stop, and at the end give standard output
    back to whatever a library has left in its buffer.
    """
    requests = Pipe(_taken(sys.stdin.fileno(), leaving=os.open(os.devnull, os.O_RDONLY)))
    replies = _taken(sys.stdout.fileno(), leaving=sys.stderr.fileno())
    lines = cast("anyio.AsyncFile[str]", _lines(requests))  # It is only iterated over.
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


async def _lines(pipe: Pipe) -> AsyncIterator[str]:
    with suppress(EOFError):
        while True:
            if line := (await pipe.line()).strip():
                yield line

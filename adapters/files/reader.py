"""The DocumentReader: files, folders and archives."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import TypeVar

from adapters.files import folders
from adapters.files.parser import Parsers
from core.base.errors import Problem
from core.base.outside.documents import Found, Original

T = TypeVar("T")


class Documents(Parsers):
    def unpack(self, original: Original) -> AsyncIterator[Found]:
        return _off_loop(folders.unpack(original))

    def front_matter(self, name: str, content: bytes) -> tuple[Mapping[str, str], str]:
        from adapters.files.formats.markup import read_front_matter

        return read_front_matter(name, content)

    def gather(self, written: str, *, local_files: bool) -> AsyncIterator[Found]:
        if local_files:
            return _off_loop(folders.files(written))
        raise Problem(
            "bad_address",
            "That is not a link to a document.",
            "Attach the file, or give an http(s) address or github:owner/repo/path.",
        )


async def _off_loop(items: Iterator[T]) -> AsyncIterator[T]:
    while (item := await asyncio.to_thread(next, items, None)) is not None:
        yield item

"""The DocumentReader: files, folders and archives."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import TypeVar

from adapters.files import folders, refusals
from adapters.files.parser import Limits, Parsers
from core.base.errors import Problem
from core.base.outside.documents import MAX_FILE_BYTES, Found, Original, Parsed

T = TypeVar("T")


class Documents:
    def __init__(self, limits: Limits | None = None) -> None:
        self._parsers = Parsers(limits or Limits())

    async def parse(self, name: str, content: bytes, media_type: str = "") -> Parsed:
        if len(content) > MAX_FILE_BYTES:
            raise refusals.too_large(name)
        return await self._parsers.parse(name, content, media_type)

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

    async def close(self) -> None:
        self._parsers.close()


async def _off_loop(items: Iterator[T]) -> AsyncIterator[T]:
    while (item := await asyncio.to_thread(next, items, None)) is not None:
        yield item

"""The artifacts' Exporter. Each format's library is loaded when it is first asked for."""

import asyncio
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar, cast

from core.base.errors import Problem
from core.base.outside.exports import Document, Exported

T = TypeVar("T")

log = logging.getLogger(__name__)

# One at a time: typesetting takes much memory, and must not fill the pool that parsing uses.
_EXPORTING = ThreadPoolExecutor(1, thread_name_prefix="exports")

# Its words reach typst as JSON data, and never as source.
_TEMPLATE = Path(__file__).with_name("progress.typ")


class Files:
    def __init__(self, *, system_fonts: bool = True) -> None:
        self._system_fonts = system_fonts

    async def pdf(self, document: Document) -> Exported:
        def typeset() -> Exported:
            from adapters.exports.pdf import to_pdf

            return to_pdf(document, system_fonts=self._system_fonts)

        return await _made(typeset, "The PDF file", "Get it as DOCX or Markdown instead.")

    async def docx(self, document: Document) -> Exported:
        def written() -> Exported:
            from adapters.exports.word import to_docx

            return Exported(to_docx(document))

        return await _made(written, "The DOCX file", "Get it as PDF or Markdown instead.")

    async def progress(self, roadmaps: Sequence[Mapping[str, object]]) -> bytes:
        def drawn() -> bytes:
            import typst

            compiler = typst.Compiler(_TEMPLATE, sys_inputs={"roadmaps": json.dumps(roadmaps)})
            return cast(bytes, compiler.compile(format="png", ppi=160))

        return await _made(drawn, "The chart", "Try again.")


async def _made(make: Callable[[], T], name: str, remedy: str) -> T:
    def guarded() -> T:
        try:
            return make()
        except BaseException as error:  # A panic in typst's Rust is no Exception.
            log.exception("%s could not be made.", name)
            raise Problem("export_failed", f"{name} could not be made.", remedy) from error

    return await asyncio.get_running_loop().run_in_executor(_EXPORTING, guarded)

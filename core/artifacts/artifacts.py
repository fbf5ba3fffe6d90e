"""What other features do with artifacts: save one, and hand it out."""

import asyncio
import re
import secrets
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from core.artifacts import records
from core.artifacts.document import Document
from core.artifacts.erasure import documents_in, without
from core.artifacts.markdown import to_markdown
from core.artifacts.messages import format_buttons, subject_of
from core.artifacts.output import Format, Output, write
from core.artifacts.records import Artifact
from core.chat.layout.tidy import file_name
from core.chat.message import File, Message, footnote
from core.chat.scope import Channel
from core.store.database import Connection


@dataclass(frozen=True, slots=True)
class Exported:
    content: bytes
    notes: tuple[str, ...] = ()  # What the file could not show, and the fix.


class Exporter(Protocol):
    async def pdf(self, document: Document) -> Exported: ...

    async def docx(self, document: Document) -> Exported: ...


class Tracker(Protocol):
    async def __call__(
        self, db: Connection, channel: Channel, key: str, document_ids: Collection[int]
    ) -> Collection[int]:
        """Have `erase_documents` called when one of them goes. Returns those that are gone now."""


@dataclass(frozen=True, slots=True)
class Presented:
    message: Message
    notes: tuple[str, ...]  # For the Result. The message shows them already.


@dataclass(frozen=True, slots=True)
class Artifacts:
    exporter: Exporter
    track: Tracker

    async def save(
        self,
        db: Connection,
        channel: Channel,
        document: Document,
        *,
        kind: str,
        author: str,
        run: str | None = None,
        replaces: int | None = None,
    ) -> Artifact:
        """Store it, in the caller's transaction. `kind` is shown: "report", "product plan".

        It is a new version of the artifact that it `replaces`, or else of the one of this kind
        that the same `run` made. Saving the same words again changes nothing. Show only the
        document that comes back: a source may have been removed while it was being written.
        """
        async with db.transaction():
            artifact_id = replaces or await records.artifact_for(db, channel.id, kind, author, run)
            gone = await self.track(db, channel, str(artifact_id), documents_in(document))
            kept = without(document, gone)
            return await records.add_version(db, channel.id, artifact_id, kept, author, run)

    async def present(
        self, db: Connection, artifact: Artifact, message: Message, output: Output | None
    ) -> Presented:
        """Add the file, a button for each format and, unless it has them, a key and a subject.

        Save or find the artifact, call this, and post the message, all in one transaction (or
        keep the message where your own eraser finds it). The message may then quote the artifact,
        since it is withdrawn when a quoted document is.
        With no `output` there is no file, and with a path the file is written there.
        """
        message = replace(
            message,
            key=message.key or f"artifact:{secrets.token_hex(6)}",
            subject=message.subject or subject_of(artifact),
            buttons=(*message.buttons, *format_buttons(artifact)),
        )
        await records.add_copy(db, artifact, str(message.key))
        if not output:
            return Presented(message, ())
        exported = await self.export(artifact.document, output.format)
        remarks = list(exported.notes)
        if output.path:
            await asyncio.to_thread(write, Path(output.path), exported.content)
            remarks.append(f"Saved {output.path}")
        else:
            name = file_name(output.name) if output.name else file_name_of(artifact, output.format)
            message = replace(message, files=(*message.files, File(name, exported.content)))
        blocks = (*message.blocks, *map(footnote, remarks))
        return Presented(replace(message, blocks=blocks), exported.notes)

    async def export(self, document: Document, wanted: Format) -> Exported:
        if wanted == "md":
            return Exported((await asyncio.to_thread(to_markdown, document)).encode())
        return await (self.exporter.pdf if wanted == "pdf" else self.exporter.docx)(document)


def file_name_of(artifact: Artifact, wanted: Format) -> str:
    return file_name(f"{_stem(artifact)}.{wanted}")


def _stem(artifact: Artifact) -> str:
    words = "-".join(re.findall(r"\w+", artifact.document.title.lower())[:8])[:60].strip("-")
    return (words or "artifact") + (f"-v{artifact.version}" if artifact.version > 1 else "")

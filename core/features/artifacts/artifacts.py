"""What other features do with artifacts: save one, hand it out, and take words out of it."""

import asyncio
import os
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from core.base.chat.channels import Channel
from core.base.chat.erasure import THEIRS, Eraser, Erasure
from core.base.chat.layout.tidy import file_name
from core.base.chat.message import Button, File, Message, Subject, bold, footnote, paragraph
from core.base.chat.outbox import revise
from core.base.errors import Problem
from core.base.outside.exports import (
    Cited,
    Document,
    Exported,
    Source,
    documents_in,
    report_origin,
    without,
)
from core.base.services import Services
from core.base.store.database import Connection, rows
from core.base.text.plain import shorten
from core.features.artifacts import records
from core.features.artifacts.layout import to_markdown
from core.features.artifacts.records import (
    ARTIFACT,
    Artifact,
    withdraw_proposal,
    withdraw_proposals,
)
from core.knowledge.evidence.sources import References
from core.knowledge.provenance import DOCUMENT, MEMORY, Loss, draw_on, inherit, tie

Format = Literal["md", "pdf", "docx"]

FORMAT_NAMES: dict[Format, str] = {"pdf": "PDF", "docx": "DOCX", "md": "Markdown"}
_ENDINGS: dict[str, Format] = {"md": "md", "markdown": "md", "pdf": "pdf", "docx": "docx"}

ATTACH = "artifacts.attach"

_TITLE_CHARS = 150


@dataclass(frozen=True, slots=True)
class Output:
    format: Format
    name: str = ""  # Of the attachment. Without one, it is named after the title.
    path: str = ""  # Absolute. With one, the file is written there instead of attached.


@dataclass(frozen=True, slots=True)
class Presented:
    message: Message
    notes: tuple[str, ...]  # For the Result. The message shows them already.


async def save_artifact(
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
        this, origins = ARTIFACT(artifact_id), documents_in(document)
        reports = [ARTIFACT(report_origin(each)) for each in origins if each < 0]
        await inherit(db, this, reports, only=origins)
        await tie(db, channel.id, this, reports)
        gone = await draw_on(db, channel, this, [each for each in origins if each > 0])
        kept = without(document, gone)
        return await records.add_version(db, channel.id, artifact_id, kept, author, run)


async def present_artifact(
    services: Services, db: Connection, artifact: Artifact, message: Message, output: Output | None
) -> Presented:
    """Add the file, a button for each format and, unless it has them, a key and a subject.

    Save or find the artifact, call this, and post the message, all in one transaction (or
    keep the message where your own withdrawer finds it). The message may then quote the artifact,
    since it is withdrawn when a quoted document is.
    With no `output` there is no file, and with a path the file is written there.
    """
    message = replace(
        message,
        key=message.key or f"artifact:{secrets.token_hex(6)}",
        subject=message.subject or subject_of(artifact),
        buttons=(*message.buttons, *_format_buttons(artifact)),
    )
    await records.add_copy(db, artifact, str(message.key))
    if not output:
        return Presented(message, ())
    exported = await export(services, artifact.document, output.format)
    remarks = list(exported.notes)
    if output.path:
        await asyncio.to_thread(_write, Path(output.path), exported.content)
        remarks.append(f"Saved {output.path}")
    else:
        name = file_name(output.name) if output.name else file_name_of(artifact, output.format)
        message = replace(message, files=(*message.files, File(name, exported.content)))
    blocks = (*message.blocks, *map(footnote, remarks))
    return Presented(replace(message, blocks=blocks), exported.notes)


def sources_of(references: References) -> list[Source]:
    """The cited sentences under their sources, in the order of first use."""
    sources: dict[tuple[int | None, str], Source] = {}
    for sentence, n in references.numbers.items():
        excerpt = sentence.excerpt
        source = sources.get(key := (excerpt.origin, excerpt.source)) or Source.of(excerpt)
        quotes = (*source.quotes, Cited(n, sentence.unmarked.text, excerpt.where))
        sources[key] = replace(source, quotes=quotes)
    return list(sources.values())


def title_of(artifact: Artifact) -> str:
    return shorten(artifact.document.title, _TITLE_CHARS) or "Untitled"


def subject_of(artifact: Artifact) -> Subject:
    return Subject(kind=ARTIFACT, id=str(artifact.id), title=title_of(artifact))


def _format_buttons(artifact: Artifact) -> tuple[Button, ...]:
    which = {"id": str(artifact.id), "version": str(artifact.version)}
    return tuple(
        Button(label=label, action=ATTACH, arguments={**which, "format": each})
        for each, label in FORMAT_NAMES.items()
    )


# An artifact as a file.


def output_for(written: str, *, local_files: bool) -> Output:
    """What `--out` asks for. Call it before any work: it raises Problem if that cannot be had.

    In chat, where `local_files` is false, it is only the attachment's name.
    """
    chosen = _ENDINGS.get(written.strip().rpartition(".")[2].lower()) if "." in written else None
    if not chosen:
        cause = f"The ending of “{shorten(written, 80)}” names no format that I write."
        raise Problem("bad_usage", cause, "End the file's name with .md, .pdf or .docx.")
    if not local_files:
        return Output(chosen, name=written.strip())
    try:
        path = Path(written).expanduser().resolve()
        obstacle = _obstacle(path)
    except (OSError, RuntimeError, ValueError):
        obstacle = "it is not a usable path"
    if obstacle:
        raise _not_saved(written, obstacle)
    return Output(chosen, path=str(path))


async def export(services: Services, document: Document, wanted: Format) -> Exported:
    if wanted == "md":
        return Exported((await asyncio.to_thread(to_markdown, document)).encode())
    return await (services.exporter.pdf if wanted == "pdf" else services.exporter.docx)(document)


def file_name_of(artifact: Artifact, wanted: Format) -> str:
    words = "-".join(re.findall(r"\w+", artifact.document.title.lower())[:8])[:60].strip("-")
    version = f"-v{artifact.version}" * (artifact.version > 1)
    return file_name(f"{words or 'artifact'}{version}.{wanted}")


def _write(path: Path, content: bytes) -> None:
    """An existing file is replaced, all at once or not at all. It blocks."""
    draft = path.with_name(f".insightgap-{secrets.token_hex(6)}")
    try:
        try:
            draft.write_bytes(content)
            if path.exists():
                draft.chmod(path.stat().st_mode)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise _not_saved(str(path), str(error.strerror).lower()) from error


def _obstacle(path: Path) -> str:
    if not path.parent.is_dir():
        return f"there is no folder {path.parent}"
    if path.exists() and not path.is_file():
        return "it is a folder or a device"
    if not all(os.access(each, os.W_OK) for each in (path.parent, path) if each.exists()):
        return "you may not write there"
    return ""


def _not_saved(name: str, why: str) -> Problem:
    cause = f"{shorten(name, 200)} cannot be saved: {why}."
    return Problem("not_saved", cause, "Name a file in a folder that exists and is writable.")


# Taking words out, when their source is removed or their author forgotten.


async def withdraw(db: Connection, loss: Loss) -> bool:
    """The words go from every version, and so do the copies and proposals that hold them."""
    artifact_id = int(loss.key)
    lost = {*loss.ids(DOCUMENT, MEMORY), *map(report_origin, loss.ids(ARTIFACT))}
    query = "SELECT latest FROM artifacts WHERE id = %s FOR NO KEY UPDATE"
    for found in await rows(db, query, [artifact_id]):
        await withdraw_proposals(db, artifact_id, "a document that it drew on was removed", lost)
        for version in range(1, found["latest"] + 1):
            artifact = await records.find(db, loss.channel_id, artifact_id, version)
            if (document := without(artifact.document, lost)) != artifact.document:
                await records.rewrite(db, artifact, document)
                for key in await records.copies_of(db, artifact_id, version):
                    await revise(db, loss.channel_id, key, withdrawn_copy(artifact))
    return False


def withdrawn_copy(artifact: Artifact) -> Message:
    why = " quoted a source that was removed, so this copy was withdrawn. The rest is still here:"
    return Message(
        blocks=(paragraph(bold(title_of(artifact)), why),),
        buttons=_format_buttons(artifact),
        subject=subject_of(artifact),
    )


async def _erase(erasure: Erasure) -> Sequence[str]:
    for own in await erasure.run(f"SELECT id FROM artifacts WHERE {THEIRS} FOR NO KEY UPDATE"):
        await withdraw_proposals(erasure.db, own["id"], "its report was deleted")
    for own in await erasure.run(f"DELETE FROM proposals WHERE {THEIRS} RETURNING id, channel_id"):
        await withdraw_proposal(erasure.db, own["channel_id"], own["id"], "its author is forgotten")
    await erasure.withdraw(ARTIFACT, f"DELETE FROM artifacts WHERE {THEIRS} RETURNING id")
    reworked = await erasure.run(
        "UPDATE artifact_versions version SET author = %(nobody)s FROM artifacts"
        " WHERE id = artifact_id AND version.author = %(author)s"
        " AND channel_id = ANY (%(channels)s) RETURNING 1"
    )
    return ("Versions of others' artifacts that I wrote for you.",) if reworked else ()


ERASER = Eraser(erase=_erase, erases=("artifacts", "artifact_versions", "proposals"))

"""Artifacts that go with a call, pinned to a version and to what it says."""

from collections.abc import Sequence
from dataclasses import dataclass

from core.actions.tools.calls import Call, changed
from core.actions.tools.spec import Json, fields, hash_of, list_of
from core.artifacts import records
from core.artifacts.artifacts import Artifacts, file_name_of
from core.artifacts.output import FORMAT_NAMES, Format
from core.artifacts.records import DOCUMENT, Artifact
from core.chat.message import File
from core.errors import Problem
from core.store.database import Database

MAX_BYTES = 8_000_000

_ID = {"type": ["integer", "string"], "pattern": "^[0-9]{1,12}$", "minimum": 1, "maximum": 10**12}
_CHOICE = fields(
    "version",
    "format",
    artifact=_ID,
    version={"type": "integer", "minimum": 1, "maximum": 10**6},
    format={"enum": list(FORMAT_NAMES)},
)
SCHEMA = list_of(
    {**_CHOICE, **_ID, "type": ["integer", "string", "object"]},
    maxItems=5,
    description='Artifact ids, or objects like {"artifact": 3, "version": 1, "format": "docx"}.'
    " By default the latest version, as PDF.",
)


@dataclass(frozen=True, slots=True)
class Attachment:
    artifact: Artifact
    format: Format

    @property
    def argument(self) -> Json:
        return {
            "artifact": self.artifact.id,
            "version": self.artifact.version,
            "format": self.format,
        }

    @property
    def name(self) -> str:
        return file_name_of(self.artifact, self.format)

    @property
    def pin(self) -> tuple[str, str]:
        # Of the content, since a PDF's or DOCX's bytes differ from one export to the next.
        return (
            "attached",
            f"{self.name}, content hash {hash_of(DOCUMENT.dump(self.artifact.document).obj)}",
        )


@dataclass(frozen=True, slots=True)
class Attachments:
    database: Database
    artifacts: Artifacts

    async def find(self, channel_id: int, wanted: Sequence[Json | int | str]) -> list[Attachment]:
        found = []
        async with self.database.connection() as db:
            for each in wanted:
                choice: Json = each if isinstance(each, dict) else {"artifact": each}
                version = int(choice.get("version", 0)) or None
                artifact = await records.find(db, channel_id, int(choice["artifact"]), version)
                found.append(Attachment(artifact, choice.get("format", "pdf")))
        return found

    async def files(self, call: Call) -> tuple[File, ...]:
        files = []
        for each in await self.find(call.channel_id, call.arguments.get("attachments", ())):
            if each.pin not in call.pinned:
                raise changed(each.name)
            exported = await self.artifacts.export(each.artifact.document, each.format)
            files.append(File(each.name, exported.content))
        if sum(len(file.content) for file in files) > MAX_BYTES:
            cause = f"The attachments are over the limit of {MAX_BYTES / 1e6:g} MB."
            raise Problem("too_large", cause, "Attach fewer, or choose Markdown.")
        return tuple(files)

"""A backup file: a ZIP archive of one COPY text for each table, and a manifest.

It is a stored format. `insightgap/TABLE.copy` holds a table in UTF-8. `insightgap/manifest.json` has
the `format` (a higher one is refused), the `version` and `made_at` of the backup, the `migrations`
from which a restore builds the schema, the `tables` with their columns, rows and hashes, and the
last value of each of the `sequences`.
"""

import hashlib
import json
import os
import stat
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import AwareDatetime

from core.base.errors import Problem
from core.base.store.database import Stored
from core.base.store.migrations import unknown_among
from core.base.text.plain import shorten

FORMAT = 1

_FOLDER = "insightgap/"
_MANIFEST = f"{_FOLDER}manifest.json"
_MOST_MANIFEST_BYTES = 2**22
_FIRST_NAME_AT = 30  # ZIP's header of a member is this long, and its name follows.
# What zipfile and pydantic raise, depending on which bytes are wrong.
_DAMAGE = (BadZipFile, zlib.error, EOFError, LookupError, ValueError, TypeError, RuntimeError)


@dataclass(frozen=True, slots=True, kw_only=True)
class SavedTable:
    name: str
    columns: tuple[str, ...]
    rows: int
    sha256: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Manifest:
    format: int = FORMAT
    version: str  # of the program that wrote it
    made_at: AwareDatetime
    migrations: tuple[str, ...]
    tables: tuple[SavedTable, ...]
    sequences: dict[str, int]  # the last value of each that was ever used


def add_manifest(archive: ZipFile, manifest: Manifest) -> None:
    written = asdict(manifest) | {"made_at": manifest.made_at.isoformat()}
    archive.writestr(_MANIFEST, json.dumps(written, indent=1))


@contextmanager
def writing(path: Path, *, replace: bool) -> Iterator[ZipFile]:
    """The file appears whole when the block ends, or not at all. Only its owner may read it."""
    try:
        _require_room(path, replace)
        descriptor, draft = tempfile.mkstemp(".partial", ".insightgap-", path.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
                    yield archive
                file.flush()
                os.fsync(file)
            _require_room(path, replace)  # Minutes may have passed.
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise _not_saved(path, str(error.strerror).lower()) from error


def _require_room(path: Path, replace: bool) -> None:
    if not path.parent.is_dir():
        raise _not_saved(path, f"there is no folder {path.parent}")
    if path.exists() and not path.is_file():
        raise _not_saved(path, "it is a folder or a device")
    if path.exists() and not replace:
        remedy = "Name another file, or add --replace to overwrite it."
        raise Problem("file_exists", f"{path} exists already.", remedy)


def _not_saved(path: Path, why: str) -> Problem:
    return Problem(
        "not_saved",
        f"{shorten(str(path), 200)} cannot be saved: {why}.",
        "Name a file in a folder that exists, is writable and has room. Nothing was changed.",
    )


class Backup:
    """A file that has passed its checks."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        with _as_damage("its manifest cannot be read"), archive.open(_MANIFEST) as member:
            written = json.loads(member.read(_MOST_MANIFEST_BYTES))
            if written["format"] > FORMAT or unknown_among(written["migrations"]):
                release = shorten(str(written.get("version", "unknown")), 20)
                raise Problem(
                    "backup_newer",
                    f"The backup is newer than this program: it comes from version {release}.",
                    "Upgrade insightgap, then restore it. Nothing was changed.",
                )
            self.manifest = Stored(Manifest).load(written)
        for table in self.manifest.tables:
            with self.open(table) as member:
                if hashlib.file_digest(member, "sha256").hexdigest() != table.sha256:
                    raise BadZipFile

    @contextmanager
    def open(self, table: SavedTable) -> Iterator[Any]:
        unsound = _as_damage(f"the table {table.name} does not match its checksum")
        with unsound, self._archive.open(member_of(table.name)) as member:
            yield member


@contextmanager
def reading(path: Path) -> Iterator[Backup]:
    with _opened(path) as file:
        # By the first bytes, so that a backup that was cut short is not called foreign.
        start = file.read(_FIRST_NAME_AT + len(_FOLDER))
        if not (start.startswith(b"PK") and _FOLDER.encode().startswith(start[_FIRST_NAME_AT:])):
            cause = f"{shorten(str(path), 200)} is not a backup of insightgap."
            raise Problem("not_a_backup", cause, "Name a file that the command backup wrote.")
        with _as_damage("its end is missing or changed"):
            archive = ZipFile(file)
        yield Backup(archive)


def _opened(path: Path) -> BinaryIO:
    try:
        if stat.S_ISREG(path.stat().st_mode):
            return path.open("rb")
        why = "it is a folder or a device"
    except OSError as error:
        why = str(error.strerror).lower()
    cause = f"{shorten(str(path), 200)} cannot be read: {why}."
    raise Problem("unreadable", cause, "Name a file that the command backup wrote.")


def damaged(how: str) -> Problem:
    return Problem(
        "backup_damaged",
        f"The backup is damaged: {shorten(how, 200)}.",
        "Copy the file again, or use another backup. Nothing was changed.",
    )


@contextmanager
def _as_damage(how: str) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, OSError) as error:
        raise damaged(how) from error


def member_of(table: str) -> str:
    return f"{_FOLDER}{table}.copy"

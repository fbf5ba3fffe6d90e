"""Things that hold many files: folders on this machine, ZIP archives and JSON Lines."""

import json
import os
import re
import shutil
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from adapters.files import refusals
from adapters.web.decoding import decode
from core.base.errors import Problem
from core.base.outside.documents import MAX_FILE_BYTES, Found, LeftOut, Original, Refused
from core.base.store.disk import full_disk
from core.base.text.plain import one_line

_CLUTTER = {"__MACOSX", "__pycache__", "node_modules", "Thumbs.db", "desktop.ini"}
_MEDIA = re.compile(r"\.(png|jpe?g|gif|webp|ico|bmp|heic|tiff?|mp[34]|m4a|mov|webm|wav)$", re.I)
_PAGE_ASSET = re.compile(r"\.(svg|css|woff2?|ttf)$", re.I)
_MOST_MEMBERS = 100_000
_DEEPEST = 3
_LISTING_BYTES = 50_000_000  # An archive's list of members is at its end.
_LONGEST_RECORD_BYTES = 5_000_000
_ZIP_FAULTS = (BadZipFile, zlib.error, EOFError, ValueError, OSError, NotImplementedError)
_DOCUMENT_PARTS = {"[Content_Types].xml", "mimetype", "Index/Document.iwa"}
_NOTION_ID = re.compile(r"^Export-[0-9a-f-]{36}[^/]*/| [0-9a-f]{32}(?=(_all)?(\.\w+)?$|/)")
_WHOLE = re.compile(r" [0-9a-f]{32}_all\.csv$")


def is_clutter(path: str) -> bool:
    """Hidden files, which may hold secrets, Office's lock files, and what tools leave behind."""
    return any(part in _CLUTTER or part.startswith((".", "~$")) for part in path.split("/"))


def files(written: str) -> Iterator[Found]:
    """What a path on this machine holds, unpacked."""
    root = Path(os.path.expanduser(written))  # noqa: PTH111 (Path's own raises on "~$a.docx")
    if os.path.isdir(root) and written:  # noqa: PTH112 (Path's own raises on a long name)
        yield from _folder(root, "")
    elif os.path.lexists(root) and written:
        yield from _file(root, root.name)
    else:
        cause = f"There is no file or folder {one_line(written)}."
        raise Problem("not_found", cause, "Check the path.")


def _folder(folder: Path, prefix: str) -> Iterator[Found]:
    try:
        paths = sorted(path for path in folder.iterdir() if not is_clutter(path.name))
    except OSError as error:
        yield _unreadable(prefix or folder.name, error.strerror)
        return
    for path in paths:
        if path.is_dir():
            if not path.is_symlink():  # It could lead in a circle.
                yield from _folder(path, f"{prefix}{path.name}/")
        elif _MEDIA.search(path.name):
            yield LeftOut(name=one_line(prefix + path.name))
        else:
            yield from _file(path, prefix + path.name)


def _file(path: Path, name: str) -> Iterator[Found]:
    name = one_line(name)
    try:
        if not path.is_file():
            yield _unreadable(name, "it is not an ordinary file")
            return
        with path.open("rb") as stream:
            yield from _Unpacking(stream).of(Original(name=name, content=b""), stream, "", 0)
    except OSError as error:
        yield _unreadable(name, error.strerror)


def _unreadable(name: str, reason: str | None) -> Refused:
    cause = f"{name} cannot be opened: {reason}."
    return Refused(name=name, problem=Problem("unreadable", cause, "Check it and its permissions."))


def unpack(original: Original) -> Iterator[Found]:
    stream = BytesIO(original.content)
    for found in _Unpacking(stream).of(original, stream, "", 0):
        if original.url and found.name != original.name:  # Two links may hold the same names.
            if original.title and isinstance(found, Original):
                title = f"{original.title}/{found.name}"
                found = replace(found, title=title, edited=original.edited)
            found = replace(found, name=f"{original.name}#{found.name}")
        yield found


class _Unpacking:
    """One allowance covers an archive and all that it nests, so that a bomb stops early."""

    def __init__(self, outermost: IO[bytes]) -> None:
        self._most_bytes = refusals.most_unpacked_bytes(_size(outermost))
        self._bytes_left = self._most_bytes
        self._members_left = _MOST_MEMBERS
        self._names: set[str] = set()

    def of(self, file: Original, stream: IO[bytes], folder: str, depth: int) -> Iterator[Found]:
        """The content of `file` is in `stream`, and only one member's is in memory at a time."""
        try:
            if archive := self._open(file.name, stream, depth):
                yield from self._members(file, archive, folder, depth)
            elif _size(stream) > MAX_FILE_BYTES:
                raise refusals.too_large(file.name)
            else:
                stream.seek(0)
                yield from _records(replace(file, content=stream.read()))
        except Problem as problem:
            yield Refused(name=file.name, problem=problem)

    def _open(self, name: str, stream: IO[bytes], depth: int) -> ZipFile | None:
        stream.seek(0)
        if stream.read(4) not in (b"PK\x03\x04", b"PK\x05\x06"):
            return None
        too_many = refusals.too_large(name, f"holds over {_MOST_MEMBERS:,} files")
        # Counted first, because listing a million members would itself take the memory.
        stream.seek(max(0, _size(stream) - _LISTING_BYTES))
        if stream.read().count(b"PK\x01\x02") > 2 * _MOST_MEMBERS:
            raise too_many
        try:
            archive = ZipFile(stream)
        except _ZIP_FAULTS as error:
            raise refusals.damaged(name) from error
        if _DOCUMENT_PARTS.intersection(archive.namelist()):
            return None
        if depth >= _DEEPEST:
            raise refusals.too_large(name, f"nests archives over {_DEEPEST} deep")
        if len(archive.infolist()) > self._members_left:
            raise too_many
        self._members_left -= len(archive.infolist())
        return archive

    def _members(
        self, file: Original, archive: ZipFile, folder: str, depth: int
    ) -> Iterator[Found]:
        members, left_out = _documents_in(archive)
        if not members and not (depth and left_out):  # A part of an export may be all pictures.
            raise refusals.empty(file.name)
        unpacked = sum(member.file_size for member, _ in members if _may_be_unpacked(member))
        if unpacked > self._bytes_left:
            raise refusals.unpacks_too_large(file.name, self._most_bytes)
        self._bytes_left -= unpacked
        yield from (LeftOut(name=folder + path) for path in left_out)
        for member, path in members:
            name = self._unique(folder + _NOTION_ID.sub("", path))
            is_part = re.match(r"Export(Block)?-.*\.zip$", path)  # Notion splits big exports.
            with ExitStack() as closing:
                try:
                    stream = _unpacked(archive, member, name, closing)
                except Problem as problem:
                    yield Refused(name=name, problem=problem)
                else:
                    inner = Original(name=name, content=b"", url=file.url)
                    yield from self.of(inner, stream, folder if is_part else f"{name}/", depth + 1)

    def _unique(self, name: str) -> str:
        """Notion and Drive allow two pages of one name. Neither may replace the other."""
        candidate, number = name, 1
        while candidate in self._names:
            number += 1
            candidate = re.sub(r"(\.\w+)?$", rf" ({number})\1", name, count=1)
        self._names.add(candidate)
        return candidate


def _size(stream: IO[bytes]) -> int:
    return stream.seek(0, os.SEEK_END)


def _documents_in(archive: ZipFile) -> tuple[list[tuple[ZipInfo, str]], set[str]]:
    """Members with their paths, and the paths of those that are left out."""
    files = [member for member in archive.infolist() if not member.is_dir()]
    written = _legacy_names(files)
    paths = {member: _path(written.get(member, member.filename)) for member in files}
    # Notion exports a database twice: as its current view, and whole under this name.
    views = {path.replace("_all.csv", ".csv") for path in paths.values() if _WHOLE.search(path)}
    members = [(m, path) for m, path in paths.items() if not is_clutter(path) and path not in views]
    left_out = {path for _, path in members if _MEDIA.search(path)}
    if any(path.endswith((".html", ".md")) for _, path in members):
        left_out |= {path for _, path in members if _PAGE_ASSET.search(path)}
    return [(member, path) for member, path in members if path not in left_out], left_out


def _legacy_names(members: list[ZipInfo]) -> dict[ZipInfo, str]:
    """Names not marked as UTF-8 are decoded together, since one is too short to tell by."""
    unmarked = [member for member in members if not member.flag_bits & 0x800]
    listing = "\n".join(member.orig_filename.replace("\n", " ") for member in unmarked)
    names = decode(listing.encode("cp437", "replace")).split("\n")
    return dict(zip(unmarked, names, strict=True)) if len(names) == len(unmarked) else {}


def _path(path: str) -> str:
    parts = unicodedata.normalize("NFC", one_line(path)).replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", ".", ".."))


def _may_be_unpacked(member: ZipInfo) -> bool:
    return member.file_size <= MAX_FILE_BYTES or member.filename.lower().endswith(".zip")


def _unpacked(archive: ZipFile, member: ZipInfo, name: str, closing: ExitStack) -> IO[bytes]:
    if member.flag_bits & 1:
        raise refusals.encrypted(name)
    if not _may_be_unpacked(member):
        raise refusals.too_large(name)
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # Others unpack without a bound.
        raise refusals.unsupported(name, "packed by a rare method", "Make an ordinary ZIP.")
    try:
        with archive.open(member) as stream:
            if member.file_size <= MAX_FILE_BYTES:
                return BytesIO(stream.read(member.file_size))
            on_disk = closing.enter_context(TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(stream, on_disk)
            return on_disk
    except _ZIP_FAULTS as error:
        raise full_disk(error) or refusals.damaged(name) from error


def _records(file: Original) -> Iterator[Original | Refused]:
    """Each line of a .jsonl of {id, title, text}, or else the file."""
    lines = []
    if file.name.lower().endswith((".jsonl", ".ndjson")):
        lines = decode(file.content).encode().splitlines()
    if not any(map(_record_id, lines[:5])):
        yield file
        return
    for number, line in enumerate(lines, 1):
        if name := _record_id(line):
            yield Original(name=name, content=line, url=file.url, media_type="application/json")
        elif line.strip():
            name = f"{file.name}, line {number}"
            cause = f"{name} is not a JSON object of under 5 MB with an id and a text."
            yield Refused(name=name, problem=Problem("damaged", cause, "Mend that line."))


def _record_id(line: bytes) -> str:
    try:
        record = json.loads(line) if len(line) <= _LONGEST_RECORD_BYTES else None
    except (ValueError, RecursionError):
        return ""
    match record:
        case {"id": str(name) | int(name), "text": str()}:
            return one_line(str(name))
    return ""

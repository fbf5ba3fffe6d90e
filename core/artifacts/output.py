"""Which format an artifact is wanted in, and where."""

import os
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from core.errors import Problem
from core.text.plain import shorten

Format = Literal["md", "pdf", "docx"]

FORMAT_NAMES: dict[Format, str] = {"pdf": "PDF", "docx": "DOCX", "md": "Markdown"}
_ENDINGS: dict[str, Format] = {"md": "md", "markdown": "md", "pdf": "pdf", "docx": "docx"}


@dataclass(frozen=True, slots=True)
class Output:
    format: Format
    name: str = ""  # Of the attachment. Without one, it is named after the title.
    path: str = ""  # Absolute. With one, the file is written there instead of attached.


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


def write(path: Path, content: bytes) -> None:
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

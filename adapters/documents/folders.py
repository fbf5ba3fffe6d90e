"""Files on this machine, for the command line."""

import os
from collections.abc import Iterator
from pathlib import Path

from adapters.documents import refusals
from core.errors import Problem
from core.library.reading import MAX_FILE_BYTES, Original, Refused
from core.text.plain import one_line

_CLUTTER = {"__MACOSX", "__pycache__", "node_modules", "Thumbs.db", "desktop.ini"}


def is_clutter(path: str) -> bool:
    """Hidden files, which may hold secrets, Office's lock files, and what tools leave behind."""
    return any(part in _CLUTTER or part.startswith((".", "~$")) for part in path.split("/"))


def files(written: str) -> Iterator[Original | Refused]:
    root = Path(os.path.expanduser(written))  # noqa: PTH111 (Path's own raises on "~$a.docx")
    if os.path.isdir(root) and written:  # noqa: PTH112 (Path's own raises on a long name)
        yield from _folder(root, "")
    elif os.path.lexists(root) and written:
        yield _file(root, root.name)
    else:
        cause = f"There is no file or folder {one_line(written)}."
        raise Problem("not_found", cause, "Check the path.")


def _folder(folder: Path, prefix: str) -> Iterator[Original | Refused]:
    try:
        paths = sorted(path for path in folder.iterdir() if not is_clutter(path.name))
    except OSError as error:
        yield _unreadable(prefix or folder.name, error.strerror)
        return
    for path in paths:
        if not path.is_dir():
            yield _file(path, prefix + path.name)
        elif not path.is_symlink():  # It could lead in a circle.
            yield from _folder(path, f"{prefix}{path.name}/")


def _file(path: Path, name: str) -> Original | Refused:
    name = one_line(name)
    try:
        if not path.is_file():
            return _unreadable(name, "it is not an ordinary file")
        if path.stat().st_size > MAX_FILE_BYTES:
            return Refused(name=name, problem=refusals.too_large(name))
        return Original(name=name, content=path.read_bytes())
    except OSError as error:
        return _unreadable(name, error.strerror)


def _unreadable(name: str, reason: str | None) -> Refused:
    cause = f"{name} cannot be opened: {reason}."
    return Refused(name=name, problem=Problem("unreadable", cause, "Check it and its permissions."))

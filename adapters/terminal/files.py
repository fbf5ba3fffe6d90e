"""Files that the bot sends land in a folder, and never on top of another."""

from itertools import count
from pathlib import Path

from core.chat.layout.tidy import file_name
from core.chat.message import File
from core.errors import Problem


def save(file: File, folder: Path) -> Path:
    first = folder.absolute() / file_name(file.name)
    paths = (first.with_stem(f"{first.stem}-{n}") if n > 1 else first for n in count(1))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return next(path for path in paths if _created(path, file.content))
    except OSError as error:
        raise Problem(
            "not_saved",
            f"{first.name} could not be saved in {first.parent}: {error.strerror}.",
            "Make that folder writable, or free some space, and ask again.",
        ) from error


def _created(path: Path, content: bytes) -> bool:
    try:
        with path.open("xb") as new:
            new.write(content)
    except FileExistsError:
        return False
    return True

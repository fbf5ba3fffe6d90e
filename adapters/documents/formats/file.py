"""A file to be read."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import urlsplit


@dataclass(frozen=True, slots=True, kw_only=True)
class File:
    name: str
    content: bytes
    media_type: str = ""
    ocr_seconds: float = 0

    @property
    def from_web(self) -> bool:
        return self.name.startswith(("http://", "https://"))

    @property
    def path(self) -> PurePosixPath:
        if not self.from_web:
            return PurePosixPath(self.name.lower())
        # A member of a linked archive is named by the archive's address, "#" and its own path.
        address = urlsplit(self.name.lower())
        return PurePosixPath(address.fragment or address.path)

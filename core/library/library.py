"""What the library works with, and what it holds."""

from dataclasses import dataclass
from datetime import date

from core.library.reading import DocumentReader
from core.models.embedding import Embedder
from core.store.database import Database

SHELF_KIND = "document"


@dataclass(frozen=True, slots=True, kw_only=True)
class Library:
    database: Database
    reader: DocumentReader
    embedder: Embedder | None  # None for keywords only.


@dataclass(frozen=True, slots=True, kw_only=True)
class Document:
    id: int  # A row of `documents`. A new version has a new id.
    name: str
    other_names: tuple[str, ...] = ()  # under which the same content came as well
    title: str
    url: str | None  # The original, where it is on the web.
    dated: date | None  # What the file itself says.
    added: date

"""What the feed works with."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from core.feed.reading import SourceReader
from core.models.chat import ChatModels
from core.models.embedding import Embedder
from core.store.database import Database
from core.web import ArticleReader


def _now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True, slots=True, kw_only=True)
class Feeds:
    database: Database
    reader: SourceReader
    articles: ArticleReader
    models: ChatModels
    embedder: Embedder | None
    clock: Callable[[], datetime] = _now

"""What the feed works with."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from core.artifacts.artifacts import Artifacts
from core.browsing.browser import Browser
from core.chat.request import Request, Result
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
    # These two are made on first use, which most of the feed's commands never come to.
    browser: Callable[[], Browser]
    artifacts: Callable[[], Artifacts]
    verify: Callable[[Request, str], Awaitable[Result]]  # The command, given a claim.
    clock: Callable[[], datetime] = _now

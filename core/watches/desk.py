"""What watching works with."""

from collections.abc import Callable
from dataclasses import dataclass

from core.browsing.browser import Browser
from core.chat.feature import Handler
from core.feed.feeds import Feeds
from core.library.library import Library
from core.models.chat import ChatModels
from core.store.database import Database


@dataclass(frozen=True, slots=True, kw_only=True)
class Desk:
    database: Database
    library: Library
    models: ChatModels
    # These are built on first use, so that `watches` does not wait for them to load.
    feeds: Callable[[], Feeds]
    browser: Callable[[], Browser]
    research: Handler

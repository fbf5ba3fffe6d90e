"""All that a feature works with. Features call each other by import, and take only this."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:  # So that naming a service does not load it.
    from collections.abc import Callable, Sequence
    from datetime import datetime

    from core.base.browser import Browser, PageReader
    from core.base.chat.commands import Command
    from core.base.chat.help import Sections
    from core.base.chat.people import People
    from core.base.chat.router import Router
    from core.base.models.chat import ChatModels
    from core.base.models.server import Embedder, Reranker
    from core.base.outside.connectors import Connectors
    from core.base.outside.documents import DocumentReader
    from core.base.outside.exports import Exporter
    from core.base.outside.sources import SourceReader
    from core.base.runs.engine import Engine
    from core.base.store.database import Database
    from core.base.tools.effects import Effects


class Services(Protocol):
    """`bot.services.Bot` builds each on first use, so ask for one where it is needed."""

    database: Database
    clock: Callable[[], datetime]
    commands: Sequence[Command]  # The whole command table.
    sections: Sections  # The same, under the headings of the help.

    @property
    def router(self) -> Router:
        """What all features offer, for what one hands on by name. Asking for it loads them all."""

    @property
    def people(self) -> People: ...
    @property
    def models(self) -> ChatModels: ...
    @property
    def embedder(self) -> Embedder | None:
        """None for keywords only."""

    @property
    def reranker(self) -> Reranker | None: ...
    @property
    def engine(self) -> Engine: ...
    @property
    def outside(self) -> Effects: ...
    @property
    def browser(self) -> Browser: ...
    @property
    def sources(self) -> SourceReader: ...
    @property
    def articles(self) -> PageReader: ...
    @property
    def documents(self) -> DocumentReader: ...
    @property
    def connectors(self) -> Connectors: ...
    @property
    def exporter(self) -> Exporter: ...

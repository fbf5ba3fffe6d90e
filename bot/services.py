"""The services that the settings ask for.

Each is built, and its adapter imported, on first use, so that a one-shot command loads little.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime
from functools import cache, cached_property, partial
from importlib import import_module
from typing import TYPE_CHECKING

from tzlocal import get_localzone_name

from adapters.terminal.lines import history_eraser
from bot.command_line import COMMANDS, FEATURES, SECTIONS
from bot.output import report_progress
from bot.postgres import open_database
from bot.settings import Settings
from core.base.browser import Browser, PageReader
from core.base.chat.commands import Command
from core.base.chat.dispatch import Dispatcher
from core.base.chat.help import Sections
from core.base.chat.people import People, operator
from core.base.chat.platform import Platform
from core.base.chat.request import Exchange
from core.base.chat.router import Feature, Router
from core.base.errors import keep_secret
from core.base.models.budgets import Budgets, Price
from core.base.models.chat import ChatModels, Tier
from core.base.runs.engine import Engine
from core.base.store.database import Connection, Database
from core.base.store.jobs import JobHandlers, Jobs
from core.base.store.pacing import SharedPacer
from core.base.store.shares import Process
from core.features.research.commands import RESEARCH
from core.features.retention import Retention
from core.knowledge.provenance import withdraw_unseen

if TYPE_CHECKING:
    from adapters.connectors.confluence import Confluence
    from adapters.connectors.drive import Drive
    from adapters.connectors.notion import Notion
    from adapters.sources.reader import Sources
    from adapters.tools.mail import Smtp
    from adapters.tools.mcp_servers import McpServers
    from adapters.tools.sandbox import Bubblewrap
    from adapters.tools.submitting import WebSubmitter
    from adapters.web.fetcher import Fetcher
    from adapters.web.search.search import Providers
    from core.base.models.server import ChatServer, Embedder, Reranker
    from core.base.outside.connectors import Connectors
    from core.base.outside.documents import DocumentReader
    from core.base.outside.exports import Exporter
    from core.base.outside.web import Pacer


class Outside:
    """The adapters that need no database, which `doctor` tries one by one."""

    def __init__(
        self, settings: Settings, closing: AsyncExitStack, pacer: Pacer | None = None
    ) -> None:
        """There is no pacer where there may be no database, as in `doctor`."""
        self._settings = settings
        self._closing = closing
        self._pacer = pacer

    @cached_property
    def fetcher(self) -> Fetcher:
        from adapters.web.fetcher import Fetcher

        fetcher = Fetcher(
            self._settings.insightgap_allow_hosts, contact=self._settings.insightgap_contact
        )
        self._closing.push_async_callback(fetcher.close)
        return fetcher

    @cached_property
    def search(self) -> Providers:
        from adapters.web.search.search import web_search

        return web_search(
            self._pacer,
            searxng_url=self._settings.searxng_url,
            tavily_key=self._settings.tavily_api_key,
            serpapi_key=self._settings.serpapi_api_key,
            firecrawl_key=self._settings.firecrawl_api_key,
            exa_key=self._settings.exa_api_key,
        )

    @cached_property
    def chat_server(self) -> ChatServer | None:
        from adapters.models.chat import chat_server

        if server := chat_server(self._settings.openai_base_url, self._settings.openai_api_key):
            self._closing.push_async_callback(server.close)
        return server

    @cached_property
    def embedder(self) -> Embedder | None:
        from adapters.models.embedders import embedder

        chosen = embedder(
            self._settings.insightgap_embedding_model,
            self._settings.insightgap_embedding_url,
            self._settings.insightgap_embedding_key,
        )
        if chosen:
            self._closing.push_async_callback(chosen.close)
        return chosen

    @cached_property
    def reranker(self) -> Reranker | None:
        from adapters.models.embedders import reranker

        settings = self._settings
        chosen = reranker(settings.insightgap_reranker_model, settings.insightgap_embedding_model)
        if chosen:
            self._closing.push_async_callback(chosen.close)
        return chosen

    @cached_property
    def mailer(self) -> Smtp:
        from adapters.tools.mail import OAuthClient, Smtp

        oauth = OAuthClient(
            token_url=self._settings.smtp_oauth_token_url,
            client_id=self._settings.smtp_oauth_client_id,
            client_secret=self._settings.smtp_oauth_client_secret,
            refresh_token=self._settings.smtp_oauth_refresh_token,
        )
        return Smtp(self._settings.smtp_url, self._settings.email_from, oauth)

    @cached_property
    def submitter(self) -> WebSubmitter:
        from adapters.tools.submitting import WebSubmitter

        return WebSubmitter(self.fetcher, self._settings.github_token)

    @cached_property
    def notion(self) -> Notion:
        from adapters.connectors.notion import Notion

        return Notion(self._settings.notion_token, self._settings.notion_api_url, self._pacer)

    @cached_property
    def confluence(self) -> Confluence | None:
        from adapters.connectors.confluence import Confluence

        url, token = self._settings.confluence_url, self._settings.confluence_token
        if not (url and token):
            return None
        return Confluence(url, self._settings.confluence_email, token, self._pacer)

    @cached_property
    def drive(self) -> Drive:
        from adapters.connectors.drive import Drive

        if file := self._settings.google_application_credentials:
            file = self._settings.home / file.expanduser()
        return Drive(file, self._settings.google_api_url, self._pacer)

    @cached_property
    def sandbox(self) -> Bubblewrap:
        from adapters.tools.sandbox import Bubblewrap

        return Bubblewrap(self._settings.cache)

    @cached_property
    def mcp_servers(self) -> McpServers:
        from adapters.tools.mcp_config import mcp_secrets
        from adapters.tools.mcp_servers import McpServers

        if file := self._settings.insightgap_mcp_config:
            file = self._settings.home / file.expanduser()
            keep_secret(mcp_secrets(file))
        return McpServers(file)


class Bot:
    """The core's `Services`."""

    def __init__(self, settings: Settings, database: Database, closing: AsyncExitStack) -> None:
        self.settings = settings
        self.database = database
        self._pacer = SharedPacer(database)
        self.outside = Outside(settings, closing, self._pacer)
        self.operator = operator(_local_zone())
        self.clock: Callable[[], datetime] = partial(datetime.now, UTC)
        self.commands: Sequence[Command] = COMMANDS
        self.sections: Sections = SECTIONS
        self._closing = closing
        # Each is made once, since each graph that is run stays compiled for good.
        self._feature = cache(lambda module: import_module(module).feature(self))
        self._platforms: dict[str, Platform] = {}  # A one-shot command has none.

    @cached_property
    def router(self) -> Router:
        history = Feature(erasers=(history_eraser(self.settings.home / "history"),))
        return Router([*self._features(*FEATURES), history])

    def router_for(self, command: Command) -> Router:
        """It loads only the feature that declares this command."""
        return Router(self._features(*(name for name, own in FEATURES.items() if command in own)))

    def _features(self, *modules: str) -> list[Feature]:
        retention = Retention(self.database, self.settings.insightgap_retention_days)
        return [*map(retention.after, map(self._feature, modules)), retention.feature()]

    def handlers(self, platforms: Mapping[str, Platform]) -> JobHandlers:
        """Every job, those that handle these platforms' events included."""
        self._platforms.update(platforms)
        limit = self.settings.insightgap_requests_per_minute
        dispatcher = Dispatcher(
            self.database, self.router, platforms, self.people, self.observe, self.operator, limit
        )
        return {**self.people.with_fresh_audience(self.router.jobs), **dispatcher.jobs}

    async def observe(self, db: Connection, jobs: Jobs, exchange: Exchange) -> None:
        from core.knowledge.memory.notes import observe

        await observe(db, jobs, exchange)

    @cached_property
    def people(self) -> People:
        return self.people_on(self._platforms)

    def people_on(self, platforms: Mapping[str, Platform]) -> People:
        admins = self.settings.insightgap_admins
        return People(self.database, platforms, admins, partial(withdraw_unseen, self))

    @cached_property
    def budgets(self) -> Budgets:
        settings = self.settings
        return Budgets(
            run_tokens=settings.insightgap_run_tokens,
            run_minutes=settings.insightgap_run_minutes,
            person_tokens=settings.insightgap_daily_tokens_per_person,
            workspace_tokens=settings.insightgap_daily_tokens_per_workspace,
            digest_percent=settings.insightgap_digest_percent,
        )

    @cached_property
    def models(self) -> ChatModels:
        settings = self.settings
        return ChatModels(
            self.database,
            self.outside.chat_server,
            {Tier(tier): name for tier, name in settings.model_names.items()},
            self.budgets,
            prices={name: Price(*each) for name, each in settings.insightgap_model_prices.items()},
            timeout_seconds=settings.insightgap_model_timeout_seconds,
            context_tokens=settings.insightgap_model_context_tokens,
        )

    @cached_property
    def embedder(self) -> Embedder | None:
        return self.outside.embedder

    @cached_property
    def reranker(self) -> Reranker | None:
        return self.outside.reranker

    @cached_property
    def engine(self) -> Engine:
        return Engine(self.database, self._graphs, self.budgets, report_progress, self.observe)

    def _graphs(self) -> Iterator[object]:
        """Research comes first, so that a one-shot `research` loads no other feature."""
        yield from self.router_for(RESEARCH).graphs
        yield from self.router.graphs

    @cached_property
    def browser(self) -> Browser:
        from adapters.web.search.search import AllProviders, Catalog

        arxiv, github = self.sources.arxiv, self.sources.github
        catalogs = [Catalog("arXiv", arxiv.best), Catalog("GitHub", github.best)]
        search = AllProviders(self.outside.search, catalogs)
        return Browser(self.database, search, self.articles)

    @cached_property
    def sources(self) -> Sources:
        from adapters.sources.reader import Sources

        outside = self.outside
        return Sources(outside.fetcher, outside.search, self._pacer, self.settings.github_token)

    @cached_property
    def articles(self) -> PageReader:
        from adapters.files.pages import WebPages

        return WebPages(self.outside.fetcher, lambda name, pdf: self.documents.parse(name, pdf))

    @cached_property
    def documents(self) -> DocumentReader:
        from adapters.files.reader import Documents

        documents = Documents()
        self._closing.push_async_callback(documents.close)
        return documents

    @cached_property
    def connectors(self) -> Connectors:
        from adapters.connectors.github import GitHub
        from adapters.connectors.registry import Registry
        from adapters.connectors.web import Web

        outside = self.outside
        github = GitHub(outside.fetcher, self.settings.github_token)
        return Registry(
            outside.confluence, outside.notion, outside.drive, github, Web(outside.fetcher)
        )

    @cached_property
    def exporter(self) -> Exporter:
        from adapters.exports.exporter import Files

        return Files()


@asynccontextmanager
async def open_bot(settings: Settings, role: Process = "worker") -> AsyncIterator[Bot]:
    async with open_database(settings, role) as database, AsyncExitStack() as closing:
        yield Bot(settings, database, closing)


def _local_zone() -> str | None:
    try:
        return get_localzone_name()
    except (LookupError, ValueError):
        return None

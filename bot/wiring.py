"""Handing the core its adapters. Each adapter loads its libraries when it is first used."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from adapters.documents.reader import Documents
from tzlocal import get_localzone_name

from adapters.models.chat import chat_server
from adapters.models.embedders import embedder
from adapters.models.local import LocalEmbedder
from adapters.models.remote import RemoteEmbedder
from adapters.search.providers import Providers, web_search
from adapters.sources.reader import Sources
from adapters.web.articles import WebArticles
from adapters.web.fetcher import Fetcher
from bot.commands import COMMANDS
from bot.postgres import open_database
from bot.settings import Settings
from core.chat.basics import basics
from core.chat.dispatch import Dispatcher, Policy
from core.chat.identity import operator
from core.chat.platform import Platform
from core.chat.scope import Person
from core.chat.table import Table
from core.feed.feature import feature as feed_feature
from core.feed.feeds import Feeds
from core.library.answers.feature import feature as answers_feature
from core.library.feature import feature as library_feature
from core.library.library import Library
from core.models.chat import ChatModels, Tier
from core.models.feature import feature as models_feature
from core.store.database import Database
from core.store.jobs import JobHandlers
from core.store.pacing import SharedPacer


@dataclass(frozen=True, slots=True, kw_only=True)
class Bot:
    settings: Settings
    database: Database
    table: Table
    operator: Person
    feeds: Feeds
    library: Library
    models: ChatModels

    def handlers(self, platforms: Mapping[str, Platform]) -> JobHandlers:
        """Every job, those that handle these platforms' events included."""
        policy = Policy(
            admins=self.settings.insightgap_admins,
            requests_per_minute=self.settings.insightgap_requests_per_minute,
            operator=self.operator,
        )
        return {**self.table.jobs, **Dispatcher(self.database, self.table, platforms, policy).jobs}


@asynccontextmanager
async def open_bot(settings: Settings) -> AsyncIterator[Bot]:
    async with AsyncExitStack() as stack:
        database = await stack.enter_async_context(open_database(settings))
        fetcher = Fetcher(settings.insightgap_allow_hosts)
        vectors = embedder_of(settings)
        documents = Documents(fetcher, settings.github_token)
        for adapter in (fetcher, vectors, documents):
            if adapter:
                stack.push_async_callback(adapter.close)
        models = models_of(settings, database, stack)
        feeds = Feeds(
            database=database,
            reader=Sources(
                fetcher, search_of(settings), SharedPacer(database), settings.github_token
            ),
            articles=WebArticles(fetcher),
            models=models,
            embedder=vectors,
        )
        library = Library(database=database, reader=documents, embedder=vectors)
        yield Bot(
            settings=settings,
            database=database,
            table=table_of(feeds, library, models),
            operator=operator(_local_zone()),
            feeds=feeds,
            library=library,
            models=models,
        )


def table_of(feeds: Feeds, library: Library, models: ChatModels) -> Table:
    return Table(
        [
            feed_feature(feeds),
            answers_feature(library, models, COMMANDS),
            library_feature(library),
            models_feature(models),
            basics(COMMANDS),
        ]
    )


def embedder_of(settings: Settings) -> LocalEmbedder | RemoteEmbedder | None:
    return embedder(
        settings.insightgap_embedding_model,
        settings.insightgap_embedding_url,
        settings.insightgap_embedding_key,
    )


def models_of(settings: Settings, database: Database, stack: AsyncExitStack) -> ChatModels:
    if server := chat_server(settings.openai_base_url, settings.openai_api_key):
        stack.push_async_callback(server.close)
    return ChatModels(
        database,
        server,
        model_names(settings),
        settings.insightgap_daily_tokens_per_person,
        timeout_seconds=settings.insightgap_model_timeout_seconds,
    )


def model_names(settings: Settings) -> dict[Tier, str | None]:
    return {
        Tier.FAST: settings.insightgap_model_fast,
        Tier.DEFAULT: settings.insightgap_model,
        Tier.STRATEGIC: settings.insightgap_model_strategic,
    }


def search_of(settings: Settings) -> Providers:
    return web_search(
        searxng_url=settings.searxng_url,
        tavily_key=settings.tavily_api_key,
        serpapi_key=settings.serpapi_api_key,
    )


def _local_zone() -> str | None:
    try:
        return get_localzone_name()
    except (LookupError, ValueError):
        return None

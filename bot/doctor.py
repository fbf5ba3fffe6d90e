"""`doctor`: try each part of the set-up for real, and name the fix for what fails."""

import asyncio
from collections.abc import Awaitable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from adapters.connectors.github import TO_WRITE, GitHub
from bot.postgres import open_database
from bot.services import Outside
from bot.settings import Settings
from core.base.chat.message import Field, Message, text
from core.base.chat.request import Result
from core.base.errors import Problem
from core.base.models.chat import TIMEOUT_SECONDS, Unreadable, prompt_for, read_reply
from core.base.models.server import ChatServer, Embedder
from core.base.store.database import one, rows
from core.base.store.disk import MB, RESERVE_BYTES, free_bytes, lack_of_room
from core.base.store.shares import PLENTY
from core.base.text.plain import count


@dataclass(frozen=True, slots=True)
class SetupCheck:
    name: str
    status: Literal["ok", "off", "failed"]
    detail: str
    remedy: str | None = None


class _Off(Exception):
    """A part that is not set up, and that the bot can do without."""


async def examine(settings: Settings) -> Result:
    checks = await _checks(settings)
    lines = (
        Field(c.name, text(f"{c.status}. {c.detail} {c.remedy or ''}".strip())) for c in checks
    )
    failed = [check for check in checks if check.status == "failed"]
    cause = f"{count(len(failed), 'check')} failed: {', '.join(check.name for check in failed)}."
    return Result(
        messages=(Message(blocks=tuple(lines)),),
        fields={"checks": checks},
        problem=Problem("unhealthy", cause, "The fix stands beside each.") if failed else None,
    )


async def _checks(settings: Settings) -> list[SetupCheck]:
    database = await _check("database", _database(settings))
    disk = await _check("disk", _disk(settings))
    async with AsyncExitStack() as closing:
        outside = Outside(settings, closing)
        others = [
            _check("embedder", _embedder(outside)),
            _check("reranker", _reranker(outside)),
            _check("model", _model(settings, outside)),
            _check("search", _search(outside)),
            _check("mail", _mail(settings, outside)),
            _check("sandbox", _sandbox(outside)),
            _check("mcp", _mcp(outside)),
            _check("notion", _notion(settings, outside)),
            _check("confluence", _confluence(settings, outside)),
            _check("drive", _drive(settings, outside)),
            _check("github", _github(settings, outside)),
            _check("slack", _slack(settings)),
            _check("discord", _discord(settings)),
        ]
        if database.status == "ok":
            others.append(_check("delivery", _delivery(settings)))
        return [database, disk, *await asyncio.gather(*others)]


async def _check(name: str, trial: Awaitable[str]) -> SetupCheck:
    """A trial says in a sentence what works, or raises Problem."""
    try:
        return SetupCheck(name, "ok", await trial)
    except _Off as off:
        return SetupCheck(name, "off", *off.args)
    except Problem as problem:
        return SetupCheck(name, "failed", problem.cause, problem.remedy)


async def _database(settings: Settings) -> str:
    async with open_database(settings) as database, database.connection() as db:
        await db.execute("DELETE FROM tallies WHERE false")  # A read-only server refuses even this.
        row = await one(
            db,
            "SELECT split_part(current_setting('server_version'), ' ', 1) AS server, extversion"
            " FROM pg_extension WHERE extname = 'vector'",
        )
    where = "at DATABASE_URL" if settings.database_url else f"embedded in {settings.home}"
    found = f"Postgres {row['server']} with pgvector {row['extversion']}, {where}."
    if (shares := database.shares) != PLENTY:
        found += (
            f" It keeps to {shares.total} connections, and to {count(shares.runs, 'run')} at once."
        )
    return found


async def _disk(settings: Settings) -> str:
    if settings.database_url:
        raise _Off("The disk of the server at DATABASE_URL is not checked.", "Watch it there.")
    if full := lack_of_room(settings.home, RESERVE_BYTES):
        raise full
    return (
        f"{free_bytes(settings.home) // MB:,} MB are free on the disk that holds {settings.home}."
    )


async def _embedder(outside: Outside) -> str:
    if outside.embedder:
        return await check_embedder(outside.embedder)
    raise _Off("Only keywords are matched.", "Unset INSIGHTGAP_EMBEDDING_MODEL to use the default.")


async def _reranker(outside: Outside) -> str:
    if not (reranker := outside.reranker):
        raise _Off(
            "Search results are not reranked.",
            "It is on unless INSIGHTGAP_RERANKER_MODEL or INSIGHTGAP_EMBEDDING_MODEL is off.",
        )
    texts = ["The shop opens at noon.", "Roses bloom in June."]
    scores = await reranker.scores("When does the shop open?", texts)
    if not scores or scores[0] <= scores[1]:
        raise Problem(
            "reranker_broken",
            f"{reranker.name} does not tell an answer from an unrelated text.",
            "Set INSIGHTGAP_RERANKER_MODEL to a cross-encoder that is made for search, or to off.",
        )
    return f"{reranker.name} puts an answer before an unrelated text."


async def _model(settings: Settings, outside: Outside) -> str:
    how = "Set INSIGHTGAP_MODEL, with OPENAI_API_KEY or OPENAI_BASE_URL."
    names = dict.fromkeys(filter(None, settings.model_names.values()))
    if not names:
        raise _Off("No chat model is named, so cards and answers use quotes.", how)
    if not (server := outside.chat_server):
        raise Problem("no_model", "A chat model is named, but no server.", how)
    seconds = settings.insightgap_model_timeout_seconds
    return " ".join([await check_chat_model(server, name, seconds) for name in names])


async def _search(outside: Outside) -> str:
    # Each by itself, since the next would hide its failure.
    for provider in outside.search.providers:
        await provider.search("postgres", 3)
    return f"{outside.search.name} answered."


async def _mail(settings: Settings, outside: Outside) -> str:
    if not settings.smtp_url and not settings.email_from:
        raise _Off("No mail can be sent.", "Set SMTP_URL and EMAIL_FROM.")
    return await outside.mailer.check()


async def _sandbox(outside: Outside) -> str:
    try:
        return await outside.sandbox.probe()
    except Problem as problem:
        raise _Off(problem.cause, problem.remedy) from problem


async def _mcp(outside: Outside) -> str:
    servers = outside.mcp_servers
    if not (names := servers.names()):
        raise _Off("No MCP server is named.", "Point INSIGHTGAP_MCP_CONFIG at an mcpServers file.")
    answers = await asyncio.gather(*map(servers.offers, names), return_exceptions=True)
    said = " ".join(
        f"{name} has {count(len(each), 'tool')}." if isinstance(each, Sequence) else each.args[1]
        for name, each in zip(names, answers, strict=True)
    )
    if any(isinstance(each, Problem) for each in answers):
        raise Problem("server_down", said, "Check its entry in the file, and try it by hand.")
    return said


async def _notion(settings: Settings, outside: Outside) -> str:
    if not settings.notion_token:
        raise _Off("No token is set.", "Set NOTION_TOKEN.")
    return await outside.notion.check()


async def _confluence(settings: Settings, outside: Outside) -> str:
    how = "Set CONFLUENCE_URL and CONFLUENCE_TOKEN, and for the Cloud CONFLUENCE_EMAIL."
    if outside.confluence:
        return await outside.confluence.check()
    if settings.confluence_url or settings.confluence_token:
        raise Problem("bad_setting", "Confluence needs both an address and a token.", how)
    raise _Off("No site is set.", how)


async def _drive(settings: Settings, outside: Outside) -> str:
    if not settings.google_application_credentials:
        raise _Off("No key is set.", "Set GOOGLE_APPLICATION_CREDENTIALS.")
    return await outside.drive.check()


async def _github(settings: Settings, outside: Outside) -> str:
    if not settings.github_token:
        raise _Off("No token is set, so it reads public repositories only.", f"Set one. {TO_WRITE}")
    return await GitHub(outside.fetcher, settings.github_token).check()


async def _slack(settings: Settings) -> str:
    how = "Create the app from `insightgap manifest`, then set SLACK_BOT_TOKEN and SLACK_APP_TOKEN."
    reachable = settings.slack_app_token or settings.slack_signing_secret
    if not settings.slack_bot_token and not reachable:
        raise _Off("No token is set.", how)
    if not settings.slack_bot_token or not reachable:
        missing = (
            "SLACK_APP_TOKEN (or SLACK_SIGNING_SECRET)" if not reachable else "SLACK_BOT_TOKEN"
        )
        raise Problem("slack_token", f"{missing} is not set.", how)
    from adapters.slack.setup import check

    return await check(settings.slack_bot_token, settings.slack_app_token, settings.slack_api_url)


async def _discord(settings: Settings) -> str:
    if not settings.discord_token:
        raise _Off("No token is set.", "Set DISCORD_TOKEN, then run `insightgap manifest discord`.")
    from adapters.discord.setup import check

    reads_all = settings.insightgap_discord_message_content
    return await check(settings.discord_token, settings.discord_api_url, message_content=reads_all)


async def _delivery(settings: Settings) -> str:
    async with open_database(settings) as database, database.connection() as db:
        closed = await rows(
            db,
            "SELECT key, closed FROM channels JOIN schedules ON channel_id = id"
            " WHERE closed IS NOT NULL",
        )
        week = await one(
            db,
            "SELECT count(*) FILTER (WHERE state = 'failed') AS failed,"
            " count(*) FILTER (WHERE state = 'unknown') AS unknown"
            " FROM outbox WHERE created_at > now() - interval '7 days'",
        )
    if closed:
        raise Problem(
            "undeliverable",
            " ".join(f"Digests for {row['key']} are paused. {row['closed']}" for row in closed[:5]),
            "Let the bot back in and use it there once, or run schedule off with that --channel.",
        )
    return (
        f"In the last week {week['failed']} posts were refused and {week['unknown']} unconfirmed."
    )


class Greeting(BaseModel):
    word: str


async def check_chat_model(
    server: ChatServer, model: str, timeout_seconds: float = TIMEOUT_SECONDS
) -> str:
    """One real call of a few dozen tokens. It needs no database."""
    prompt = prompt_for(model, Greeting, "Greet the user in one word.", "Hello.")
    try:
        async with asyncio.timeout(timeout_seconds):
            read_reply(Greeting, (await server.complete(prompt)).text)
    except TimeoutError as error:
        raise Problem(
            "model_timeout",
            f"The model {model} did not answer within {timeout_seconds:g} seconds.",
            "Check that the server is not overloaded or still loading the model.",
        ) from error
    except Unreadable as error:
        raise Problem(
            "model_bad_reply",
            f"The model {model} answers, but not in JSON.",
            "Set INSIGHTGAP_MODEL to a model that follows instructions.",
        ) from error
    return f"{model} answers in the form asked for."


async def check_embedder(embedder: Embedder) -> str:
    text, alike, unlike = await embedder.embed(
        ["The database is slow.", "Queries to the database take long.", "Roses bloom in June."]
    )
    if text @ alike <= text @ unlike:
        raise Problem(
            "embedder_broken",
            f"The vectors of {embedder.name} do not tell related texts from unrelated ones.",
            "Set INSIGHTGAP_EMBEDDING_MODEL to a model that is made for sentence embeddings.",
        )
    return f"{embedder.name} gives vectors of {len(text)} dimensions."

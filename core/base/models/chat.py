"""Asking a chat model for a typed result."""

import hashlib
import json
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from enum import StrEnum
from functools import lru_cache
from itertools import islice
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from core.base.chat.channels import Channel
from core.base.chat.erasure import Erasure
from core.base.errors import Problem
from core.base.models.budgets import (
    Budgets,
    ModelCall,
    Payer,
    Price,
    noticed_context_chars,
    record_call,
    require_budget,
)
from core.base.models.server import ChatServer, Completion, Prompt, TooLong, Turn, WaitingLine
from core.base.store.database import Connection, Database, first
from core.base.store.jobs import Jobs, take_model_turn
from core.base.text.plain import clean, map_strings

Shape = TypeVar("Shape", bound=BaseModel)
T = TypeVar("T")

_MOST_OBJECTS = 50
_OBJECT_START = re.compile(r'\{\s*["}]')
_STRING_OR_TRAILING_COMMA = re.compile(r'"(?:[^"\\]|\\.)*+"|,(?=\s*[}\]])', re.DOTALL)
# \b and \f are legal, but a model that writes them means \beta and \frac.
_ESCAPE = re.compile(r'(\\(?:["\\/nrt]|u[0-9a-fA-F]{4}))|\\(\')|\\')
_DECODER = json.JSONDecoder(strict=False)  # Lets raw line breaks stand inside strings.

KEPT_FOR = timedelta(minutes=30)  # A reply outside a run.

__all__ = ["ChatModels", "Payer", "Tier"]

TIMEOUT_SECONDS = 120.0
CONTEXT_TOKENS = 128_000

_CHARS_PER_TOKEN = 3  # Fewer than prose has, since numbered lines, tables and code take more.
_INSTRUCTION_CHARS = 3000  # With the reply's schema.
_LEAST_ROOM_CHARS = 1000
_MOST_REFITS = 3
_THINKING_TIMES = 4  # As long as its tier's limit, for a model that reasons before it answers.
_PADDING = "\n" + " ." * 32
_MOST_ECHOED_CHARS = 2000  # Of a bad reply, in the request to repair it.


class Tier(StrEnum):
    FAST = "fast"
    DEFAULT = "default"
    STRATEGIC = "strategic"
    VISION = "vision"


_SHARE_OF_TIMEOUT = {Tier.FAST: 0.5, Tier.DEFAULT: 1.0, Tier.STRATEGIC: 3.0, Tier.VISION: 2.0}


@dataclass(frozen=True, slots=True)
class _Asking:
    payer: Payer
    purpose: str
    seconds: float
    thinking: bool = False


class ChatModels:
    """`names` needs only the default tier, which stands in for the others."""

    def __init__(
        self,
        database: Database,
        server: ChatServer | None,
        names: Mapping[Tier, str | None],
        budgets: Budgets | None = None,
        *,
        prices: Mapping[str, Price] | None = None,
        timeout_seconds: float = TIMEOUT_SECONDS,
        context_tokens: int = CONTEXT_TOKENS,
    ) -> None:
        self._context_chars = context_tokens * _CHARS_PER_TOKEN
        self._database = database
        self._server = server
        self._timeout_seconds = timeout_seconds
        self.prices = prices or {}
        self._line = WaitingLine()
        self._thinkers: set[str] = set()  # The models that have needed the room to reason.
        self.budgets = budgets or Budgets()
        default = next(filter(None, (names.get(Tier.DEFAULT), *names.values())), None)
        self.names = {tier: names.get(tier) or default for tier in Tier} if default else {}

    @property
    def available(self) -> bool:
        return self._server is not None and bool(self.names)

    def require(self) -> ChatServer:
        """For a caller to fail before it gathers what a model would read."""
        if self._server is None or not self.names:
            raise Problem(
                "no_model",
                "No chat model is set up.",
                "Set INSIGHTGAP_MODEL, with OPENAI_API_KEY or OPENAI_BASE_URL.",
            )
        return self._server

    async def room(self, tier: Tier) -> int:
        """How many characters of material fit, beside the instructions and the reply."""
        async with self._database.connection() as db:
            noticed = await noticed_context_chars(db, self.names.get(tier, ""))
        chars = min(self._context_chars, noticed or self._context_chars)
        return max(chars * 3 // 4 - _INSTRUCTION_CHARS, _LEAST_ROOM_CHARS)

    async def fitted(self, tier: Tier, attempt: Callable[[int], Awaitable[T]]) -> T:
        """Calls `attempt` with the room there is, and again when the server turns out smaller."""
        room = await self.room(tier)
        for _ in range(_MOST_REFITS):
            try:
                return await attempt(room)
            except TooLong:
                tried, room = room, await self.room(tier)
                if room >= tried:
                    raise
        return await attempt(room)

    async def ask(
        self,
        shape: type[Shape],
        *,
        instructions: str,
        material: str,
        tier: Tier,
        payer: Payer,
        purpose: str,
        images: Sequence[str] = (),
    ) -> Shape:
        """`instructions` are ours; `material` is outside text. Cancel the task to abort."""
        self.require()
        prompt = prompt_for(self.names[tier], shape, instructions, material, images)
        async with self._database.connection() as db:
            if stored := await _stored_reply(db, payer, prompt):
                return shape.model_validate_json(stored)
            await require_budget(db, payer, self.budgets)
        await take_model_turn(payer.channel.workspace, payer.channel.id)
        asking = _Asking(payer, purpose, self._timeout_seconds * _SHARE_OF_TIMEOUT[tier])
        result = await self._typed_reply(asking, shape, prompt)
        async with self._database.connection() as db:
            await _store_reply(db, payer, prompt, result.model_dump_json(by_alias=True))
        return result

    async def _typed_reply(self, asking: _Asking, shape: type[Shape], prompt: Prompt) -> Shape:
        """One question and at most one repair."""
        reply = await self._reply(asking, prompt)
        try:
            return read_reply(shape, reply)
        except Unreadable as fault:
            echo = Turn("assistant", clean(reply[-_MOST_ECHOED_CHARS:]).strip() or "(nothing)")
            again = Turn(
                "user", f"That reply cannot be used. {fault} Send the corrected JSON only."
            )
        with suppress(Unreadable):
            repair = replace(prompt, turns=(*prompt.turns, echo, again))
            return read_reply(shape, await self._reply(asking, repair))
        cause = f"The model {prompt.model} did not answer in the form asked for, twice."
        raise Problem("model_bad_reply", cause, "Try again, or set a more capable model.")

    async def _reply(self, asking: _Asking, prompt: Prompt) -> str:
        """The first cap is low, since a small model that repeats itself goes on until it is hit."""
        asking = replace(asking, thinking=asking.thinking or prompt.model in self._thinkers)
        try:
            completion = await self._recorded(asking, prompt)
            if _is_a_context_length(completion.input_tokens):
                # Chance, or a cut too small to show in the count? Only a cut prompt cannot grow.
                *earlier, last = prompt.turns
                turns = (*earlier, replace(last, content=last.content + _PADDING))
                await self._recorded(asking, replace(prompt, turns=turns), completion.input_tokens)
        except Problem as problem:
            if asking.thinking or problem.code != "model_cut_off":
                raise
            return await self._reply(replace(asking, thinking=True), prompt)
        if asking.thinking:
            self._thinkers.add(prompt.model)
        return completion.text

    async def _recorded(
        self, asking: _Asking, prompt: Prompt, read_before: int | None = None
    ) -> Completion:
        call = ModelCall(purpose=asking.purpose, model=prompt.model)
        try:
            completion = await self._in_time(asking, prompt)
            read, written = completion.input_tokens, completion.output_tokens
            call = replace(call, input_tokens=read, output_tokens=written)
            _require_whole(prompt, completion, read_before)
        except Problem as problem:
            fitting = _fitting_chars(prompt, problem)
            await self._record(asking, replace(call, failure=problem.code, context_chars=fitting))
            raise
        await self._record(asking, call)
        return completion

    async def _in_time(self, asking: _Asking, prompt: Prompt) -> Completion:
        seconds = asking.seconds * (_THINKING_TIMES if asking.thinking else 1)
        try:
            async with self._line.timeout(seconds):
                return await self.require().complete(prompt, thinking=asking.thinking)
        except TimeoutError as error:
            cause = f"The model {prompt.model} did not answer within {seconds:g} seconds."
            remedy = "Try again. For a slow server, raise INSIGHTGAP_MODEL_TIMEOUT_SECONDS."
            raise Problem("model_timeout", cause, remedy) from error

    async def _record(self, asking: _Asking, call: ModelCall) -> None:
        # Not in the caller's transaction: the tokens are spent even if that is rolled back.
        async with self._database.connection() as db:
            await record_call(db, asking.payer, call, self.prices.get(call.model))


def prompt_for(
    model: str, shape: type[Shape], instructions: str, material: str, images: Sequence[str] = ()
) -> Prompt:
    schema = _schema_of(shape)
    system = (
        f"{instructions.strip()}\n\nReply with one JSON object and nothing else. Its JSON Schema:\n"
        + json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    )
    turns = (Turn("system", clean(system)), Turn("user", clean(material), tuple(images)))
    return Prompt(model=model, turns=turns, schema=schema)


@lru_cache(maxsize=64)
def _schema_of(shape: type[BaseModel]) -> Mapping[str, Any]:
    return shape.model_json_schema()


# Reading a typed value out of whatever a model wrote around it.


class Unreadable(Exception):
    """The message says what is wrong, in words meant for the model."""


def _require_whole(prompt: Prompt, completion: Completion, read_before: int | None) -> None:
    if completion.ending == "declined":
        raise Problem(
            "model_declined",
            f"The model {prompt.model} declined to answer.",
            "Reword the request, or set another model.",
        )
    read, used = completion.input_tokens, completion.input_tokens + completion.output_tokens
    if read == read_before or _was_truncated(prompt.chars, read):
        raise TooLong(f"The model server read only {read:,} tokens of a longer request.", read)
    if completion.ending == "cut_off":
        cause = f"The model {prompt.model} ran out of room before it finished its answer."
        if _is_a_context_length(used) and read > completion.output_tokens:
            raise TooLong(cause, used)
        raise Problem(
            "model_cut_off", cause, "Give it a longer context, or set a model that reasons less."
        )


def _fitting_chars(prompt: Prompt, problem: Problem) -> int | None:
    """Never more than was sent, since some scripts take a token for each character."""
    if not isinstance(problem, TooLong) or any(turn.images for turn in prompt.turns):
        return None
    if not problem.tokens:
        return prompt.chars // 2
    return min(problem.tokens * _CHARS_PER_TOKEN, prompt.chars)


def _is_a_context_length(tokens: int) -> bool:
    return any(abs(tokens - 2**power) <= 4 for power in range(11, 19))


def _was_truncated(chars: int, tokens_read: int) -> bool:
    """Ollama cuts a prompt to fit its context, and only the token count gives that away.

    Prose has 4 to 5 characters a token. Counts below any context length come from servers that omit
    cached tokens.
    """
    return tokens_read >= 1000 and chars / tokens_read > 7.5


def read_reply(shape: type[Shape], reply: str) -> Shape:
    faults = []
    for found in _objects(_without_thinking(reply)):
        try:
            return _validate(shape, found)
        except Unreadable as error:
            faults.append(str(error))
    raise Unreadable(faults[0] if faults else "It holds no complete JSON object.")


def _validate(shape: type[Shape], found: dict[str, object]) -> Shape:
    # Where every field has a default, any object at all would pass for an empty answer.
    if found and found.keys().isdisjoint(shape.model_fields):
        raise Unreadable(f"The object must have the keys {', '.join(shape.model_fields)}.")
    try:
        return shape.model_validate(map_strings(clean, found))
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}." for each in error.errors())
        raise Unreadable(" ".join(islice(faults, 5))) from error
    except RecursionError as error:
        raise Unreadable("It is nested too deeply.") from error


def _without_thinking(reply: str) -> str:
    """Servers may drop the opening tag, and reasoning that ran out has no closing one."""
    if reply.lstrip().startswith(("{", "```")):
        return reply
    _, closed, answer = reply.partition("</think>")
    return answer if closed else reply.partition("<think>")[0]


def _objects(text: str) -> Iterator[dict[str, object]]:
    """The outermost JSON objects, up to the first broken one: its parts are no answer."""
    end = 0
    for _ in range(_MOST_OBJECTS):
        start = _OBJECT_START.search(text, end)
        if start is None:
            return
        text = _STRING_OR_TRAILING_COMMA.sub(_mend, text[start.start() :])
        try:
            found, end = _DECODER.raw_decode(text)
        except (ValueError, RecursionError):
            return
        yield found


def _mend(match: re.Match[str]) -> str:
    if match[0] == ",":
        return ""
    return _ESCAPE.sub(lambda escape: escape[1] or escape[2] or "\\\\", match[0])


# Replies kept for a short time, or for the life of their run, so that work which is run again after
# a crash pays nothing.


def _request_hash(payer: Payer, prompt: Prompt) -> bytes:
    request = [payer.tab and payer.tab.run_id, asdict(prompt)]
    return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).digest()


async def _stored_reply(db: Connection, payer: Payer, prompt: Prompt) -> str | None:
    row = await first(
        db,
        "SELECT reply FROM model_replies"
        " WHERE channel_id = %s AND request_hash = %s AND expires_at > now()",
        (payer.channel.id, _request_hash(payer, prompt)),
    )
    return row["reply"] if row else None


async def _store_reply(db: Connection, payer: Payer, prompt: Prompt, reply: str) -> None:
    await db.execute(
        "INSERT INTO model_replies (channel_id, request_hash, author, reply, run_id, expires_at)"
        " VALUES (%s, %s, %s, %s, %s, coalesce(now() + %s::interval, 'infinity'))"
        " ON CONFLICT DO NOTHING",
        (
            *(payer.channel.id, _request_hash(payer, prompt), payer.author, reply),
            *((payer.tab.run_id, None) if payer.tab else (None, KEPT_FOR)),
        ),
    )


async def forget_run_replies(db: Connection, run_ids: list[int]) -> None:
    await db.execute("DELETE FROM model_replies WHERE run_id = ANY(%s)", (run_ids,))


async def forget_replies(db: Connection, channel_id: int) -> None:
    """Replies may repeat a document's words, so they go when one of the channel's does."""
    await db.execute("DELETE FROM model_replies WHERE channel_id = %s", (channel_id,))


async def erase_replies(erasure: Erasure) -> Sequence[str]:
    """A reply to anyone may repeat the person's words. The calls stay, for the daily budgets."""
    await erasure.run("DELETE FROM model_replies WHERE channel_id = ANY (%(channels)s)")
    return ("How many tokens you used.",)


async def expire_replies(db: Connection, jobs: Jobs, channel: Channel | None) -> None:
    await db.execute(
        "DELETE FROM model_replies WHERE (channel_id, request_hash) IN ("
        " SELECT channel_id, request_hash FROM model_replies WHERE expires_at <= now()"
        " FOR UPDATE SKIP LOCKED)"
    )

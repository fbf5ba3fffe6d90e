"""Requests to an OpenAI-compatible server: retries, and its failures in plain words."""

import asyncio
import importlib
import json
import random
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from adapters.web.replies import retry_after
from core.base.errors import MASK, Problem, Throttled, redacted
from core.base.text.plain import shorten

if TYPE_CHECKING:
    from openai import AsyncOpenAI

OPENAI_URL = "https://api.openai.com/v1"
_ATTEMPTS = 3
_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 20
_CONNECT_SECONDS = 5
_MOST_READ_CHARS, _MOST_SAID_CHARS = 1000, 300
_MEND = "The bot's operator can mend what it names."
_PART_OF_A_KEY = re.compile(r"[\w-]*\*{3,}[\w-]*")  # OpenAI stars out only the middle.
# The SDK would describe this machine in every request.
_UNSENT = ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version", "Async")
_NO_MONEY = re.compile(
    "insufficient_quota|credit.balance|billing_not_active|spend_limit_exceeded|insufficient balance"
)
_BAD_KEY = re.compile("api_key_invalid|pass a valid api key")  # Gemini says so with a 400.
_TOO_LONG = re.compile("context.(length|size|window)|prompt is too long|range of input length")


@dataclass(frozen=True, slots=True, kw_only=True)
class Names:
    """What messages call the server, and the settings that they tell the operator to check."""

    server: str
    url: str
    key: str
    model: str


class Refused(Problem):
    """The server found fault with the request. `detail` is its own words, for code to read."""

    def __init__(self, code: str, cause: str, remedy: str, detail: str) -> None:
        super().__init__(code, cause, remedy)
        self.detail = detail


class _Failure(Exception):
    def __init__(self, status: int | None, body: object = "", wait: float | None = None) -> None:
        self.status = status  # None when nothing answered.
        self.body = body
        self.detail = json.dumps(body).lower()
        self.wait_seconds = wait
        self.no_money = status == 402 or bool(_NO_MONEY.search(self.detail))
        busy = status is None or status in (408, 409, 429) or status >= 500
        self.passing = busy and not self.no_money


class Endpoint:
    def __init__(self, url: str | None, key: str | None, names: Names) -> None:
        self.url = (url or OPENAI_URL).strip().rstrip("/")
        self._key = (key or "").strip()
        self._names = names
        self._client: AsyncOpenAI | None = None
        self._loading = asyncio.Lock()

    async def post(self, path: str, body: Mapping[str, Any]) -> dict[str, Any]:
        """The reply as plain JSON. The SDK's types promise fields that servers leave out."""
        attempt = 0
        while True:
            try:
                return await self._post_once(path, body)
            except _Failure as failure:
                pause = failure.wait_seconds
                if pause is None:
                    pause = _FIRST_PAUSE_SECONDS * 2**attempt * random.uniform(0.75, 1.25)
                attempt += 1
                if not failure.passing or attempt == _ATTEMPTS or pause > _LONGEST_PAUSE_SECONDS:
                    # Not chained: the server's words may repeat the key, and tracebacks are logged.
                    raise self._problem(failure, body["model"]) from None
            await asyncio.sleep(pause)

    async def close(self) -> None:
        if self._client is not None:
            await self._client.close()
            self._client = None

    def unexpected_reply(self) -> Problem:
        return Problem(
            "model_bad_reply",
            f"The {self._names.server} did not answer as an OpenAI-compatible server does.",
            f"Check {self._names.url}. It usually ends in /v1.",
        )

    async def _post_once(self, path: str, body: Mapping[str, Any]) -> dict[str, Any]:
        client = await self._connect()
        import openai

        try:
            reply = json.loads(await client.post(path, body=dict(body), cast_to=bytes))
        except openai.APIStatusError as error:
            wait = retry_after(error.response.headers)
            raise _Failure(error.status_code, error.body, wait) from error
        except openai.APIConnectionError as error:
            raise _Failure(None, str(error.__cause__ or "")) from error
        except ValueError as error:
            raise self.unexpected_reply() from error
        if not isinstance(reply, dict):
            raise self.unexpected_reply()
        if late := reply.get("error"):  # OpenRouter reports late failures with status 200.
            status = late.get("code") if isinstance(late, dict) else None
            raise _Failure(status if isinstance(status, int) else 502, late)
        return reply

    async def _connect(self) -> "AsyncOpenAI":
        if self._client is None:
            self._require_usable_settings()
            async with self._loading:  # It takes about a second, and should take only one thread.
                # The SDK uses httpx if that is among the loaded modules, even when LangGraph is
                # halfway through loading it in another thread. Importing it waits for that.
                for module in ("httpx", "openai"):
                    await asyncio.to_thread(importlib.import_module, module)
        import openai

        # The caller sets the deadline, and the SDK would also retry an empty account.
        self._client = self._client or openai.AsyncOpenAI(
            base_url=self.url,
            api_key=self._key or "none",
            max_retries=0,
            default_headers=cast(Any, {f"X-Stainless-{name}": openai.omit for name in _UNSENT}),
            timeout=openai.Timeout(None, connect=_CONNECT_SECONDS),
        )
        return self._client

    def _require_usable_settings(self) -> None:
        if not re.fullmatch(r"https?://(\S+@)?([\w.-]+|\[[\w:]+\])(:\d+)?(/\S*)?", self.url):
            cause = f"{self._names.url} is not a web address."
            raise Problem("bad_setting", cause, "Write it like http://localhost:11434/v1.")
        if not re.fullmatch("[ -~]*", self._key):
            cause = f"{self._names.key} holds characters that no key has."
            raise Problem("bad_setting", cause, "Copy the key again.")

    def _problem(self, failure: _Failure, model: str) -> Problem:
        names, server = self._names, f"The {self._names.server}"
        said = self._explanation(failure)
        if failure.no_money:
            cause = f"{server} says that the account has no credit left.{said}"
            return Problem("model_no_credit", cause, "Add credit, or raise the spending limit.")
        if failure.status == 401 or _BAD_KEY.search(failure.detail):
            cause = f"{server} refused the key for {model}.{said}"
            return Problem("model_key", cause, f"Check {names.key}.")
        match failure.status:
            case None:
                remedy = f"Check that it is running, and check {names.url}."
                return Problem("model_unreachable", f"{server} could not be reached.{said}", remedy)
            case 403:
                remedy = _MEND if said else f"Check {names.key}, and any proxy on the way."
                return Problem("model_key", f"{server} denied access to {model}.{said}", remedy)
            case 404 | 405:
                remedy = f"Check {names.model}, and {names.url}, which usually ends in /v1."
                cause = f"{server} does not offer {shorten(model, 80)} at that address.{said}"
                return Problem("model_unknown", cause, remedy)
            case 429:
                cause = f"{server} is limiting requests.{said}"
                return Throttled(cause, failure.wait_seconds or 60)
        if failure.status == 413 or _TOO_LONG.search(failure.detail):
            cause = f"The request is too long for {model}.{said}"
            remedy = "Give the model a longer context, or set another."
            return Refused("model_context", cause, remedy, failure.detail)
        if failure.passing:
            cause = f"{server} failed with status {failure.status}.{said}"
            return Refused("model_failed", cause, "Try again later.", failure.detail)
        cause = f"{server} refused the request for {model} with status {failure.status}.{said}"
        remedy = _MEND if said else f"Check {names.model}. The server's own log says more."
        return Refused("model_refused", cause, remedy, failure.detail)

    def _explanation(self, failure: _Failure) -> str:
        """Masked before it is shortened, since half a key would no longer be recognised."""
        words = _message_in(failure.body)
        if self._key:
            words = re.sub(rf"(?<!\w){re.escape(self._key)}(?!\w)", MASK, words)
        words = shorten(
            _PART_OF_A_KEY.sub(MASK, redacted(words)[:_MOST_READ_CHARS]), _MOST_SAID_CHARS
        )
        source = "It said" if failure.status else "The connection failed with"
        return f" {source}: “{words}”" if words else ""


def _message_in(body: object) -> str:
    """Servers nest it in many ways. A proxy's page, or a request's echo, is no explanation."""
    match body:
        case str() if not body.lstrip().startswith("<"):
            return body
        case [inner, *_] | {"error": dict(inner)} | {"message": inner} | {"error": inner}:
            return _message_in(inner)
        case {"detail": inner} | {"msg": inner}:
            return _message_in(inner)
    return ""

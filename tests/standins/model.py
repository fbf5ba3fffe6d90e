"""An OpenAI-compatible server on loopback, which refuses what the real ones refuse.

    async with ModelServer() as model:
        model.script({"answer": "Yes"}, Fault(429), "not JSON")
        ...  # point the product at model.url
        assert "the question" in model.prompts[0]

A scripted reply is a dict (sent as JSON text), a string, a Said, a Fault, HANG, or a function from
the request's body to one of these. When the script runs out, `otherwise` answers.

The routing of a mention stands apart: `router` answers it, by default as routing.py says, and it is kept
in `routings`. With `router = None` it is a request like any other.

The check's call stands apart: `judge` answers it, and it is kept in `checks`, not in `requests`. By
default it finds that every part holds, so that only code's proofs cut. See `finding`.

So does the search for contradictions, which any new document may start: `contradictor` answers it, by
default with none, and it is kept in `comparisons`. See relating.py.

And so does the call that tells a preference from a fact: `preferences` maps words to what they state.
"""

import asyncio
import json
import re
import zlib
from collections import deque
from dataclasses import dataclass, field

from aiohttp import web

from tests.standins.routing import plainly

HANG = object()
DIMENSIONS = 64


@dataclass(frozen=True)
class Said:
    content: object
    finish_reason: str = "stop"
    refusal: str | None = None


@dataclass(frozen=True)
class Fault:
    status: int
    message: str = "Something went wrong."
    code: str | int | None = None
    param: str | None = None
    headers: dict = field(default_factory=dict)

    def response(self):
        error = {"message": self.message, "code": self.code, "param": self.param}
        return web.json_response({"error": error}, status=self.status, headers=self.headers)


def prompt_of(body):
    contents = (message["content"] for message in body["messages"])
    return "\n".join(each if isinstance(each, str) else each[0]["text"] for each in contents)


def finding(faults=None):
    """A judge. `faults` maps words of a part that fails to its repair: a text, a part, or None."""

    def judge(body):
        verdicts = []
        for number, line in re.findall(r"^Part (\d+) (.*)", prompt_of(body), re.MULTILINE):
            repairs = [repair for words, repair in (faults or {}).items() if words in line]
            repair = repairs[0] if repairs else None
            repair = {"text": repair} if isinstance(repair, str) else repair
            verdicts.append({"part": int(number), "holds": not repairs, "repair": repair})
        return {"verdicts": verdicts}

    return judge


@dataclass
class ModelServer:
    key: str | None = None
    forms: tuple = ("json_schema", "json_object")
    reasoning: bool = False  # Refuses max_tokens and temperature, as OpenAI's reasoning models do.
    context_tokens: int | None = None  # Cuts longer prompts without a word, as Ollama does.
    thinking_tokens: int = 0  # Hidden reasoning, which counts against the output cap.
    reports_usage: bool = True
    most_inputs: int = 2048
    otherwise: object = field(default_factory=lambda: Fault(400, "Nothing was scripted."))
    judge: object = field(default_factory=finding)
    router: object = field(default_factory=lambda: plainly)
    contradictor: object = field(default_factory=lambda: {"contradictions": []})
    preferences: dict = field(default_factory=dict)
    comparisons: list = field(default_factory=list)
    routings: list = field(default_factory=list)  # The prompts of the router's calls.
    checks: list = field(default_factory=list)  # The prompts of the check's calls.
    requests: list = field(default_factory=list)  # The bodies of chat requests, refused ones too.
    embedded: list = field(default_factory=list)  # The inputs of each embedding request.
    embedding_faults: deque = field(default_factory=deque)

    async def __aenter__(self):
        self._script = deque()
        self.hanging = asyncio.Event()
        self.hung_up = asyncio.Event()
        self.answering = asyncio.Event()  # Clear it to hold the replies back.
        self.answering.set()
        app = web.Application(client_max_size=2**24)
        app.router.add_post("/v1/chat/completions", self._chat)
        app.router.add_post("/v1/embeddings", self._embeddings)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def script(self, *replies):
        self._script.extend(replies)

    @property
    def prompts(self):
        return [prompt_of(body) for body in self.requests]

    async def _chat(self, request):
        body = await request.json()
        if self.router and prompt_of(body).startswith("Route a message"):
            self.routings.append(prompt_of(body))
            reply = self.router(body) if callable(self.router) else self.router
            reply = self._wrong_key(request) or self._refusal(body) or reply
            if isinstance(reply, Fault):
                return reply.response()
            return web.json_response(self._completion(body, reply))
        apart = self._keep(body)
        self.headers = request.headers
        await self.answering.wait()
        reply = self._wrong_key(request) or self._refusal(body)
        if reply is None and apart is not None:
            reply = apart
        elif reply is None:
            reply = self._script.popleft() if self._script else self.otherwise
        if callable(reply):
            reply = reply(body)
        if asyncio.iscoroutine(reply):
            reply = await reply
        if reply is HANG:
            await self._hang()
        if isinstance(reply, Fault):
            return reply.response()
        if isinstance(reply, web.Response):
            return reply
        return web.json_response(self._completion(body, reply))

    def _keep(self, body):
        """Gives what answers it, if it stands apart from the script."""
        if prompt_of(body).startswith("You check what a writer made"):
            self.checks.append(prompt_of(body))
            return self.judge
        if prompt_of(body).startswith("Find where a team's documents contradict"):
            self.comparisons.append(prompt_of(body))
            return self.contradictor
        if prompt_of(body).startswith("Someone asks their team's assistant to remember"):
            stated = self.preferences.get(body["messages"][1]["content"], {})
            return {"only_preferences": bool(stated), **stated}
        self.requests.append(body)
        return None

    async def _hang(self):
        self.hanging.set()
        try:
            await asyncio.Event().wait()
        finally:
            self.hung_up.set()

    def _wrong_key(self, request):
        given = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.key and given != self.key:
            return Fault(401, f"Incorrect API key provided: {given}.", "invalid_api_key")
        return None

    def _refusal(self, body):
        form = body.get("response_format", {"type": "text"})
        if form["type"] not in (*self.forms, "text"):
            return Fault(400, "This response_format type is unavailable now")
        if form["type"] == "json_object" and "json" not in prompt_of(body).lower():
            return Fault(400, "'messages' must contain the word 'json'.", param="messages")
        if form.get("json_schema", {}).get("strict") and not _strict(form["json_schema"]["schema"]):
            return Fault(400, "Invalid schema for response_format.", param="response_format")
        if self.reasoning and "max_tokens" in body:
            message = "'max_tokens' is not supported. Use 'max_completion_tokens' instead."
            return Fault(400, message, "unsupported_parameter", "max_tokens")
        if self.reasoning and body.get("temperature", 1) != 1:
            return Fault(400, "Only the default is supported.", "unsupported_value", "temperature")
        return None

    def _completion(self, body, reply):
        said = reply if isinstance(reply, Said) else Said(reply)
        if body.get("max_tokens", body.get("max_completion_tokens", 10**9)) <= self.thinking_tokens:
            said = Said("", "length")
        content = json.dumps(said.content) if isinstance(said.content, dict) else said.content
        message = {"role": "assistant", "content": content, "refusal": said.refusal}
        read = min(len(prompt_of(body)) // 4, self.context_tokens or 10**9)
        usage = {"prompt_tokens": read, "completion_tokens": len(content or "") // 4}
        return {
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": said.finish_reason}],
            "usage": usage if self.reports_usage else None,
        }

    async def _embeddings(self, request):
        inputs = (await request.json())["input"]
        self.embedded.append(inputs)
        if fault := self._wrong_key(request):
            return fault.response()
        if self.embedding_faults:
            fault = self.embedding_faults.popleft()
            return await self._hang() if fault is HANG else fault.response()
        if len(inputs) > self.most_inputs or "" in inputs:
            return Fault(400, "The input is invalid.", param="input").response()
        rows = [{"index": at, "embedding": word_counts(text)} for at, text in enumerate(inputs)]
        return web.json_response({"data": rows[::-1]})  # Only `index` promises an order.


def word_counts(text):
    """A vector that matches words, not meaning."""
    vector = [0.0] * DIMENSIONS
    for word in text.lower().split():
        vector[zlib.crc32(word.strip(".,:;!?").encode()) % DIMENSIONS] += 1
    return vector


def _strict(schema):
    if isinstance(schema, list):
        return all(map(_strict, schema))
    if not isinstance(schema, dict):
        return True
    if schema.get("type") == "object" and (
        schema.get("additionalProperties") is not False
        or set(schema.get("required", ())) != set(schema.get("properties", ()))
    ):
        return False
    return all(map(_strict, schema.values()))

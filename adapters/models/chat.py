"""Chat completions from any OpenAI-compatible server."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal

from adapters.models.endpoint import Endpoint, Names, Refused
from core.base.models.server import Completion, Prompt, TooLong, Turn

# Which optional parameters a model takes. Servers differ, and say so only by refusing.

# Servers that insist on the second name count hidden reasoning against it.
_OUTPUT_CAPS = {"max_tokens": 8192, "max_completion_tokens": 16_384}
_THINKING_CAP = 32_768
# From version 3 on, Gemini takes a low temperature and then loops or reasons badly.
_WANTS_ITS_OWN_TEMPERATURE = re.compile(r"gemini-(?![12]\b)", re.IGNORECASE)
_ABOUT_THE_FORM = re.compile("response_format|json.schema|json.object|json mode|grammar")


@dataclass(frozen=True, slots=True)
class Dialect:
    form: Literal["json_schema", "json_object", "text"] = "json_schema"
    # The older name comes first, since Ollama ignores the newer one without a word.
    cap: Literal["max_tokens", "max_completion_tokens"] | None = "max_tokens"
    temperature: bool = True
    thinking: bool = False

    @classmethod
    def of(cls, model: str, thinking: bool) -> "Dialect":
        """At temperature 0, reasoning that went in circles would do so again."""
        its_own = thinking or _WANTS_ITS_OWN_TEMPERATURE.search(model)
        return cls(temperature=not its_own, thinking=thinking)

    def request(self, prompt: Prompt) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": prompt.model,
            "messages": [{"role": turn.role, "content": _content(turn)} for turn in prompt.turns],
        }
        if self.form == "json_schema":
            schema = {"name": "reply", "strict": True, "schema": _strict(dict(prompt.schema))}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif self.form == "json_object":
            body["response_format"] = {"type": "json_object"}
        if self.cap:
            body[self.cap] = _THINKING_CAP if self.thinking else _OUTPUT_CAPS[self.cap]
        if self.temperature:
            body["temperature"] = 0
        return body

    def after(self, refusal: Refused) -> "Dialect | None":
        """A plainer way to ask, if one might get past this refusal."""
        detail = refusal.detail
        if self.temperature and "temperature" in detail:
            return replace(self, temperature=False)
        if self.cap == "max_tokens" and "max_completion_tokens" in detail:
            return replace(self, cap="max_completion_tokens")
        # Some servers count the cap against the context, and refuse a prompt that would fit.
        if self.cap and (self.cap in detail or "in the completion" in detail):
            return replace(self, cap=None)
        if self.form != "text" and (
            refusal.code == "model_refused" or _ABOUT_THE_FORM.search(detail)
        ):
            return replace(self, form="json_object" if self.form == "json_schema" else "text")
        return None


def _content(turn: Turn) -> object:
    if not turn.images:
        return turn.content
    images = [{"type": "image_url", "image_url": {"url": url}} for url in turn.images]
    return [{"type": "text", "text": turn.content}, *images]


def _strict(schema: Any) -> Any:
    """OpenAI enforces a schema only if it requires every field and allows no others."""
    if isinstance(schema, list):
        return [_strict(choice) for choice in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return {"$ref": schema["$ref"]}
    strict = {key: value for key, value in schema.items() if key != "default"}
    for key in strict.keys() & {"items", "prefixItems", "anyOf"}:
        strict[key] = _strict(strict[key])
    for key in strict.keys() & {"properties", "$defs"}:
        strict[key] = {name: _strict(part) for name, part in strict[key].items()}
    if "properties" in strict:
        strict |= {"required": list(strict["properties"]), "additionalProperties": False}
    return strict


_NAMES = Names(
    server="model server", url="OPENAI_BASE_URL", key="OPENAI_API_KEY", model="INSIGHTGAP_MODEL"
)
_CHARS_PER_TOKEN = 4
# As OpenAI and vLLM, llama.cpp, LM Studio and Anthropic put it.
_CONTEXT_SIZE = re.compile(
    r'(?:context (?:length|size|window)(?: is| of)?(?: only)? \(?|"n_ctx": )(\d{4,8})'
    r"|> (\d{4,8}) maximum"
)


class OpenAIChat:
    def __init__(self, url: str | None, key: str | None) -> None:
        self._endpoint = Endpoint(url, key, _NAMES)
        self._dialects: dict[tuple[str, bool], Dialect] = {}  # What worked last.

    async def complete(self, prompt: Prompt, *, thinking: bool = False) -> Completion:
        dialect = self._dialects.get((prompt.model, thinking), Dialect.of(prompt.model, thinking))
        while True:
            try:
                reply = await self._endpoint.post("/chat/completions", dialect.request(prompt))
                break
            except Refused as refusal:
                if (plainer := dialect.after(refusal)) is None:
                    if refusal.code == "model_context":
                        raise TooLong(refusal.cause, _context_tokens(refusal.detail)) from None
                    raise
                dialect = plainer
        self._dialects[prompt.model, thinking] = dialect
        try:
            return _completion(prompt, reply)
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise self._endpoint.unexpected_reply() from error

    async def close(self) -> None:
        await self._endpoint.close()


def chat_server(url: str | None, key: str | None) -> OpenAIChat | None:
    """A key alone means OpenAI itself, and a local server needs no key."""
    return OpenAIChat(url, key) if url or key else None


def _context_tokens(refusal: str) -> int | None:
    sizes = (int(size) for sizes in _CONTEXT_SIZE.findall(refusal) for size in sizes if size)
    return min(sizes, default=None)


def _completion(prompt: Prompt, reply: dict[str, Any]) -> Completion:
    choice = reply["choices"][0]
    text = _text(choice["message"].get("content"))
    usage = reply.get("usage") or {}
    # A server that reports no usage must not be free of the budget.
    return Completion(
        text=text,
        input_tokens=int(usage.get("prompt_tokens") or prompt.chars // _CHARS_PER_TOKEN),
        output_tokens=int(usage.get("completion_tokens") or len(text) // _CHARS_PER_TOKEN),
        ending=_ending(choice),
    )


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return str(content or "")


def _ending(choice: dict[str, Any]) -> Literal["complete", "cut_off", "declined"]:
    if choice["message"].get("refusal") or choice.get("finish_reason") == "content_filter":
        return "declined"
    return "cut_off" if choice.get("finish_reason") == "length" else "complete"

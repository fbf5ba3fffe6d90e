"""The tools of MCP servers, in the shape of the built-in ones."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from core.actions.tools.spec import MAX_NAME_CHARS, Json, Level, ToolSpec, hash_of, normalised
from core.actions.tools.tool import Attempt, Done, Tool
from core.store.stored import storable


@dataclass(frozen=True, slots=True, kw_only=True)
class Offer:
    """What a server says of one tool. Its annotations are left out: they waive nothing."""

    server: str
    name: str  # As the server spells it.
    description: str
    input_schema: Json
    output_schema: Json | None

    @property
    def definition(self) -> str:
        schemas = (self.input_schema, self.output_schema)
        return hash_of(self.server, self.name, self.description, *schemas)


class ToolServers(Protocol):
    """Every method raises Problem when it fails."""

    def names(self) -> Sequence[str]:
        """The servers that the operator named, normalised."""

    async def offers(self, server: str) -> Sequence[Offer]: ...

    async def call(self, offer: Offer, arguments: Json, key: str) -> Done:
        """Raises Blocked, and calls nothing, unless the server still makes exactly this offer."""


async def tools_of(servers: ToolServers, server: str) -> list[Tool]:
    offers = await servers.offers(server)
    plain = [f"{server}__{normalised(offer.name)}" for offer in offers]
    uses = Counter(map(squeezed, plain))
    return [
        _tool(servers, offer, name if _serves(name, uses) else _marked(name, offer))
        for offer, name in zip(offers, plain, strict=True)
    ]


def squeezed(name: str) -> str:
    """What names are compared by."""
    return normalised(name).replace("_", "")


def _serves(name: str, uses: Counter[str]) -> bool:
    return uses[squeezed(name)] == 1 and len(name) <= MAX_NAME_CHARS and not name.endswith("_")


def _marked(name: str, offer: Offer) -> str:
    return f"{name[: MAX_NAME_CHARS - 7]}_{hash_of(offer.name)[:6]}"


def _tool(servers: ToolServers, offer: Offer, name: str) -> Tool:
    spec = ToolSpec(
        name=name,
        description=storable(offer.description),
        input_schema=offer.input_schema,
        output_schema=offer.output_schema or {"type": "object"},
        level=Level.L3,
        server=offer.server,
        outward=True,
    )
    return Tool(spec=spec, run=partial(_run, servers, offer), definition=offer.definition)


async def _run(servers: ToolServers, offer: Offer, attempt: Attempt) -> Done:
    return await servers.call(offer, attempt.call.arguments, attempt.key)


def server_name(written: str) -> str:
    """Short enough to leave room for a tool's name after it."""
    return normalised(written)[:32].rstrip("_")

"""The ways out that tools use. Each raises Uncertain if it may have acted, and otherwise Problem."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from core.base.chat.message import File
from core.base.tools.tool import Done, Json, hash_of


@dataclass(frozen=True, slots=True)
class Ran:
    stdout: str
    stderr: str
    exit_code: int
    stopped_for: str | None = None  # The limit that ended it, such as "10 seconds".


class Sandbox(Protocol):
    async def probe(self) -> str:
        """Says what runs. Raises Problem with the reason if nothing can."""

    async def run(self, code: str) -> Ran: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class Mail:
    to: tuple[str, ...]
    subject: str
    body: str
    files: tuple[File, ...]
    key: str  # The same key gives the same Message-ID.


class Mailer(Protocol):
    async def sender(self) -> str:
        """The From line. Raises Problem, with what to set, if mail is not set up."""

    async def send(self, mail: Mail) -> Done: ...


class Submitter(Protocol):
    def address(self, url: str) -> str:
        """As it would be requested. Raises Problem if it is not a web address."""

    async def submit(self, url: str, data: Json, *, as_json: bool, key: str) -> Done: ...

    async def require_token(self) -> None: ...

    async def open_issue(self, repository: str, issue: Json) -> Done: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class Offer:
    """What an MCP server says of one tool. Its annotations are left out: they waive nothing."""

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
    def names(self) -> Sequence[str]:
        """The servers that the operator named, normalised."""

    async def offers(self, server: str) -> Sequence[Offer]: ...

    async def call(self, offer: Offer, arguments: Json, key: str) -> Done:
        """Raises Blocked, and calls nothing, unless the server still makes exactly this offer."""


class Effects(Protocol):
    @property
    def sandbox(self) -> Sandbox: ...
    @property
    def mailer(self) -> Mailer: ...
    @property
    def submitter(self) -> Submitter: ...
    @property
    def mcp_servers(self) -> ToolServers: ...

"""Sending an email."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from core.actions.tools.builtin import attachments
from core.actions.tools.builtin.attachments import Attachments
from core.actions.tools.calls import Caller
from core.actions.tools.spec import TEXT, Json, Level, ToolSpec, fields, list_of, string
from core.actions.tools.tool import Attempt, Done, Prepared, Tool
from core.chat.message import File
from core.errors import Problem
from core.text.plain import one_line


@dataclass(frozen=True, slots=True, kw_only=True)
class Mail:
    to: tuple[str, ...]
    subject: str
    body: str
    files: tuple[File, ...]
    key: str  # The same key gives the same Message-ID.


@dataclass(frozen=True, slots=True)
class Sent:
    message_id: str
    refused: Mapping[str, str]  # The server's reason for each recipient whom it did not take.


class Mailer(Protocol):
    async def sender(self) -> str:
        """The From line. Raises Problem, with what to set, if mail is not set up."""

    async def send(self, mail: Mail) -> Sent:
        """Raises Uncertain if the server may have taken it, and otherwise Problem."""


_ADDRESS = {"type": "string", "format": "email"}
_SPEC = ToolSpec(
    name="send_email",
    description="Send an email in plain text, with any of the channel's artifacts attached.",
    input_schema=fields(
        "attachments",
        to={
            **list_of(_ADDRESS, minItems=1, maxItems=20),
            **_ADDRESS,
            "type": ["string", "array"],
            "description": "One bare address, or a list of them.",
        },
        subject=string("One line.", 300),
        body=string("Plain text.", 100_000, minLength=0),
        attachments=attachments.SCHEMA,
    ),
    output_schema=fields(message_id=TEXT, accepted=list_of(TEXT), refused=list_of(TEXT)),
    level=Level.L3,
    outward=True,
)


def mail_tool(mailer: Mailer, attachable: Attachments) -> Tool:
    return Tool(
        spec=_SPEC,
        run=partial(_send, mailer, attachable),
        prepare=partial(_prepare, mailer, attachable),
        probe=mailer.sender,
        files=attachable.files,
    )


async def _prepare(
    mailer: Mailer, attachable: Attachments, caller: Caller, given: Json
) -> Prepared:
    to = list(dict.fromkeys(map(_as_sent, _recipients(given))))
    if not (subject := one_line(given["subject"])):
        raise Problem("bad_arguments", "The subject is empty.", "Give the mail a subject.")
    arguments = {**given, "to": to[0] if len(to) == 1 else to, "subject": subject}
    if found := await attachable.find(caller.channel.id, given.get("attachments", ())):
        arguments["attachments"] = [each.argument for each in found]
    return Prepared(arguments, (("from", await mailer.sender()), *(each.pin for each in found)))


def _recipients(arguments: Json) -> tuple[str, ...]:
    return (arguments["to"],) if isinstance(arguments["to"], str) else tuple(arguments["to"])


def _as_sent(address: str) -> str:
    """With the domain in ASCII, which also shows up a look-alike letter."""
    name, _, domain = address.rpartition("@")
    try:
        return f"{name}@{domain.lower().encode('idna').decode()}"
    except UnicodeError:
        raise Problem("bad_arguments", f"{domain} is not a domain.", "Check the address.") from None


async def _send(mailer: Mailer, attachable: Attachments, attempt: Attempt) -> Done:
    given = attempt.call.arguments
    mail = Mail(
        to=_recipients(given),
        subject=given["subject"],
        body=given["body"],
        files=await attachable.files(attempt.call),
        key=attempt.key,
    )
    sent = await mailer.send(mail)
    accepted = [address for address in mail.to if address not in sent.refused]
    return Done(
        {"message_id": sent.message_id, "accepted": accepted, "refused": list(sent.refused)},
        tuple(f"The mail did not go to {who}: {why}" for who, why in sent.refused.items()),
    )

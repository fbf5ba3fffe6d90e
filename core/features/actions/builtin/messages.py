"""The tools that send a message: a mail with its attachments, and a post in another channel."""

from contextlib import suppress

from core.base.chat.channels import Channel
from core.base.chat.delivery import FOR_ANOTHER_CHANNEL
from core.base.chat.message import File, Message, Span, footnote, paragraph
from core.base.chat.outbox import Origin, post
from core.base.chat.people import People
from core.base.errors import Problem
from core.base.services import Services
from core.base.store.database import Connection, one
from core.base.text.plain import one_line
from core.base.tools.effects import Mail
from core.base.tools.schemas import TEXT, fields, list_of, string
from core.base.tools.tool import Call, Caller, Done, Json, Level, changed, hash_of
from core.features.actions.tools import Attempt, Prepared, tool
from core.features.artifacts import records
from core.features.artifacts.artifacts import FORMAT_NAMES, export, file_name_of
from core.features.artifacts.records import STORED_DOCUMENT, Artifact

MAX_BYTES = 8_000_000

_ID = {"type": ["integer", "string"], "pattern": "^[0-9]{1,12}$", "minimum": 1, "maximum": 10**12}
_CHOICE = fields(
    "version",
    "format",
    artifact=_ID,
    version={"type": "integer", "minimum": 1, "maximum": 10**6},
    format={"enum": list(FORMAT_NAMES)},
)
_ATTACHMENTS = list_of(
    {**_CHOICE, **_ID, "type": ["integer", "string", "object"]},
    maxItems=5,
    description='Artifact ids, or objects like {"artifact": 3, "version": 1, "format": "docx"}.'
    " By default the latest version, as PDF.",
)

_ADDRESS = {"type": "string", "format": "email"}


async def pinned_artifact(db: Connection, channel_id: int, choice: Json) -> tuple[Artifact, str]:
    """What an attachment names, and the words that pin a call to what that says now."""
    version = int(choice.get("version", 0)) or None
    artifact = await records.find(db, channel_id, int(choice["artifact"]), version)
    # Of the content, since a PDF's or DOCX's bytes differ from one export to the next.
    content = hash_of(STORED_DOCUMENT.dump(artifact.document).obj)
    return artifact, f"{file_name_of(artifact, choice['format'])}, content hash {content}"


def _recipients(arguments: Json) -> tuple[str, ...]:
    return (arguments["to"],) if isinstance(arguments["to"], str) else tuple(arguments["to"])


async def _files(services: Services, call: Call) -> tuple[File, ...]:
    files = []
    for choice in call.arguments.get("attachments", ()):
        async with services.database.connection() as db:
            artifact, pin = await pinned_artifact(db, call.channel_id, choice)
        name = file_name_of(artifact, choice["format"])
        if ("attached", pin) not in call.pinned:
            raise changed(name)
        exported = await export(services, artifact.document, choice["format"])
        files.append(File(name, exported.content))
    if sum(len(file.content) for file in files) > MAX_BYTES:
        cause = f"The attachments are over the limit of {MAX_BYTES / 1e6:g} MB."
        raise Problem("too_large", cause, "Attach fewer, or choose Markdown.")
    return tuple(files)


async def _prepare_mail(services: Services, caller: Caller, given: Json) -> Prepared:
    to = list(dict.fromkeys(map(_as_sent, _recipients(given))))
    if not (subject := one_line(given["subject"])):
        raise Problem("bad_arguments", "The subject is empty.", "Give the mail a subject.")
    arguments = {**given, "to": to[0] if len(to) == 1 else to, "subject": subject}
    pinned, attachments = [("from", await services.outside.mailer.sender())], []
    for each in given.get("attachments", ()):
        choice = {"format": "pdf", **(each if isinstance(each, dict) else {"artifact": each})}
        async with services.database.connection() as db:
            artifact, pin = await pinned_artifact(db, caller.channel.id, choice)
        attachments.append({**choice, "artifact": artifact.id, "version": artifact.version})
        pinned.append(("attached", pin))
    return Prepared(arguments | ({"attachments": attachments} if attachments else {}), (*pinned,))


def _as_sent(address: str) -> str:
    """With the domain in ASCII, which also shows up a look-alike letter."""
    name, _, domain = address.rpartition("@")
    try:
        return f"{name}@{domain.lower().encode('idna').decode()}"
    except UnicodeError:
        raise Problem("bad_arguments", f"{domain} is not a domain.", "Check the address.") from None


@tool(
    Level.L3,
    takes=fields(
        "attachments",
        to={
            **list_of(_ADDRESS, minItems=1, maxItems=20),
            **_ADDRESS,
            "type": ["string", "array"],
            "description": "One bare address, or a list of them.",
        },
        subject=string("One line.", 300),
        body=string("Plain text.", 100_000, minLength=0),
        attachments=_ATTACHMENTS,
    ),
    gives=fields(message_id=TEXT, accepted=list_of(TEXT), refused=list_of(TEXT)),
    outward=True,
    prepare=_prepare_mail,
    probe=lambda services: services.outside.mailer.sender(),
    files=_files,
)
async def send_email(services: Services, attempt: Attempt) -> Done:
    """Send an email in plain text, with any of the channel's artifacts attached."""
    given, files = attempt.call.arguments, await _files(services, attempt.call)
    to, subject, body = _recipients(given), given["subject"], given["body"]
    mail = Mail(to=to, subject=subject, body=body, files=files, key=attempt.key)
    return await services.outside.mailer.send(mail)


async def _target(db: Connection, people: People, caller: Caller, given: Json) -> Channel:
    target = await people.find_channel(db, caller.channel, caller.person, given["channel"].strip())
    row = await one(db, "SELECT closed FROM channels WHERE id = %s", [target.id])
    if row["closed"]:
        cause = f"I cannot post in #{target.name}. {row['closed']}"
        raise Problem("undeliverable", cause, "Invite me there, and use me there once.")
    return target


async def _prepare_post(services: Services, caller: Caller, given: Json) -> Prepared:
    """It is prepared again before it runs, so an approval lapses if outsiders have joined."""
    async with services.database.connection() as db:
        target = await _target(db, services.people, caller, given)
    with suppress(Problem):  # Then the post waits in the outbox until the platform says.
        target = await services.people.as_it_is_now(target)
    shown = f"#{target.name} ({target.key})" + ", which has outside members" * target.outsiders
    return Prepared(given, (("goes to", shown),))


@tool(
    Level.L3,
    takes=fields(
        channel=string("Its name or id.", 120), text=string("Plain text.", 10_000, pattern=r"\S")
    ),
    gives=fields(queued_for=TEXT),
    outward=True,
    prepare=_prepare_post,
)
async def post_to_channel(services: Services, attempt: Attempt) -> Done:
    """Post a message in another channel of this workspace."""
    person, given = attempt.caller.person, attempt.call.arguments
    who = Span("the operator") if person.operator else Span(person.name, person=person.user)
    message = Message(
        blocks=(paragraph(given["text"]), footnote("Posted at the request of ", who, ".")),
        place="channel",
        key=FOR_ANOTHER_CHANNEL + attempt.key,
    )
    async with services.database.transaction() as db:
        target = await _target(db, services.people, attempt.caller, given)
        await post(db, target.id, message, Origin(asker=person.key))
    return Done({"queued_for": target.key})

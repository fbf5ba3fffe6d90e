"""Mail over SMTP. The server has taken a mail when it answers the final dot, and not before."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from email.utils import formataddr, parseaddr
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from adapters.web.guard import looks_local
from core.actions.tools.builtin.mail import Mail, Sent
from core.actions.tools.schemas import is_email
from core.errors import Problem, Uncertain
from core.text.plain import one_line, shorten

if TYPE_CHECKING:
    from aiosmtplib import SMTP, SMTPResponseException

TIMEOUT_SECONDS = 30.0  # For each step.

_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}
_EXAMPLE = "smtp+starttls://USER:PASSWORD@HOST:587"


@dataclass(frozen=True, slots=True)
class _Server:
    scheme: str
    host: str
    port: int
    user: str
    password: str = field(repr=False)


class Smtp:
    def __init__(self, url: str | None, sender: str | None) -> None:
        self._url = url
        self._sender = sender

    async def sender(self) -> str:
        self._server()
        name, address = self._from()
        return f"{name} <{address}>" if name else address

    async def check(self) -> str:
        """Connect and sign in, and send nothing."""
        sender, server = await self.sender(), self._server()
        async with self._connected():
            return f"{server.host}:{server.port} answered. Mail is sent as {sender}."

    async def send(self, mail: Mail) -> Sent:
        from adapters.tools.mime import compose

        name, address = self._from()
        message_id = f"<{mail.key}@{address.rpartition('@')[2]}>"
        content = await asyncio.to_thread(compose, mail, formataddr((name, address)), message_id)
        async with self._connected() as smtp:
            await smtp.mail(address)
            refused = await _name_recipients(smtp, mail.to)
            await _hand_over(smtp, content, message_id)
        return Sent(message_id, refused)

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator["SMTP"]:
        from aiosmtplib import SMTP, SMTPException

        server = self._server()
        secure = server.scheme != "smtp"
        smtp = SMTP(
            hostname=server.host,
            port=server.port,
            local_hostname=await asyncio.to_thread(_own_name, self._from()[1]),
            use_tls=server.scheme == "smtps",
            start_tls=server.scheme == "smtp+starttls",
            tls_context=await asyncio.to_thread(ssl.create_default_context) if secure else None,
            timeout=TIMEOUT_SECONDS,
        )
        try:
            await smtp.connect()
            if server.user:
                await smtp.login(server.user, server.password)
            yield smtp
            with suppress(SMTPException, OSError):  # A failed goodbye takes nothing back.
                await smtp.quit(timeout=2)
        except (SMTPException, OSError, ValueError) as error:
            raise _not_sent(server, error) from None
        finally:
            smtp.close()

    def _server(self) -> _Server:
        if not self._url or not self._sender:
            given = {"SMTP_URL": self._url, "EMAIL_FROM": self._sender}
            missing = " and ".join(name for name, value in given.items() if not value)
            raise Problem(
                "not_configured", "Mail is not set up.", f"The operator can set {missing}."
            )
        with suppress(ValueError):
            parts = urlsplit(self._url)
            whole = parts.path in ("", "/") and not parts.query and not parts.fragment
            if parts.scheme in _PORTS and parts.hostname and whole:
                sign_in = unquote(parts.username or ""), unquote(parts.password or "")
                port = parts.port or _PORTS[parts.scheme]
                return _Server(parts.scheme, parts.hostname, port, *sign_in)
        remedy = f"Write it like {_EXAMPLE}, with any / ? or # in the password percent-encoded."
        cause = "SMTP_URL is not an smtp://, smtp+starttls:// or smtps:// address."
        raise Problem("bad_setting", cause, remedy)

    def _from(self) -> tuple[str, str]:
        name, address = parseaddr(one_line(self._sender or ""))
        if not is_email(address) or not address.isascii():
            remedy = "Write it like bot@example.org, or Team Bot <bot@example.org>."
            raise Problem("bad_setting", "EMAIL_FROM is not an email address.", remedy)
        return name, address


def _own_name(sender: str) -> str:
    """For the greeting. Servers refuse a name without a domain, which is all that a container has."""
    name = socket.getfqdn()
    return sender.rpartition("@")[2] if looks_local(name) or not name.isascii() else name


async def _name_recipients(smtp: "SMTP", recipients: tuple[str, ...]) -> dict[str, str]:
    from aiosmtplib import SMTPRecipientRefused

    refused = {}
    for recipient in recipients:
        try:
            await smtp.rcpt(recipient)
        except SMTPRecipientRefused as refusal:
            refused[recipient] = _words(refusal)
    if len(refused) == len(recipients):
        reasons = "; ".join(f"{who} ({why})" for who, why in refused.items())
        cause = f"The mail server refused {reasons}."
        for_now = all(why.startswith("4") for why in refused.values())
        then = "Try again later." if for_now else "Check the addresses."
        raise Problem("mail_refused", cause, f"Nothing was sent. {then}")
    return refused


async def _hand_over(smtp: "SMTP", content: bytes, message_id: str) -> None:
    from aiosmtplib import SMTPException, SMTPResponseException

    try:
        await smtp.data(content, timeout=4 * TIMEOUT_SECONDS)
    except (SMTPException, OSError) as error:
        if isinstance(error, SMTPResponseException) and 400 <= error.code < 600:
            raise
        cause = "The mail server did not confirm the mail, so it may or may not have gone out."
        remedy = f"Ask the recipient, or look for {message_id} in the server's log."
        raise Uncertain("unconfirmed", cause, remedy) from None


def _not_sent(server: _Server, error: Exception) -> Problem:
    from aiosmtplib import SMTPAuthenticationError, SMTPResponseException

    name = f"The mail server {server.host}:{server.port}"
    if isinstance(error, SMTPAuthenticationError):
        cause = f"{name} refused the user name or password."
        return Problem("mail_refused", cause, "Nothing was sent. Correct them in SMTP_URL.")
    if isinstance(error, SMTPResponseException):
        then = "Try again later." if error.code < 500 else "Mend what it names."
        return Problem(
            "mail_refused", f"{name} refused: {_words(error)}.", f"Nothing was sent. {then}"
        )
    if any(isinstance(each, ssl.SSLCertVerificationError) for each in (error, error.__cause__)):
        remedy = "If a private authority signed it, name that authority in SSL_CERT_FILE."
        return Problem("unreachable", f"{name} has a certificate that is not valid.", remedy)
    cause = f"{name} could not be used: {shorten(str(error), 150).rstrip('.') or 'no answer'}."
    return Problem("unreachable", cause, "Nothing was sent. Check SMTP_URL and the server.")


def _words(answer: "SMTPResponseException") -> str:
    return shorten(f"{answer.code} {answer.message}", 150).rstrip(".")

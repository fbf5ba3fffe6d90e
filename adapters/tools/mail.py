"""Mail over SMTP. The server has taken a mail when it answers the final dot, and not before."""

import asyncio
import re
import socket
import ssl
from base64 import b64encode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from email import policy
from email.header import Header
from email.message import EmailMessage
from email.utils import formataddr, formatdate, parseaddr
from urllib.parse import unquote, urlencode, urlsplit

from aiosmtplib import (
    SMTP,
    SMTPAuthenticationError,
    SMTPException,
    SMTPRecipientRefused,
    SMTPResponseException,
)

from adapters.web.fetcher import call_service
from adapters.web.guard import is_public, literal_address, looks_local
from adapters.web.replies import record_of, text_of
from core.base.errors import MASK, Problem, Uncertain, redacted
from core.base.text.plain import one_line, shorten
from core.base.tools.effects import Mail
from core.base.tools.schemas import is_email
from core.base.tools.tool import Done

TIMEOUT_SECONDS = 30.0  # For each step.

_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}
_EXAMPLE = "smtp+starttls://USER:PASSWORD@HOST:587"
_EXCHANGE_ONLINE = "https://outlook.office365.com/.default"
_BASE64 = re.compile(r"[A-Za-z0-9+/]{32,}=*")  # A server may repeat the command that it refuses.
_MOST_SAID_CHARS = 300

# Seven bits pass every server. Headers that are set raw are not decoded and folded anew.
_POLICY = policy.SMTP.clone(cte_type="7bit", refold_source="none")
_TYPES = {
    "pdf": ("application", "pdf"),
    "docx": ("application", "vnd.openxmlformats-officedocument.wordprocessingml.document"),
    "md": ("text", "markdown"),
}


@dataclass(frozen=True, slots=True)
class _Server:
    scheme: str
    host: str
    port: int
    user: str
    password: str = field(repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class OAuthClient:
    """Signs in as an application of Microsoft 365, or with a refresh token as any provider's user."""

    token_url: str | None = None
    client_id: str | None = None
    client_secret: str | None = field(default=None, repr=False)
    refresh_token: str | None = field(default=None, repr=False)

    @property
    def wanted(self) -> bool:
        return any((self.token_url, self.client_id, self.client_secret, self.refresh_token))

    def require_whole(self) -> None:
        given = {
            "SMTP_OAUTH_TOKEN_URL": self.token_url,
            "SMTP_OAUTH_CLIENT_ID": self.client_id,
            "SMTP_OAUTH_CLIENT_SECRET": self.client_secret or self.refresh_token,
        }
        if missing := " and ".join(name for name, value in given.items() if not value):
            raise Problem("bad_setting", "OAuth for mail is set up in part.", f"Set {missing}.")
        if not re.match(r"https://|http://(localhost|127\.0\.0\.1)(:\d+)?/", self.token_url or ""):
            remedy = "Write it like https://login.microsoftonline.com/TENANT_ID/oauth2/v2.0/token."
            raise Problem("bad_setting", "SMTP_OAUTH_TOKEN_URL is not an https:// address.", remedy)

    async def access_token(self) -> str:
        """A new one each time: mails are few, and a kept token could have run out."""
        form = {"client_id": self.client_id, "client_secret": self.client_secret}
        if self.refresh_token:
            form |= {"grant_type": "refresh_token", "refresh_token": self.refresh_token}
        else:
            form |= {"grant_type": "client_credentials", "scope": _EXCHANGE_ONLINE}
        reply = await call_service(
            "The mail's sign-in service",
            self.token_url or "",
            headers={"Content-Type": "application/x-www-form-urlencoded"},
            data=urlencode({name: value for name, value in form.items() if value}).encode(),
        )
        answer = record_of(reply.json())
        if token := text_of(answer, "access_token"):
            return token
        said = [text_of(answer, "error"), text_of(answer, "error_description")]
        words = _shown(": ".join(filter(None, said)) or f"HTTP {reply.status}")
        for_now = reply.status == 429 or reply.status >= 500
        then = "Try again later." if for_now else "Check the SMTP_OAUTH_ settings."
        cause = f"The mail's sign-in service gave no token: {words}."
        raise Problem("mail_refused", cause, f"Nothing was sent. {then}")


class Smtp:
    def __init__(self, url: str | None, sender: str | None, oauth: OAuthClient) -> None:
        self._url = url
        self._sender = sender
        self._oauth = oauth

    async def sender(self) -> str:
        self._server()
        name, address = self._from()
        return f"{name} <{address}>" if name else address

    async def check(self) -> str:
        """Connect and sign in, and send nothing."""
        sender, server = await self.sender(), self._server()
        async with self._connected():
            took = " and took the OAuth token" if self._oauth.wanted else ""
            return f"{server.host}:{server.port} answered{took}. Mail is sent as {sender}."

    async def send(self, mail: Mail) -> Done:
        name, address = self._from()
        message_id = f"<{mail.key}@{address.rpartition('@')[2]}>"
        content = await asyncio.to_thread(compose, mail, formataddr((name, address)), message_id)
        async with self._connected() as smtp:
            await smtp.mail(address)
            refused = await _name_recipients(smtp, mail.to)
            await _hand_over(smtp, content, message_id)
        accepted = [each for each in mail.to if each not in refused]
        notes = tuple(f"The mail did not go to {who}: {why}" for who, why in refused.items())
        return Done({"message_id": message_id, "accepted": accepted, "refused": [*refused]}, notes)

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[SMTP]:
        server = self._server()
        token = await self._oauth.access_token() if self._oauth.wanted else ""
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
            await _sign_in(smtp, server, server.user or self._from()[1], token)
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
        if self._oauth.wanted:
            self._oauth.require_whole()
        with suppress(ValueError):
            parts = urlsplit(self._url)
            whole = parts.path in ("", "/") and not parts.query and not parts.fragment
            if parts.scheme in _PORTS and parts.hostname and whole:
                sign_in = unquote(parts.username or ""), unquote(parts.password or "")
                port = parts.port or _PORTS[parts.scheme]
                has_secret = parts.username or self._oauth.wanted
                exposed = parts.scheme == "smtp" and has_secret and not _is_private(parts.hostname)
                scheme = "smtp+starttls" if exposed else parts.scheme
                return _Server(scheme, parts.hostname, port, *sign_in)
        remedy = f"Write it like {_EXAMPLE}, with any / ? or # in the password percent-encoded."
        cause = "SMTP_URL is not an smtp://, smtp+starttls:// or smtps:// address."
        raise Problem("bad_setting", cause, remedy)

    def _from(self) -> tuple[str, str]:
        name, address = parseaddr(one_line(self._sender or ""))
        if not is_email(address) or not address.isascii():
            remedy = "Write it like bot@example.org, or Team Bot <bot@example.org>."
            raise Problem("bad_setting", "EMAIL_FROM is not an email address.", remedy)
        return name, address


def _is_private(host: str) -> bool:
    address = literal_address(host)
    return not is_public(address) if address else looks_local(host)


async def _sign_in(smtp: SMTP, server: _Server, user: str, token: str) -> None:
    try:
        if token:
            await smtp.auth_xoauth2(user, token)
        elif server.user:
            await smtp.login(user, server.password)
    except SMTPAuthenticationError as refusal:
        secret, words = token or server.password, f"{refusal.code} {refusal.message}"
        for spelling in (f"\0{user}\0{secret}", secret) if secret else ():
            words = words.replace(b64encode(spelling.encode()).decode(), MASK)
        words = _BASE64.sub(MASK, words.replace(token, MASK) if token else words)
        what = f"the OAuth token for {user}" if token else "the user name or password"
        if refusal.code < 500:
            then = "Try again later."
        elif token:
            then = (
                "Check that the application may use that mailbox, and that SMTP AUTH is on for it."
            )
        else:
            then = "Correct them in SMTP_URL. If the server takes no passwords, set up OAuth."
        cause = f"The mail server {server.host}:{server.port} refused {what}: {_shown(words)}."
        raise Problem("mail_refused", cause, f"Nothing was sent. {then}") from None


def _own_name(sender: str) -> str:
    """For the greeting. Servers refuse a name without a domain, which is all that a container has."""
    name = socket.getfqdn()
    return sender.rpartition("@")[2] if looks_local(name) or not name.isascii() else name


async def _name_recipients(smtp: SMTP, recipients: tuple[str, ...]) -> dict[str, str]:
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


async def _hand_over(smtp: SMTP, content: bytes, message_id: str) -> None:
    try:
        await smtp.data(content, timeout=4 * TIMEOUT_SECONDS)
    except (SMTPException, OSError) as error:
        if isinstance(error, SMTPResponseException) and 400 <= error.code < 600:
            raise
        cause = "The mail server did not confirm the mail, so it may or may not have gone out."
        remedy = f"Ask the recipient, or look for {message_id} in the server's log."
        raise Uncertain("unconfirmed", cause, remedy) from None


def _not_sent(server: _Server, error: Exception) -> Problem:
    name = f"The mail server {server.host}:{server.port}"
    if isinstance(error, SMTPResponseException):
        then = "Try again later." if error.code < 500 else "Mend what it names."
        return Problem(
            "mail_refused", f"{name} refused: {_words(error)}.", f"Nothing was sent. {then}"
        )
    if any(isinstance(each, ssl.SSLCertVerificationError) for each in (error, error.__cause__)):
        remedy = "If a private authority signed it, name that authority in SSL_CERT_FILE."
        return Problem("unreachable", f"{name} has a certificate that is not valid.", remedy)
    cause = f"{name} could not be used: {_shown(str(error)) or 'no answer'}."
    return Problem("unreachable", cause, "Nothing was sent. Check SMTP_URL and the server.")


def _words(answer: SMTPResponseException) -> str:
    return _shown(f"{answer.code} {answer.message}")


def _shown(words: str) -> str:
    """Masked before it is shortened, since half a secret would no longer be recognised."""
    return shorten(redacted(words), _MOST_SAID_CHARS).rstrip(".")


def compose(mail: Mail, sender: str, message_id: str) -> bytes:
    message = EmailMessage(_POLICY)
    message.set_raw("From", sender)
    message.set_raw("To", ",\r\n ".join(mail.to))
    message.set_raw("Subject", _subject(one_line(mail.subject)))
    message.set_raw("Message-ID", message_id)
    message["Date"] = formatdate(usegmt=True)
    message.set_content(mail.body)
    for file in mail.files:
        kind, subtype = _TYPES[file.name.rpartition(".")[2]]
        params = {"charset": "utf-8"} if kind == "text" else None
        message.add_attachment(file.content, kind, subtype, filename=file.name, params=params)
    return message.as_bytes()


def _subject(subject: str) -> str:
    # Left as it is, "=?utf-8?q?=0A?=" would be decoded into a line break that nobody approved.
    if subject.isascii() and "=?" not in subject:
        return subject
    return Header(subject, "utf-8", header_name="Subject").encode(linesep="\r\n")

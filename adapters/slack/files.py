"""Files on Slack: fetching an attachment from its file hosts, and sharing one of the bot's own."""

import json

import aiohttp
from yarl import URL

from adapters.slack.api import (
    REINSTALL,
    TRANSFER_TIMEOUT,
    Api,
    Json,
    failure,
    network_failures,
    refusal,
)
from core.base.chat.events import Attachment
from core.base.chat.message import File
from core.base.chat.platform import (
    Unanswered,
    Undeliverable,
    before_posting,
    ignoring,
    read_within,
    require_size,
)
from core.base.errors import Problem

FILE_HOSTS = {"files.slack.com", "files-origin.slack.com", "files.slack-gov.com"}
# Slack sends some kinds of file, such as PDFs, on to a signed address here. It needs no token.
SIGNED_ORIGIN = URL("https://slack-files.com")
MAX_REDIRECTS = 3
CANVAS_TYPE = "application/vnd.slack-docs"
CANVAS_ROOT = b"quip-canvas-content"  # the class of the element that holds a canvas


def attachment_of(file: Json) -> Attachment:
    """In a Slack Connect channel a file may come as a bare id, and `download` asks for the rest."""
    name = file.get("name") or file.get("title") or file["id"]
    url = file.get("url_private_download") or file.get("url_private") or ""
    if file.get("mimetype") == CANVAS_TYPE:  # It comes as HTML, whatever its title ends in.
        name, url = f"{file.get('title') or name}.html", file.get("url_private") or url
    return Attachment(name=name, url=url, size_bytes=file.get("size") or 0, ref=file["id"])


async def download(api: Api, attachment: Attachment, limit_bytes: int) -> bytes:
    if not attachment.url:
        attachment = await _looked_up(api, attachment)
    require_size(attachment, attachment.size_bytes, limit_bytes)
    url = URL(attachment.url)
    if not _may_see_token(api, url):
        cause = f"{attachment.name} is kept outside Slack, so I cannot fetch it."
        raise Problem("file_unavailable", cause, "Download it, and attach the file itself.")
    with network_failures():
        return await _fetch(api, url, attachment, limit_bytes)


async def exists(api: Api, file_id: str) -> bool:
    """`file_not_found` is also Slack's word for a file that is hidden from the bot."""
    with ignoring("file_deleted"):
        file = (await api.look_up(api.web.files_info, file=file_id))["file"]
        return bool(file.get("mode") != "tombstone")
    return False


async def _looked_up(api: Api, attachment: Attachment) -> Attachment:
    try:
        reply = await api.look_up(api.web.files_info, file=attachment.ref)
    except Undeliverable as refused:
        raise _gone(attachment) from refused
    if not (found := attachment_of(reply["file"])).url:
        raise _gone(found)
    return found


def _may_see_token(api: Api, url: URL) -> bool:
    if not url.absolute or url.user:
        return False
    if api.custom_url and url.origin() == URL(api.custom_url).origin():
        return True
    return url.scheme == "https" and url.host in FILE_HOSTS and url.port == 443


async def _fetch(api: Api, url: URL, attachment: Attachment, limit_bytes: int) -> bytes:
    for _ in range(MAX_REDIRECTS + 1):
        async with api.http.get(
            url,
            headers={"Authorization": f"Bearer {api.token}"} if _may_see_token(api, url) else {},
            allow_redirects=False,
            proxy=api.web.proxy,
            timeout=TRANSFER_TIMEOUT,
        ) as reply:
            if not 300 <= reply.status < 400:
                return await _read(reply, attachment, limit_bytes)
            url = url.join(URL(reply.headers.get("Location", "")))
        if not (_may_see_token(api, url) or (url.absolute and url.origin() == SIGNED_ORIGIN)):
            break  # This is how Slack sends a token that it does not accept to the sign-in page.
    raise _locked(attachment)


async def _read(reply: aiohttp.ClientResponse, attachment: Attachment, limit_bytes: int) -> bytes:
    if reply.status in (401, 403):
        raise _locked(attachment)
    if reply.status in (404, 410):
        raise _gone(attachment)
    if reply.status != 200:
        raise Unanswered("Slack", f"HTTP {reply.status} for {attachment.name}")
    content = await read_within(reply.content.iter_any(), attachment, limit_bytes)
    # The sign-in page comes with status 200. Its size tells it from a page that someone shared,
    # but a canvas is made into HTML as it is fetched, and never has its listed size.
    as_listed = len(content) == attachment.size_bytes
    if reply.content_type == "text/html" and not (as_listed or CANVAS_ROOT in content):
        raise _locked(attachment)
    return content


def _gone(attachment: Attachment) -> Problem:
    cause = f"{attachment.name} was deleted from Slack, or is hidden from me."
    return Problem("file_unavailable", cause, "Attach it again.")


def _locked(attachment: Attachment) -> Problem:
    cause = f"Slack asked me to sign in instead of sending {attachment.name}."
    return Problem("file_unavailable", cause, f"The app needs the scope files:read. {REINSTALL}")


async def upload(api: Api, file: File, channel: str, thread: str | None, key: str) -> str:
    """Share the file and return its id."""
    with before_posting():  # Nobody sees a file until it is shared.
        file_id = await _store(api, file)
    # Sharing takes no metadata, so a caption carries the key.
    caption = {"type": "section", "text": {"type": "plain_text", "text": file.name, "emoji": False}}
    await api.call(
        api.web.files_completeUploadExternal(
            files=[{"id": file_id, "title": file.name}],
            channel_id=channel,
            thread_ts=thread,
            blocks=json.dumps([caption | {"block_id": key}]),
        )
    )
    return file_id


def shares(message: Json, file: File) -> bool:
    """Whether a message with no caption, and so no key, holds this very file."""
    return not message.get("blocks") and any(
        (shared.get("title"), shared.get("size")) == (file.name, len(_content(file)))
        for shared in message.get("files", ())
    )


def _content(file: File) -> bytes:
    return file.content or b"\n"  # Slack refuses a length of zero.


async def _store(api: Api, file: File) -> str:
    content = _content(file)
    slot = await api.call(
        api.web.files_getUploadURLExternal(filename=file.name, length=len(content))
    )
    with network_failures():
        async with api.http.post(
            slot["upload_url"], data=content, proxy=api.web.proxy, timeout=TRANSFER_TIMEOUT
        ) as reply:
            if reply.status == 413:
                raise refusal("file_upload_size_restricted")
            if reply.status != 200:
                raise failure(reply.status, "", reply.headers.get("Retry-After"))
    return str(slot["file_id"])

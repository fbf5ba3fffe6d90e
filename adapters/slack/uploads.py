"""Sending a file, by Slack's external upload."""

import json

from adapters.slack.api import TRANSFER_TIMEOUT, Api, Json, network_failures
from adapters.slack.keys import marked_blocks
from adapters.slack.refusals import Unanswered, failure, refusal
from core.chat.message import File
from core.chat.platform import NotSent


async def upload(api: Api, file: File, channel: str, thread: str | None, key: str) -> str:
    """Share the file and return its id."""
    try:
        file_id = await _store(api, file)
    except Unanswered as error:
        raise NotSent(error.cause) from error  # Nobody sees a file until it is shared.
    # Sharing takes no metadata, so a caption carries the key.
    caption = {"type": "section", "text": {"type": "plain_text", "text": file.name, "emoji": False}}
    await api.call(
        api.web.files_completeUploadExternal(
            files=[{"id": file_id, "title": file.name}],
            channel_id=channel,
            thread_ts=thread,
            blocks=json.dumps(marked_blocks([caption], key)),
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

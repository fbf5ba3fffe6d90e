"""What Slack's error words mean for a delivery, and for the person who asked."""

from collections.abc import Iterator
from contextlib import contextmanager

from core.chat.platform import TooLong, Undeliverable
from core.errors import Problem, Throttled

INVITE_ME = "Invite me with /invite @insightgap, or write to me in a direct message."
REINSTALL = (
    "Paste the output of `insightgap manifest` under App Manifest at api.slack.com/apps,"
    " then reinstall the app."
)
NEW_TOKEN = (
    "Set SLACK_BOT_TOKEN to the Bot User OAuth Token (xoxb-…)"
    " under OAuth & Permissions at api.slack.com/apps."
)

_BAD_TOKEN = {"not_authed", "invalid_auth", "token_revoked", "token_expired", "account_inactive"}
_THROTTLED = {"ratelimited", "rate_limited"}
_TOO_LONG = {
    "attachment_payload_limit_exceeded",
    "msg_blocks_too_long",
    "msg_too_long",
    "view_too_large",
}
# Slack may have done some or all of the work before it gave one of these.
_PASSING = {
    "external_channel_migrating",
    "fatal_error",
    "file_update_failed",
    "internal_error",
    "org_login_required",
    "request_timeout",
    "service_unavailable",
    "team_added_to_org",
    "update_failed",
}
_UNSEEN = ("I am not in this conversation, or it no longer exists.", INVITE_ME)
_ARCHIVED = ("This channel is archived.", "Unarchive it and invite me, or use another.")
_CLOSED = {
    "not_in_channel": ("I am not in this channel.", INVITE_ME),
    "channel_not_found": _UNSEEN,
    "invalid_channel": _UNSEEN,  # The word for a file
    "is_archived": _ARCHIVED,
    "is_inactive": _ARCHIVED,  # The word for an edit
}
_THREAD_GONE = ("That thread is gone, or takes no replies.", "Ask again in the channel.")
_NO_UPLOADS = ("This workspace does not let me upload that file.", "Ask a Slack admin to allow it.")
_NO_POSTS = ("This workspace does not let me post there.", "Ask a Slack admin to allow it.")
_EXPLAINED = {
    "cannot_reply_to_message": _THREAD_GONE,
    "thread_not_found": _THREAD_GONE,
    "restricted_action_thread_locked": _THREAD_GONE,
    "restricted_action_non_threadable_channel": _THREAD_GONE,
    "restricted_action": _NO_POSTS,
    "restricted_action_read_only_channel": _NO_POSTS,
    "restricted_action_thread_only_channel": _NO_POSTS,
    "ekm_access_denied": _NO_POSTS,
    "posting_to_channel_denied": _NO_POSTS,
    "file_type_not_allowed": _NO_UPLOADS,
    "file_upload_size_restricted": _NO_UPLOADS,
    "file_uploads_disabled": _NO_UPLOADS,
    "file_uploads_except_images_disabled": _NO_UPLOADS,
    "message_limit_exceeded": (
        "This workspace has sent more messages than Slack allows it.",
        "Ask a Slack admin about its usage limits.",
    ),
    "storage_limit_reached": ("This workspace's file storage is full.", "Delete some files."),
    "message_not_found": ("That message was deleted.", "Ask again for a new one."),
    "messages_tab_disabled": ("Direct messages are switched off for this app.", REINSTALL),
}


class Refused(Undeliverable):
    """Slack said no, and would again. `error` is its own word for why."""

    def __init__(self, error: str, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy, channel_closed=error in _CLOSED)
        self.error = error


class Unanswered(Problem):
    """Slack gave no clear answer, so the call may or may not have had its effect."""

    def __init__(self, why: str) -> None:
        super().__init__(
            "slack_unavailable",
            f"Slack did not answer properly ({why}).",
            "Try again in a moment. If it goes on, check the network and slack-status.com.",
        )


def refusal(error: str, needed_scope: str = "") -> Refused:
    if error in _BAD_TOKEN:
        return Refused(error, f"Slack does not accept the bot token ({error}).", NEW_TOKEN)
    if error == "missing_scope":
        return Refused(error, f"The Slack app lacks the scope {needed_scope}.", REINSTALL)
    unexplained = (f"Slack refused the request ({error}).", "Tell whoever runs the bot.")
    return Refused(error, *(_CLOSED.get(error) or _EXPLAINED.get(error, unexplained)))


@contextmanager
def ignoring(*errors: str) -> Iterator[None]:
    try:
        yield
    except Refused as refused:
        if refused.error not in errors:
            raise


def failure(status: int, error: str, retry_after: str | None, needed_scope: str = "") -> Exception:
    """What to raise for a reply that was not ok."""
    if status == 429 or error in _THROTTLED:
        return Throttled("Slack asks for a pause.", _seconds(retry_after))
    if status == 413 or error in _TOO_LONG:
        return TooLong(error)
    if status >= 500 or error in _PASSING or not error:
        return Unanswered(error or f"HTTP {status}")
    return refusal(error, needed_scope)


def _seconds(retry_after: str | None) -> float:
    return float(retry_after) if retry_after and retry_after.replace(".", "", 1).isdecimal() else 5

"""Forms, webhooks and GitHub issues: one POST each, and what its answer lets us say."""

import json
from urllib.parse import urlencode

from adapters.web.decoding import decode
from adapters.web.fetcher import Fetcher
from adapters.web.replies import GITHUB_API_URL, Fetched, github_headers, require_within_limits
from core.base.errors import Problem, Uncertain
from core.base.text.plain import clean, shorten
from core.base.tools.tool import Done, Json

MAX_REPLY_CHARS = 2000

_JSON = {"Content-Type": "application/json"}
_FORM = {"Content-Type": "application/x-www-form-urlencoded"}
_MOVED = (301, 307, 308)


class WebSubmitter:
    def __init__(self, fetcher: Fetcher, token: str | None, api_url: str = GITHUB_API_URL) -> None:
        self._fetcher = fetcher
        self._token = token  # GitHub's
        self._api_url = api_url

    def address(self, url: str) -> str:
        from adapters.web.transport import web_url

        return str(web_url(url).with_fragment(None))

    async def submit(self, url: str, data: Json, *, as_json: bool, key: str) -> Done:
        body = json.dumps(data) if as_json else urlencode(data, doseq=True)
        headers = {**(_JSON if as_json else _FORM), "Idempotency-Key": key}
        reply = await self._fetcher.post(url, body.encode(), headers=headers)
        said = clean(decode(reply.body[: 4 * MAX_REPLY_CHARS], reply.charset))
        if len(said) > MAX_REPLY_CHARS:
            said = said[: MAX_REPLY_CHARS - 1] + "…"
        _require_taken(reply, reply.host, "" if reply.media_type == "text/html" else said)
        return Done({"status": reply.status, "reply": said})

    async def require_token(self) -> None:
        if not self._token:
            remedy = "The operator can set GITHUB_TOKEN to one that may write issues."
            raise Problem("not_configured", "There is no GitHub token.", remedy)

    async def open_issue(self, repository: str, issue: Json) -> Done:
        reply = await self._fetcher.post(
            f"{self._api_url}/repos/{repository}/issues",
            json.dumps(issue).encode(),
            headers={**_JSON, **github_headers(self._token)},
        )
        require_within_limits(reply, self._token)
        match reply.status, reply.json():
            case 201, {"number": int(number), "html_url": str(url)}:
                return Done({"number": number, "url": url})
            case 401 | 403 | 404 | 410 as status, {"message": str(said)}:
                cause = f"GitHub refused (HTTP {status}): {shorten(said, 200)}"
                remedy = (
                    f"Check that {repository} has issues on, and that GITHUB_TOKEN may write them."
                )
                raise Problem("refused", cause, remedy)
            case _, {"message": str(said)}:
                _require_taken(reply, "GitHub", said)
        _require_taken(reply, "GitHub", "")
        cause = "GitHub's answer names no issue, so one may or may not have been opened."
        raise Uncertain("unconfirmed", cause, f"Look at the issues of {repository}.")


def _require_taken(reply: Fetched, name: str, said: str) -> None:
    status = reply.status
    if 200 <= status < 300 or status == 303:  # 303 is how a form says "done, look over there".
        return
    answered = f"{name} answered with HTTP {status}" + f" ({shorten(said, 200)})" * bool(said)
    if status in _MOVED:
        cause = f"{answered}: the address has moved, and nothing is sent on to another."
        raise Problem("moved", cause, "Ask again with the new address.")
    if 400 <= status < 500:
        raise Problem("refused", f"{answered}.", "Check the address and what was to be sent.")
    # A 302 follows a success as often as it leads to a sign-in, and a 5xx may come after the work.
    cause = f"{answered}, which leaves open whether it acted."
    raise Uncertain("unconfirmed", cause, "Look there before you send it again.")

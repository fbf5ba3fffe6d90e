"""Writing to other services over HTTP: forms, webhooks and GitHub issues."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from core.actions.tools.builtin.web import require_admitted
from core.actions.tools.calls import Caller
from core.actions.tools.spec import (
    INTEGER,
    TEXT,
    WEB_ADDRESS,
    Json,
    Level,
    ToolSpec,
    fields,
    list_of,
    string,
)
from core.actions.tools.tool import Attempt, Done, Prepared, Tool
from core.browsing.browser import Browser
from core.errors import Problem


@dataclass(frozen=True, slots=True)
class Answered:
    status: int
    text: str


@dataclass(frozen=True, slots=True)
class Issue:
    number: int
    url: str


class Forms(Protocol):
    def address(self, url: str) -> str:
        """As it would be requested. Raises Problem if it is not a web address."""

    async def submit(self, url: str, data: Json, *, as_json: bool, key: str) -> Answered:
        """One POST. Raises Uncertain if it may have been acted on, and otherwise Problem."""


class Issues(Protocol):
    async def require_token(self) -> None: ...

    async def create(self, repository: str, title: str, body: str, labels: Sequence[str]) -> Issue:
        """Raises as `Forms.submit` does."""


_SUBMIT = ToolSpec(
    name="submit_form",
    description="Submit a web form or call a webhook, with one POST.",
    input_schema=fields(
        "format",
        url=WEB_ADDRESS,
        data={"type": "object", "description": "The fields to send."},
        format={"enum": ["json", "form"], "description": "json by default, as webhooks want."},
    ),
    output_schema=fields(status=INTEGER, reply=TEXT),
    level=Level.L3,
    outward=True,
)
_ISSUE = ToolSpec(
    name="create_github_issue",
    description="Open an issue in a GitHub repository.",
    input_schema=fields(
        "body",
        "labels",
        repository=string(
            "OWNER/NAME.", 140, pattern=r"^[A-Za-z0-9_-]+/(?!\.\.?$)[A-Za-z0-9_.-]+$"
        ),
        title=string("One line.", 256),
        body=string("Markdown.", 65_000, minLength=0),
        labels=list_of(string("A label's name.", 50), maxItems=10),
    ),
    output_schema=fields(number=INTEGER, url=TEXT),
    level=Level.L3,
    outward=True,
)


def submitting_tools(browser: Browser, forms: Forms, issues: Issues) -> tuple[Tool, ...]:
    return (
        Tool(spec=_SUBMIT, run=partial(_submit, forms), prepare=partial(_prepare, browser, forms)),
        Tool(spec=_ISSUE, run=partial(_open_issue, issues), probe=issues.require_token),
    )


async def _prepare(browser: Browser, forms: Forms, caller: Caller, given: Json) -> Prepared:
    url = forms.address(given["url"])
    await require_admitted(browser, caller, url)
    if given.get("format") == "form" and not all(map(_fits_a_form, given["data"].values())):
        cause = "A form's fields are text, numbers, or lists of those."
        raise Problem("bad_arguments", cause, "Write the values as text, or use the format json.")
    return Prepared({"format": "json", **given, "url": url})


def _fits_a_form(value: object) -> bool:
    values = value if isinstance(value, list) else [value]
    return all(type(each) in (str, int, float) for each in values)


async def _submit(forms: Forms, attempt: Attempt) -> Done:
    given = attempt.call.arguments
    as_json = given["format"] == "json"
    answered = await forms.submit(given["url"], given["data"], as_json=as_json, key=attempt.key)
    return Done({"status": answered.status, "reply": answered.text})


async def _open_issue(issues: Issues, attempt: Attempt) -> Done:
    given = attempt.call.arguments
    issue = await issues.create(
        given["repository"].strip(), given["title"], given.get("body", ""), given.get("labels", [])
    )
    return Done({"number": issue.number, "url": issue.url})

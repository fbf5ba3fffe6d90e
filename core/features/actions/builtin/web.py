"""The tools that reach the web: searching and reading, and sending forms, webhooks and issues."""

from core.base.errors import Problem
from core.base.services import Services
from core.base.tools.schemas import INTEGER, TEXT, WEB_ADDRESS, fields, list_of, string
from core.base.tools.tool import Blocked, Caller, Done, Json, Level
from core.features.actions.tools import Attempt, Prepared, tool

MAX_PAGE_CHARS = 50_000


@tool(
    Level.L1,
    takes=fields(
        "limit",
        query=string("What to search for.", 400),
        limit={"type": "integer", "minimum": 1, "maximum": 20, "description": "5 by default."},
    ),
    gives=fields(results=list_of(fields(url=TEXT, title=TEXT, snippet=TEXT))),
    outward=True,
)
async def web_search(services: Services, attempt: Attempt) -> Done:
    """Search the web, and give each result's address, title and snippet."""
    given = attempt.call.arguments
    limit = int(given.get("limit", 5))
    found = await services.browser.search(attempt.caller.consent, given["query"], limit)
    results = [{"url": hit.url, "title": hit.title, "snippet": hit.snippet} for hit in found.hits]
    return Done({"results": results}, found.notes)


async def _require_admitted(services: Services, caller: Caller, url: str) -> None:
    try:
        (await services.browser.rules(caller.channel.id)).require(url)
    except Problem as problem:
        raise Blocked(*problem.args) from problem


async def _prepare_fetch(services: Services, caller: Caller, given: Json) -> Prepared:
    # To the letter: a changed path or query would be a way to carry words out.
    if not caller.typed and given["url"] not in caller.urls:
        cause = "That address came from neither a person nor a search, so it is not fetched."
        remedy = "Write the address in your message if you want it read."
        raise Blocked("composed_url", cause, remedy)
    await _require_admitted(services, caller, given["url"])
    return Prepared(given)


@tool(
    Level.L1,
    takes=fields(url=WEB_ADDRESS),
    gives=fields(url=TEXT, title=TEXT, text=TEXT),
    prepare=_prepare_fetch,
)
async def web_fetch(services: Services, attempt: Attempt) -> Done:
    """Read a page or PDF whose address a person gave or a search returned."""
    page = await services.browser.read(attempt.call.channel_id, attempt.call.arguments["url"])
    text = "\n\n".join(excerpt.text for excerpt in page.excerpts)
    cut = f"Only the first {MAX_PAGE_CHARS:,} of the page's {len(text):,} characters are given."
    notes = (*page.notes, cut) if len(text) > MAX_PAGE_CHARS else page.notes
    return Done({"url": page.url, "title": page.title, "text": text[:MAX_PAGE_CHARS]}, notes)


async def _prepare_form(services: Services, caller: Caller, given: Json) -> Prepared:
    url = services.outside.submitter.address(given["url"])
    await _require_admitted(services, caller, url)
    lists = (each if isinstance(each, list) else [each] for each in given["data"].values())
    fits = all(type(value) in (str, int, float) for each in lists for value in each)
    if given.get("format") == "form" and not fits:
        cause = "A form's fields are text, numbers, or lists of those."
        raise Problem("bad_arguments", cause, "Write the values as text, or use the format json.")
    return Prepared({"format": "json", **given, "url": url})


@tool(
    Level.L3,
    takes=fields(
        "format",
        url=WEB_ADDRESS,
        data={"type": "object", "description": "The fields to send."},
        format={"enum": ["json", "form"], "description": "json by default, as webhooks want."},
    ),
    gives=fields(status=INTEGER, reply=TEXT),
    outward=True,
    prepare=_prepare_form,
)
async def submit_form(services: Services, attempt: Attempt) -> Done:
    """Submit a web form or call a webhook, with one POST."""
    given, submit = attempt.call.arguments, services.outside.submitter.submit
    as_json = given["format"] == "json"
    return await submit(given["url"], given["data"], as_json=as_json, key=attempt.key)


@tool(
    Level.L3,
    takes=fields(
        "body",
        "labels",
        repository=string(
            "OWNER/NAME.", 140, pattern=r"^[A-Za-z0-9_-]+/(?!\.\.?$)[A-Za-z0-9_.-]+$"
        ),
        title=string("One line.", 256),
        body=string("Markdown.", 65_000, minLength=0),
        labels=list_of(string("A label's name.", 50), maxItems=10),
    ),
    gives=fields(number=INTEGER, url=TEXT),
    outward=True,
    probe=lambda services: services.outside.submitter.require_token(),
)
async def create_github_issue(services: Services, attempt: Attempt) -> Done:
    """Open an issue in a GitHub repository."""
    issue = {"body": "", "labels": [], **attempt.call.arguments}
    return await services.outside.submitter.open_issue(issue.pop("repository").strip(), issue)

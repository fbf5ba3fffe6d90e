"""The tool that writes a diff to one of the team's pages."""

from contextlib import suppress

from core.base.errors import Problem, Uncertain
from core.base.outside.connectors import page_changed
from core.base.services import Services
from core.base.tools.schemas import TEXT, WEB_ADDRESS, fields, string
from core.base.tools.tool import Caller, Done, Json, Level
from core.features.actions.tools import Attempt, Prepared, tool
from core.knowledge.documents.markup import as_read, hunks_of, is_patched, patched
from core.knowledge.documents.pages import WritablePage, fingerprint, not_writable, writable_page


async def _page(services: Services, caller: Caller, given: Json) -> WritablePage:
    if page := await writable_page(services, caller.channel.id, given["page"]):
        return page
    raise not_writable()


async def _prepare(services: Services, caller: Caller, given: Json) -> Prepared:
    hunks_of(given["diff"])
    page = await _page(services, caller, given)
    version = given.get("version") or fingerprint(await page.connector.read(page.id))
    return Prepared({**given, "version": version})


@tool(
    Level.L3,
    takes=fields(
        "note",
        "version",
        page=WEB_ADDRESS,
        diff=string("@@ and a line's number, the old lines after -, the new ones after +.", 60_000),
        note=string("For the pull request, or Confluence's history.", 250),
        version=string("Of the page that the diff is for. By default, the present one.", 12),
    ),
    gives=fields("pull_request", "page", pull_request=TEXT, page=TEXT),
    outward=True,
    no_model=True,
    prepare=_prepare,
)
async def edit_page(services: Services, attempt: Attempt) -> Done:
    """Change lines of a page in Notion or Confluence, or open a pull request on GitHub."""
    given = attempt.call.arguments
    page, diff = await _page(services, attempt.caller, given), given["diff"]
    before = await page.connector.read(page.id)
    if fingerprint(before) != given["version"]:
        if is_patched(before.markup, diff):  # By a person, or by an attempt that was lost.
            return Done({"page": given["page"]}, ("It reads so already, and I wrote nothing.",))
        raise page_changed()
    markup, failure, after = patched(before.markup, diff), None, None
    try:
        await page.connector.replace(before, markup, given.get("note", ""))
    except Problem as problem:
        failure = problem
    with suppress(Problem):
        after = await page.connector.read_back(before, markup)
    # A page that reads as before does not settle a lost request, which may still arrive.
    differs = after is not None and after.markup != before.markup
    as_meant = after and as_read(after.markup) == as_read(markup)
    if after and differs and (as_meant or is_patched(after.markup, diff)):
        return Done({"page" if after.url == before.url else "pull_request": after.url})
    if failure:
        raise page_changed() if differs and not isinstance(failure, Uncertain) else failure
    found = "it does not read as approved" if after else "I could not read it back"
    raise Uncertain("unconfirmed", f"The edit was accepted, but {found}.", "Look at the page.")

"""Reading a newest-first list far enough back to meet the last read."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from adapters.sources.feeds import Cursor
from adapters.web.fields import moment
from core.errors import Problem
from core.feed.reading import Entry, Listing

MAX_PAGES = 5


@dataclass(frozen=True, slots=True)
class Page:
    entries: Sequence[Entry]
    has_more: bool


async def catch_up(
    listing: Listing,
    page: Page,
    next_page: Callable[[int, int], Awaitable[Page]],
    cursor: Cursor,
    *,
    overlap: timedelta = timedelta(0),
) -> Listing:
    """Fill `listing` from its first `page` on. A source that was never read needs no more pages.

    `next_page` takes the number of pages and of entries so far. `overlap` is how late after its
    date an entry may appear.
    """
    entries, pages, notes = list(page.entries), 1, listing.notes
    last_read = moment(cursor.get("newest"))
    while last_read and page.has_more:
        if any(item.published and item.published <= last_read - overlap for item in page.entries):
            break
        if pages == MAX_PAGES:
            notes += (f"Only the newest {len(entries):,} items were read.",)
            break
        try:
            page = await next_page(pages, len(entries))
        except Problem as problem:
            # The old cursor makes the next read go back as far again.
            notes += (f"Older items are still to be read. {problem.cause}",)
            return replace(listing, entries=tuple(entries), cursor=cursor, notes=notes)
        entries += page.entries
        pages += 1
    newest = max((item.published for item in entries if item.published), default=last_read)
    reached = {**listing.cursor, **({"newest": newest.isoformat()} if newest else {})}
    return replace(listing, entries=tuple(entries), cursor=reached, notes=notes)

"""A web page's article, without its menus, banners and comments."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from adapters.web.decoding import decode
from adapters.web.fetcher import Fetched, Fetcher
from adapters.web.fields import moment
from adapters.web.markup import paragraphs
from core.errors import Problem
from core.text.plain import one_line, shorten
from core.web import Article

MAX_PAGE_BYTES = 5 * 2**20
MAX_TITLE_CHARACTERS = 300

_OPENING_CHARACTERS = 40
_ACCEPT = {"Accept": "text/html,application/xhtml+xml,text/plain;q=0.8,*/*;q=0.5"}
# trafilatura shares one lxml parser between calls, and more threads would only fight for the GIL.
_EXTRACTING = ThreadPoolExecutor(1, thread_name_prefix="articles")


class WebArticles:
    def __init__(self, fetcher: Fetcher) -> None:
        self._fetcher = fetcher

    async def article(self, url: str) -> Article:
        reply = await self._fetcher.get(url, headers=_ACCEPT, max_bytes=MAX_PAGE_BYTES)
        reply.require_success()
        article = await asyncio.get_running_loop().run_in_executor(_EXTRACTING, _read, reply)
        if not article.text:
            raise Problem(
                "no_text",
                f"The page at {reply.host} has no readable text.",
                "It may need JavaScript or a sign-in. Paste its text instead.",
            )
        return article


def extract_article(page: bytes, *, url: str = "", charset: str | None = None) -> Article:
    """An HTML page's title and main text; either may be empty. It blocks, and fetches nothing."""
    import trafilatura

    tree = trafilatura.load_html(decode(page, charset))
    if tree is None:
        return Article(url=url, title="", text="")
    # Without `extensive_search`, a date is one that the page states, not one guessed from its text.
    about = trafilatura.extract_metadata(tree, url or None, extensive=False)
    lead = _lead([one_line(p.text_content()) for p in tree.iter("p")], about.description or "")
    text = trafilatura.extract(tree, url=url or None, include_comments=False) or ""
    if lead[:_OPENING_CHARACTERS] not in one_line(text):
        text = f"{lead}\n{text}"
    return Article(
        url=url,
        title=shorten(about.title or "", MAX_TITLE_CHARACTERS),
        text="\n\n".join(filter(None, map(one_line, text.splitlines()))),
        published=moment(about.date),
    )


def _lead(shown: list[str], description: str) -> str:
    """The paragraph that the page calls its summary. It often stands outside the article's body."""
    opening = one_line(description)[:_OPENING_CHARACTERS]
    if len(opening) < _OPENING_CHARACTERS:
        return ""
    return next((paragraph for paragraph in shown if paragraph.startswith(opening)), "")


def _read(reply: Fetched) -> Article:
    if reply.media_type in ("text/plain", "text/markdown") and not _looks_like_html(reply.body):
        text = paragraphs(decode(reply.body, reply.charset))
        title = shorten(text.partition("\n")[0].lstrip("# "), MAX_TITLE_CHARACTERS)
        return Article(url=reply.url, title=title, text=text)
    if reply.body.startswith(b"%PDF") or not (
        "html" in reply.media_type or _looks_like_html(reply.body)
    ):
        raise Problem(
            "not_a_page",
            f"That address at {reply.host} holds a file, not a web page.",
            "Give the page that describes it, or add the file with `docs add`.",
        )
    return extract_article(reply.body, url=reply.url, charset=reply.charset)


def _looks_like_html(body: bytes) -> bool:
    start = body[:1_024].lower()
    return b"<html" in start or b"<!doctype html" in start

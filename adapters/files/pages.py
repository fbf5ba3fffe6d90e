"""Pages and PDFs on the web, fetched politely and read without menus, banners and comments."""

import asyncio
import re
import time
import warnings
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace
from importlib import import_module
from urllib.parse import unquote, urlsplit
from weakref import WeakValueDictionary

from adapters.files.formats.html import blocks_in, first_blocks, parse, show, text_blocks, text_in
from adapters.files.formats.markup import markdown_blocks
from adapters.web.decoding import decode
from adapters.web.fetcher import Fetcher
from adapters.web.replies import Fetched, moment
from adapters.web.transport import explained
from core.base.browser import WebPage, host_in
from core.base.errors import Problem, Throttled
from core.base.outside.documents import Parsed
from core.base.text.links import masked
from core.base.text.plain import one_line, shorten

MAX_PAGE_BYTES = 5 * 2**20
MAX_TITLE_CHARACTERS = 300
MAX_PDF_BYTES = 20 * 2**20
MAX_CHARACTERS = 500_000
REQUESTS_PER_HOST = 6  # At a time, as in a browser.
FETCH_SECONDS = 15.0  # With the wait for a turn, so that a slow host costs a run this only once.
PDF_SECONDS = 30.0

_ACCEPT_PAGE = {"Accept": "text/html,application/xhtml+xml,application/pdf;q=0.9,*/*;q=0.5"}
_SIGNED = re.compile(r"[?&][\w-]*(?:sig|signature|password|credential|session)=", re.IGNORECASE)
_NOT_FOR_ALL = re.compile(r"\b(?:private|no-store)\b", re.IGNORECASE)

_OPENING_LETTERS = 40
_DESCRIPTIONS = '//meta[@name="description" or @property="og:description"]/@content'
_RUNNING_TEXT = (
    "//pre | //p//code"
    " | (//p | //li | //td)[string-length(normalize-space()) > 80 and not(.//time | .//h1)]"
)
# A short article makes trafilatura take whatever else the page has, so menus and consent
# banners go first. What tells a banner from a recipe for cookies is its button.
_FURNITURE = (
    "(//nav | //*[(@class | @id)[contains(., 'ookie') or contains(., 'onsent') or contains(., 'gdpr')]]"
    "[.//button])[not(.//h1 | .//article | .//main) and string-length(normalize-space()) < 1000]"
)
_PICTURE_CREDIT = re.compile(
    r"\(?(?:photo|(?:photo|image|picture) credits?|(?<=\()credit): [^.]{1,80}\.?\)?", re.IGNORECASE
)
# trafilatura shares one lxml parser between calls, and more threads would only fight for the GIL.
_EXTRACTING = ThreadPoolExecutor(1, thread_name_prefix="articles")

# Importing trafilatura warns about a feature of its own downloader, which is never used here.
warnings.filterwarnings("ignore", message="SOCKS support in urllib3")


class WebPages:
    def __init__(
        self, fetcher: Fetcher, parse_pdf: Callable[[str, bytes], Awaitable[Parsed]]
    ) -> None:
        self._fetcher = fetcher
        self._parse_pdf = parse_pdf
        self._turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._paused_until: dict[str, float] = {}

    def prepare(self) -> None:
        _EXTRACTING.submit(import_module, "trafilatura")

    async def article(self, url: str, admit: Callable[[str], None] = lambda _: None) -> WebPage:
        reply = await self._fetch(url, admit)
        if b"%PDF-" in reply.body[:1_024] and b"<" not in reply.body.partition(b"%PDF-")[0]:
            page = await self._pdf(reply)
        else:
            page = await asyncio.get_running_loop().run_in_executor(_EXTRACTING, _read, reply)
            page = replace(page, blocks=tuple(replace(each, where="") for each in page.blocks))
        if not (kept := first_blocks(page.blocks, MAX_CHARACTERS)):
            remedy = "It may need JavaScript or a sign-in. Paste its text instead."
            raise Problem("no_text", f"The page at {reply.host} has no readable text.", remedy)
        cut = (f"Only the first {MAX_CHARACTERS:,} characters from {reply.host} were read.",)
        notes = page.notes if kept == page.blocks else page.notes + cut
        secret = any(masked(each) != each or _SIGNED.search(each) for each in (url, reply.url))
        public = not secret and not _NOT_FOR_ALL.search(reply.headers.get("cache-control", ""))
        return replace(page, blocks=kept, notes=notes, public=public)

    async def _fetch(self, url: str, admit: Callable[[str], None]) -> Fetched:
        host = host_in(url)
        turn = self._turns.setdefault(host, asyncio.Semaphore(REQUESTS_PER_HOST))

        def admit_politely(address: str) -> None:
            admit(address)
            if (seconds := self._paused_until.get(host_in(address), 0) - time.monotonic()) > 0:
                raise Throttled(f"{host_in(address)} asks for fewer requests.", seconds)
            self._paused_until.pop(host_in(address), None)

        async with explained(host, FETCH_SECONDS), turn:
            reply = await self._fetcher.get(
                url, headers=_ACCEPT_PAGE, max_bytes=MAX_PDF_BYTES, admit=admit_politely
            )
        try:
            reply.require_success()
        except Throttled as asked:
            self._paused_until[host_in(reply.url)] = time.monotonic() + asked.retry_after_seconds
            raise
        if reply.led_to_sign_in(url):  # Its form has text enough to pass for an article.
            cause = f"The page at {host} needs a sign-in."
            raise Problem("access_denied", cause, "Paste its text instead.")
        return reply

    async def _pdf(self, reply: Fetched) -> WebPage:
        name = shorten(unquote(urlsplit(reply.url).path.rstrip("/").rpartition("/")[2]), 100)
        name = f"{(name or reply.host).removesuffix('.pdf')}.pdf"
        try:
            async with asyncio.timeout(PDF_SECONDS):
                parsed = await self._parse_pdf(name, reply.body)
        except TimeoutError:
            cause = f"The PDF at {reply.host} takes over {PDF_SECONDS:g} seconds to read."
            remedy = "Add it with `docs add`, which waits longer."
            raise Problem("too_large", cause, remedy) from None
        title, blocks, dated = parsed.title or name, tuple(parsed.blocks), str(parsed.dated or "")
        return WebPage(url=reply.url, title=title, blocks=blocks, dated=dated, notes=parsed.notes)


def _read(reply: Fetched) -> WebPage:
    if len(reply.body) > MAX_PAGE_BYTES:
        limit = f"the limit of {MAX_PAGE_BYTES // 2**20} MB"
        cause = f"The page at {reply.host} is larger than {limit}."
        raise Problem("too_large", cause, "Use a smaller page.")
    if "html" in reply.media_type or re.search(rb"(?i)<(!doctype )?html", reply.body[:1_024]):
        return extract_article(reply.body, url=reply.url, charset=reply.charset)
    if reply.media_type not in ("text/plain", "text/markdown"):
        cause = f"That address at {reply.host} holds a file, not a web page."
        remedy = "Give the page that describes it, or add the file with `docs add`."
        raise Problem("not_a_page", cause, remedy)
    text = decode(reply.body, reply.charset)[: 2 * MAX_CHARACTERS]
    is_markdown = reply.media_type == "text/markdown" or reply.url.endswith(".md")
    blocks = markdown_blocks(text) if is_markdown else text_blocks(text)
    title = shorten(blocks[0].text.lstrip("# "), MAX_TITLE_CHARACTERS) if blocks else ""
    return WebPage(url=reply.url, title=title, blocks=blocks)


def extract_article(page: bytes, *, url: str = "", charset: str | None = None) -> WebPage:
    """An HTML page's title and main text; either may be empty. It blocks, and fetches nothing."""
    import trafilatura

    notes: list[str] = []
    tree = parse(decode(page, charset, lambda doubt: notes.append(f"In {host_in(url)}, {doubt}")))
    # Even when it is not `extensive`, it would date a page by any day that its text mentions.
    frame = deepcopy(tree)
    for element in frame.xpath(_RUNNING_TEXT):
        element.clear(keep_tail=True)
    about = trafilatura.extract_metadata(frame, url or None, extensive=False)
    for element in tree.xpath(_FURNITURE):
        element.clear(keep_tail=True)
    show(tree)
    paragraphs = [one_line(text_in(paragraph)) for paragraph in tree.iter("p")]
    lead = _lead(paragraphs, tree.xpath(_DESCRIPTIONS))
    article = trafilatura.extract(deepcopy(tree), url=url or None, include_comments=False) or ""
    blocks = blocks_in(tree, _Choice([lead, *article.splitlines()], paragraphs).holds)
    if 2 * sum(len(block.text) for block in blocks) < len(article[:MAX_CHARACTERS]):
        # Some pages hold their article only as data for their scripts.
        blocks = text_blocks(article.replace("\n", "\n\n"))
    title = shorten(about.title or "", MAX_TITLE_CHARACTERS)
    dated = str(published.date()) if (published := moment(about.date)) else ""
    return WebPage(url=url, title=title, blocks=blocks, dated=dated, notes=tuple(notes))


class _Choice:
    """Which of a page's texts trafilatura took for the article. Its own text has no structure."""

    def __init__(self, lines: list[str], paragraphs: list[str]) -> None:
        # A part of a paragraph that the page also has whole is a pull quote.
        whole = set(map(_letters, paragraphs))
        self._rest = "".join(e for e in map(_letters, lines) if e not in whole)[:MAX_CHARACTERS]
        self._lines = {_letters(cell) for line in lines for cell in _pieces(line)}
        self._last_held = False

    def holds(self, text: str) -> bool:
        letters = _letters(text)
        if _PICTURE_CREDIT.fullmatch(text.strip()):
            return False
        if len(letters) < _OPENING_LETTERS and (not letters or letters not in self._lines):
            # A few letters are found in any article, so they count only where it is going on.
            self._last_held = self._last_held and letters in self._rest
        else:
            # trafilatura may have left out a part, such as a ticked box or a link to share it.
            size = _OPENING_LETTERS // 2
            parts = (letters[:size], letters[len(letters) // 2 :][:size], letters[-size:])
            self._last_held = letters in self._lines or sum(p in self._rest for p in parts) > 1
        return self._last_held


def _pieces(line: str) -> list[str]:
    """trafilatura numbers a list's items, and parts a row's cells with bars."""
    return [line, re.sub(r"^\s*\d+\. ", "", line), *line.split("|")]


def _lead(shown: list[str], descriptions: list[str]) -> str:
    """The paragraph that the page calls its summary. It often stands outside the article's body."""
    openings = {_opening(text) for text in descriptions if len(_opening(text)) == _OPENING_LETTERS}
    return next((paragraph for paragraph in shown if _opening(paragraph) in openings), "")


def _opening(text: str) -> str:
    return _letters(text)[:_OPENING_LETTERS]


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))

"""A page or a database of Notion, with all that stands under it."""

import re
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime, timedelta
from difflib import SequenceMatcher
from html import escape
from typing import Any

from markdown_it import MarkdownIt

from adapters.connectors.api import HTML, Api, Json, day_of, not_set_up, own_id, page_id, titled
from core.base.outside.connectors import Changes, Cursor, Page
from core.base.outside.documents import Original
from core.base.outside.web import Pacer

INTERVAL_SECONDS = 1 / 3
MOST_ROWS = 10_000  # that one query gives
_ID = r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
_ADDRESS = re.compile(
    rf"https://(?:(?:www\.)?notion\.so|app\.notion\.com|[\w-]+\.notion\.site)/[^?#]*?({_ID})/?"
    rf"(?:\?(?:[^#]*&)?p=({_ID})|[?#]|$)"  # With p, a row that is open beside its database.
)
_CHILD = re.compile(rf'<page url="[^"]*?({_ID})\W*"')
_PATHS = {"page_id": "pages", "block_id": "blocks", "database_id": "databases"}
_SETTLED = timedelta(minutes=2)
_SIGNATURE = re.compile(r'\?X-Amz-[^\s")]*')  # A file's address gets a new one with every reading.
_TO_WRITE = "To write fixes back, the connection needs the capability Update content."


class Notion:
    kind = "notion"

    def __init__(self, token: str | None, url: str | None, pacer: Pacer | None) -> None:
        async def headers() -> dict[str, str]:
            if not token:
                raise not_set_up("Notion", "NOTION_TOKEN")
            return {"Authorization": f"Bearer {token}", "Notion-Version": "2026-03-11"}

        self.api = Api(
            name="Notion",
            url=(url or "https://api.notion.com").rstrip("/").removesuffix("/v1") + "/v1",
            setting="NOTION_TOKEN",
            how_to_share="In the page's menu in Notion, add the bot under Connections.",
            how_to_write=_TO_WRITE,
            headers=headers,
            pacer=pacer,
            interval_seconds=INTERVAL_SECONDS,
        )

    def connect(self, written: str, *, credentials: bool) -> "NotionPages | None":
        found = _ADDRESS.match(written)
        return found and NotionPages(self.api.allowed(credentials), _bare(found[2] or found[1]))

    async def check(self) -> str:
        return f"Signed in as {(await self.api.json('/users/me')).get('name')}. {_TO_WRITE}"


class NotionPages:
    kind = Notion.kind
    hourly = True
    is_xml = False

    def __init__(self, api: Api, root: str) -> None:
        self.address = f"https://www.notion.so/{root}"
        self.api, self._root = api, root
        self._parents: dict[str, Json] = {}

    async def is_open(self) -> bool:
        await self._top()  # So that nobody confirms what cannot be read.
        return False  # A page has no list of readers.

    async def changes(self, cursor: Cursor | None) -> Changes:
        """In one part: a search gives a hundred pages a request, but in no order of descent.

        It may also miss some. So databases are asked for their rows, and `read` names children.
        """
        top = await self._top()
        found = [self._noted(each) async for each in self._all("/search", {})]
        inside = [each for each in found if await self._is_inside(each["id"])]
        pages = [each["page"] for each in (self._noted(top), *inside) if each["page"]]
        sources = (*top.get("data_sources", ()), *(each for each in inside if not each["page"]))
        for source_id in {_bare(each["id"]) for each in sources}:
            pages += [self._page(row) async for row in self._rows(source_id) if not _is_binned(row)]
        return Changes(pages=pages)

    async def find(self, id: str) -> Page:
        page = await self._existing(id)
        if not await self._is_inside(self._noted(page)["id"]):
            raise self.api.gone()
        return self._page(page)

    async def read(self, id: str) -> Original:
        page = await self._existing(id)
        # Its time has whole minutes, so a later edit in the same minute would never show.
        settled = datetime.now(UTC) - datetime.fromisoformat(page["last_edited_time"]) > _SETTLED
        markdown = await self._markdown(own_id(id))
        values = {name: _shown(each) for name, each in page["properties"].items()}
        named = next(name for name, each in page["properties"].items() if each["type"] == "title")
        title = values.pop(named).strip() or "Untitled"
        facts = "".join(f"<p>{escape(f'{k}: {v}')}</p>" for k, v in sorted(values.items()) if v)
        return Original(
            name=id,
            title=title,
            content=titled(title, facts + html_of(markdown)),
            markup=markdown,
            media_type=HTML,
            url=f"https://www.notion.so/{own_id(id)}",
            version=page["last_edited_time"] if settled else None,
            edited=day_of(page["last_edited_time"]),
            children=tuple(page_id(self.address, _bare(each)) for each in _CHILD.findall(markdown)),
        )

    def content_of(self, page: Original, markup: str) -> bytes:
        return titled(page.title, html_of(markup))

    async def replace(self, page: Original, markup: str, note: str) -> None:
        """Notion takes no version. It refuses all of it unless each old text is there just once."""
        updates = {"content_updates": list(_updates(page.markup, markup))}
        edit = {"type": "update_content", "update_content": updates}
        await self.api.write("PATCH", f"/pages/{own_id(page.name)}/markdown", edit)

    async def read_back(self, page: Original, markup: str) -> Original:
        return await self.read(page.name)

    async def _top(self) -> Json:
        block = await self.api.json(f"/blocks/{self._root}")  # An address does not tell its kind.
        kind = "databases" if block["type"] == "child_database" else "pages"
        top: Json = await self.api.json(f"/{kind}/{self._root}")
        if _is_binned(top):
            raise self.api.gone()
        return top

    async def _existing(self, id: str) -> Json:
        page: Json = await self.api.json(f"/pages/{own_id(id)}")
        if _is_binned(page):
            raise self.api.gone()
        return page

    async def _markdown(self, block_id: str) -> str:
        """A very long page comes in parts."""
        reply = await self.api.json(f"/pages/{block_id}/markdown")
        parts, waiting, asked = [reply["markdown"]], reply["unknown_block_ids"], {block_id}
        while reply["truncated"] and waiting:
            if (block_id := waiting.pop(0)) not in asked:
                asked.add(block_id)
                if part := await self.api.if_shown(f"/pages/{block_id}/markdown"):
                    parts.append(part["markdown"])
                    waiting[:0] = part["unknown_block_ids"]
        return _SIGNATURE.sub("", "\n".join(parts))

    async def _all(self, path: str, body: Json) -> AsyncIterator[Json]:
        body = {**body, "page_size": 100}
        while True:
            reply = await self.api.listing(path, body)
            for each in reply["results"]:
                yield each
            if not reply["has_more"]:
                return
            body["start_cursor"] = reply["next_cursor"]

    async def _rows(self, source_id: str) -> AsyncIterator[Json]:
        """Where one query is cut off, the next begins."""
        body: Json = {"sorts": [{"timestamp": "created_time", "direction": "ascending"}]}
        while True:
            given = 0
            async for row in self._all(f"/data_sources/{source_id}/query", body):
                given += 1
                since = {"on_or_after": row["created_time"]}
                if row["object"] == "page":
                    yield row
            if given < MOST_ROWS or body.get("filter", {}).get("created_time") == since:
                return
            body["filter"] = {"timestamp": "created_time", "created_time": since}

    def _noted(self, found: Json) -> Json:
        """The little that is needed of it, since a whole workspace is held at once."""
        self._parents[_bare(found["id"])] = {} if _is_binned(found) else found["parent"]
        page = self._page(found) if found["object"] == "page" else None
        return {"id": _bare(found["id"]), "page": page}

    def _page(self, page: Json) -> Page:
        return Page(id=page_id(self.address, _bare(page["id"])), version=page["last_edited_time"])

    async def _is_inside(self, found_id: str) -> bool:
        """A parent that the bot may not see, or that is in the bin, ends the line."""
        passed = set()
        while found_id != self._root and found_id not in passed:
            passed.add(found_id)
            parent = self._parents[found_id]
            if not (kind := next((kind for kind in _PATHS if kind in parent), None)):
                return False
            if (found_id := _bare(parent[kind])) not in self._parents:
                above = await self.api.if_shown(f"/{_PATHS[kind]}/{found_id}")
                self._parents[found_id] = above["parent"] if above and not _is_binned(above) else {}
        return found_id == self._root


def _updates(markdown: str, reworded: str) -> Iterator[Json]:
    """Each for the page as those before it have left it, with as many lines as make it unique."""
    lines, new = markdown.split("\n"), reworded.split("\n")
    changes = SequenceMatcher(None, lines, new, autojunk=False).get_opcodes()
    for _, i, j, k, m in reversed([each for each in changes if each[0] != "equal"]):
        page, start, end = "\n".join(lines), i, j
        # Lines that only go take a neighbour along, or an empty block would stay in their place.
        while page.count("\n".join(lines[start:end])) > 1 or (k == m and (start, end) == (i, j)):
            start, end = max(start - 1, 0), end + 1
        becomes = [*lines[start:i], *new[k:m], *lines[j:end]]
        yield {"old_str": "\n".join(lines[start:end]), "new_str": "\n".join(becomes)}
        lines[start:end] = becomes


def _bare(written_id: str) -> str:
    return written_id.replace("-", "")


def _is_binned(found: Json) -> bool:
    return bool(found.get("in_trash") or found.get("is_archived"))


def _shown(value: Any) -> str:
    """A property's value. Those that only point at something else show nothing."""
    match value:
        case [{"plain_text": _}, *_]:
            return "".join(piece["plain_text"] for piece in value)
        case list():
            return ", ".join(filter(None, map(_shown, value)))
        case {"name": str(name)}:
            return name
        case {"start": start}:
            return " to ".join(filter(None, (start, value.get("end"))))
        case {"type": kind}:
            return _shown(value.get(kind))
        case bool():
            return "yes" if value else "no"
    return str(value) if isinstance(value, str | int | float) else ""


# Notion's Markdown has one block on each line, tabs for nesting, and tags of its own.

_RENDERER = MarkdownIt("commonmark").enable("strikethrough")
_BLOCK = re.compile(
    r"^(?P<tabs>\t*+)(?:(?P<fence>`{3,})[^`\n]*\n.*?^\t*(?P=fence)$"
    r"|(?P<table><table\b[^>]*>)(?P<rows>.+?)</table>|(?P<line>[^\n]+))",
    re.M | re.S,
)
_ITEM = re.compile(r"(?:-|\d+\.) ")
_STYLE = re.compile(r'\s*(?<!\\)\{(?:\s*[\w-]+="[^"]*")+\}$')
_DATE = re.compile(r'<mention-date start="([^"]*)"(?:[^>]*? end="([^"]*)")?[^>]*>')
_MENTION = re.compile(r'<mention-(?:page|database) url="(https:[^"]*)">([^<]*)</mention-\w+>')
_FRAME = re.compile(
    r"(?<!\\)</?(?:callout|columns?|details|summary|synced_block\w*|empty-block|unknown"
    r"|mention-[\w-]+|table_of_contents|meeting-notes|notes|transcript)\b[^>]*>"
    r"|^\s*<(page|database) .*"  # Each is a document of its own, unless it is restricted.
)


def html_of(markdown: str) -> str:
    return str(_RENDERER.render("\n\n".join(_blocks(markdown))))


def _blocks(markdown: str) -> Iterator[str]:
    """As CommonMark wants them, where only a list's item may indent what follows it."""
    items: list[tuple[int, int]] = []  # The tabs and the marker's width of each that is open.
    for found in _BLOCK.finditer(markdown):
        tabs = found["tabs"]
        items = [item for item in items if item[0] < len(tabs)]
        indent = " " * sum(width for _, width in items)
        if found["fence"]:
            lines = (line.removeprefix(tabs) for line in found[0].split("\n"))
            yield "\n".join(indent + line for line in lines)
        elif found["rows"]:
            yield indent + _table(found["rows"], headed='header-row="true"' in found["table"])
        elif line := _plain(found["line"]):
            if marker := _ITEM.match(line):
                items.append((len(tabs), marker.end()))
            yield indent + re.sub(
                r"^- \[([ x])\]", lambda m: f"- {'☑' if m[1] == 'x' else '☐'}", line
            )


def _plain(line: str) -> str:
    line = _MENTION.sub(r'<a href="\1">\2</a>', line)
    line = _DATE.sub(lambda found: " to ".join(filter(None, found.groups())), line)
    return _STYLE.sub("", _FRAME.sub("", line)).strip()


def _table(rows: str, *, headed: bool) -> str:
    lines = []
    for number, row in enumerate(rows.split("</tr>")[:-1]):
        tag = "th" if headed and not number else "td"
        cells = (_plain(cell) for cell in re.findall(r"<td\b[^>]*>(.*?)</td>", row, re.S))
        lines.append("".join(f"<{tag}>{_RENDERER.renderInline(cell)}</{tag}>" for cell in cells))
    return f"<table><tr>{'</tr><tr>'.join(lines)}</tr></table>".replace("\n", " ")

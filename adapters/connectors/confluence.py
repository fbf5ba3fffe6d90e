"""A space of Confluence, or a page with all that stands under it, in the Cloud or a Data Center."""

import re
from base64 import b64encode, urlsafe_b64decode
from urllib.parse import parse_qsl, quote, unquote_plus, urlsplit

from adapters.connectors.api import HTML, Api, Json, day_of, own_id, page_id, titled
from core.base.errors import Problem
from core.base.outside.connectors import DENIED, Changes, Cursor, Page
from core.base.outside.documents import Original
from core.base.outside.web import Pacer

INTERVAL_SECONDS = 0.1
_GATEWAY = "api.atlassian.com"  # Scoped tokens work only there.
_PAGE = re.compile(r"/(?:pages|folder)/(?:edit-v2/)?(\d+)|[?&]pageId=(\d+)")
_SHORT_LINK = re.compile(r"/x/([\w-]{1,11})/?$", re.ASCII)
_SPACE = re.compile(r"(?:/spaces|/display)/([~\w%.:@-]+)(?:/([^?#]*))?(?:[?#]|$)", re.ASCII)
# Not those of the ancestors: one that is someone's draft would fail the whole search with 404.
_LISTED = (
    "version,ancestors,restrictions.read.restrictions.user,restrictions.read.restrictions.group"
)
_EVERYONE = re.compile(r"confluence-users(-.+)?")
_TO_WRITE = (
    "To write fixes back, the account must be allowed to add and edit pages in the space,"
    " and a scoped token needs write:page:confluence."
)


class Confluence:
    kind = "confluence"

    def __init__(self, url: str, email: str | None, token: str | None, pacer: Pacer | None) -> None:
        async def headers() -> dict[str, str]:
            pair = b64encode(f"{email}:{token}".encode()).decode()
            return {"Authorization": f"Basic {pair}" if email else f"Bearer {token}"}

        self.cloud = bool(email)
        url = url.rstrip("/")
        self.api = Api(
            name="Confluence",
            url=url.partition("/wiki/")[0].removesuffix("/wiki") + "/wiki" if email else url,
            setting="CONFLUENCE_TOKEN",
            how_to_share="The account of CONFLUENCE_TOKEN must be allowed to view it.",
            how_to_write=_TO_WRITE,
            headers=headers,
            pacer=pacer,
            interval_seconds=INTERVAL_SECONDS,
        )

    def connect(self, written: str, *, credentials: bool) -> "ConfluencePages | None":
        site = self.api.url
        if urlsplit(site).hostname == _GATEWAY and (
            own := re.match(r"https://[\w-]+\.atlassian\.net/wiki", written)
        ):
            site = own[0]
        if not written.lower().startswith(f"{site.lower()}/"):
            return None
        rest, key, title, root = written[len(site) :], "", "", ""
        if page := _PAGE.search(rest):
            root = page[1] or page[2]
        elif short := _SHORT_LINK.match(rest):  # The page's id, lowest byte first.
            packed = short[1].translate(str.maketrans("-_", "_-")).ljust(11, "A")
            root = str(int.from_bytes(urlsafe_b64decode(f"{packed}="), "little"))
        elif (space := _SPACE.match(rest)) and "blog/" not in (space[2] or ""):
            key = unquote_plus(space[1])
            title = unquote_plus(space[2] or "") if rest.startswith("/display/") else ""
        else:
            return None
        return ConfluencePages(self.api.allowed(credentials), site, self.cloud, root, key, title)

    async def check(self) -> str:
        return f"Signed in as {(await _user(self.api)).get('displayName')}. {_TO_WRITE}"


class ConfluencePages:
    kind = Confluence.kind
    hourly = True
    is_xml = True

    def __init__(self, api: Api, site: str, cloud: bool, root: str, key: str, title: str) -> None:
        self.api, self._site, self._cloud = api, site, cloud
        self._root, self._key, self._title = root, key, title
        self._located = False
        self._restricted: dict[str, bool] = {}  # by itself, whatever it inherits
        space = f"{site}/{'spaces' if cloud and not title else 'display'}/{quote(key)}"
        self.address = self._url(root) if root else f"{space}/{quote(title, safe='')}".rstrip("/")

    async def is_open(self) -> bool:
        """The space's permissions, which only some accounts and versions may see."""
        await self._locate()
        path = f"/rest/api/space/{quote(self._key)}"
        if self._cloud:
            space = await self.api.if_shown(path, expand="permissions")
            granted = space and space.get("permissions")
        else:
            granted = await self.api.if_shown(f"{path}/permissions")
        return any(map(_lets_everyone_read, granted or ()))

    async def changes(self, cursor: Cursor | None) -> Changes:
        if not cursor:
            await self._locate()
            root = self._root
            scope = f"(id={root} or ancestor={root})" if root else f"space={_quoted(self._key)}"
            cql = f"type=page and {scope} order by created"  # Most parents then come first.
            cursor = {"cql": cql, "expand": _LISTED, "limit": 100}
        found = await self.api.listing("/rest/api/content/search", **cursor)
        for page in found["results"]:
            if "restrictions" in (read := page.get("restrictions", {}).get("read", {})):
                self._restricted[page["id"]] = _names_anyone(read)
        pages = [await self._page(page, page["ancestors"]) for page in found["results"]]
        # Only its query is taken, so that no reply can lead the token elsewhere.
        following = dict(parse_qsl(urlsplit(found["_links"].get("next", "")).query))
        return Changes(pages=pages, cursor={**cursor, **following} if following else None)

    async def find(self, id: str) -> Page:
        await self._locate()
        page = await self._content(own_id(id), body=False)
        if self._cloud:
            above = await self.api.json(f"/api/v2/pages/{page['id']}/ancestors", limit=250)
            ancestors = above["results"]
            key = (await self.api.json(f"/api/v2/spaces/{page['spaceId']}"))["key"]
        else:
            ancestors, key = page["ancestors"], page["space"]["key"]
        inside = not self._root or self._root in (each["id"] for each in (page, *ancestors))
        if not inside or key != self._key:
            raise self.api.gone()
        return await self._page(page, ancestors)

    async def read(self, id: str) -> Original:
        page = await self._content(own_id(id), body=True)
        version, storage = page["version"], page["body"]["storage"]["value"]
        return Original(
            name=id,
            title=page["title"],
            content=titled(page["title"], storage),
            markup=storage,
            media_type=HTML,
            url=self._url(page["id"]),
            version=str(version["number"]),
            edited=day_of(version.get("createdAt") or version["when"]),
        )

    def content_of(self, page: Original, markup: str) -> bytes:
        return titled(page.title, markup)

    async def replace(self, page: Original, markup: str, note: str) -> None:
        content_id, body = own_id(page.name), {"representation": "storage", "value": markup}
        version = {"number": int(page.version or 0) + 1, "message": note}
        edit = {"id": content_id, "status": "current", "title": page.title, "version": version}
        if self._cloud:
            await self.api.write("PUT", f"/api/v2/pages/{content_id}", edit | {"body": body})
        else:
            edit |= {"type": "page", "body": {"storage": body}}
            await self.api.write("PUT", f"/rest/api/content/{content_id}", edit)

    async def read_back(self, page: Original, markup: str) -> Original:
        return await self.read(page.name)

    def _url(self, content_id: str) -> str:
        """It outlasts a new title and a move to another space."""
        return f"{self._site}/pages/viewpage.action?pageId={content_id}"

    async def _locate(self) -> None:
        """Find the space of a page's address, and the page of a title."""
        if self._located:
            return
        await _user(self.api)
        cql = f"id={self._root}" if self._root else f"type=page and space={_quoted(self._key)}"
        cql += f" and title={_quoted(self._title)}" if self._title else ""
        found = await self.api.json("/rest/api/content/search", cql=cql, expand="space", limit=1)
        if not found["results"]:
            raise self.api.gone()
        page, self._located = found["results"][0], True
        self._key = page["space"]["key"]
        self._root = page["id"] if self._title else self._root

    async def _content(self, content_id: str, *, body: bool) -> Json:
        if self._cloud:
            query = {"body-format": "storage"} if body else {}
            page: Json = await self.api.json(f"/api/v2/pages/{content_id}", None, **query)
        else:
            expand = "version,body.storage" if body else "version,ancestors,space"
            page = await self.api.json(f"/rest/api/content/{content_id}", expand=expand)
        if page["status"] != "current":
            raise self.api.gone()
        return page

    async def _page(self, page: Json, ancestors: list[Json]) -> Page:
        """Confluence does not say what a page inherits, so each ancestor is asked."""
        return Page(
            id=page_id(self.address, page["id"]),
            version=str(page["version"]["number"]),
            restricted=any([await self._is_restricted(each["id"]) for each in (*ancestors, page)]),
        )

    async def _is_restricted(self, content_id: str) -> bool:
        if content_id not in self._restricted:
            path = f"/rest/api/content/{content_id}/restriction/byOperation/read"
            read = await self.api.if_shown(path, expand="restrictions.user,restrictions.group")
            self._restricted[content_id] = read is None or _names_anyone(read)
        return self._restricted[content_id]


async def _user(api: Api) -> Json:
    """A Data Center shows a wrong token an empty wiki, which must not pass for a deleted one."""
    user: Json | None = await api.if_shown("/rest/api/user/current")
    if not user or user.get("type") == "anonymous":
        remedy = "Check CONFLUENCE_URL and CONFLUENCE_TOKEN. The Cloud also needs CONFLUENCE_EMAIL."
        raise Problem(DENIED, "Confluence does not sign the bot in.", remedy)
    return user


def _quoted(value: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", value) + '"'


def _names_anyone(read: Json) -> bool:
    return any(read["restrictions"][kind]["results"] for kind in ("user", "group"))


def _lets_everyone_read(granted: Json) -> bool:
    """The Cloud and the Data Center each have their own names for the same fields."""
    operation, subject = granted.get("operation", {}), granted.get("subject", {})
    groups = [*granted.get("subjects", {}).get("group", {}).get("results", []), subject]
    return (
        "read" in (operation.get("operation"), operation.get("operationKey"))
        and operation.get("targetType") == "space"
        and (
            granted.get("anonymousAccess")
            or subject.get("type") == "anonymous"
            or any(_EVERYONE.fullmatch(group.get("name", "")) for group in groups)
        )
    )

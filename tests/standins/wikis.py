"""Notion, Confluence and Google Drive on loopback, as their specifications and recordings have them.

async with Notion() as wiki:
    page = wiki.add("Retention", "We keep logs for 180 days.", parent=wiki.top)
    bot = await start_bot(**wiki.settings)
    await bot.run(["docs", "add", wiki.address(wiki.top), "--confirm"])

Each holds a tree of `Leaf`s, which a test may change. `bodies` has the id of every body that was
read, and `writes` that of every edit that was accepted.
"""

import json
import re
from base64 import b64encode, urlsafe_b64decode
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode
from uuid import UUID

from aiohttp import web
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

TOKEN = "made-up-token-0123"
LONG_AGO = datetime(2025, 3, 4, 9, 11, tzinfo=UTC)


@dataclass(eq=False)
class Leaf:
    id: str
    title: str
    body: str | bytes
    parent: "Leaf | None"
    kind: str = "page"
    edited: datetime = LONG_AGO
    version: int = 1
    restricted: bool = False  # by itself
    deleted: bool = False
    unlisted: bool = False  # The search's index misses it.

    def edit(self, body=None, *, title=None, at=None):
        self.body, self.title = self.body if body is None else body, title or self.title
        self.version += 1
        self.edited = at or self.edited + timedelta(days=1)

    @property
    def line(self):
        """From the top down to itself."""
        return [*(self.parent.line if self.parent else ()), self]

    @property
    def exists(self):
        return not any(each.deleted for each in self.line)

    @property
    def time(self):
        return self.edited.strftime("%Y-%m-%dT%H:%M:%S.000Z")


class _Refusal(Exception):
    """A status, the service's code for it, and headers."""


class _Wiki:
    page_size = 100
    top_kind = "page"

    def __init__(self):
        self.leaves, self.bodies, self.writes, self.requests = {}, [], [], []
        self.token = TOKEN
        self.is_open = True  # to the whole team
        self.fault = lambda request: None  # It may give a response in place of the service's.
        self._numbers = count(1001)
        self.top = self.add("Handbook", "", kind=self.top_kind)

    def add(self, title, body="", *, parent=None, **details):
        leaf = Leaf(self._id(next(self._numbers)), title, body, parent, **details)
        self.leaves[leaf.id] = leaf
        return leaf

    def throttle(self, every, seconds=1):
        turns = count(1)
        self.fault = lambda _: None if next(turns) % every else self.throttled(seconds)

    def throttled(self, seconds):
        return self._error(429, "rate_limited", {"Retry-After": str(seconds)})

    async def __aenter__(self):
        app = web.Application(middlewares=[self._guard])
        app.add_routes(self._routes())
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    @web.middleware
    async def _guard(self, request, handler):
        self.requests.append(request)
        try:
            if (answer := self.fault(request)) is None:
                self._admit(request)
                answer = await handler(request)
        except _Refusal as refusal:
            return self._error(*refusal.args)
        return answer if isinstance(answer, web.Response) else web.json_response(answer)

    def _admit(self, request):
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            raise _Refusal(401, "unauthorized")

    def _error(self, status, code, headers=None):
        body = {"object": "error", "status": status, "code": code, "message": code}
        return web.json_response(body, status=status, headers=headers)

    def _id(self, number):
        return str(number)

    def _part(self, leaves, start, asked):
        """One page of a listing, and where the next starts."""
        end = int(start or 0) + min(int(asked), self.page_size)
        return leaves[int(start or 0) : end], str(end) if end < len(leaves) else None


class Notion(_Wiki):
    """A restricted page is no longer shared with the connection. Kinds: page, database, block."""

    most_rows = 10_000

    @property
    def settings(self):
        return {"NOTION_TOKEN": TOKEN, "NOTION_API_URL": self.url}

    def address(self, leaf):
        return f"https://www.notion.so/acme/Some-title-{leaf.id.replace('-', '')}?pvs=4"

    def _id(self, number):
        return str(UUID(int=0x393ABC1E << 96 | number))

    def _routes(self):
        return [
            web.get("/v1/users/me", self._me),
            web.post("/v1/search", self._search),
            web.post("/v1/data_sources/{id}/query", self._query),
            web.get("/v1/pages/{id}/markdown", self._markdown),
            web.patch("/v1/pages/{id}/markdown", self._update),
            web.get("/v1/blocks/{id}", self._block),
            web.get("/v1/{kind:page|database}s/{id}", self._retrieve),
        ]

    def _admit(self, request):
        super()._admit(request)
        if request.headers.get("Notion-Version") != "2026-03-11":
            raise _Refusal(400, "missing_version")

    def _leaf(self, request):
        leaf = self.leaves.get(str(UUID(request.match_info["id"])))
        if not leaf or any(each.restricted for each in leaf.line):
            raise _Refusal(404, "object_not_found")
        return leaf

    def _object(self, leaf):
        above = leaf.parent
        parent = {"type": "workspace", "workspace": True}
        if above:
            parent = {"type": f"{above.kind}_id", f"{above.kind}_id": above.id}
        if above and above.kind == "database":  # Here a database and its source have one id.
            parent |= {"type": "data_source_id", "data_source_id": above.id}
        found = {"object": leaf.kind, "id": leaf.id, "parent": parent, "in_trash": leaf.deleted}
        created = LONG_AGO + timedelta(minutes=UUID(leaf.id).int & 0xFFFFFF)
        found |= {
            "created_time": created.isoformat(),
            "last_edited_time": leaf.time[:17] + "00.000Z",
        }
        if leaf.kind == "database":
            return found | {"data_sources": [{"id": leaf.id, "name": leaf.title}]}
        title = {"type": "title", "title": [{"type": "text", "plain_text": leaf.title}]}
        return found | {"properties": {"Name": title, **getattr(leaf, "properties", {})}}

    def _list(self, leaves, asked, shown):
        if asked.get("page_size", 100) > 100:
            raise _Refusal(400, "validation_error")
        leaves = [e for e in leaves if e.exists and not any(up.restricted for up in e.line)]
        part, following = self._part(
            leaves[: self.most_rows], asked.get("start_cursor"), asked.get("page_size", 100)
        )
        cut = {"request_status": {"type": "incomplete"}} if len(leaves) > self.most_rows else {}
        found = {"object": "list", "results": list(map(shown, part)), "next_cursor": following}
        return found | {"has_more": bool(following)} | ({} if following else cut)

    async def _me(self, request):
        return {"object": "user", "type": "bot", "name": "insightgap"}

    async def _search(self, request):
        def shown(leaf):
            source = {"object": "data_source", "parent": {"database_id": leaf.id}}
            source["id"] = str(UUID(int=UUID(leaf.id).int | 1 << 64))
            return self._object(leaf) | (source if leaf.kind == "database" else {})

        found = [e for e in self.leaves.values() if e.kind != "block" and not e.unlisted]
        return self._list(found[::-1], await request.json(), shown)

    async def _query(self, request):
        asked, source = await request.json(), UUID(request.match_info["id"]).int & ~(1 << 64)
        since = asked.get("filter", {}).get("created_time", {}).get("on_or_after", "")
        rows = [e for e in self.leaves.values() if e.parent and UUID(e.parent.id).int == source]
        rows = [row for row in rows if self._object(row)["created_time"] >= since]
        return self._list(rows, asked, self._object)

    async def _retrieve(self, request):
        if (leaf := self._leaf(request)).kind != request.match_info["kind"]:
            raise _Refusal(400, "validation_error")
        return self._object(leaf)

    async def _block(self, request):
        leaf = self._leaf(request)
        kind = "toggle" if leaf.kind == "block" else f"child_{leaf.kind}"
        return self._object(leaf) | {"object": "block", "type": kind}

    async def _markdown(self, request):
        self.bodies.append((leaf := self._leaf(request)).id)
        return self._page_markdown(leaf)

    def _page_markdown(self, leaf):
        """A block with a body stands for the part of a page that is cut off."""
        below = [each for each in self.leaves.values() if each.parent is leaf and each.exists]
        pages = [each for each in below if each.kind == "page"]
        links = [f'<page url="{self.address(e).partition("?")[0]}">{e.title}</page>' for e in pages]
        cut = [each.id for each in below if each.kind == "block" and each.body]
        markdown = "\n".join(filter(None, [leaf.body, *links]))
        found = {"object": "page_markdown", "id": leaf.id, "markdown": markdown}
        return found | {"truncated": bool(cut), "unknown_block_ids": cut}

    async def _update(self, request):
        """There is no precondition: only the words must match, and just once."""
        leaf, asked = self._leaf(request), await request.json()
        if asked.get("type") != "update_content" or leaf.deleted:
            raise _Refusal(400, "validation_error")
        body = leaf.body
        for update in asked["update_content"]["content_updates"]:
            matches = body.count(update["old_str"])
            if not matches or (matches > 1 and not update.get("replace_all_matches")):
                raise _Refusal(400, "validation_error")
            body = body.replace(update["old_str"], update["new_str"])
        leaf.edit(body)
        self.writes.append(leaf.id)
        return self._page_markdown(leaf)


class Confluence(_Wiki):
    """The Cloud, with one space. Bodies are in the storage format. Kinds: page, folder, draft."""

    base = "/wiki"

    @property
    def settings(self):
        credentials = {"CONFLUENCE_EMAIL": "bot@example.org", "CONFLUENCE_TOKEN": TOKEN}
        return {"CONFLUENCE_URL": self.url, **credentials}

    def address(self, leaf=None):
        space = f"{self.url}/wiki/spaces/ENG"
        return f"{space}/pages/{leaf.id}/Some+title" if leaf else f"{space}/overview"

    def _routes(self):
        return [
            web.get(f"{self.base}/rest/api/user/current", self._me),
            web.get(f"{self.base}/rest/api/content/search", self._search),
            web.get(f"{self.base}/rest/api/content/{{id}}/restriction/byOperation/read", self._who),
            *self._own_routes(),
        ]

    def _own_routes(self):
        return [
            web.get("/wiki/rest/api/space/ENG", self._space),
            web.get("/wiki/api/v2/spaces/77", self._space),
            web.get("/wiki/api/v2/pages/{id}", self._page),
            web.put("/wiki/api/v2/pages/{id}", self._update),
            web.get("/wiki/api/v2/pages/{id}/ancestors", self._ancestors),
        ]

    def _admit(self, request):
        pair = b64encode(f"bot@example.org:{self.token}".encode()).decode()
        if request.headers.get("Authorization") != f"Basic {pair}":
            raise _Refusal(401, "unauthorized")

    def _leaf(self, request):
        leaf = self.leaves.get(request.match_info["id"])
        if not leaf or not leaf.exists or leaf.kind == "draft":
            raise _Refusal(404, "not_found")
        return leaf

    def _read_restriction(self, leaf):
        """It leaves out what is inherited."""
        groups = [{"type": "group", "name": "board"}] * leaf.restricted
        named = {"user": {"results": [], "size": 0}, "group": {"results": groups}}
        return {"operation": "read", "restrictions": named}

    def _content(self, leaf, expand):
        expanded = {
            "version": {"number": leaf.version, "when": leaf.time},
            "space": {"key": "ENG"},
            "ancestors": [{"id": each.id, "type": each.kind} for each in leaf.line[:-1]],
            "restrictions": {"read": self._read_restriction(leaf)},
            "body": {"storage": {"value": leaf.body, "representation": "storage"}},
        }
        asked = {each.partition(".")[0] for each in expand.split(",")}
        if "ancestors.restrictions" in expand and any(e.kind == "draft" for e in leaf.line):
            raise _Refusal(404, "not_found")
        self.bodies += [leaf.id] * ("body" in asked)
        found = {"id": leaf.id, "type": leaf.kind, "status": "current", "title": leaf.title}
        return found | {name: value for name, value in expanded.items() if name in asked}

    async def _me(self, request):
        return {"type": "known", "displayName": "insightgap"}

    async def _space(self, request):
        group = {"name": "confluence-users-acme" if self.is_open else "board"}
        operation = {"operation": "read", "targetType": "space"}
        granted = {"subjects": {"group": {"results": [group]}}, "operation": operation}
        return {"key": "ENG", "permissions": [granted | {"anonymousAccess": False}]}

    async def _search(self, request):
        query = request.query
        cql = query["cql"].removesuffix(" order by created")
        found = [
            e for e in self.leaves.values() if e.exists and e.kind != "draft" and not e.unlisted
        ]
        for clause in cql.split(" and "):
            found = [leaf for leaf in found if self._meets(leaf, clause)]
        part, following = self._part(found, query.get("cursor"), query.get("limit", 25))
        link = f"/rest/api/content/search?{urlencode({**query, 'cursor': following})}"
        results = [self._content(leaf, query.get("expand", "")) for leaf in part]
        return {"results": results, "_links": {"next": link} if following else {}}

    def _meets(self, leaf, clause):
        if clause.startswith("("):
            return any(self._meets(leaf, each) for each in clause[1:-1].split(" or "))
        field, _, value = clause.partition("=")
        if field == "ancestor":
            return value in [each.id for each in leaf.line[:-1]]
        own = {"type": leaf.kind, "space": "ENG", "id": leaf.id, "title": leaf.title}
        if field not in own:
            raise _Refusal(400, "could not parse cql")
        return own[field] == value.strip('"')

    async def _who(self, request):
        return self._read_restriction(self._leaf(request))

    async def _ancestors(self, request):
        return {"results": self._content(self._leaf(request), "ancestors")["ancestors"]}

    async def _page(self, request):
        leaf = self._leaf(request)
        page = self._content(leaf, "body" * (request.query.get("body-format") == "storage"))
        return page | {"spaceId": "77", "version": {"number": leaf.version, "createdAt": leaf.time}}

    async def _update(self, request):
        leaf, asked = self._leaf(request), await request.json()
        body = self._written_body(asked)
        if not (body.get("representation") == "storage" and asked.get("title")):
            raise _Refusal(400, "invalid_request")
        if asked.get("version", {}).get("number") != leaf.version + 1:
            raise _Refusal(409, "conflict")
        leaf.edit(body["value"], title=asked["title"])
        self.writes.append(leaf.id)
        return await self._page(request)

    def _written_body(self, asked):
        return asked.get("body", {}) if {"id", "status"} <= asked.keys() else {}


class DataCenter(Confluence):
    """It has only the first API, shows a wrong token an empty wiki, and may throttle with 403."""

    base = "/confluence"

    @property
    def settings(self):
        return {"CONFLUENCE_URL": self.url + self.base, "CONFLUENCE_TOKEN": TOKEN}

    def address(self, leaf=None):
        place = f"pages/viewpage.action?pageId={leaf.id}" if leaf else "display/ENG"
        return f"{self.url}{self.base}/{place}"

    def throttled(self, seconds):
        return self._error(403, "rate_limited", {"Retry-After": str(seconds)})

    def _own_routes(self):
        return [
            web.get(f"{self.base}/rest/api/space/ENG/permissions", self._space),
            web.get(f"{self.base}/rest/api/content/{{id}}", self._page),
            web.put(f"{self.base}/rest/api/content/{{id}}", self._update),
        ]

    def _is_known(self, request):
        return request.headers.get("Authorization") == f"Bearer {self.token}"

    def _admit(self, request):
        if not (self._is_known(request) or request.path.endswith(("/current", "/search"))):
            raise _Refusal(404, "not_found")

    async def _me(self, request):
        return await super()._me(request) if self._is_known(request) else {"type": "anonymous"}

    async def _search(self, request):
        known = self._is_known(request)
        return await super()._search(request) if known else {"results": [], "_links": {}}

    async def _space(self, request):
        subject = {"type": "group", "name": "confluence-users" if self.is_open else "board"}
        return [{"operation": {"operationKey": "read", "targetType": "space"}, "subject": subject}]

    async def _page(self, request):
        return self._content(self._leaf(request), request.query.get("expand", "version"))

    def _written_body(self, asked):
        return asked.get("body", {}).get("storage", {}) if asked.get("type") == "page" else {}


NATIVE = "application/vnd.google-apps."
_KEY = []  # One for all tests, since it is slow to make.


class Drive(_Wiki):
    """A shared drive. Kinds: page (a text file), folder, document and so on, or a media type."""

    top_kind = "folder"

    async def __aenter__(self):
        await super().__aenter__()
        _KEY[:] = _KEY or [rsa.generate_private_key(65537, 2048)]
        pem = _KEY[0].private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        self._folder = TemporaryDirectory()
        key = {"client_email": "bot@acme.example", "token_uri": f"{self.url}/token"}
        (path := Path(self._folder.name, "key.json")).write_text(
            json.dumps(key | {"type": "service_account", "private_key": pem.decode()})
        )
        self.settings = {"GOOGLE_APPLICATION_CREDENTIALS": str(path), "GOOGLE_API_URL": self.url}
        return self

    async def __aexit__(self, *_):
        self._folder.cleanup()
        await super().__aexit__()

    def address(self, leaf):
        if leaf.kind == "folder":
            return f"https://drive.google.com/drive/u/0/folders/{leaf.id}?usp=sharing"
        return f"https://docs.google.com/document/d/{leaf.id}/edit"

    def throttled(self, seconds):
        return self._error(403, "userRateLimitExceeded")

    def _id(self, number):
        return f"1AbCdEfGhIjKlMnOpQrStUv_{number}"

    def _error(self, status, reason, headers=None):
        body = {"error": {"code": status, "errors": [{"reason": reason}]}}
        return web.json_response(body, status=status, headers=headers)

    def _routes(self):
        return [
            web.post("/token", self._sign_in),
            web.get("/drive/v3/about", self._about),
            web.get("/drive/v3/files", self._list),
            web.get("/drive/v3/files/{id}", self._get),
            web.get("/drive/v3/files/{id}/export", self._export),
            web.get("/drive/v3/files/{id}/permissions", self._permissions),
        ]

    def _admit(self, request):
        if request.path != "/token":
            super()._admit(request)

    async def _sign_in(self, request):
        signed, _, signature = (await request.post())["assertion"].rpartition(".")
        _KEY[0].public_key().verify(
            urlsafe_b64decode(f"{signature}=="),
            signed.encode(),
            padding.PKCS1v15(),
            hashes.SHA256(),
        )
        claims = json.loads(urlsafe_b64decode(signed.split(".")[1] + "=="))
        wanted = claims["aud"] == f"{self.url}/token" and claims["scope"].endswith("drive.readonly")
        if self.token != TOKEN or not wanted:
            raise _Refusal(400, "invalid_grant")
        return {"access_token": TOKEN, "expires_in": 3599, "token_type": "Bearer"}

    def _leaf(self, request):
        leaf = self.leaves.get(request.match_info["id"])
        if not leaf or not (request.query.get("supportsAllDrives") or "export" in request.path):
            raise _Refusal(404, "notFound")
        return leaf

    def _file(self, leaf, fields):
        kind = "text/plain" if leaf.kind == "page" else leaf.kind
        file = {
            "id": leaf.id,
            "name": leaf.title,
            "mimeType": kind if "/" in kind else NATIVE + kind,
            "modifiedTime": leaf.time,
            "trashed": not leaf.exists,
            "driveId": "0Adrive",
            "webViewLink": f"https://drive.google.com/file/d/{leaf.id}/view",
            "inheritedPermissionsDisabled": leaf.restricted,
            "capabilities": {"canDownload": True},
        } | ({"parents": [leaf.parent.id]} if leaf.parent else {})
        return {name: value for name, value in file.items() if name in re.findall(r"\w+", fields)}

    async def _about(self, request):
        return {"user": {"emailAddress": "bot@acme.example"}}

    async def _permissions(self, request):
        self._leaf(request)
        if not self.is_open:
            raise _Refusal(403, "insufficientFilePermissions")
        return {"permissions": [{"id": "1", "type": "domain", "role": "reader"}]}

    async def _list(self, request):
        query = request.query
        if not (asked := re.fullmatch(r"'(.+)' in parents and trashed = false", query["q"])):
            raise _Refusal(400, "invalid")
        found = [e for e in self.leaves.values() if e.parent and e.parent.id == asked[1]]
        found = [e for e in found if e.exists and not e.unlisted]
        found *= query.get("includeItemsFromAllDrives") == "true"
        part, following = self._part(found, query.get("pageToken"), query.get("pageSize", 100))
        files = [self._file(leaf, query["fields"]) for leaf in part]
        more = {"nextPageToken": following} if following else {}
        return {"files": files, "incompleteSearch": False, **more}

    async def _get(self, request):
        file = self._file(leaf := self._leaf(request), request.query.get("fields", "id,mimeType"))
        if request.query.get("alt") != "media":
            return file
        if file["mimeType"].startswith(NATIVE):
            raise _Refusal(403, "fileNotDownloadable")
        return self._body(leaf)

    async def _export(self, request):
        leaf = self._leaf(request)
        formats = {
            "document": "word",
            "spreadsheet": "spreadsheetml",
            "presentation": "presentation",
        }
        if formats.get(leaf.kind, "none") not in request.query["mimeType"]:
            raise _Refusal(400, "badRequest")
        if len(leaf.body) > 10 * 2**20:
            raise _Refusal(403, "exportSizeLimitExceeded")
        return self._body(leaf)

    def _body(self, leaf):
        self.bodies.append(leaf.id)
        return web.Response(body=leaf.body.encode() if isinstance(leaf.body, str) else leaf.body)

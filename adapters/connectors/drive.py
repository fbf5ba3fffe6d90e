"""A folder, a shared drive or one file of Google Drive, read as a service account."""

import json
import re
import time
from pathlib import Path
from urllib.parse import urlencode

from adapters.connectors.api import Api, Json, day_of, not_set_up, own_id, page_id
from adapters.connectors.web import GOOGLE_FILE
from adapters.web.fetcher import call_service
from adapters.web.replies import record_of
from core.base.errors import Problem, keep_secret
from core.base.outside.connectors import DENIED, Changes, Cursor, Page
from core.base.outside.documents import Original
from core.base.outside.web import Pacer

INTERVAL_SECONDS = 0.05
_SETTING = "GOOGLE_APPLICATION_CREDENTIALS"
_ADDRESS = re.compile(
    r"https://drive\.google\.com/(?:drive/(?:u/\d+/)?folders/|file/(?:u/\d+/)?d/|open\?id=)([\w-]+)"
)
_NATIVE = "application/vnd.google-apps."
_FOLDER = f"{_NATIVE}folder"
_OFFICE = "application/vnd.openxmlformats-officedocument."
_EXPORTS = {  # As CSV, a workbook would lose all but its first sheet.
    f"{_NATIVE}document": f"{_OFFICE}wordprocessingml.document",
    f"{_NATIVE}spreadsheet": f"{_OFFICE}spreadsheetml.sheet",
    f"{_NATIVE}presentation": f"{_OFFICE}presentationml.presentation",
}
_NO_TEXT = (_NATIVE, "image/", "video/", "audio/")
_FIELDS = (
    "id,name,mimeType,modifiedTime,trashed,parents,driveId,webViewLink,permissionIds,"
    "inheritedPermissionsDisabled,capabilities/canDownload"
)


class Drive:
    kind = "drive"

    def __init__(self, key_file: Path | None, url: str | None, pacer: Pacer | None) -> None:
        self._key_file = key_file
        self._token, self._renew_at = "", 0.0
        self.api = Api(
            name="Google Drive",
            url=(url or "https://www.googleapis.com").rstrip("/") + "/drive/v3",
            setting=_SETTING,
            how_to_share="Share it with the service account's address, which doctor shows.",
            headers=self._headers,
            pacer=pacer,
            interval_seconds=INTERVAL_SECONDS,
        )

    def connect(self, written: str, *, credentials: bool) -> "DriveFiles | None":
        if found := _ADDRESS.match(written):
            address = f"https://drive.google.com/open?id={found[1]}"
            return DriveFiles(self.api.allowed(credentials), address, found[1])
        # Otherwise the web's connector reads those that anyone may open.
        if credentials and self._key_file and (found := GOOGLE_FILE.match(written)):
            return DriveFiles(self.api, found[1] + found[3], found[3].removeprefix("/d/"))
        return None

    async def check(self) -> str:
        if not (about := await self.api.if_shown("/about", fields="user")):
            cause = "Google knows the service account, but keeps it out of Drive."
            raise Problem(DENIED, cause, "Enable the Google Drive API in the account's project.")
        return f"It reads what is shared with {about['user']['emailAddress']}."

    async def _headers(self) -> dict[str, str]:
        if time.time() >= self._renew_at:
            url, assertion = self._assertion()
            grant = "urn:ietf:params:oauth:grant-type:jwt-bearer"
            reply = await call_service(
                "Google",
                url,
                headers={"Content-Type": "application/x-www-form-urlencoded"},
                data=urlencode({"grant_type": grant, "assertion": assertion}).encode(),
            )
            if reply.status in (400, 401, 403):
                remedy = f"Check this machine's clock, or put a new key in {_SETTING}."
                raise Problem(DENIED, "Google does not accept the service account's key.", remedy)
            reply.require_success("Google")
            granted = record_of(reply.json())
            self._token = granted.get("access_token", "")
            self._renew_at = time.time() + granted.get("expires_in", 0) / 2
            keep_secret([self._token])
        return {"Authorization": f"Bearer {self._token}"}

    def _assertion(self) -> tuple[str, str]:
        """Where to sign in, and a signed request for an hour's reading."""
        import jwt  # Slow to load.

        if not self._key_file:
            raise not_set_up("Google Drive", _SETTING)
        now, scope = int(time.time()), "https://www.googleapis.com/auth/drive.readonly"
        try:
            key = json.loads(self._key_file.read_bytes())
            claims = {"iss": key["client_email"], "aud": key["token_uri"], "scope": scope}
            claims |= {"iat": now, "exp": now + 3600}
            return key["token_uri"], jwt.encode(claims, key["private_key"], "RS256")
        except (OSError, ValueError, KeyError, TypeError, AttributeError, jwt.PyJWTError):
            cause = f"{self._key_file} cannot be read as a service account's key."
            raise Problem("bad_setting", cause, f"Point {_SETTING} at its JSON file.") from None


class DriveFiles:
    """Folders are walked. The feed of changes is silent on the files of one that moves or closes."""

    kind = Drive.kind
    hourly = True

    def __init__(self, api: Api, address: str, root: str) -> None:
        self.api, self.address, self._root = api, address, root

    async def is_open(self) -> bool:
        await self._file(self._root)
        path = f"/files/{self._root}/permissions"  # Shown only to those who may share it.
        granted = await self.api.if_shown(path, supportsAllDrives="true") or {}
        return any(each["type"] in ("anyone", "domain") for each in granted.get("permissions", ()))

    async def changes(self, cursor: Cursor | None) -> Changes:
        if not cursor:
            top = await self._file(self._root)
            if top["mimeType"] != _FOLDER:
                return Changes(pages=[self._page(top, _is_closed(top, top))])
            cursor = {"top": top, "folders": [[self._root, False]], "query": {}}
        top, ((folder, closed), *waiting) = cursor["top"], cursor["folders"]
        drive = {"corpora": "drive", "driveId": top["driveId"]} if "driveId" in top else {}
        found = await self.api.listing(
            "/files",
            q=f"'{folder}' in parents and trashed = false",
            fields=f"nextPageToken,incompleteSearch,files({_FIELDS})",
            pageSize=1000,
            supportsAllDrives="true",
            includeItemsFromAllDrives="true",
            **drive | cursor["query"],
        )
        pages = []
        for file in found["files"]:
            restricted = closed or _is_closed(file, top)
            if file["mimeType"] == _FOLDER:
                waiting.append([file["id"], restricted])
            elif file["mimeType"] in _EXPORTS or not file["mimeType"].startswith(_NO_TEXT):
                pages.append(self._page(file, restricted))
        query = {"pageToken": found["nextPageToken"]} if found.get("nextPageToken") else {}
        folders = [[folder, closed], *waiting] if query else waiting
        return Changes(
            pages=pages,
            cursor={"top": top, "folders": folders, "query": query} if folders else None,
            note="Google Drive listed only part of a folder."
            * found.get("incompleteSearch", False),
        )

    async def find(self, id: str) -> Page:
        line = [await self._file(own_id(id))]
        while line[-1]["id"] != self._root:
            if not line[-1].get("parents"):
                raise self.api.gone()
            line.append(await self._file(line[-1]["parents"][0]))
        return self._page(line[0], any(_is_closed(each, line[-1]) for each in line))

    async def read(self, id: str) -> Original:
        file = await self._file(own_id(id))
        if export := _EXPORTS.get(file["mimeType"]):
            reply = await self.api.ask(f"/files/{file['id']}/export", mimeType=export)
        else:
            reply = await self.api.ask(
                f"/files/{file['id']}", alt="media", supportsAllDrives="true"
            )
        return Original(
            name=id,
            title=file["name"],
            content=reply.body,
            media_type=export or file["mimeType"],
            url=file["webViewLink"],
            version=self._page(file, False).version,
            edited=day_of(file["modifiedTime"]),
        )

    async def _file(self, file_id: str) -> Json:
        file: Json = await self.api.json(
            f"/files/{file_id}", fields=_FIELDS, supportsAllDrives="true"
        )
        if file.get("trashed"):
            raise self.api.gone()
        return file

    def _page(self, file: Json, restricted: bool) -> Page:
        version = f"{file['modifiedTime']} {file['name']}"
        return Page(id=page_id(self.address, file["id"]), version=version, restricted=restricted)


def _is_closed(file: Json, top: Json) -> bool:
    """Whether some who may read the linked folder may not read this, or not take its text away."""
    if file["mimeType"] != _FOLDER and not file.get("capabilities", {}).get("canDownload", True):
        return True
    readers = set(top.get("permissionIds", ()))
    limited = file.get("inheritedPermissionsDisabled") and file["id"] != top["id"]
    return bool(limited or readers.difference(file.get("permissionIds", readers)))

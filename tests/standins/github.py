"""One repository of GitHub on loopback, with what it takes to read it and to open a pull request.

Its leaves are the files of the branch main, by their titles. `writes` has each commit's file.
"""

import hashlib
from base64 import b64decode

from aiohttp import web

from tests.standins.wikis import _Refusal, _Wiki

REPOSITORY = "/repos/acme/wiki"


def sha_of(text):
    return hashlib.sha1(b"blob %d\0%b" % (len(text.encode()), text.encode())).hexdigest()


class Repository(_Wiki):
    top_kind = "folder"
    settings = {}  # noqa: RUF012

    def __init__(self):
        super().__init__()
        self.pulls, self._commits, self._branches = [], {}, {}

    def address(self, leaf):
        return "https://github.com/acme/wiki"

    def merge(self, pull):
        pull["state"] = "closed"
        for leaf in self._leaves():
            leaf.edit(self._branches[pull["head"]][f"docs/{leaf.title}.md"])

    def _leaves(self):
        return [leaf for leaf in self.leaves.values() if leaf.kind == "page"]

    def _files(self, ref="main"):
        main = {f"docs/{leaf.title}.md": leaf.body for leaf in self._leaves()}
        if (files := {"main": main, **self._commits, **self._branches}.get(ref)) is None:
            raise _Refusal(404, "Not Found")
        return files

    def _routes(self):
        return [
            web.get(REPOSITORY, self._about),
            web.get(f"{REPOSITORY}/git/trees/HEAD", self._tree),
            web.get(f"{REPOSITORY}/git/blobs/{{sha}}", self._blob),
            web.get(f"{REPOSITORY}/git/ref/heads/main", self._head),
            web.post(f"{REPOSITORY}/git/refs", self._branch),
            web.get(f"{REPOSITORY}/contents/{{path:.+}}", self._file),
            web.put(f"{REPOSITORY}/contents/{{path:.+}}", self._commit),
            web.get(f"{REPOSITORY}/pulls", self._list),
            web.post(f"{REPOSITORY}/pulls", self._open),
        ]

    async def _about(self, request):
        return {"private": True, "default_branch": "main"}

    async def _tree(self, request):
        files = self._files().items()
        return {"tree": [{"path": p, "type": "blob", "sha": sha_of(text)} for p, text in files]}

    async def _blob(self, request):
        texts = {sha_of(text): text for text in self._files().values()}
        return web.Response(body=texts[request.match_info["sha"]].encode())

    async def _head(self, request):
        self._commits[sha := sha_of(repr(self._files()))] = self._files()
        return {"ref": "refs/heads/main", "object": {"type": "commit", "sha": sha}}

    async def _branch(self, request):
        asked = await request.json()
        name = asked["ref"].removeprefix("refs/heads/")
        if name in (asked["ref"], "main", *self._branches) or asked["sha"] not in self._commits:
            raise _Refusal(422, "Reference already exists")
        self._branches[name] = dict(self._commits[asked["sha"]])
        return web.json_response({"ref": asked["ref"]}, status=201)

    async def _file(self, request):
        files = self._files(request.query.get("ref", "main"))
        return {"type": "file", "sha": sha_of(files[request.match_info["path"]])}

    async def _commit(self, request):
        asked, path = await request.json(), request.match_info["path"]
        if asked.get("branch", "main") == "main":
            raise _Refusal(409, "Changes must be made through a pull request.")
        if not (asked.get("message") and asked.get("sha")):
            raise _Refusal(422, "Invalid request.")
        if asked["sha"] != sha_of((files := self._files(asked["branch"]))[path]):
            raise _Refusal(409, f"{path} does not match {asked['sha']}")
        files[path] = b64decode(asked["content"]).decode()
        self.writes.append(path)
        return {"content": {"sha": sha_of(files[path])}}

    def _open_from(self, head):
        return [p for p in self.pulls if p["state"] == "open" and f"acme:{p['head']}" == head]

    async def _list(self, request):
        return self._open_from(request.query["head"])

    async def _open(self, request):
        asked = await request.json()
        if self._files(asked["head"]) == self._files(asked["base"]):
            raise _Refusal(422, "No commits between the branches")
        if self._open_from(f"acme:{asked['head']}"):
            raise _Refusal(422, "A pull request already exists")
        url = f"https://github.com/acme/wiki/pull/{len(self.pulls) + 1}"
        self.pulls.append(asked | {"state": "open", "html_url": url})
        return web.json_response(self.pulls[-1], status=201)

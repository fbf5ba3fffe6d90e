import pytest

from adapters.connectors.github import GitHub
from adapters.connectors.registry import Registry
from adapters.connectors.web import Web
from core.base.errors import Problem
from core.base.outside.connectors import GONE
from core.base.outside.documents import MAX_FILE_BYTES, LeftOut, Original, Refused
from tests.adapters.files.samples import zip_of
from tests.standins.web import Site


async def gathered(documents, written, local_files=False):
    return [found async for found in documents.gather(written, local_files=local_files)]


async def unpacked(documents, name, content):
    return [found async for found in documents.unpack(Original(name=name, content=content))]


async def test_a_notion_export_gives_its_pages_under_plain_names(documents):
    pages = {f"Wiki {'a' * 32}/Plan {digit * 32}.md": digit for digit in "12"}
    part = zip_of({**pages, "__MACOSX/._x": "", "Wiki/logo.png": ""})
    found = await unpacked(documents, "notion.zip", zip_of({"Export-1-Part-1.zip": part}))
    assert [each.name for each in found] == ["Wiki/logo.png", "Wiki/Plan.md", "Wiki/Plan (2).md"]
    assert [type(each) for each in found] == [LeftOut, Original, Original]


async def test_an_oversized_or_deeply_nested_member_does_not_stop_the_rest(documents):
    deep = zip_of({"b.zip": zip_of({"c.zip": zip_of({"d.txt": "deep"})})})
    archive = zip_of({"big.txt": bytes(MAX_FILE_BYTES + 1), "a.zip": deep, "fine.txt": "Fine"})
    big, nested, fine = await unpacked(documents, "all.zip", archive)
    assert (big.problem.code, nested.problem.code, fine.content) == (
        "too_large",
        "too_large",
        b"Fine",
    )


async def test_json_lines_are_one_document_each(documents):
    content = b'{"id": "a.py", "title": "Logs", "text": "Kept 180 days."}\n{broken\n'
    record, broken = await unpacked(documents, "corpus.jsonl", content)
    parsed = await documents.parse(record.name, record.content, record.media_type)
    assert (record.name, parsed.title, parsed.blocks[0].text) == (
        "a.py",
        "Logs",
        "Kept 180 days.",
    )
    assert isinstance(broken, Refused)


async def test_a_folder_is_read_only_from_the_command_line(documents, tmp_path):
    (tmp_path / "ops").mkdir()
    (tmp_path / "ops/a.md").write_text("A")
    (tmp_path / ".hidden").write_text("B")
    assert [each.name for each in await gathered(documents, str(tmp_path), True)] == ["ops/a.md"]
    with pytest.raises(Problem, match="not a link"):
        await gathered(documents, str(tmp_path))


async def test_an_address_has_one_spelling(fetcher):
    link = Registry(GitHub(fetcher), Web(fetcher)).link_of
    assert link("HTTPS://Example.org:443/café a#top") == link("https://example.org/caf%c3%a9%20%61")
    assert link("https://example.org/a%2Fb") != link("https://example.org/a/b")
    assert link("github:Acme/wiki/docs/") == link("https://github.com/acme/wiki/tree/HEAD/docs")
    assert link("notes.md") is None


async def test_a_deleted_page_is_told_from_a_failing_or_private_one(fetcher):
    async with Site() as site:
        site.serve("/login", "<html>Welcome</html>")
        for url, code in [
            (site.serve("/old", status=410), GONE),
            (site.serve("/down", status=500), "http_error"),
            (site.serve("/private", status=302, headers={"Location": "/login"}), "sign_in_page"),
        ]:
            with pytest.raises(Problem) as failure:
                await Web(fetcher, url).read(url)
            assert failure.value.code == code


async def test_a_github_folder_holds_only_its_own_files(fetcher):
    tree = [{"path": path, "type": "blob", "sha": "s1"} for path in ("docs/a.md", "docs2/b.md")]
    async with Site() as site:
        site.serve("/repos/acme/wiki/git/trees/HEAD", {"tree": tree})
        site.serve("/repos/acme/wiki/git/blobs/s1", "Text")
        github = GitHub(fetcher, "made-up", site.url())
        folder = github.connect("github:acme/wiki/docs", credentials=True)
        (page,) = (await folder.changes(None)).pages
        file = await folder.read(page.id)
    assert (file.url, file.content) == ("https://github.com/acme/wiki/blob/HEAD/docs/a.md", b"Text")
    assert site.visits[-1].headers["Authorization"] == "Bearer made-up"


@pytest.mark.parametrize(
    ("status", "message", "said"),
    [
        (401, "Bad credentials", "renew or unset GITHUB_TOKEN"),
        (403, "You have exceeded a secondary rate limit.", "fewer requests"),
        (409, "Git Repository is empty.", "no commits"),
    ],
)
async def test_githubs_refusals_are_told_apart(fetcher, status, message, said):
    async with Site() as site:
        site.serve("/repos/acme/wiki/git/trees/HEAD", {"message": message}, status=status)
        with pytest.raises(Problem, match=said):
            github = GitHub(fetcher, "made-up", site.url())
            await github.connect("github:acme/wiki", credentials=True).changes(None)

import json
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import urljoin

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.sources.entries import MAX_ENTRIES, MAX_TEXT_CHARACTERS
from adapters.sources.formats import parse
from core.base.errors import Problem
from core.base.outside.sources import Subscriptions, Unchanged
from core.base.text.plain import clean, one_line
from tests.standins.web import rss

CAFE = "Café prices rise – “sharply”"
FEED = rss([{"title": CAFE, "link": "https://example.org/1?a=1&b=2", "description": "Um 5 €."}])
OPML = """<?xml version="1.0" encoding="utf-8"?>
<opml version="2.0"><head><title/></head><body><outline text="Folder">
<outline text="Café &amp; code" xmlUrl="https://example.org/feed?a=1&copy=2"/>
</outline></body></opml>"""

RESAVED = {
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "windows-1252 that claims utf-8": lambda text: text.encode("cp1252"),
    "windows-1252 that claims latin-1": lambda t: t.replace("utf-8", "latin-1").encode("cp1252"),
    "utf-8 that claims latin-1": lambda text: text.replace("utf-8", "iso-8859-1"),
    "an encoding that does not exist": lambda t: t.replace("utf-8", "zlib").encode("cp1252"),
    "windows line ends": lambda text: text.replace("\n", "\r\n"),
    "a server's warning first": lambda text: f"\n<br /><b>Warning</b>: line 3\n{text}",
    "a cache's note last": lambda text: f"{text}\n<!-- cached --><script>1</script>\0\0",
    "html entities": lambda text: text.replace("é", "&eacute;"),
    "bare ampersands": lambda text: text.replace("&amp;", "&"),
    "control codes": lambda text: text.replace("Caf", "C\x1ba&#0008;f"),
}


def raw_rss(item):
    return f'<rss version="2.0"><channel><title>Raw</title><item>{item}</item></channel></rss>'


def atom(entry, feed="", attributes=""):
    start = f'<feed xmlns="http://www.w3.org/2005/Atom" {attributes}><title>Atom</title>'
    return f"{start}{feed}<entry>{entry}</entry></feed>"


async def test_every_real_feed_gives_the_entries_of_its_manifest(shared, read, refusal):
    folder = shared / "data/feeds"
    for row in map(json.loads, (folder / "manifest.jsonl").read_text("utf-8").splitlines()):
        if not row["entries"]:
            assert (await refusal(folder / row["file"])).code == "truncated_feed"
            continue
        found = await read(folder / row["file"])
        if isinstance(found, Subscriptions):
            entries = found.feeds
        else:
            entries = [(entry.url, entry.title or None) for entry in found.entries]
        link = row["first_link"] and urljoin("https://example.com/", row["first_link"])
        assert (len(entries), entries[0]) == (row["entries"], (link, row["first_title"])), row


@pytest.mark.parametrize("way", RESAVED)
async def test_a_feed_reads_the_same_however_it_was_saved(read, saved, way):
    (entry,) = (await read(saved(RESAVED[way](FEED)))).entries

    assert (entry.title, entry.url, entry.text) == (
        CAFE,
        "https://example.org/1?a=1&b=2",
        "Um 5 €.",
    )


@pytest.mark.parametrize("way", RESAVED)
async def test_an_opml_file_reads_the_same_however_it_was_saved(read, saved, way):
    found = await read(saved(RESAVED[way](OPML), "list.txt"))

    assert found.feeds == (("https://example.org/feed?a=1&copy=2", "Café & code"),)


async def test_the_servers_charset_counts_when_the_feed_names_none(read, site):
    body = raw_rss("<title>Да</title>").encode("koi8-r")
    url = site.serve("/feed", body, headers={"Content-Type": "text/xml; charset=KOI8-R"})

    assert (await read(url)).entries[0].title == "Да"


@pytest.mark.parametrize("title", ["Vec<T>", "Patch now @everyone <!channel> <@&42>", "a < b & c"])
@pytest.mark.parametrize(
    "write",
    [
        lambda title: rss([{"title": title}]),
        lambda title: raw_rss(f"<title>{title}</title>"),
        lambda title: raw_rss(f"<title><![CDATA[{title}]]></title>"),
        lambda title: raw_rss(f"<title>{title}</title><undeclared:prefix/><open>"),
        lambda title: atom(f'<title type="html"><![CDATA[{title}]]></title>'),
        lambda title: json.dumps({"title": "JSON", "items": [{"title": title}]}),
    ],
    ids=["escaped", "raw", "cdata", "ill-formed", "html", "json"],
)
async def test_titles_that_look_like_markup_stay_as_written(read, saved, write, title):
    assert (await read(saved(write(title)))).entries[0].title == title


async def test_markup_that_was_not_escaped_is_read_as_if_it_were(read, saved):
    item = "<description>Use Vec<T>.<br>If a<b, <i>stop</i>.</description><guid>1</guid>"

    (entry,) = (await read(saved(raw_rss(item)))).entries

    assert (entry.text, entry.guid) == ("Use Vec<T>.\n\nIf a<b, stop.", "1")


async def test_an_endless_author_does_not_hang_the_reader(read, saved):
    item = f"<author>{'a' * 1_000_000}</author><title>Hello</title>"

    assert (await read(saved(raw_rss(item)))).entries[0].title == "Hello"


async def test_html_becomes_paragraphs_and_the_fullest_text_is_taken(read, saved):
    content = (
        "<h2>News</h2><p>It is <b>fast</b>\nand uses <code>Vec&lt;T&gt;</code>.</p>"
        '<script>track()</script><p>The post <a href="/">News</a> appeared first on Blog.</p>'
    )
    entry = f'<summary>It is…</summary><content type="html"><![CDATA[{content}]]></content>'

    assert (await read(saved(atom(entry)))).entries[0].text == "News\n\nIt is fast and uses Vec<T>."


@pytest.mark.parametrize(
    "link", ["javascript:alert(1)", " JaVa\tScript:alert(1)", "file:///a", "data:,x", "http://["]
)
async def test_a_link_that_is_not_to_the_web_is_dropped_and_its_item_kept(read, saved, link):
    (entry,) = (await read(saved(rss([{"title": "Patch", "link": link}])))).entries

    assert (entry.title, entry.url) == ("Patch", None)


@pytest.mark.parametrize(
    ("feed", "attributes", "expected"),
    [
        ("", 'xml:base="https://base.example/x/"', "https://base.example/x/post"),
        ('<link href="https://site.example/blog/"/>', "", "https://site.example/blog/post"),
        ('<link href="/"/>', "", "/feeds/post"),
        ("", "", "/feeds/post"),
    ],
)
async def test_relative_links_are_resolved(read, site, feed, attributes, expected):
    url = site.serve("/feeds/all", atom('<link href="post"/>', feed, attributes))

    assert (await read(url)).entries[0].url == urljoin(url, expected)


async def test_items_that_share_a_guid_are_all_kept_with_their_links_untouched(read, site):
    links = [f"https://example.org/{n}?utm_source=rss" for n in range(3)]
    items = [{"guid": "post", "link": link, "title": link} for link in links]

    found = await read(site.serve("/feed", rss([*items, {"guid": "post", "title": "No link"}])))

    assert [(entry.guid, entry.url) for entry in found.entries] == [
        ("post", link) for link in [*links, None]
    ]


async def test_an_item_without_a_link_uses_its_permalink_or_its_enclosure(read, saved):
    permalink = raw_rss("<guid>https://example.org/1</guid>")
    episode = raw_rss('<enclosure url="https://example.org/1.mp3" type="audio/mpeg"/>')

    assert (await read(saved(permalink))).entries[0].url == "https://example.org/1"
    assert (await read(saved(episode))).entries[0].url == "https://example.org/1.mp3"


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("Wed, 16 Nov 2022 01:30:00 +0100", datetime(2022, 11, 16, 0, 30, tzinfo=UTC)),
        ("mer, 16 nov 2022 01:30:00 GMT+01:00", datetime(2022, 11, 16, 0, 30, tzinfo=UTC)),
        ("Tue, 15 Nov 2022 19:30:00 EST", datetime(2022, 11, 16, 0, 30, tzinfo=UTC)),
        ("2022-11-16T09:30:00+09:00", datetime(2022, 11, 16, 0, 30, tzinfo=UTC)),
        *(
            (written, datetime(2026, 11, 2, 8, tzinfo=UTC))
            for written in (
                "Mon, 02 Nov 2026 15:00:00 GMT+7",
                "Mon, 02 Nov 2026 09:00:00 CET",
                "Mon, 02 Nov 2026 19:00:00 AEDT",
                "Mon, 02 Nov 2026 13:30:00 +0530 (IST)",
                "Mon Nov 2 09:00:00 CET 2026",
                "Nov 2, 2026 5:00 PM JST",
                "2026/11/02 09:00 Europe/Berlin",
                "2026-11-02T08:00:00.000Z",
            )
        ),
        ("2022-1-6 0:30:00", datetime(2022, 1, 6, 0, 30, tzinfo=UTC)),
        ("November 16, 2022", datetime(2022, 11, 16, tzinfo=UTC)),
        ("2099-01-01", datetime(2099, 1, 1, tzinfo=UTC)),
        ("Mon, 01 Jan 0001 00:00:00 +0000", None),
        ("Thu, 01 Jan 1970 00:00:00 GMT", None),
        ("01/02/2024", None),
        ("soon", None),
        ("", None),
    ],
)
async def test_dates_are_read_as_claimed_or_not_at_all(read, saved, written, expected):
    found = await read(saved(rss([{"title": "Dated", "pubDate": written}])))

    assert found.entries[0].published == expected


async def test_a_zone_that_may_be_one_of_several_is_named(read, saved):
    found = await read(saved(rss([{"title": "Dated", "pubDate": "2 Nov 2026 13:30 IST"}])))

    assert found.notes == ("Times in IST were read as UTC: that zone is not clear.",)


async def test_entities_are_neither_expanded_nor_fetched(read, saved, site):
    secret = saved("the secret", "secret.txt")
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">\n' for n in range(9))
    doctype = (
        f'<!DOCTYPE rss SYSTEM "{site.url("/dtd")}" [\n<!ENTITY e0 "ha">\n{laughs}'
        f'<!ENTITY file SYSTEM "{secret.as_uri()}">]>\n'
    )

    found = await read(saved(doctype + raw_rss("<title>&e0; &e9; &file;</title>")))

    assert found.entries[0].title == "&e0; &e9; &file;"
    assert site.visits == []


async def test_a_feed_that_is_cut_off_says_where(refusal, saved):
    whole = rss([{"title": f"Item {n}"} for n in range(3)])

    early = await refusal(saved(whole[: whole.index("Item 0")]))
    late = await refusal(saved(whole[: whole.index("Item 2")]))
    cut_json = await refusal(saved('{"version": "https://jsonfeed.org/version/1", "items": [{"id'))
    cut_opml = await refusal(saved(OPML[:-20]))

    assert early.cause == "The feed is cut off before its first item."
    assert late.cause == "The feed is cut off after 2 items."
    assert "cut off" in cut_json.cause
    assert cut_opml.cause == "The OPML file is cut off after 1 item."


@pytest.mark.parametrize(
    "content", ["<html><body>Hi</body></html>", '{"error": 1}', "[1]", "a,b\n1,2", b"\x89PNG\xff\0"]
)
async def test_a_file_that_is_no_feed_says_so(refusal, saved, content):
    assert (await refusal(saved(content))).cause == "feed.xml is not a feed or a changelog."


async def test_an_empty_feed_is_no_error_but_an_empty_file_is(read, refusal, saved):
    assert (await read(saved(rss([])))).entries == ()
    assert "empty" in (await refusal(saved(" \n"))).cause


async def test_a_missing_file_and_a_folder_say_so(refusal, tmp_path):
    assert (await refusal(tmp_path / "gone.xml")).cause == "There is no file gone.xml."
    assert "is not a file" in (await refusal(tmp_path)).cause


async def test_a_file_is_read_again_only_when_it_changed(read, saved):
    path = saved(FEED, "my feed #1 100%.xml")
    first = await read(path)

    assert first.address == path.resolve().as_uri()
    assert await read(first.address, first.cursor) == Unchanged()
    path.write_text(rss([{"title": "New"}]))
    assert (await read(first.address, first.cursor)).entries[0].title == "New"


async def test_a_huge_feed_is_read_up_to_the_limits_and_says_so(read, saved):
    items = [{"description": "word " * 10_000}] + [{"title": n} for n in range(MAX_ENTRIES)]

    found = await read(saved(rss(items)))

    assert len(found.entries) == MAX_ENTRIES
    assert found.notes == ("Only the first 5,000 items were read.",)
    assert MAX_TEXT_CHARACTERS - 10 < len(found.entries[0].text) <= MAX_TEXT_CHARACTERS


async def test_a_flood_of_tags_is_refused(refusal, saved):
    assert (await refusal(saved(raw_rss("<a/>" * 1_000_000)))).code == "too_large"


async def test_a_json_feed_with_fields_of_the_wrong_kind_gives_what_it_can(read, saved):
    items = [None, {"id": 7, "title": ["x"], "url": {}, "content_text": "A\0\ud800 <b>", "date": 1}]

    (entry,) = (await read(saved(json.dumps({"title": None, "items": items})))).entries

    assert (entry.guid, entry.title, entry.url, entry.text) == ("7", "", None, "A <b>")


async def test_an_opml_list_passes_on_only_web_addresses_and_names_the_rest(read, site):
    outlines = {
        "Blog": "feed://Example.org/rss",
        "Again": "http://example.org/rss",
        "Disk": "file:///etc/hostname",
        "Path": "/etc/hostname",
        "Paid": "search:anything",
    }
    body = "".join(f'<outline text="{name}" xmlUrl="{url}"/>' for name, url in outlines.items())

    found = await read(site.serve("/list", f"<opml><body>{body}</body></opml>"))

    assert found.feeds == (("http://example.org/rss", "Blog"),)
    assert found.notes == ("Left out 3 entries with no http(s) feed: Disk, Path, Paid.",)


async def test_an_outline_without_feeds_is_an_error(refusal, saved):
    problem = await refusal(saved('<opml><body><outline text="Buy milk"/></body></opml>'))

    assert problem.code == "empty_list"


PIECES = st.sampled_from(
    [
        *("<item>", "</item>", "<entry>", "</entry>", "<title>", "</title>", "<link>", "</link>"),
        *("<description>", "</description>", '<content type="xhtml">', "</content>", "<guid>"),
        *('<link href="//[x"/>', '<outline xmlUrl="http://a.example/">', "</outline>", "<image>"),
        *("<![CDATA[", "]]>", "<!--", "-->", "<![", "<?", "<", ">", "&", "&#xD800;", "&#99999999;"),
        *("&amp;#0;", "<pubDate>", "</pubDate>", "<author>", "</name>", "\0", "http://a.example/"),
    ]
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.sampled_from(["rss", "feed", "opml"]), st.lists(PIECES | st.text(max_size=5), max_size=20)
)
async def test_any_jumble_gives_clean_entries_or_a_problem(root, pieces):
    with suppress(Problem):
        found = await parse(f"<{root}>{''.join(pieces)}</{root}>".encode())
        for entry in getattr(found, "entries", ()):
            assert (entry.title, entry.text) == (one_line(entry.title), clean(entry.text))
            assert entry.url is None or entry.url.startswith("http")

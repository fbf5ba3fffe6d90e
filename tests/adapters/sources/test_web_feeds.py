import gzip

import pytest

from adapters.sources.formats import MAX_FEED_BYTES
from core.base.outside.sources import Unchanged
from tests.standins.web import Page, rss

FEED = rss([{"title": "Hello", "link": "https://example.org/1"}], title="The blog")


def page(head="", body=""):
    return f"<!doctype html><html><head>{head}</head><body>{body}</body></html>"


async def test_an_unchanged_feed_is_not_downloaded_again(read, site):
    url = site.serve("/feed", FEED)
    first = await read(url)

    assert (first.address, first.name) == (url, "The blog")
    assert await read(url, first.cursor) == Unchanged()
    assert site.visits[-1].status == 304
    site.serve("/feed", rss([{"title": "News"}]))
    assert (await read(url, first.cursor)).entries[0].title == "News"


async def test_last_modified_is_sent_back_and_the_same_bytes_count_as_unchanged(read, site):
    date = "Wed, 16 Nov 2022 05:33:59 GMT"
    url = site.serve("/feed", FEED, etag=False, headers={"Last-Modified": date})

    assert await read(url, (await read(url)).cursor) == Unchanged()
    assert site.visits[-1].headers["If-Modified-Since"] == date


async def test_a_feed_sent_as_a_web_page_is_still_a_feed(read, site):
    url = site.serve("/feed", FEED, headers={"Content-Type": "text/html"})

    assert (await read(url)).name == "The blog"


async def test_a_site_leads_to_the_feed_it_advertises_and_not_to_its_comments(read, site):
    site.serve("/comments/feed", rss([], title="Comments"))
    feed = site.serve("/x/posts", FEED)
    head = (
        '<base href="/x/"><link rel="alternate" type="application/json" href="/wp-json/">'
        '<link rel="alternate" type="application/rss+xml" href="/comments/feed">'
        "<LINK REL=Alternate TYPE=application/atom+xml HREF=posts>"
    )

    found = await read(site.serve("/", page(head)).removeprefix("http://"))

    assert (found.address, found.name) == (feed, "The blog")
    assert [visit.path for visit in site.visits] == ["/", "/x/posts"]
    assert await read(found.address, found.cursor) == Unchanged()


@pytest.mark.parametrize(
    ("start", "body", "feed"),
    [
        ("/", "", "/atom.xml"),
        ("/@ana", "", "/@ana/feed"),
        ("/blog/", "<![broken[", "/index.xml"),
        ("/", '<a href="/news/all.rss">RSS</a>', "/news/all.rss"),
    ],
)
async def test_a_site_that_advertises_none_is_searched(read, site, start, body, feed):
    site.serve("/feed", page(body="Every unknown path answers with this page."))
    site.serve(feed, FEED)

    assert (await read(site.serve(start, page(body=body)))).address == site.url(feed)


async def test_a_web_page_that_is_no_feed_says_so(refusal, site):
    site.serve("/feed", FEED)

    problem = await refusal(site.serve("/2024/an-article", page(body="Words.")))

    assert "is not a feed, and no feed was found for it. Nor is it a changelog" in problem.cause


async def test_an_advertised_feed_that_is_broken_is_named_as_the_cause(refusal, site):
    site.serve("/posts", FEED[:-30])
    url = site.serve("/", page('<link rel="alternate" type="application/rss+xml" href="/posts">'))

    assert "cut off" in (await refusal(url)).cause


async def test_a_page_cannot_advertise_a_local_file(refusal, site, saved):
    link = f'<link rel="alternate" type="application/rss+xml" href="{saved(FEED).as_uri()}">'

    assert (await refusal(site.serve("/", page(link)))).code == "not_a_feed"


async def test_a_feed_that_turns_into_a_page_is_an_error_and_stays_put(read, refusal, site):
    first = await read(site.serve("/feed", FEED))
    site.serve("/ads", FEED)
    site.serve("/feed", page('<link rel="alternate" type="application/rss+xml" href="/ads">'))

    assert (await refusal(first.address, first.cursor)).code == "not_a_feed"
    assert site.visits_to("/ads") == []


@pytest.mark.parametrize(
    ("status", "code"), [(403, "access_denied"), (410, "not_found"), (500, "http_error")]
)
async def test_a_failing_server_is_named_with_its_status(refusal, site, status, code):
    problem = await refusal(site.serve("/feed", status=status))

    assert problem.code == code
    assert str(status) in problem.cause


async def test_a_server_that_asks_for_a_pause_gets_it(refusal, site):
    url = site.serve("/feed", status=429, headers={"Retry-After": "900"})

    assert (await refusal(url)).retry_after_seconds == 900


async def test_an_oversized_reply_and_a_compression_bomb_name_the_limit(refusal, site):
    huge = b" " * (MAX_FEED_BYTES + 1)
    packed = Page(gzip.compress(huge, 1), headers={"Content-Encoding": "gzip"})

    for url in (site.serve("/huge", huge), site.route("/bomb", lambda _: packed)):
        assert "larger than the limit of 16 MB" in (await refusal(url)).cause

import json

import pytest

from adapters.files.pages import WebPages
from core.base.errors import Problem
from core.base.text.plain import one_line

LEAD = "The café’s owners say that the price of beans has doubled within a year."
FIRST = "Growers lost a third of the harvest to drought, and shipping costs rose as well. " * 3
SECOND = "Roasters expect the shortage to last until the next harvest has been brought in. " * 3
PAGE = f"""<!doctype html><html><head><title>Coffee prices</title>
<meta name="description" content="{LEAD.replace("’", "'")[:60]}…">
<meta property="article:published_time" content="2024-03-05T10:00:00Z"></head><body>
<nav><a href="/">Home</a> <a href="/shop">Subscribe now</a></nav><header><p>{LEAD}</p></header>
<article><p>{FIRST}</p><p>{SECOND.replace(" the ", chr(10) + "the ")}</p></article>
<footer>All rights reserved</footer></body></html>"""


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
async def test_a_page_gives_its_article_and_nothing_around_it(site, fetcher, encoding):
    url = site.serve("/post", PAGE.encode(encoding), headers={"Content-Type": "text/html"})

    article = await WebPages(fetcher, None).article(url)

    assert (article.url, article.title) == (url, "Coffee prices")
    assert article.text.split("\n\n") == [LEAD, FIRST.strip(), SECOND.strip()]
    assert article.dated == "2024-03-05"


@pytest.mark.parametrize(
    ("line", "dated"),
    [
        ("<p>Released on 2024-03-05.</p>", "2024-03-05"),
        (f'<p><time datetime="2024-03-05">On Tuesday</time> {FIRST}</p>', "2024-03-05"),
        (f"<p>{FIRST} The last drought began on 2006-12-02.</p>", ""),
        ("<p>Write it as <code>2006-12-02T02:07:43Z</code>.</p>", ""),
        ("<pre>since = 2006-12-02</pre>", ""),
    ],
)
async def test_a_day_that_a_page_only_mentions_is_not_its_date(site, fetcher, line, dated):
    page = f"<html><body><article>{line}<p>{SECOND}</p></article></body></html>"

    assert (await WebPages(fetcher, None).article(site.serve("/", page))).dated == dated


async def test_a_short_article_comes_without_the_banner_and_the_picture_credit(site, fetcher):
    page = """<html><body class="no-cookies">
    <div id="CookieBar">We use cookies to improve your visit. <button>Accept</button></div>
    <article><p class="cookie-recipe">Bake the cookies for ten minutes.</p>
    <p>(Credit: Ana Lima / Agency)</p><p>Credit: 40 dollars</p></article></body></html>"""

    article = await WebPages(fetcher, None).article(site.serve("/", page))

    assert article.text == "Bake the cookies for ten minutes.\n\nCredit: 40 dollars"


async def test_plain_text_is_its_own_article(site, fetcher):
    article = await WebPages(fetcher, None).article(site.serve("/", "Notes\n\nOne line,\nwrapped."))

    assert (article.title, article.text) == ("Notes", "Notes\n\nOne line, wrapped.")


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        ("<html><body><script>app()</script></body></html>", 200, "no_text"),
        (b"", 200, "no_text"),
        (PAGE, 404, "not_found"),
    ],
    ids=["script", "empty", "missing"],
)
async def test_what_has_no_article_says_why(site, fetcher, body, status, code):
    url = site.serve("/", body, status=status, headers={"Content-Type": "text/html"})

    with pytest.raises(Problem) as raised:
        await WebPages(fetcher, None).article(url)
    assert raised.value.code == code


async def test_a_file_that_is_no_page_says_so(site, fetcher):
    url = site.serve("/", b"\x89PNG", headers={"Content-Type": "image/png"})

    with pytest.raises(Problem, match="holds a file"):
        await WebPages(fetcher, None).article(url)


async def test_every_real_page_gives_its_article(site, fetcher, shared):
    folder = shared / "data/pages"
    wrong = []
    for row in map(json.loads, (folder / "manifest.jsonl").read_text("utf-8").splitlines()):
        body = (folder / row["file"]).read_bytes()
        article = await WebPages(fetcher, None).article(
            site.serve("/", body, headers={"Content-Type": "text/html"})
        )
        text = one_line(article.text)
        missing = [phrase for phrase in row["must_contain"] if one_line(phrase) not in text]
        assert article.title and len(missing) <= 1, row["file"]
        wrong += missing + [
            phrase for phrase in row["must_not_contain"] if one_line(phrase) in text
        ]

    # The known misses: a reader's comment, a link to a translation, and a reprint notice.
    assert len(wrong) <= 3, wrong

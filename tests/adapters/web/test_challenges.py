import pytest

from adapters.connectors.web import Web
from adapters.files.pages import WebPages
from adapters.sources.feeds import read_url
from core.base.errors import Problem
from tests.standins.web import Page, rss

WORDS = "<h1>Einen Moment</h1><p>" + "Wir prüfen, ob Sie ein Mensch sind. " * 20 + "</p>"
ANUBIS = '<script id="anubis_challenge" type="application/json">{"rules": {}}</script>'


def page(head="", body=WORDS):
    return f"<!doctype html><html><head>{head}</head><body><main>{body}</main></body></html>"


CHALLENGES = {
    "Anubis": Page(page(ANUBIS)),
    "AWS WAF": Page(page(), status=202, headers={"x-amzn-waf-action": "challenge"}),
    "Cloudflare": Page(page(), status=403, headers={"cf-mitigated": "challenge"}),
    "Akamai": Page(page("""<meta http-equiv="refresh" content="5; URL='/?bm-verify=AAQ'">""")),
    "Fastly": Page(page(body='<img src="/_fs-ch-1T1w/assets/errorIcon.svg">' + WORDS)),
    "Imperva": Page(page(body='<iframe src="/_Incapsula_Resource?CWUDNSAI=9"></iframe>' + WORDS)),
}


def getter(fetcher):
    return lambda url, headers: fetcher.get(url, headers=headers)


READERS = {
    "feed": lambda fetcher, url: read_url(getter(fetcher), url, {}),
    "article": lambda fetcher, url: WebPages(fetcher, None).article(url),
    "document": lambda fetcher, url: Web(fetcher, url).read(url),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("guard", CHALLENGES)
async def test_a_challenge_is_never_taken_for_content(site, fetcher, guard, reader):
    url = site.route("/post", lambda _: CHALLENGES[guard])

    with pytest.raises(Problem, match=f"keeps bots out.*{guard}"):
        await READERS[reader](fetcher, url)


async def test_anubis_lets_the_bot_pass_since_it_does_not_pose_as_a_browser(site, fetcher):
    def anubis(visit):
        browser = any(word in visit.headers["User-Agent"] for word in ("Mozilla", "Opera"))
        return CHALLENGES["Anubis"] if browser else Page(rss([{"title": "Hello"}]))

    listing = await read_url(getter(fetcher), site.route("/feed", anubis), {})

    assert [entry.title for entry in listing.entries] == ["Hello"]


async def test_an_article_about_challenges_on_a_guarded_site_is_an_article(site, fetcher):
    watching = (
        '<script src="/cdn-cgi/challenge-platform/scripts/jsd/main.js"></script>'
        '<script src="/_fs-ch-1T1w/assets/script.js"></script>'
        '<script src="/_Incapsula_Resource?SWJIYLWA=7"></script>'
    )
    about = (
        "<h1>Making sure you're not a bot!</h1><p>Anubis puts its task into the page.</p>"
        f"<pre>{ANUBIS.replace('<', '&lt;')}</pre>"
        '<img src="https://a.test/.within.website/x/cmd/anubis/static/img/happy.webp">'
    )
    url = site.serve("/post", page(watching, about), headers={"Set-Cookie": "__cf_bm=1"})

    assert "puts its task" in (await WebPages(fetcher, None).article(url)).text


@pytest.mark.parametrize("reader", ["article", "document"])
async def test_a_sign_in_form_is_not_the_page_but_a_post_about_one_is(site, fetcher, reader):
    def leading_to(path):
        return site.serve("/post", status=302, headers={"Location": site.serve(path, page())})

    with pytest.raises(Problem, match="sign"):
        await READERS[reader](fetcher, leading_to("/users/sign_in"))
    assert await READERS[reader](fetcher, leading_to("/login-without-passwords"))


async def test_a_challenge_is_known_whatever_encoding_it_claims(site, fetcher):
    url = site.serve("/post", page(f'<meta charset="utf-16">{ANUBIS}'))

    with pytest.raises(Problem, match="keeps bots out"):
        await fetcher.get(url)

import pytest

from tests.standins.web import rss

RELEASES = [(f"1.{n}.0", n, f"Uploads may be {n} GB.") for n in (5, 4, 3, 2, 1)]
STYLES = {
    "CHANGELOG.md": "## [{0}] - 2024-05-0{1}\n\n### Python 3.1{1}\n\n- {2}\n\n",
    "CHANGES.rst": "{0} (May {1}, 2024)\n----------------------\n\n- {2}\n\n",
    "NEWS": "* Noteworthy changes in release {0} (2024-05-0{1})\n\n  {2}\n\n",
    "below.html": "<h2>v{0}</h2><p>Released on {1} May 2024</p><ul><li>{2}</li></ul>",
    "above.html": "<p><time>May {1}, 2024</time></p><h2>Version {0}</h2><p>{2}</p>",
}


def written(style, releases=RELEASES):
    return "".join(STYLES[style].format(*release) for release in releases)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("order", [1, -1])
async def test_the_newest_sections_are_items_with_their_dates(read, site, style, order):
    url = site.serve(f"/{style}", written(style, RELEASES[::order]))

    entries = (await read(url)).entries

    assert [(each.guid, each.published.day) for each in entries] == [r[:2] for r in RELEASES[:3]]
    assert [each.blocks[-1].text for each in entries] == [r[2] for r in RELEASES[:3]]
    assert all(each.url.startswith(f"{url}#") for each in entries)


async def test_a_vendors_changelog_is_found_from_its_site_and_goes_before_its_blog(read, site):
    blog = f'<link rel="alternate" type="application/rss+xml" href="{site.serve("/blog.xml", rss([]))}">'
    posts = '<h2 id="audit">Audit log</h2><p>June 3, 2024</p><p>It is on all plans.</p>'
    url = site.serve("/changelog", f"<html><head>{blog}</head><body><h1>Changelog</h1>{posts}")
    home = site.serve("/", '<html><body><a href="/changelog">What is new</a>')

    for listing in (await read(url), await read(home)):
        (item,) = listing.entries
        assert (listing.address, item.url, item.text) == (
            url,
            f"{url}#audit",
            "It is on all plans.",
        )


@pytest.mark.parametrize(
    ("opening", "name"),
    [
        ("<html><title>Changelog &#8212; Rocket 1.5 documentation</title>", "Rocket"),
        ("<html><title>Rocket release notes | Rocket Docs</title>", "Rocket"),
        ("<html><title>Queue Changelog - Acme</title>", "Acme Queue"),
        ("# Rocket changelog\n\n", "Rocket"),
        ("<html><title>Changelog</title>", "127.0.0.1"),
        ("# Recent changes\n\n", "127.0.0.1"),
        ("\ufeff# Rocket changelog\r\r", "Rocket"),
        ("", "127.0.0.1"),
    ],
)
async def test_items_are_named_after_the_product_that_the_title_names(read, site, opening, name):
    style = "below.html" if opening.startswith("<") else "CHANGELOG.md"

    listing = await read(site.serve("/changelog", opening + written(style)))

    assert (listing.name, listing.entries[0].title) == (f"{name} changelog", f"{name} 1.5.0")


async def test_a_new_title_renames_no_items(read, site):
    first = await read(site.serve("/changelog", "# Rocket changelog\n\n" + written("CHANGELOG.md")))
    site.serve("/changelog", "# Comet changelog\n\n" + written("CHANGELOG.md"))

    assert (await read(first.address, first.cursor)).entries == first.entries


async def test_a_manual_with_numbered_sections_is_no_changelog(refusal, site):
    manual = "".join(f"## 1.{n} Step\n\nDo what the screen says next.\n\n" for n in range(1, 5))

    assert "Nor is it a changelog" in (await refusal(site.serve("/manual.md", manual))).cause


async def test_a_changelog_that_turns_into_another_page_is_an_error(read, refusal, site):
    first = await read(site.serve("/NEWS", written("NEWS")))
    site.serve("/NEWS", "<html><body>Back soon.")

    assert "no sections" in (await refusal(first.address, first.cursor)).cause


@pytest.mark.parametrize(
    "source",
    [
        "https://github.com/acme/rocket/blob/main/CHANGELOG.md",
        "github:acme/rocket",
        "pypi:rocket",
        "npm:rocket",
    ],
)
async def test_a_project_that_publishes_no_releases_is_followed_by_its_file(read, site, source):
    site.serve("/repos/acme/rocket/releases", [])
    site.serve("/repos/acme/rocket/contents/CHANGELOG.md", written("CHANGELOG.md"))
    home = "https://github.com/acme/rocket"
    site.serve("/pypi/rocket/json", {"info": {"project_urls": {"Source": home}}})
    site.serve("/npm/rocket/latest", {"repository": {"type": "git", "url": f"git+{home}.git"}})

    listing = await read(source)

    assert listing.entries[0].title == "rocket 1.5.0"
    assert listing.entries[0].url.endswith("/CHANGELOG.md#150---2024-05-05")
    assert (await read(listing.address, listing.cursor)).entries == listing.entries


@pytest.mark.parametrize("page", ["<?php echo 1;", "<!-- down for", "<![x"])
async def test_a_page_that_never_leaves_its_first_comment_is_no_source(refusal, site, page):
    assert (await refusal(site.serve("/", page))).code == "not_a_feed"

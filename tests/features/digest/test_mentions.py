import pytest

from core.features.digest.mentions import mentions_in


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.md", "See [it](https://github.com/Acme/Rocket/issues/4).", ["github:acme/rocket"]),
        ("a.md", "Run `pip install -U 'httpx[cli]>=1' rich`.", ["pypi:httpx", "pypi:rich"]),
        ("a.md", "$ npm i -D @types/node@20\n$ pip install -r dev.txt", ["npm:@types/node"]),
        ("a.md", "We use pip install for most things.", []),
        ("a.md", "https://app.vendor.co.uk/team/7?token=abc", ["https://vendor.co.uk"]),
        ("a.md", "https://vendor.io/docs/changelog.", ["https://vendor.io/docs/changelog"]),
        ("a.md", "https://acme.slack.com/x https://x.com/acme http://db.internal http://go/x", []),
        ("a.md", "https://ana.lee:secret@vendor.io/", []),
        ("requirements.txt", "# tools\nDjango==5.0\n-e .", ["pypi:django"]),
        ("package.json", '{"dependencies": {"react": "^18"}}', ["npm:react"]),
        ("Cargo.toml", "[dependencies", []),
    ],
)
def test_addresses_come_only_from_what_a_document_says(name, text, expected):
    assert mentions_in(name, text) == expected

"""New words go into a page's own markup, and all the rest stays byte for byte."""

import pytest

from adapters.connectors.api import HTML, titled
from adapters.connectors.notion import _updates
from core.base.outside.documents import Original
from core.knowledge.documents.markup import diff_of, is_patched, patched
from core.knowledge.documents.pages import WritablePage, placed


class Source:
    def __init__(self, is_xml):
        self.is_xml = is_xml

    def content_of(self, page, markup):
        return titled("Page", markup) if self.is_xml else markup.encode()


LINK = '<ac:link><ri:page ri:content-title="Plan 30"/></ac:link>'
CASES = [
    # The markup, the line's new words, and what changes in the markup, if the words can be placed.
    ("Logs stay\r\n_30_ days.\r\n", "Logs stay 14 days.", ("30", "14")),
    ("> See [v30](https://x.example/v30) now.", "See v31 now.", ("[v30", "[v31")),
    ("Use `pip`, or leave.", "Use pip or uv, or leave.", ("`pip`", "`pip` or uv")),
    ("It does not\nread `HOME` here.", "It reads HOME here.", ("does not\nread", "reads")),
    ("| A | B |\n|-|-|\n| x | 30 |\n| y | 30 |", "A: y; B: 14", ("y | 30", "y | 14")),
    ("# A\n\nWait 30 s.\n\n# B\n\nWait 30 s.", "Wait 14 s.", ("B\n\nWait 30", "B\n\nWait 14")),
    (
        "A box is red, and one box is\nred too.",
        "A bag is red, and one box is red too.",
        ("A box", "A bag"),
    ),
    (
        "It is never\nsafe here.",
        "It is quite often fine here.",
        ("never\nsafe", "quite\noften fine"),
    ),
    ("Wait 30 s.\n\nWait 30 s.", "Wait 14 s.", None),
    ("It is **not** safe.", "It is safe.", None),
    ("It takes `-a` and `-b` too.", "It takes -a too.", (" and `-b`", "")),
    ("<p>Ask R&amp;D &ndash; 30.</p>", "Ask R&D – Q&A <b>.", ("30", "Q&amp;A &lt;b&gt;")),
    (f"<p>See {LINK} in 30 days.</p>", "See Plan 30 in 14 days.", ("in 30", "in 14")),
    (f"<p>See {LINK} in 30 days.</p>", "See Plan 14 in 30 days.", None),
    (
        "<table><tr><th>A</th><th>B</th></tr><tr><td><p>30</p></td><td>30</td></tr></table>",
        "A: 30; B: 14",
        ("<td>30", "<td>14"),
    ),
]


async def test_only_the_words_change_or_else_nothing(plain_bot):
    services, wrong = plain_bot.wired, []
    for markup, after, change in CASES:
        source = Source(is_xml=markup.startswith("<"))
        read = Original(
            name="page" if source.is_xml else "page.md",
            content=b"",
            media_type=HTML * source.is_xml,
        )
        parsed = await services.documents.parse(
            read.name, source.content_of(read, markup), read.media_type
        )
        line = parsed.blocks[-1].where, parsed.blocks[-1].text, after

        reworded = await placed(services, WritablePage(source, {}, ""), read, markup, line)

        if reworded != (change and markup.replace(*change)):
            wrong.append((line, reworded))
        elif reworded:
            diff = diff_of(markup, reworded)
            assert patched(markup, diff) == reworded
            assert is_patched(reworded, diff) and not is_patched(markup, diff)
    assert not wrong


@pytest.mark.parametrize("reworded", ["a\n14\nb\n30", "a\n30\nb\n14", "a\n14\nb\n14"])
def test_notion_is_given_texts_that_are_there_just_once(reworded):
    page = "a\n30\nb\n30"
    for update in _updates(page, reworded):
        assert page.count(update["old_str"]) == 1
        page = page.replace(update["old_str"], update["new_str"])
    assert page == reworded

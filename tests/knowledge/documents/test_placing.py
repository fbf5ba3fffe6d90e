"""New words go into a page's own markup, and all the rest stays byte for byte."""

import pytest

from adapters.connectors.api import HTML, titled
from adapters.connectors.notion import _updates
from core.base.outside.documents import Original
from core.knowledge.documents.markup import diff_of, is_patched, patched
from core.knowledge.documents.pages import DELETED, WritablePage, placed
from core.knowledge.search.passages import spans_of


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


async def with_line(services, markup, after, holding=""):
    """The markup with new words for the last line that holds `holding`."""
    source = Source(is_xml=markup.startswith("<"))
    name, media_type = ("page", HTML) if source.is_xml else ("page.md", "")
    read = Original(name=name, content=b"", media_type=media_type)
    parsed = await services.documents.parse(name, source.content_of(read, markup), media_type)
    *_, line = (
        (block.where, block.text[start:end].strip(), after)
        for block in parsed.blocks
        for start, end in spans_of(block.text, block.kind)
        if holding in block.text[start:end]
    )
    return await placed(services, WritablePage(source, {}, ""), read, markup, line)


async def test_only_the_words_change_or_else_nothing(plain_bot):
    wrong = []
    for markup, after, change in CASES:
        reworded = await with_line(plain_bot.wired, markup, after)

        if reworded != (change and markup.replace(*change)):
            wrong.append((markup, reworded))
        elif reworded:
            diff = diff_of(markup, reworded)
            assert patched(markup, diff) == reworded
            assert is_patched(reworded, diff) and not is_patched(markup, diff)
    assert not wrong


CODE = (
    '<ac:structured-macro ac:name="code"><ac:plain-text-body><![CDATA[{}]]>'
    "</ac:plain-text-body></ac:structured-macro>"
)
DELETIONS = [
    # The markup, and what goes with the line that has "old", if it can go.
    ("- a\r\n- `old` is **on**\r\n- b\r\n", "- `old` is **on**\r\n"),
    (
        "1. Start.\n2. Set the\n   [old](https://x.example) flag.\n",
        "2. Set the\n   [old](https://x.example) flag.\n",
    ),
    ("First.\n\nThe old flag\nis on.\n\nLast.", "The old flag\nis on.\n\n"),
    ("First.\nThe `old` flag is on. Last.", "The `old` flag is on. "),
    ("| A | B |\n|-|-|\n| old | 30 |\n| new | 30 |", "| old | 30 |\n"),
    ("```\nif a:\n    b()\n    old()\nc()\n```", "    old()\n"),
    (
        "<ul><li><p>The <code>old</code> flag</p></li><li><p>b</p></li></ul>",
        "<li><p>The <code>old</code> flag</p></li>",
    ),
    ("<p>First.</p><p>The old flag.</p><p>Last.</p>", "<p>The old flag.</p>"),
    (
        "<table><tr><th>A</th><th>B</th></tr><tr><td><p>old</p></td><td>1</td></tr><tr><td>new</td><td>2</td></tr></table>",
        "<tr><td><p>old</p></td><td>1</td></tr>",
    ),
    (CODE.format("a\nold\nb"), "old\n"),
    (CODE.format("a\nold"), "\nold"),
    (CODE.format("old\nb"), "old\n"),
    ("First.\n\n```\nold\n```", None),
    ("- a\n- old\n  - Its child\n", None),
    ("First.\n\nThe old flags are:\n\n- a\n- b\n", None),
    ('<p>First.</p><p>The old flag.<ac:image><ri:url ri:value="x"/></ac:image></p>', None),
    ("First.\n\nThe old flag. ![](plan.png)\n", None),
]


async def test_a_line_goes_with_its_own_markup_and_takes_nothing_else_along(plain_bot):
    wrong = []
    for markup, gone in DELETIONS:
        left = await with_line(plain_bot.wired, markup, DELETED, "old")

        if left != (gone and markup.replace(gone, "")):
            wrong.append((markup, left))
        elif left:
            diff = diff_of(markup, left)
            assert patched(markup, diff) == left
            assert not is_patched(markup.replace("old", "older"), diff)
            assert not is_patched(markup, diff)
    assert not wrong


@pytest.mark.parametrize(
    "reworded", ["a\n14\nb\n30", "a\n30\nb\n14", "a\n14\nb\n14", "a\n30\n30", "30\nb\n30"]
)
def test_notion_is_given_texts_that_are_there_just_once(reworded):
    page = "a\n30\nb\n30"
    for update in _updates(page, reworded):
        assert page.count(update["old_str"]) == 1
        page = page.replace(update["old_str"], update["new_str"])
    assert page == reworded

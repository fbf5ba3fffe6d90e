"""An answer gives the address of a link, which is in no quote and in no prompt."""

import re

import pytest

from adapters.connectors.api import titled
from adapters.connectors.notion import html_of
from adapters.files.formats.detect import read
from adapters.files.formats.outline import File
from tests.adapters.files.samples import docx_of
from tests.features.answers.script import HERE, numbers, states
from tests.standins.model import prompt_of

FORM = "https://forms.example.org/d/e/1FAIpQLSd4471/viewform?usp=sf_link&entry=90"
MARKDOWN = (
    f"Read [the rules](https://example.org/rules). To get a laptop, fill in [this form]({FORM})."
)
HTML = f'<p>To get a laptop, fill in <a href="{FORM}"><b>this</b> form</a>.</p>'
XML_FORM = FORM.replace("&", "&amp;")
LEAD, WORDS = "<p><r><t>To get a laptop, fill in </t></r>", "<r><t>this form</t></r>"
END = "<r><t>.</t></r></p>"
FILES = {
    "markdown.md": MARKDOWN,
    "page.html": HTML,
    "notion.html": titled("Laptops", html_of(MARKDOWN)),
    "confluence.html": titled("Laptops", f"<ac:rich-text-body>{HTML}</ac:rich-text-body>"),
    "word.docx": docx_of(
        f'{LEAD}<hyperlink id="r1">{WORDS}</hyperlink>{END}',
        links=f'<Relationship Id="r1" Target="{XML_FORM}"/>',
    ),
    "field.docx": docx_of(
        f'{LEAD}<r><fldChar fldCharType="begin"/></r><r><instrText>HYPERLINK "{XML_FORM}"</instrText>'
        f'</r>{WORDS}<r><fldChar fldCharType="end"/></r>{END}'
    ),
}


def gives_the_address(body):
    (short,) = re.findall(r"this form <(\S+)>", prompt_of(body))
    return {
        "parts": [{"text": f"Fill in this form: {short}.", "cites": numbers(body, ["fill in"])}]
    }


async def test_code_copies_the_address_of_a_cited_link(team, model):
    for number, (name, content) in enumerate(FILES.items()):
        await team.add(name, content, channel=f"C{number}")
        model.script(gives_the_address)

        reply = await team.say("How do I get a laptop?", channel=f"C{number}")

        assert [(span.text, span.url) for span in reply.message.blocks[0].text] == [
            ("Fill in this form: ", None),
            (FORM, FORM),
            (". [1]", None),
        ], name
        assert "> To get a laptop, fill in this form." in reply.text
    assert not any("1FAIpQLSd4471" in prompt_of(body) for body in model.requests)


@pytest.mark.parametrize("made_up", ["https://forms.example.org/~abcdef", FORM.replace("90", "91")])
async def test_an_address_that_no_link_has_is_not_given(team, model, made_up):
    await team.add("laptops.md", MARKDOWN)
    model.script(states((f"Fill in this form: {made_up}", "fill in")))

    result = await team.bot.run(["ask", "How do I get a laptop?"], channel=HERE)

    assert "forms.example.org" not in result["answer"]


async def test_a_link_cuts_neither_a_command_nor_a_longer_address(team, model):
    home = "https://example.org/kit"
    said = f"To get the kit, run `curl {home}` or open {home}/install."
    await team.add("kit.md", f"{said} It is [our kit]({home}).")
    model.script(states((said, "To get the kit")))

    reply = await team.say("How do I get the kit?")

    assert [(span.text, span.style, span.url) for span in reply.message.blocks[0].text] == [
        ("To get the kit, run ", "plain", None),
        (f"curl {home}", "code", None),
        (f" or open {home}/install. [1]", "plain", None),
    ]


def links(name, markup):
    blocks = read(File(name=name, content=markup.encode())).blocks
    return [(block.text[:at], address) for block in blocks for at, address in block.links]


def test_a_page_that_notion_mentions_is_a_link():
    line = 'See <mention-page url="https://www.notion.so/1f">Laptops</mention-page>.'

    assert links("a.html", html_of(line)) == [("See Laptops", "https://www.notion.so/1f")]


def test_each_link_stays_with_its_own_words():
    rows = "| Where | Days |\n|---|---|\n| here | 1 |\n| [here](https://a.org/2) | [2](mailto:x@a.org) |"

    assert links("a.md", f"# [Leave ](https://a.org/1)\n\n{rows}\n\n<https://a.org/3>") == [
        ("Leave", "https://a.org/1"),
        ("Where: here", "https://a.org/2"),
        ("Where: here; Days: 2", "x@a.org"),
    ]


@pytest.mark.parametrize(
    ("name", "written", "address"),
    [
        ("https://a.org/docs/a.html", "../b.html", "https://a.org/b.html"),
        ("https://a.org/docs", "/b", "https://a.org/b"),
        ("https://a.org/docs", "b", None),  # It may have been a redirect to /docs/.
        ("https://github.com/a/b/blob/HEAD/a.md", "/b.md", None),
        ("https://a.org/all.zip#a.html", "b.html", None),
        ("a.html", "b.html", None),
        ("a.html", "javascript:go()", None),
        ("a.html", "https://bank.example@a.org/", None),
    ],
)
def test_a_link_is_kept_only_if_it_is_sure_where_it_leads(name, written, address):
    found = links(name, f'<html><p>See <a href="{written}">this</a>.')

    assert found == [("See this", address)] * bool(address)


def test_a_link_changes_no_word_of_a_row():
    rows = "<tr><td>{}<td>Ana<tr><td>Status:<td>Done"
    pages = (
        f"<table>{rows.format(key)}</table>" for key in ("Owner:", f'<a href="{FORM}">Owner:</a>')
    )
    plain, linked = (read(File(name="a.html", content=page.encode())).blocks for page in pages)

    assert [each.text for each in linked] == [each.text for each in plain]
    assert linked[0].links == ((len("Owner:"), FORM),)

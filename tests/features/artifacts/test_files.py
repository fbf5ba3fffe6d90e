import io
import re
import shutil
import subprocess
from dataclasses import replace

import docx
import pypdfium2
import pytest
import typst
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from adapters.exports.pdf import to_pdf
from adapters.exports.word import to_docx
from core.base.chat.message import link
from core.base.outside.exports import Bullets, Document, Paragraph, Quote, Table
from core.base.text.plain import one_line
from core.features.artifacts.layout import to_markdown
from tests.features.artifacts.samples import GUIDE, LONG_URL, SQL, chinese, everywhere, report, said

MARKUP = [
    *('#image("x.png")', '#import "@preview/a:1.0.0"', "#panic()", "$x$", "<source-1>", "@a"),
    *("![a](http://a.example/b.png)", "[1]: http://a.example", "<b>", "www.a.example", "&amp;"),
    *("*", "_", "`", "|", "\\", "\n", "\n\n", " ", "# ", "- ", "1. ", "---", "]", "(", "a", "\x00"),
]
outside_text = st.lists(st.sampled_from(MARKUP), max_size=6).map(lambda p: "".join(p) + "z")


def pages_of(pdf):
    return [page.get_textpage() for page in pypdfium2.PdfDocument(pdf)]


def text_of(pdf):
    return " ".join(page.get_text_bounded() for page in pages_of(pdf))


def addresses_in(pdf):
    return {each.decode() for each in re.findall(rb"/URI ?\(([^)]*)\)", pdf)}


def structure(markdown):
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown)
    inner = [child for token in tokens for child in token.children or ()]
    kinds = [t.type for t in (*tokens, *inner) if t.type != "text" and "strong" not in t.type]
    return kinds, "".join(child.content for child in inner)


def test_a_report_as_markdown_has_its_markers_table_and_sources():
    markdown = to_markdown(report())

    assert markdown.startswith("# Should we move our search to pgvector?\n")
    assert "| pgvector | Runs in the database that we have. [1] | 12 ms |" in markdown
    assert f"1. Read [the guide]({GUIDE}).\n2. Try it." in markdown
    assert f"```\n{SQL}\n```" in markdown
    assert "- [2] “Building the index took four hours.” (p. 4)" in markdown


def test_a_report_as_pdf_has_an_outline_and_links_and_stays_within_its_margins():
    exported = to_pdf(report(), system_fonts=False)

    pdf = exported.content
    outline = [(each.level, each.get_title()) for each in pypdfium2.PdfDocument(pdf).get_toc()]
    assert outline[:3] == [(0, "Findings"), (1, "The options"), (0, "Disagreements")]
    assert addresses_in(pdf) == {GUIDE, LONG_URL} and exported.notes == ()
    assert LONG_URL in "".join(text_of(pdf).split()) and "USING hnsw" in text_of(pdf)
    right_edges = [page.get_rect(n)[2] for page in pages_of(pdf) for n in range(page.count_rects())]
    assert max(right_edges) < 530


def test_a_report_as_docx_has_real_headings_tables_lists_and_links():
    word = docx.Document(io.BytesIO(to_docx(report())))

    styled = [(each.style.name, each.text) for each in word.paragraphs]
    assert {("Heading 1", "Findings"), ("Heading 2", "The options")} < set(styled)
    assert {("List Number", "Try it."), ("Code", SQL)} < set(styled)
    assert [cell.text for cell in word.tables[0].rows[0].cells] == ["Option", "Why", "Latency"]
    links = [each for paragraph in word.paragraphs for each in paragraph.hyperlinks]
    assert {each.address for each in links} == {"", GUIDE, LONG_URL}
    bookmarks = word.element.xpath("//w:bookmarkStart/@w:name")
    assert {each.fragment for each in links if not each.address} == set(bookmarks) != set()


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_libreoffice_opens_the_docx(tmp_path):
    (tmp_path / "report.docx").write_bytes(to_docx(report()))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"

    subprocess.run(["soffice", profile, "--convert-to", "txt", "report.docx"], cwd=tmp_path)

    assert "2. Try it." in (tmp_path / "report.txt").read_text("utf-8")


def test_chinese_without_a_font_comes_with_the_fix():
    (note,) = to_pdf(chinese(), system_fonts=False).notes

    assert "apt install fonts-wqy-microhei" in note
    assert "fonts-noto-core" in to_pdf(report("สวัสดี"), system_fonts=False).notes[0]
    assert to_pdf(report("Привет, κόσμε – “€5”"), system_fonts=False).notes == ()


def test_chinese_is_drawn_where_a_font_is_installed():
    if "WenQuanYi Micro Hei" not in typst.Fonts().families():
        pytest.skip("needs fonts-wqy-microhei")

    exported = to_pdf(chinese(), system_fonts=True)

    assert exported.notes == () and "查询耗时十二毫秒" in text_of(exported.content)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(outside_text)
def test_outside_text_is_never_markdown(words):
    markdown = to_markdown(everywhere(words))

    kinds, shown = structure(markdown)
    assert kinds == structure(to_markdown(everywhere("z")))[0]
    assert shown.count(one_line(words)) >= 14
    outside_code = re.sub(r"(?ms)^(```+)$.*?^\1$", "", markdown)
    assert not re.search(r"(?<!\\)://|www\.", outside_code)  # GitHub would link these.


@settings(derandomize=True, deadline=None, max_examples=10)
@given(outside_text)
@example(" ".join(MARKUP))
def test_outside_text_is_only_text_in_pdf_and_docx(words):
    pdf = to_pdf(everywhere(words), system_fonts=False).content
    word = docx.Document(io.BytesIO(to_docx(everywhere(words))))

    assert "".join(one_line(words).split()) in "".join(text_of(pdf).split()).replace("\x02", "-")
    assert not addresses_in(pdf) and not [r for r in word.part.rels.values() if r.is_external]
    assert word.paragraphs[0].text == one_line(words)


@pytest.mark.parametrize(
    "blocks",
    [
        (),
        (Paragraph(()), Bullets(((),)), Quote(9), Table((), ()), Paragraph(said("", cites=[9]))),
        (Table(("a",), ()), Table((), ((said("b"),), ())), Table(tuple("abcdefghijklmnop"), ((),))),
        (Paragraph(said(link("here", "javascript:alert(1)"), link("x", "file:///etc/hosts"))),),
    ],
    ids=["nothing", "empty blocks", "ragged tables", "other schemes"],
)
def test_odd_documents_still_export(blocks):
    document = Document(title="Odd", blocks=blocks)

    pdf = to_pdf(document, system_fonts=False).content

    assert "Odd" in text_of(pdf) and not addresses_in(pdf)
    assert docx.Document(io.BytesIO(to_docx(document))).paragraphs[0].text == "Odd"
    assert not re.search(r"\]\(|\[9\]", to_markdown(document))


def test_a_long_table_repeats_its_header_on_each_page():
    rows = tuple((said(f"Row {n}"), said("A few words. " * 12)) for n in range(60))
    document = replace(report(), blocks=(Table(("Name", "Remarks"), rows),), sources=(), closing="")

    pages = pages_of(to_pdf(document, system_fonts=False).content)

    assert len(pages) > 2 and all("Remarks" in page.get_text_bounded() for page in pages)

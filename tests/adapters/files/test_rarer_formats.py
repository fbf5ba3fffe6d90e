import json
import shutil
import struct
import subprocess
from datetime import date

import pytest
from pptx import Presentation
from pptx.chart.data import CategoryChartData, XyChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.opc.package import Part
from pptx.opc.packuri import PackURI

from adapters.connectors.web import Web, one_spelling
from core.base.errors import Problem
from tests.adapters.files.samples import docx_of, lines, pdf_of, saved, scan_of, zip_of
from tests.adapters.files.test_formats import parse, placed, texts
from tests.adapters.files.test_gathering import unpacked
from tests.standins.web import Site

GOOGLE = "https://docs.google.com"
SAVED_PAGE = """From: <Saved by Blink>
Subject: Travel
MIME-Version: 1.0
Content-Type: multipart/related; type="text/html"; boundary="b"

--b
Content-Type: text/html
Content-Transfer-Encoding: quoted-printable

<html><head><meta charset=3D"windows-1252"></head><body><h1>Meals</h1>
<p>A caf=E9 lunch may cost 15 =80 a d=
ay.</p></body></html>
--b
Content-Type: text/css

p { color: red }
--b--
"""


def test_a_page_saved_as_one_file_is_read_without_its_wrapping():
    content = SAVED_PAGE.replace("\n", "\r\n")
    assert placed("travel.mhtml", content)[1:] == [("Meals", "A café lunch may cost 15 € a day.")]


def test_a_notebook_gives_its_prose_and_code_but_no_pictures():
    cells = [
        {"cell_type": "markdown", "source": ["# Churn\n", "\n", "Churn fell in May."]},
        {"cell_type": "code", "source": "rate = 0.04", "outputs": [{"data": {"image/png": "iVB"}}]},
    ]
    assert placed("churn.ipynb", json.dumps({"cells": cells, "nbformat": 4}))[1:] == [
        ("Churn", "Churn fell in May."),
        ("cell 2", "rate = 0.04"),
    ]


def blank_slide():
    deck = Presentation()
    return deck, deck.slides.add_slide(deck.slide_layouts[6])


def test_a_chart_gives_its_figures_as_shown():
    deck, slide = blank_slide()
    data = CategoryChartData(number_format="0%")
    data.categories = ["Q1", "Q2", "Q3"]
    data.add_series("Churn", [0.04, None, 0.07])
    slide.shapes.add_chart(XL_CHART_TYPE.COLUMN_CLUSTERED, 0, 0, 99, 99, data)
    assert placed("a.pptx", saved(deck)) == [("slide 1, chart", "Churn; Q1: 4%; Q3: 7%")]


def test_a_chart_without_categories_is_named_as_unread():
    deck, slide = blank_slide()
    data = XyChartData()
    data.add_series("Load").add_data_point(1, 2)
    slide.shapes.add_chart(XL_CHART_TYPE.XY_SCATTER, 0, 0, 99, 99, data)
    slide.shapes.add_textbox(0, 0, 9, 9).text = "Load grew."
    assert "slide 1, chart were not read" in parse("a.pptx", saved(deck)).notes[0]


def test_smart_art_gives_its_words():
    deck, slide = blank_slide()
    schemas = "http://schemas.openxmlformats.org"
    xml = (
        f'<d:dataModel xmlns:d="{schemas}/drawingml/2006/diagram"'
        f' xmlns:a="{schemas}/drawingml/2006/main"><d:ptLst><d:pt><d:t><a:p><a:endParaRPr/></a:p>'
        "</d:t></d:pt><d:pt><d:t><a:p><a:r><a:t>Legal </a:t></a:r><a:r><a:t>review</a:t></a:r>"
        "</a:p></d:t></d:pt></d:ptLst></d:dataModel>"
    )
    kind = "application/vnd.openxmlformats-officedocument.drawingml.diagramData+xml"
    part = Part(PackURI("/ppt/diagrams/data1.xml"), kind, deck.part.package, xml.encode())
    slide.part.relate_to(part, f"{schemas}/officeDocument/2006/relationships/diagramData")
    assert placed("a.pptx", saved(deck)) == [("slide 1", "Legal review")]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("utf-8", ["Résumé.txt"]),
        ("cp850", ["Verträge/Übersicht.txt", "Verträge/Größe.txt"]),
        ("cp932", ["総務/就業規則.txt", "総務/経費精算の手順.txt", "総務/規程.txt"]),
        ("gbk", ["人事/员工手册.txt", "人事/差旅费用报销管理办法.txt", "人事/合同.txt"]),
        ("cp866", ["Кадры/Правила отпуска.txt", "Кадры/Договор.txt", "Кадры/Акт.txt"]),
    ],
)
async def test_names_in_a_zip_from_an_older_program_are_read(documents, encoding, names):
    raw = [name.encode(encoding) for name in names]
    stand_ins = {letter * len(name): name for letter, name in zip("XYZ", raw, strict=False)}
    archive = zip_of(dict.fromkeys(stand_ins, "Text"))
    for stand_in, name in stand_ins.items():
        archive = archive.replace(stand_in.encode(), name)
    assert [each.name for each in await unpacked(documents, "old.zip", archive)] == names


async def test_a_zip_member_with_a_password_is_refused_and_the_rest_read(documents):
    archive = bytearray(zip_of({"pay.txt": "Secret", "open.txt": "Fine"}))
    struct.pack_into("<H", archive, archive.index(b"PK\x01\x02") + 8, 1)  # The flag for it.
    locked, fine = await unpacked(documents, "a.zip", bytes(archive))
    assert (locked.name, locked.problem.code, fine.content) == ("pay.txt", "encrypted", b"Fine")


class InPlaceOfGoogle:
    def __init__(self, fetcher, site):
        self._fetcher, self._site = fetcher, site

    async def get(self, url, **options):
        assert url.startswith(GOOGLE)
        return await self._fetcher.get(self._site.url(url.removeprefix(GOOGLE)), **options)


@pytest.mark.parametrize("account", ["", "/u/1"])
async def test_a_google_document_is_read_from_its_export(fetcher, account):
    path = f"/document/d/{'a1' * 22}"
    link = one_spelling(f"{GOOGLE}/document{account}/d/{'a1' * 22}/edit?usp=sharing#h.x")
    async with Site() as site:
        google = InPlaceOfGoogle(fetcher, site)
        site.serve(f"{path}/export", docx_of("<p><r><t>Logs stay 30 days.</t></r></p>"))
        file = await Web(google, link).read(link)
        assert (file.url, site.visits[0].query) == (GOOGLE + path, {"format": "docx"})
        assert texts(file.name, file.content) == ["Logs stay 30 days."]

        site.serve(f"{path}/export", status=401)
        with pytest.raises(Problem) as refusal:
            await Web(google, link).read(link)
        assert refusal.value.code == "sign_in_page"


async def test_a_notion_database_is_read_once_and_whole(documents):
    table = f"People {'c' * 32}"
    archive = zip_of({f"{table}.csv": "View", f"{table}_all.csv": "Whole"})
    assert [each.content for each in await unpacked(documents, "a.zip", archive)] == [b"Whole"]


def test_a_pages_properties_stay_apart_but_wrapped_prose_is_joined():
    page = "Owner: Dana\n**Launch:** 3 March\n\nNote: we keep logs\nfor 180 days.\n"
    assert texts("a.md", page) == [
        "Owner: Dana",
        "Launch: 3 March",
        "Note: we keep logs for 180 days.",
    ]


@pytest.mark.parametrize(
    ("line", "dated"),
    [
        ("Last updated: 15 January 2025", date(2025, 1, 15)),
        ("Effective March 3, 2024", date(2024, 3, 3)),
        ("Date: 03/04/2024", None),
        ("The office opened on 15 January 2025", None),
    ],
)
def test_a_document_is_dated_as_it_says_at_its_top(line, dated):
    assert parse("a.md", f"# Handbook\n\n{line}\n").dated == dated


@pytest.mark.parametrize(
    ("file", "language", "words"),
    [("chinese-quarterly-report.pdf", "chi_sim", "季度报告"), ("", "deu", "Kündigung")],
)
def test_a_scan_is_read_in_an_installed_language(request, file, language, words):
    listing = shutil.which("tesseract") and subprocess.check_output(["tesseract", "--list-langs"])
    if language.encode() not in (listing or b""):
        pytest.skip(f"needs Tesseract with {language}")
    if file:
        pdf = (request.getfixturevalue("shared") / "data/documents" / file).read_bytes()
    else:
        pdf = pdf_of([lines("Die K#ndigung muss schriftlich erfolgen.")])
        pdf = pdf.replace(b"4b23", b"4bfc").replace(
            b"/Type1/BaseFont/Helvetica", b"/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding"
        )
    assert words in " ".join(texts("scan.pdf", scan_of(pdf)))

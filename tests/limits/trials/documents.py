"""Files given to `docs add` and `verify`."""

import json
import os
from io import BytesIO
from zipfile import ZipFile

from adapters.files import folders
from adapters.files.formats import outline, workbook
from adapters.files.formats.pdf import _MOST_PAGES
from adapters.files.refusals import MAX_UNPACKED_BYTES
from core.base.outside.documents import MAX_FILE_BYTES
from core.features.answers.verify import MAX_CLAIMS
from core.knowledge.search import keywords
from tests.adapters.files.samples import docx_of, lines, pdf_of, xlsx_of, zip_of

ADD = ("docs", "add")


def file_size(bench):
    page = b"<html><body><p>Owls hunt at night.</p></body></html>"
    path = bench.file("page.html", page.ljust(MAX_FILE_BYTES))
    bench.accepts("at the limit", *ADD, path)
    for label, size in (("one byte more", MAX_FILE_BYTES + 1), ("100 GB", 10**11)):
        os.truncate(path, size)  # A hole, which takes no room.
        bench.refuses(label, "too_large", *ADD, path, says="100 MB")
    bench.refuses("an endless download", "too_large", *ADD, bench.site.endless(), says="100 MB")
    bench.refuses("a gzip bomb", "too_large", *ADD, bench.site.gzip_bomb(), says="100 MB")


def download_time(bench):
    bench.refuses("a dripping download", "timeout", *ADD, bench.site.dripping())


def characters(bench):
    paragraph = "Owls hunt at night and rest by day. " * 27 + "They nest in old oak trees..\n\n"
    assert len(paragraph.strip()) == 1000
    fit = outline.MAX_CHARACTERS // 1000
    if bench.everything:
        bench.accepts("at the limit", *ADD, bench.file("at.txt", paragraph * fit))
    for name, content in {
        "past.txt": paragraph * fit + "a",
        "far.md": paragraph * (2 * fit),
        "one-word.txt": "a" * MAX_FILE_BYTES,
        "short-lines.txt": "ab\n" * (MAX_FILE_BYTES // 3),
        "short-paragraphs.md": "ab\n\n" * (MAX_FILE_BYTES // 4),
    }.items():
        bench.refuses(name, "too_large", *ADD, bench.file(name, content))


def pages(bench):
    def pdf(count):
        return bench.file("a.pdf", pdf_of([lines(f"Owl {n} hunts.") for n in range(count)]))

    bench.accepts("at the limit", *ADD, pdf(_MOST_PAGES))
    bench.refuses("one more", "too_large", *ADD, pdf(_MOST_PAGES + 1), says="pages")
    bench.refuses("100,000", "too_large", *ADD, pdf(100_000), says="pages")


def cells(bench):
    def sheet(rows, columns):
        book = ZipFile(BytesIO(xlsx_of([["x"]])))
        members = {name: book.read(name) for name in book.namelist()}
        head = members["xl/worksheets/sheet1.xml"].partition(b"<sheetData>")[0]
        data = (b"<row>" + b"<c><v>7</v></c>" * columns + b"</row>") * rows
        members["xl/worksheets/sheet1.xml"] = head + b"<sheetData>%s</sheetData></worksheet>" % data
        return bench.file("a.xlsx", zip_of(members))

    most = workbook._MOST_CELLS
    if bench.everything:
        bench.accepts("a million cells", *ADD, sheet(50_000, 20))
    bench.refuses("one more", "too_large", *ADD, sheet(most + 1, 1), says="cells")
    bench.refuses("a million rows of 25", "too_large", *ADD, sheet(10**6, 25), says="cells")
    table = "id,name,city,price\n" + "1234567,Ana Lopez,Rotterdam,12.50\n" * 152_000
    if bench.everything:
        bench.accepts(
            "a CSV of 152,000 rows", *ADD, bench.file("a.csv", table), says="figures only"
        )
    bench.refuses(
        "a CSV of 12 million", "too_large", *ADD, bench.file("a.csv", "1,2\n" * 12_000_000)
    )


def nesting(bench):
    deep = 200_000
    for name, code, content in (
        ("deep.json", "damaged", "[" * deep + '"owls"' + "]" * deep),
        ("deep.html", "damaged", "<html><p>Owls hunt.</p>" + "<div>" * deep + "owls"),
        ("deep.md", "damaged", "Owls hunt.\n\n" + ">" * deep + " owls"),
        ("deep.docx", "damaged", docx_of("<sdt>" * deep + "</sdt>" * deep)),
    ):
        bench.refuses(name, code, *ADD, bench.file(name, content))


def archive_members(bench):
    def archive(count):
        """Hidden files count, and are not read."""
        members = {f".{n}": "" for n in range(1, count)}
        return bench.file("a.zip", zip_of({"a.txt": "Owls hunt.", **members}))

    bench.accepts("at the limit", *ADD, archive(folders._MOST_MEMBERS))
    bench.refuses("one more", "too_large", *ADD, archive(folders._MOST_MEMBERS + 1), says="files")
    bench.refuses("300,000", "too_large", *ADD, archive(300_000), says="files")


def unpacked_size(bench):
    zeros = bytes(MAX_FILE_BYTES)
    bomb = {f"word/{n}.xml": zeros for n in range(MAX_UNPACKED_BYTES // MAX_FILE_BYTES)}
    path = bench.file("bomb.zip", zip_of({**bomb, "more": "a"}))
    bench.refuses("one byte more", "too_large", *ADD, path, says="unpacks")
    with ZipFile(path, "a") as package:
        package.writestr("[Content_Types].xml", "<Types/>")
    path = path.rename(path.with_suffix(".docx"))
    bench.refuses("the same as a DOCX", "too_large", *ADD, path, says="unpacks")


def archive_depth(bench):
    def nested(depth):
        content = zip_of({"a.txt": "Owls hunt."})
        for _ in range(depth - 1):
            content = zip_of({"a.zip": content})
        return bench.file("nested.zip", content)

    bench.accepts("at the limit", *ADD, nested(folders._DEEPEST))
    bench.refuses("one more", "too_large", *ADD, nested(folders._DEEPEST + 1), says="deep")
    bench.refuses("1,000", "too_large", *ADD, nested(1000), says="deep")


def record_size(bench):
    long = "a" * folders._LONGEST_RECORD_BYTES
    records = [json.dumps({"id": n, "text": text}) for n, text in enumerate(["Owls hunt.", long])]
    bench.refuses(
        "past it", "damaged", *ADD, bench.file("a.jsonl", "\n".join(records)), says="5 MB"
    )


def query_terms(bench):
    def search(words):
        return "docs", "search", words

    def first(result):
        return result["hits"][0]["source"]

    others = [
        first + second + third for first in "bcdfg" for second in "aeiou" for third in "kmpxz"
    ]
    bench.prepare(*ADD, "--name", "a.md", "--text", "Owls hunt at night.")
    at, past = (" ".join([*others[: keywords._MOST_TERMS - n], "owls"]) for n in (1, 0))
    bench.accepts("terms at the limit", *search(at), says="Owls hunt")
    bench.accepts("one term more", *search(past), holds=lambda result: not result["hits"])

    # The same words, of which only the longer text has the last two in order.
    opening = [f'"{word}"' for word in others[: keywords._MOST_PHRASES]]
    for name, text in (
        ("in-order.md", "Voles dig, slowly and often."),
        ("turned.md", "Dig voles."),
    ):
        bench.prepare(*ADD, "--name", name, "--text", f"{' '.join(others[:3])}. {text}")
    at, past = (" ".join([*opening[n:], '"voles dig"']) for n in (1, 0))
    bench.accepts("phrases at the limit", *search(at), holds=lambda r: first(r) == "in-order.md")
    bench.accepts("one phrase more", *search(past), holds=lambda r: first(r) == "turned.md")


def checked_claims(bench):
    claims = " ".join(f"Server {n} keeps logs for {n} days." for n in range(2, 8))
    bench.prepare(*ADD, "--text", "Server 3 keeps its logs for 3 days.")
    bench.accepts("one more", *bench.step("verify"), claims, says="Only the first 5 claims")


def draft_claims(bench):
    def draft(claims):
        text = "\n\n".join(f"Server {n} keeps its logs for {n} days." for n in range(claims))
        return "verify", "--file", bench.file("draft.md", text)

    bench.prepare(*ADD, "--text", "Server 3 keeps its logs for 3 days.")
    bench.accepts("one more", *draft(MAX_CLAIMS + 1), says="Only the first")
    bench.accepts("50,000", *draft(50_000), says="Only the first")

"""Small documents in each format, built in memory."""

import random
import zipfile
from io import BytesIO

WORDS = "team log budget review service release policy backup network customer report the of and"


def pdf_of(pages):
    """A page is a list of (x, y, size, text) in drawing order, y from the top; None is a scan."""
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"",
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    kids = []
    for page in pages:
        stream = b"612 0 0 792 0 0 cm BI /W 1/H 1/BPC 8/CS/G ID \xee EI"
        if page is not None:
            stream = b"\n".join(
                b"BT /F %g Tf %g %g Td <%s> Tj ET"
                % (size, x, 792 - y, text.encode().hex().encode())
                for x, y, size, text in page
            )
        objects.append(b"<</Length %d>>stream\n%s\nendstream" % (len(stream), stream))
        objects.append(
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents %d 0 R"
            b"/Resources<</Font<</F 3 0 R>>>>>>" % len(objects)
        )
        kids.append(b"%d 0 R" % len(objects))
    objects[1] = b"<</Type/Pages/Count %d/Kids[%s]>>" % (len(kids), b" ".join(kids))
    body, index = bytearray(b"%PDF-1.4\n"), b"0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        index += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    size = len(objects) + 1
    end = b"xref\n0 %d\n%strailer<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF"
    return bytes(body + end % (size, index, size, len(body)))


def lines(*texts, x=72, y=100):
    return [(x, y + 14 * number, 11, text) for number, text in enumerate(texts)]


def long_pdf(pages=300):
    """About 550 words a page. Page N also says "The code of page N is ZX-N." """
    chance = random.Random(1)

    def page(number):
        filler = [" ".join(chance.choices(WORDS.split(), k=13)) + "." for _ in range(42)]
        return lines(f"The code of page {number} is ZX-{number}.", *filler)

    return pdf_of([page(number) for number in range(1, pages + 1)])


def scan_of(pdf):
    import pypdfium2

    return saved(pypdfium2.PdfDocument(pdf)[0].render(scale=3).to_pil(), "PDF", resolution=216)


def saved(document, *arguments, **options):
    stream = BytesIO()
    document.save(stream, *arguments, **options)
    return stream.getvalue()


def zip_of(members):
    stream = BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def docx_of(body, links="", **parts):
    """`body` and the parts, such as footnotes, are WordprocessingML."""
    space = 'xmlns="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    parts["document"] = f"<body>{body}</body>"
    members = {f"word/{name}.xml": f"<{name} {space}>{xml}</{name}>" for name, xml in parts.items()}
    members["word/_rels/document.xml.rels"] = f"<Relationships>{links}</Relationships>"
    return zip_of({"[Content_Types].xml": "<Types/>", **members})


def pptx_of(title, body, notes):
    from pptx import Presentation

    deck = Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text, slide.placeholders[1].text = title, body
    slide.notes_slide.notes_text_frame.text = notes
    return saved(deck)


def xlsx_of(rows, title="Sales"):
    """A cell is a value, or a pair of a value and its number format."""
    from openpyxl import Workbook

    book = Workbook()
    book.active.title = title
    for row, cells in enumerate(rows, 1):
        for column, cell in enumerate(cells, 1):
            value, pattern = cell if isinstance(cell, tuple) else (cell, "General")
            book.active.cell(row, column, value).number_format = pattern
    return saved(book)

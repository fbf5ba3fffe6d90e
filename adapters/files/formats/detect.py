"""Choosing a file's reader by its content first, since names are often wrong.

The readers of PDF and Office files are imported on first use, since their libraries load slowly.
"""

import re
from collections.abc import Callable
from importlib import import_module
from io import BytesIO
from zipfile import ZipFile

from adapters.files import refusals
from adapters.files.formats.html import read_html
from adapters.files.formats.markup import read_json, read_mail, read_markdown
from adapters.files.formats.outline import File, Outline
from adapters.files.formats.tables import read_csv
from adapters.files.formats.text import read_code, read_prose
from adapters.web.decoding import charset_in, decode, is_binary
from core.base.errors import Problem
from core.base.outside.documents import Parsed

_Reader = Callable[[File, str, Outline], None]

_MOST_LINES = 1_000_000  # A reader holds some hundred bytes for each, however short.
_MOST_ROWS = 2_000_000
_OFFICE = {"word/": "word", "ppt/": "slides", "xl/": "workbook"}
_CODE = """bash c cc cfg clj conf cpp cs css dart dockerfile erl ex exs go gradle graphql h hpp hs
ini java jl js jsx kt lua m makefile mjs php pl proto ps1 py r rb rs scala scss sh sql svelte swift
tex tf toml ts tsx vue xml yaml yml zig zsh"""
_BY_SUFFIX: dict[str, _Reader] = {
    **dict.fromkeys(_CODE.split(), read_code),
    **dict.fromkeys(["md", "markdown", "mdx"], read_markdown),
    **dict.fromkeys(["csv", "tsv", "tab"], read_csv),
    **dict.fromkeys(["json", "jsonl", "ndjson", "ipynb"], read_json),
    **dict.fromkeys(["html", "htm", "xhtml"], read_html),
    **dict.fromkeys(["eml", "mbox"], read_mail),
}
_BY_MEDIA_TYPE = {
    "text/html": read_html,
    "text/markdown": read_markdown,
    "application/json": read_json,
    "text/csv": read_csv,
    "text/tab-separated-values": read_csv,
}
_UNSUPPORTED = {
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\x00|MM\x00\*|RIFF....WEBP": "a picture",
    rb"\x1f\x8b|7z\xbc\xaf|Rar!\x1a|\xfd7zXZ": "an archive other than ZIP",
    rb"\{\\rtf": "an RTF file",
    rb"version https://git-lfs": "a Git LFS pointer",
}
_NUL_OR_COLOUR = re.compile(r"\x00|\x1b\[[\d;]*[mK]")
# What another program took for Latin-1 or Windows-1252, and saved that way: "Ã©" for "é".
_SAVED_GARBLED = re.compile("[ÂÃ][\x80-\xbf]|â[\x80-\x84€‚][\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]")
# A memo begins with "From:" too, but has none of the headers that programs write.
_MAIL = re.compile(
    r"\s*(?:From .*\n)?(?:[\w-]+:.*\n(?:[ \t].*\n)*+)*?"
    r"(?:MIME-Version|Message-ID|Content-Transfer-Encoding|Content-Type): ",
    re.I,
)
_CONFLUENCE = re.compile(r"\s*<(?:ac:|(?:p|h\d|table|ul|ol|div)\b.*?<ac:)", re.S)
_HTML = re.compile(
    r"\s*(<\?xml[^>]*>\s*|<!--.*?-->\s*)*+<(!doctype html|html|head|body)\b", re.I | re.S
)


def read(file: File) -> Parsed:
    outline = Outline(file.name)
    if module := _binary_reader(file):
        import_module(f"{__package__}.{module}").read(file, outline)
    else:
        doubts: list[str] = []
        text = _text(file, doubts.append)
        reader = _text_reader(file, text)
        if doubts and reader is not read_mail:  # Its parts name their own encodings.
            outline.note(*doubts)
        most = _MOST_ROWS if reader is read_csv else _MOST_LINES
        if reader not in (read_html, read_json) and text.count("\n") > most:
            raise refusals.too_large(file.name, f"has over {most:,} lines")
        reader(file, text, outline)
    return outline.parsed()


def _binary_reader(file: File) -> str | None:
    if re.search(rb"(^|[\r\n\xbf])\s*%PDF-\d", file.content[:1024]):
        return "pdf"
    if file.content.startswith(b"PK\x03\x04"):
        return _office_reader(file)
    if file.content.startswith(b"\xd0\xcf\x11\xe0"):
        raise _compound_file_refusal(file)
    for signature, what in _UNSUPPORTED.items():
        if re.match(signature, file.content, re.S):
            raise refusals.unsupported(file.name, what)
    return None


def _office_reader(file: File) -> str:
    members = ZipFile(BytesIO(file.content)).infolist()
    most_bytes = refusals.most_unpacked_bytes(len(file.content))
    if sum(member.file_size for member in members) > most_bytes:
        raise refusals.unpacks_too_large(file.name, most_bytes)
    names = [member.filename for member in members]
    for folder, reader in _OFFICE.items():
        if "xl/workbook.bin" not in names and any(name.startswith(folder) for name in names):
            return reader
    raise refusals.unsupported(file.name, "in a format such as OpenDocument, EPUB or iWork")


def _compound_file_refusal(file: File) -> Problem:
    """Office uses this container both for its old formats and for anything with a password."""
    if "EncryptedPackage".encode("utf-16-le") in file.content:
        return refusals.encrypted(file.name)
    return refusals.unsupported(
        file.name, "in an Office format from before 2007", "Save it as DOCX, XLSX or PPTX."
    )


def _text(file: File, note: Callable[[str], None]) -> str:
    text = decode(file.content, charset_in(file.media_type), note)
    if not is_binary(text):
        text = _SAVED_GARBLED.sub(_ungarbled, text.rstrip("\x00\x1a"))
        return _NUL_OR_COLOUR.sub("", re.sub("\r\n?", "\n", text))
    if file.path.suffix in (".pdf", ".docx", ".pptx", ".xlsx", ".zip"):
        raise refusals.damaged(file.name)
    raise refusals.unsupported(file.name, "a binary file of an unknown kind")


def _ungarbled(found: re.Match[str]) -> str:
    return b"".join(c.encode("latin-1" if c <= "\xff" else "cp1252") for c in found[0]).decode()


def _text_reader(file: File, text: str) -> _Reader:
    named = _BY_SUFFIX.get(file.path.suffix[1:] or file.path.name)
    served = _BY_MEDIA_TYPE.get(file.media_type.partition(";")[0].strip().lower())
    if text.startswith('{"') and (served is read_json or named is not read_code):
        return read_json
    if served is read_html or (named is not read_code and _HTML.match(text[:4096])):
        return read_html
    if named is not read_code and _MAIL.match(text[:100_000]):
        return read_mail
    if named is not read_markdown and _CONFLUENCE.match(text[:100_000]):
        return read_html
    if named in (None, read_json) and text.lstrip().startswith(("{", "[")):
        return read_json
    return named or served or _by_shape(text[:20_000])


def _by_shape(text: str) -> _Reader:
    if re.match(r"\s*<(table|div|p|h1|meta)[\s>]", text, re.I):
        return read_html
    if re.search(r"^(#{1,3} \S.*\n\n|```|\|? ?:?-{3,}:? ?\|)", text, re.M):
        return read_markdown
    lines = [line for line in text.split("\n")[:20] if line.strip()]
    for delimiter in (r"(?<=.)\t", r",(?! )", r";(?! )"):
        counts = {len(re.findall(delimiter, re.sub('"[^"]*"', "x", line))) for line in lines}
        if len(lines) > 2 and len(counts) == 1 and counts != {0} and not re.search(r"\d", lines[0]):
            return read_csv
    return read_prose

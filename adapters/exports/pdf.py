"""A Document as a PDF. Its words reach typst as JSON data, and never as source."""

import json
import re
import unicodedata
from dataclasses import asdict
from pathlib import Path
from typing import cast

import typst

from core.base.outside.exports import Document, Exported
from core.base.text.plain import one_line, shorten
from core.features.artifacts.layout import Grid, Piece, lay_out, widths

_TEMPLATE = Path(__file__).with_name("artifact.typ")
_PROBE = b"#set document(date: datetime.today()); #sys.inputs.text"
_BODY_FONT = "Libertinus Serif"  # It comes with typst. Others fill in what it lacks.
_CJK_FONTS = ("Noto Serif CJK {}", "Noto Sans CJK {}", "WenQuanYi Micro Hei")
_CJK_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL")


def to_pdf(document: Document, *, system_fonts: bool) -> Exported:
    """It blocks."""
    fonts = typst.Fonts(include_system_fonts=system_fonts)
    content = json.dumps(_content(document), ensure_ascii=False)
    compiler = typst.Compiler(_TEMPLATE, font_paths=fonts, sys_inputs={"content": content})
    return Exported(cast(bytes, compiler.compile(format="pdf")), _font_notes(fonts, content))


def _content(document: Document) -> dict[str, object]:
    stated = re.match(r"[a-z]{2,3}\b", document.language.lower())
    language = stated[0] if stated else "en"
    region = {"ja": "JP", "ko": "KR"}.get(language, "SC")
    return {
        "title": one_line(document.title),
        "running_title": shorten(document.title, 80),
        "language": language,
        "fonts": [_BODY_FONT, *(name.format(region) for name in _CJK_FONTS)],
        "pieces": list(map(_piece, lay_out(document))),
    }


def _piece(piece: Piece) -> dict[str, object]:
    return asdict(piece) | ({"widths": widths(piece)} if isinstance(piece, Grid) else {})


def _font_notes(fonts: typst.Fonts, content: str) -> tuple[str, ...]:
    beyond_latin = sorted(
        {c for c in content if c > "\u017f" and unicodedata.category(c)[0] in "LNS"}
    )
    cjk = [c for c in beyond_latin if unicodedata.name(c, "").startswith(_CJK_SCRIPTS)]
    others = sorted(set(beyond_latin).difference(cjk))
    return tuple(
        f"The PDF shows boxes for some {what}, since the bot's machine has no font for them."
        f" Its operator can install one (on Debian: apt install {package})."
        " The DOCX and Markdown files are complete."
        for characters, what, package in (
            (cjk, "Chinese, Japanese or Korean characters", "fonts-wqy-microhei"),
            (others, "letters or symbols", "fonts-noto-core fonts-noto-color-emoji"),
        )
        if characters and not _can_draw(fonts, characters)
    )


def _can_draw(fonts: typst.Fonts, characters: list[str]) -> bool:
    """typst draws a box without a warning, except in PDF/A, which forbids it."""
    compiler = typst.Compiler(_PROBE, font_paths=fonts, sys_inputs={"text": " ".join(characters)})
    try:
        compiler.compile(format="pdf", pdf_standards="a-2b")
    except typst.TypstError as error:
        return "could not be displayed" not in error.diagnostic
    return True

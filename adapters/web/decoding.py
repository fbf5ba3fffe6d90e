"""Bytes to text, for feeds and pages that often name the wrong encoding, or none."""

import codecs
import re
from contextlib import suppress

BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_MARKS = (*BYTE_ORDER_MARKS, (b"<\x00", "utf-16-le"), (b"\x00<", "utf-16-be"))
_DECLARED = re.compile(
    rb"<(?:\?xml[^<>]*encoding|meta[^<>]*charset)\s*=\s*[\"']?([\w.:-]+)", re.IGNORECASE
)
# What may be named, by Python's name for it. Python also knows codecs that are no character sets.
_LEGACY = re.compile(r"iso8859|cp\d|koi8|euc_|gb|big5|shift_jis|mac-|tis-|ascii")
# As in browsers: publishers name the old standard and use its wider successor.
WIDER_ENCODINGS = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}
_SAMPLE_BYTES = 200_000


def decode(body: bytes, charset: str | None = None) -> str:
    """`charset` is what the server said, if anything."""
    for mark, encoding in _MARKS:
        if body.startswith(mark):
            return body.decode(encoding, "replace")
    if b"\x1b$B" in body and body.isascii():
        return body.decode("iso2022_jp", "replace")
    text = body.decode("utf-8-sig", "replace")
    if _is_mostly_right(text):
        return text
    return body.decode(_named(body, charset) or _guess(body), "replace")


def _is_mostly_right(text: str) -> bool:
    """Legacy bytes are seldom valid UTF-8, so a few bad ones among many good are only damage."""
    bad = text.count("\ufffd")
    return not bad or len(text) - len(text.encode("ascii", "ignore")) >= 4 * bad


def _named(body: bytes, charset: str | None) -> str | None:
    declared = _DECLARED.search(body[:4_096])
    for name in (declared[1].decode() if declared else None, charset):
        with suppress(LookupError):
            if name and _LEGACY.match(known := codecs.lookup(name).name):
                return WIDER_ENCODINGS.get(known, known)
    return None


def _guess(body: bytes) -> str:
    from charset_normalizer import from_bytes

    sample = body[:_SAMPLE_BYTES]
    # Accents that stand alone among ASCII letters are too little for a detector to go by.
    if not re.search(rb"[\x80-\xff]{4}", sample):
        return "cp1252"
    best = from_bytes(sample, preemptive_behaviour=False).best()
    return best.encoding if best else "cp1252"

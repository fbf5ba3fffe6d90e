"""From bytes to text, whatever program saved them."""

import codecs
import re
from collections import Counter
from contextlib import suppress

from adapters.web.decoding import BYTE_ORDER_MARKS, WIDER_ENCODINGS

_WESTERN = "àâçéèêëîïôùûüœ äöüßé áéíóúñü áàâãçéêíóôõú àèéìòù åäöé æøåé áðéíóúýþæö éëïöèü"
# The accented letters of the languages written in each Latin encoding, likeliest encoding first.
# Statistics cannot tell these apart in a short text, but a wrong one mixes alphabets.
_ALPHABETS = {
    "cp1252": _WESTERN,
    "cp1250": "ąćęłńóśźż áčďéěíňóřšťúůýž áäčďéíľňóôšťúýž áéíóöőúüű čćđšž ăâîşţ",
    "cp1254": "çğıİöşüâîû",
    "iso8859_2": "ąćęłńóśźż áčďéěíňóřšťúůýž",
    "cp1257": "ąčęėįšųūž āčēģīķļņšūž",
    "mac_roman": _WESTERN,
    "cp850": _WESTERN,
}
_SIGNS = "€£¥§©®™°±µ·«»‘’“”„–—…•×½¼²³¿¡ºª\xa0"
_OTHER_SCRIPTS = (
    "cp1251 koi8_r cp866 cp1253 cp1255 cp1256 cp874 gb18030 big5 cp950 cp932 euc_jp cp949"
)
# Labels that servers and editors put on anything.
_UNTRUSTED = {"ascii", "iso8859-1", "utf-8", "utf-16"}
_UTF8_AS_LATIN = re.compile("[ÂÃ][\x80-\xbf]|â[\x80-\x84€‚][\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]")
_SAMPLE_BYTES = 200_000


def decode(content: bytes, declared: str = "") -> str | None:
    """None for bytes that are not text."""
    if wide := _wide_encoding(content):
        return content.decode(wide, "replace")
    content = content.removeprefix(codecs.BOM_UTF8).rstrip(b"\x00\x1a")
    head = content[:8000]
    if len(re.findall(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]", head)) > 2 + len(head) / 50:
        return None
    text = content.decode("utf-8", "surrogateescape")
    strays = len(re.findall("[\udc80-\udcff]", text[:_SAMPLE_BYTES]))
    if strays <= len(re.findall("[\x80-\ud7ff]", text[:_SAMPLE_BYTES])) / 2:
        # UTF-8, perhaps with a few lines pasted in from a Windows program.
        text = re.sub("[\udc80-\udcff]+", _stray_bytes, text)
        return _UTF8_AS_LATIN.sub(_decoded_again, text)
    return content.decode(_trusted(declared) or _guess(content), "replace")


def _wide_encoding(content: bytes) -> str | None:
    for mark, encoding in BYTE_ORDER_MARKS:
        if content.startswith(mark):
            return encoding
    even, odd = content[:2000:2], content[1:2000:2]
    for high, low, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if high.count(0) > len(high) / 3 and low.count(0) <= len(low) / 20:
            return encoding
    return None


def _stray_bytes(found: re.Match[str]) -> str:
    return found[0].encode("utf-8", "surrogateescape").decode("cp1252", "replace")


def _decoded_again(found: re.Match[str]) -> str:
    raw = b"".join(c.encode("latin-1" if c <= "\xff" else "cp1252") for c in found[0])
    return raw.decode()


def _trusted(label: str) -> str | None:
    with suppress(LookupError, ValueError):
        b"a".decode(label, "replace")  # Refuses codecs that do not give text, such as "zip".
        name = codecs.lookup(label).name
        return None if name in _UNTRUSTED else WIDER_ENCODINGS.get(name, name)
    return None


def _guess(content: bytes) -> str:
    lines = [line for line in content[: 10 * _SAMPLE_BYTES].splitlines() if not line.isascii()]
    sample = b"\n".join(lines)[:_SAMPLE_BYTES]
    fits = {encoding: _fit(sample, encoding) for encoding in _ALPHABETS}
    latin = max(fits, key=fits.__getitem__)
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", sample)]
    if sum(run for run in runs if run > 2) < sum(runs) / 4 and fits[latin] > 0.6:
        return latin

    from charset_normalizer import from_bytes

    candidates = _OTHER_SCRIPTS.split()
    # Japanese also decodes as cp949, but into the rare syllables that the older EUC-KR lacks.
    if sample.decode("euc_kr", "replace").count("\ufffd") > sum(runs) / 10:
        candidates.remove("cp949")
    best = from_bytes(sample, cp_isolation=candidates).best()
    return best.encoding if best else latin


def _fit(sample: bytes, encoding: str) -> float:
    """The share of the non-ASCII characters that one language of this encoding explains."""
    text = sample.decode(encoding, "replace")
    seen = Counter(re.findall(r"[^\x00-\x7f]", text))
    signs = sum(seen[sign] for sign in _SIGNS)
    misplaced = len(re.findall(r"[a-z][£¥§©®°±µ«»“”„•×½¼²³¿¡ºª][a-z]|[a-z][À-ÖØ-ÞŠŽŸŒ]", text))
    letters = max(
        sum(seen[letter] for letter in set(alphabet + alphabet.upper()))
        for alphabet in _ALPHABETS[encoding].split()
    )
    fit = (letters + signs - misplaced) / max(seen.total(), 1)
    # Names from several countries in one list are common; the rare encodings are not.
    return fit if encoding == "cp1252" else fit - 0.1

"""JSON as it arrives from a chat: in a code span, and with the quotes that a phone curled."""

import json
import re

_FENCED = re.compile(r"(`+)(?:json\b)?(.*?)\1", re.DOTALL)
# A curled string ends at the quote that JSON's own punctuation follows. Others are its text.
_STRING = re.compile(
    r'"(?:[^"\\]|\\.)*+"(?=\s*(?:[:,}\]]|$))'
    r'|["“”„«]((?:[^\\]|\\.)*?)["“”»]'
    r'(?=\s*(?:[}\]]|$|[:,]\s*(?:["“”„«{\[]|(?:-?\d[\d.eE+-]*|true|false|null)\s*[,}\]])))',
    re.DOTALL,
)
_MOST_MENDED_CHARS = 10_000


def straightened(written: str) -> str:
    """Valid JSON is never changed, and neither are the quotes inside a text."""
    written = written.strip()
    if fenced := _FENCED.fullmatch(written):
        written = fenced[2].strip()
    if len(written) > _MOST_MENDED_CHARS or _is_json(written):
        return written
    return _STRING.sub(_mended, written)


def _mended(string: re.Match[str]) -> str:
    inside = string[0][1:-1]
    return '"' + inside.replace("\n", "\\n").replace("\t", "\\t") + '"'


def _is_json(written: str) -> bool:
    try:
        json.loads(written)
    except (ValueError, RecursionError):
        return False
    return True

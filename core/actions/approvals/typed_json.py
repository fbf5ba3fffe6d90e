"""JSON as it arrives from a chat: in a code span, and with the quotes that a phone curled."""

import json
import re

_FENCED = re.compile(r"(`{1,3})(?:json\b)?(.*)\1", re.DOTALL)
# A string ends at the quote that JSON's own punctuation follows. Other quotes are its text.
_STRING = re.compile(
    r'["“”„«](?:(?P<inside>(?:[^\\]|\\.)*?)["“”»]'
    r'(?=\s*+(?:[}\]]|$|:\s*+[-\d"“”„«{\[tfn]'
    r'|,\s*+(?:["“”„«{\[]|(?:-?\d[\d.eE+-]*+|true|false|null)\s*+[,}\]])))|.*)',
    re.DOTALL,
)
_TO_ESCAPE = re.compile(r'\\.|["\n\t]', re.DOTALL)


def straightened(written: str) -> str:
    """Valid JSON is never changed, and neither are the quotes inside a text."""
    written = written.strip()
    if fenced := _FENCED.fullmatch(written):
        written = fenced[2].strip()
    try:
        json.loads(written)
    except (ValueError, RecursionError):
        return _STRING.sub(_mended, written)
    return written


def _mended(string: re.Match[str]) -> str:
    if string["inside"] is None:  # It never ends.
        return string[0]
    return f'"{_TO_ESCAPE.sub(_escaped, string["inside"])}"'


def _escaped(found: re.Match[str]) -> str:
    return found[0] if found[0].startswith("\\") else json.dumps(found[0])[1:-1]

"""A script's line as a shell would split it. shlex takes minutes over one very long word."""

import re

from core.errors import Problem

_PIECE = re.compile(
    r"""(?P<space>[ \t\r\n]+) | (?P<plain>[^ \t\r\n'"\\]+) | \\(?P<escaped>.)
    | '(?P<single>[^']*)' | "(?P<double>(?:[^"\\]|\\.)*+)" | (?P<unfinished>.)""",
    re.DOTALL | re.VERBOSE,
)
_ESCAPED_IN_QUOTES = re.compile(r'\\(["\\])')


def shell_words(line: str) -> list[str]:
    words: list[str] = []
    pieces: list[str] = []
    for found in _PIECE.finditer(line):
        match found.lastgroup:
            case "unfinished":
                lack = "no escaped character" if found[0] == "\\" else "no closing quotation"
                cause = f"The line cannot be split into words: {lack}."
                raise Problem("bad_usage", cause, "Quote it as you would in a shell.")
            case "space" if pieces:
                words.append("".join(pieces))
                pieces = []
            case "double":
                pieces.append(_ESCAPED_IN_QUOTES.sub(r"\1", found["double"]))
            case "plain" | "escaped" | "single" as kind:
                pieces.append(found[kind])
    return [*words, "".join(pieces)] if pieces else words

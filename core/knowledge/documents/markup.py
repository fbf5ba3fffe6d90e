"""A page's own markup: where a line's words may stand in it, and diffs that change nothing else."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise, takewhile
from operator import eq

from core.base.errors import Problem

# Tags, a macro's parameters and a link's address are no tokens, so no change can reach them.
_TOKEN = re.compile(
    r"(?P<hidden><ac:parameter\b[^>/]*>[^<]*|<!\[CDATA\[|\]\]>|</?[A-Za-z][^<>]*>|\]\([^()]*\))"
    r"|&#?\w+;|\\[!-/:-@\[-`{-~]|[^\W_]+|\s+|."
)
# Confluence keeps a whole page on one line.
_LINE = re.compile(r"(?s)(?=.).*?(?:</(?:p|li|tr|h\d|ac:structured-macro)>(?:\r?\n)?|\n|\Z)")
_HUNK = re.compile(r"@@ ([1-9]\d{0,8})\n((?:-.*\n)+)((?:\+.*\n)*)")
# What can go whole: an element, a paragraph with its blank line, a wrapped item, or one line.
_PIECES = (
    *(rf"(?s)<{tag}\b(?:(?!<{tag}\b).)*?</{tag}>" for tag in ("li", "tr", "p")),
    r"(?m)(?:^[^\r\n]+\r?\n?)+(?:\r?\n)?",
    r"(?m)^.+\n?(?: +[^\s*+-].*\n?)*",
    r"(?m)^.+\n?",
    r"(?<=CDATA\[).*\n",  # In Confluence, the first line of code has the macro's tags before it,
    r"\n.*?(?=\]\]>)",  # and the last has them after it.
)
# A picture or a macro has no words, so reading the page would not show its loss.
_WORDLESS = re.compile(r"!\[|\]\]>|</?(?!(?:li|tr|td|p|a|code|strong|em|span)\b)[A-Za-z]")
_MOST_PLACES = 8


@dataclass(frozen=True, slots=True)
class _Token:
    text: str  # As it reads.
    start: int
    end: int


def _tokens(markup: str, *, plain: bool = False) -> list[_Token]:
    tokens = []
    for found in _TOKEN.finditer(markup):
        if plain or not found["hidden"]:
            read = html.unescape(found[0][1:] if re.match(r"\\.", found[0]) else found[0])
            tokens.append(_Token(read.strip() or " ", *found.span()))
    return tokens


def rewordings(markup: str, before: str, after: str, *, is_xml: bool) -> Iterator[str]:
    """The markup with the line reworded, at each place where it may stand, the likeliest first.

    These are guesses. Only reading one as a document shows that it is right.
    """
    page, old, new = _tokens(markup), _tokens(before, plain=True), _tokens(after, plain=True)
    changes = [
        (i, j, [after[each.start : each.end] for each in new[k:m]])
        for i, j, k, m in _differences([each.text for each in old], [each.text for each in new])
    ]
    counts = Counter(each.text for each in page)
    if not (touched := [at for i, j, _ in changes for at in range(i, j) or [max(i - 1, 0)]]):
        return
    anchor, places = min(touched, key=lambda at: counts[old[at].text]), []
    for at in (at for at, each in enumerate(page) if each.text == old[anchor].text):
        # Marks of emphasis are tokens too, so the line may be longer there.
        start = max(at - 2 * anchor - 8, 0)
        left = _aligned(old[:anchor][::-1], page[start:at][::-1])
        right = _aligned(old[anchor:], page[at : at + 2 * (len(old) - anchor) + 8])
        places.append([*left[::-1], *right])
    places.sort(key=lambda place: place.count(None))
    for place in places[:_MOST_PLACES]:
        spelled = (_spliced(markup, place, changes, escaped) for escaped in (is_xml, not is_xml))
        yield from filter(None, dict.fromkeys(spelled))


def removals(markup: str, line: str) -> Iterator[str]:
    """The markup without a piece that has only the line's words. Guesses too, the likeliest first."""
    words = _words(line)
    pieces = [
        each
        for pattern in _PIECES
        for each in re.finditer(pattern, markup)
        if _words(each[0]) <= words
        and not _WORDLESS.search(each[0])
        and len(re.findall("<[A-Za-z]", each[0])) == each[0].count("</")
    ]
    pieces.sort(key=lambda each: -_words(each[0]).total())
    yield from (markup[: each.start()] + markup[each.end() :] for each in pieces[:_MOST_PLACES])


def _words(markup: str) -> Counter[str]:
    return Counter(each.text for each in _tokens(markup) if each.text.isalpha())


def _differences(old: list[str], new: list[str]) -> list[tuple[int, int, int, int]]:
    """The common ends are set aside, or difflib may pair a phrase with its repetition."""
    head = len(list(takewhile(bool, map(eq, old, new))))
    tail = len(list(takewhile(bool, map(eq, old[head:][::-1], new[head:][::-1]))))
    middles = old[head : len(old) - tail], new[head : len(new) - tail]
    # A space that the two share is no sign that they agree there.
    changes = SequenceMatcher(str.isspace, *middles, autojunk=False).get_opcodes()
    return [
        (i + head, j + head, k + head, m + head) for tag, i, j, k, m in changes if tag != "equal"
    ]


def _aligned(line: Sequence[_Token], page: Sequence[_Token]) -> list[_Token | None]:
    """For each token of the line, its twin in the page. A row's headers have none."""
    twins: list[_Token | None] = []
    for token in line:
        signs = len(list(takewhile(lambda each: not each.text.isalnum(), page)))
        ahead = [each.text for each in page[: signs + 1]]
        at = ahead.index(token.text) + 1 if token.text in ahead else 0
        twins.append(page[at - 1] if at else None)
        page = page[at:]
    return twins


def _spliced(
    markup: str,
    place: Sequence[_Token | None],
    changes: Sequence[tuple[int, int, list[str]]],
    escaped: bool,
) -> str | None:
    """None if a change would have to take markup with it."""
    for i, j, pieces in reversed(changes):
        words = [html.escape(each, quote=False) if escaped else each for each in pieces]
        # New words go beside a space, which stands outside its neighbours' links and emphasis.
        beside = i if i == 0 or (words[:1] == [" "] and i < len(place)) else i - 1
        wanted = place[i:j] or place[beside : beside + 1]
        if len(gone := [each for each in wanted if each]) < len(wanted):
            return None
        start, end = gone[0].start, gone[-1].end
        wraps = iter(re.findall(r"\s*\n\s*", markup[start:end]) * (i < j))  # They stay.
        words = [next(wraps, word) if word == " " else word for word in words]
        between = "".join(markup[one.end : other.start] for one, other in pairwise(gone))
        if i == j:
            splices = [
                (start, start, "".join(words)) if beside == i else (end, end, "".join(words))
            ]
        elif between and len(gone) == len(words):
            splices = [(each.start, each.end, word) for each, word in zip(gone, words, strict=True)]
        elif not between.strip("`"):  # A name that goes takes its own backticks along.
            odd, closes = len(between) % 2, markup.startswith("`", end)
            splices = [(start - odd * (not closes), end + odd * closes, "".join(words))]
        else:
            return None
        for start, end, text in reversed(splices):
            markup = markup[:start] + text + markup[end:]
    return markup


# A diff is hunks of "@@ 12", the lines from the 12th on after "-", and their successors after "+".


def diff_of(markup: str, reworded: str) -> str:
    old, new = ([_bare(line) for line in _LINE.findall(each)] for each in (markup, reworded))
    return "".join(
        f"@@ {i + 1}\n"
        + "".join(f"-{line}\n" for line in old[i:j])
        + "".join(f"+{line}\n" for line in new[k:m])
        for tag, i, j, k, m in SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        if tag != "equal"
    )


def hunks_of(diff: str) -> list[tuple[int, list[str], list[str]]]:
    """Each with the position of its first line, the old lines and the new ones."""
    diff = diff.removesuffix("\n") + "\n"
    if _HUNK.sub("", diff):
        remedy = "Write @@ and a line's number, then the old lines after -, then the new after +."
        raise Problem("bad_arguments", "That is no diff.", remedy)
    return [
        (int(number) - 1, old[1:-1].split("\n-"), f"\n{new}"[:-1].split("\n+")[1:])
        for number, old, new in _HUNK.findall(diff)
    ]


def patched(markup: str, diff: str) -> str:
    lines: list[str] = _LINE.findall(markup)
    for at, old, new in sorted(hunks_of(diff), reverse=True):
        here = lines[at : at + len(old)]
        if list(map(_bare, here)) != old:
            cause = f"Line {at + 1} of the page is not what the diff takes out."
            raise Problem("bad_arguments", cause, "Change only the lines that begin with +.")
        ends = [line[len(_bare(line)) :] for line in here]
        ends = [*(ends[:-1] + ends[:1] * len(new))[: len(new) - 1], ends[-1]][: len(new)]
        lines[at : at + len(old)] = [line + end for line, end in zip(new, ends, strict=True)]
    return "".join(lines)


def is_patched(markup: str, diff: str) -> bool:
    """By how its lines read, since a service may respell what it is given."""
    lines = list(map(as_read, _LINE.findall(markup)))
    hunks = [(at, {*map(as_read, old)}, [*map(as_read, new)]) for at, old, new in hunks_of(diff)]
    # No deletion counts, since a line that is not found may only have been reworded.
    return all(
        set(new) - old
        and (lines[at : at + len(new)] == new or set(lines) & {*old, *new} == set(new))
        for at, old, new in hunks
    )


def as_read(line: str) -> str:
    return " ".join("".join(each.text for each in _tokens(line)).split())


def _bare(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")

"""Word's automatic numbers, by which people cite a clause though the text does not hold them."""

import re
from collections import defaultdict

from adapters.documents.formats.office import Element

_ROMAN_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")


class Numbering:
    def __init__(self, definitions: Element) -> None:
        self._lists = {each.get("numId"): each for each in definitions.iterfind("num")}
        self._schemes = {
            scheme.get("abstractNumId"): {int(lvl.get("ilvl")): lvl for lvl in scheme.iter("lvl")}
            for scheme in definitions.iterfind("abstractNum")
        }
        # Lists of one scheme count on from each other, unless one asks to start again.
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[str | None, int]] = set()

    def next(self, list_id: str | None, depth: int) -> str:
        """The label of the list's next item, such as "4.2" or "(b)". Empty for a bullet."""
        scheme = _value(self._lists.get(list_id), "abstractNumId")
        levels = self._schemes.get(scheme, {})
        if _value(levels.get(depth), "numFmt") in ("", "bullet", "none"):
            return ""
        counts = self._counts[scheme]
        restart = _value(self._lists[list_id], f"lvlOverride[@ilvl='{depth}']/startOverride")
        if restart and (list_id, depth) not in self._begun:
            counts[depth] = int(restart)
        else:
            counts[depth] = counts.get(depth, int(_value(levels[depth], "start") or 1) - 1) + 1
        self._begun.add((list_id, depth))
        for deeper in [level for level in counts if level > depth]:
            del counts[deeper]

        def number(placeholder: re.Match[str]) -> str:
            level = int(placeholder[1]) - 1
            count = counts.get(level, int(_value(levels.get(level), "start") or 1))
            return _written(count, _value(levels.get(level), "numFmt"))

        return re.sub(r"%(\d)", number, _value(levels[depth], "lvlText"))


def _written(count: int, style: str) -> str:
    text = str(count)
    if style.endswith("Letter"):
        text = chr(ord("a") + (count - 1) % 26) * ((count + 25) // 26)
    elif style.endswith("Roman") and count < 40:
        text = "x" * (count // 10) + _ROMAN_UNITS[count % 10]
    return text.upper() if style.startswith("upper") else text


def _value(element: Element, path: str) -> str:
    found = None if element is None else element.find(path)
    return "" if found is None else str(found.get("val", ""))

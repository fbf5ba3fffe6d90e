"""Mending the XML that publishers get wrong, and removing what must never be obeyed."""

import re
from html import escape, unescape
from html.entities import html5

_ROOT = re.compile(
    r"<!--.*?(?:-->|\Z)|<(?P<name>(?:\w{1,20}:)?(?:rss|feed|rdf|opml|html|body))(?=[\s>/]|\Z)",
    re.IGNORECASE | re.DOTALL,
)
_LONGEST_PROLOG = 65_536
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_FAULT = re.compile(
    r"""(?P<verbatim><!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z))
    | <(?P<field>title|description|content:encoded)>
      (?P<raw>[^<]*+(?>(?:<(?!/?(?P=field)|!\[CDATA)[^<]*+)+))</(?P=field)>
    | (?P<unread></?)(?i:(?:[\w.:-]*[:_])?(?:author|creator|contributor|managingEditor|owner
      |publisher|webMaster|category|subject|keywords|tags))(?=[\s/>])
    | &(?!(?:amp|lt|gt|quot|apos);)(?P<entity>\#\d{1,7};|\#[xX][\da-fA-F]{1,6};|\w{1,32};)?
    | <(?![^\W\d]|[/?])""",
    re.DOTALL | re.VERBOSE,
)


def find_root(text: str) -> tuple[str, int] | None:
    """The outermost element's name and place, past whatever a server printed before it."""
    for found in _ROOT.finditer(text, 0, _LONGEST_PROLOG):
        if found["name"]:
            return found["name"], found.start()
    return None


def mend(xml: str) -> str:
    """Escape stray `&` and `<`, and spell out HTML's entities.

    Any other entity becomes its own name as text, so none is ever expanded or fetched.
    """
    return _FAULT.sub(_mended, _FORBIDDEN.sub("", xml))


def _mended(fault: re.Match[str]) -> str:
    if fault["verbatim"]:
        return "" if fault[0].startswith("<!--") else fault[0]
    if field := fault["field"]:
        return f"<{field}>{mend(fault['raw'].replace('<', '&lt;'))}</{field}>"
    if fault["unread"]:
        # feedparser takes quadratic time over people and categories: minutes for one long name.
        return f"{fault['unread']}unread"
    entity = fault["entity"]
    if entity and (entity.startswith("#") or entity in html5):
        return escape(_FORBIDDEN.sub("", unescape(fault[0])))
    return escape(fault[0])

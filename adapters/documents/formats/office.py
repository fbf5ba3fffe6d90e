"""What Word, PowerPoint and Excel files share: a ZIP of XML parts."""

from typing import Any
from zipfile import ZipFile

from lxml import etree

from adapters.documents.formats.outline import Outline

Element = Any  # lxml has no type hints.

_PARSER = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)


def part(package: ZipFile, name: str) -> Element:
    """An XML part without its namespaces, which differ by dialect. A missing part is empty."""
    if name not in package.namelist():
        return etree.Element("missing")
    root = etree.fromstring(package.read(name), _PARSER)
    for element in root.iter(etree.Element):
        element.tag = element.tag.rpartition("}")[2]
        for key, value in element.items():
            element.set(key.rpartition("}")[2], value)
    return root


def read_date(package: ZipFile, outline: Outline) -> None:
    """The title among these properties is not used: it is often that of a template."""
    properties = part(package, "docProps/core.xml")
    outline.date_from(properties.findtext("modified") or properties.findtext("created") or "")

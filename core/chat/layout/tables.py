"""Tables for platforms that have none, readable on a phone."""

from core.chat.message import Bullets, CodeBlock, Paragraph, Span, Table, Text, bold, paragraph

PHONE_COLUMNS = 34
GRID_ROWS = 20  # More would scroll the header out of sight.


def for_phone(table: Table) -> CodeBlock | Bullets | Paragraph:
    """A grid when it is small enough not to wrap. Only ASCII lines up in every font."""
    rows = [row for row in (table.header, *table.rows) if any(row)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    small = len(table.rows) <= GRID_ROWS and sum(widths) + 2 * (len(widths) - 1) <= PHONE_COLUMNS
    if small and all(cell.isascii() for row in rows for cell in row):
        return CodeBlock("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
    return as_list(table)


def as_list(table: Table) -> Bullets | Paragraph:
    """One item for each row, with every value beside its column's name."""
    if not table.rows:
        return paragraph(bold(" · ".join(filter(None, table.header))))
    return Bullets(tuple(_item(table.header, row) for row in table.rows))


def _item(header: tuple[str, ...], row: tuple[str, ...]) -> Text:
    named = [
        (f"{name}: " * bool(name), cell) for name, cell in zip(header, row, strict=True) if cell
    ]
    (name, first), *others = named
    spans = (Span(name), bold(first), Span("".join(f"\n{name}{cell}" for name, cell in others)))
    return tuple(span for span in spans if span.text)

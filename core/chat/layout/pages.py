"""Packing a Message into the few platform messages that carry it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from core.chat.layout.markdown import to_markdown
from core.chat.layout.split import Piece, Splitter
from core.chat.layout.tidy import file_name, tidy
from core.chat.message import Block, Button, File, Message, Title, footnote, paragraph

BUTTONS_PER_PAGE = 25  # On both Slack and Discord.
LEAD_SIZE = 900
SMALLEST_PAGE = 200  # Squeezing stops here: a part this small was not refused for its size.


@dataclass(frozen=True, slots=True, kw_only=True)
class Measure:
    size: Callable[[Piece], int]  # As the platform counts it, markup included.
    block_limit: int
    page_limit: int
    blocks_per_page: int
    most_pages: int = 3
    attached: str = "The whole text is in the attached file."

    def squeezed(self, steps: int) -> "Measure":
        return replace(
            self,
            block_limit=max(self.block_limit >> steps, SMALLEST_PAGE),
            page_limit=max(self.page_limit >> steps, SMALLEST_PAGE),
            blocks_per_page=max(self.blocks_per_page >> steps, 2),
        )


@dataclass(frozen=True, slots=True)
class Page:
    blocks: tuple[Piece, ...] = ()
    buttons: tuple[Button, ...] = ()


def lay_out(message: Message, measure: Measure) -> tuple[list[Page], list[File]]:
    """The pages, with the buttons on the last, and the files that go with them."""
    # Platforms refuse an empty file and an empty message.
    empty = [footnote(f"{file.name} is empty.") for file in message.files if not file.content]
    files = [File(file_name(file.name), file.content) for file in message.files if file.content]
    blocks = tidy((*message.blocks, *empty))
    if not (blocks or files or message.buttons):
        blocks = [paragraph("Nothing to show.")]

    pages = list(islice(_pack(blocks, measure), measure.most_pages + 1))
    if len(pages) > measure.most_pages:
        pages = [_lead(blocks, measure)]
        files.insert(0, File(_name_for(blocks[0]), to_markdown(message).encode()))
    return _with_buttons(pages, message.buttons), files


def _pack(blocks: Sequence[Block], measure: Measure) -> Iterator[Page]:
    splitter = Splitter(measure.size, min(measure.block_limit, measure.page_limit))
    page: list[Piece] = []
    room = measure.page_limit
    for piece in (piece for block in blocks for piece in splitter.split(block)):
        size = measure.size(piece)
        if page and (size > room or len(page) == measure.blocks_per_page):
            # A heading goes over with what it heads.
            heading = page[-1] if len(page) > 1 and isinstance(page[-1], Title) else None
            moved = (
                [heading] if heading and measure.size(heading) + size <= measure.page_limit else []
            )
            yield Page(tuple(page[: len(page) - len(moved)]))
            page, room = [*moved], measure.page_limit - sum(map(measure.size, moved))
        page.append(piece)
        room -= size
    if page:
        yield Page(tuple(page))


def _lead(blocks: Sequence[Block], measure: Measure) -> Page:
    notice = footnote(measure.attached)
    room = min(LEAD_SIZE, measure.page_limit - measure.size(notice))
    short = replace(
        measure,
        block_limit=room * 2 // 3,  # Leaves room for a title above a long first paragraph.
        page_limit=room,
        blocks_per_page=min(measure.blocks_per_page - 1, 6),
    )
    return Page((*next(_pack(blocks, short)).blocks, notice))


def _name_for(first: Block) -> str:
    title = first.text if isinstance(first, Title) else ""
    return file_name(("-".join(re.findall(r"\w+", title.lower())[:8]) or "message") + ".md")


def _with_buttons(pages: list[Page], buttons: tuple[Button, ...]) -> list[Page]:
    if not buttons:
        return pages
    *earlier, last = pages or [Page()]
    first, *others = (
        buttons[n : n + BUTTONS_PER_PAGE] for n in range(0, len(buttons), BUTTONS_PER_PAGE)
    )
    return [*earlier, Page(last.blocks, first), *(Page((), more) for more in others)]

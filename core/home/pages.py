"""Laying Home out. On a tab each entry has its buttons under it; in a message they are numbered."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from core.chat.message import Block, Button, Message, Span, Title, footnote, paragraph
from core.chat.scope import Channel
from core.home.section import MOST_ENTRIES, Entry, Section
from core.home.view import View
from core.text.plain import shorten

PAGE_SIZE = 5

_IN_THE_OVERVIEW = 2

Carry = Callable[[Button, int], Button]  # Makes a button act in the channel with this id.


class Page:
    def __init__(self, view: View, channels: Sequence[Channel], carry: Carry) -> None:
        self._view = view
        self._names = {channel.id: name_of(channel) for channel in channels}
        self._carry = carry
        self._blocks: list[Block] = []
        self._buttons: list[Button] = []

    @property
    def message(self) -> Message:
        return Message(blocks=tuple(self._blocks), buttons=tuple(self._buttons), place="private")

    def add(self, blocks: Iterable[Block], buttons: Iterable[Button] = ()) -> None:
        self._blocks += blocks
        self._buttons += (replace(each, after=len(self._blocks)) for each in buttons)

    def overview(self, contents: Mapping[Section, Sequence[Entry]]) -> None:
        for section, entries in contents.items():
            self.add([_heading(section, entries)])
            for entry in entries[:_IN_THE_OVERVIEW]:
                self.add([self._line(entry)], self._acting(entry) if self._view.tab else ())
            if not entries:
                self.add([footnote(section.empty)])
            elif not self._view.tab:
                self.add([], [self._view.go(section.title, section.name)])
            elif len(entries) > _IN_THE_OVERVIEW:
                self.add([footnote(f"And {len(entries) - _IN_THE_OVERVIEW} more.")])
                self.add([], [self._view.go(f"All {section.title.lower()}", section.name)])
        hint = footnote("Only you see this. It shows the channels that you are in now.")
        self.add([hint], [self._view.go("Refresh")])

    def section(self, section: Section, entries: Sequence[Entry]) -> None:
        last = max(1, math.ceil(len(entries) / PAGE_SIZE))
        page = min(self._view.page, last)  # The last one may have been emptied meanwhile.
        start = (page - 1) * PAGE_SIZE
        self.add([_heading(section, entries)])
        for n, entry in enumerate(entries[start : start + PAGE_SIZE], start + 1):
            number = "" if self._view.tab else str(n)
            self.add([self._line(entry, number)], self._acting(entry, number))
        turns = {"Previous": page - 1, "Next": page + 1}
        self.add(
            [footnote(f"Page {page} of {last}" if entries else section.empty)],
            [
                self._view.go(label, section.name, to)
                for label, to in turns.items()
                if 0 < to <= last
            ],
        )
        self.add([], [self._view.go("Home")])

    def _line(self, entry: Entry, number: str = "") -> Block:
        title = Span(shorten(entry.title, 100), "bold", entry.url)
        about = " · ".join(filter(None, (self._names[entry.channel_id], entry.detail)))
        return paragraph(number and f"{number}. ", title, f"\n{shorten(about, 160)}")

    def _acting(self, entry: Entry, number: str = "") -> list[Button]:
        tag = f" #{number}" if number else ""
        numbered = (replace(each, label=each.label + tag) for each in entry.buttons)
        return [self._carry(each, entry.channel_id) for each in numbered]


def name_of(channel: Channel) -> str:
    return "your direct messages" if channel.direct else f"#{channel.name or 'unnamed'}"


def _heading(section: Section, entries: Sequence[Entry]) -> Block:
    more = "+" * (len(entries) >= MOST_ENTRIES)
    return Title(f"{section.title} ({len(entries)}{more})" if entries else section.title)

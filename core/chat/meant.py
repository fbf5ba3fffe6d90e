"""Guessing what was meant by a command or an option that does not exist."""

import difflib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from core.chat.commands import Command

_LIKENESS = 0.75
_LONGEST_NAME_CHARS = 40

# Each line's words stand for one another, in a command of two words or in an option.
_ALIKE = [
    set(line.split())
    for line in """add new create upload import
    remove delete rm del drop discard end erase stop cancel
    list ls show view all
    get download export open fetch show
    search find query
    run start use
    disable off
    enable on
    docs documents document files file
    sources source feeds feed subscriptions
    memories memory
    size limit count number max top n
    out output file o
    preview dry-run dry
    focus topic topics
    replace force overwrite
    effort depth
    share to""".splitlines()
]
# What other programs call these commands.
_ALSO_CALLED = {
    "follow": "subscribe, sub, add, add sources",
    "unfollow": "unsubscribe, unsub, remove sources",
    "sources": "feeds, subscriptions, following, list, ls, list follow",
    "save": "bookmark, upvote, like",
    "ignore": "dislike, downvote",
    "saved": "bookmarks, favorites, favourites",
    "setup": "init, configure, config, settings",
    "verify": "check, factcheck",
    "docs add": "upload, add, import",
    "docs list": "documents, files, list, ls",
    "docs search": "search, find, grep",
    "docs remove": "delete, rm",
    "recall": "search, find, memories, memory, search memories, list memories",
    "remember": "add memories",
    "forget": "delete, remove memories",
    "research": "investigate, search, find",
    "watch": "monitor, track",
    "watches pause": "pause",
    "watches resume": "resume, unpause",
    "brief": "weekly brief",
    "artifacts": "reports, list reports",
    "watches end": "unwatch, untrack",
    "home": "status, dashboard, list, ls",
    "runs": "status, jobs",
    "cancel": "stop, abort, kill, cancel runs",
    "audit": "log, logs",
    "approvals": "pending",
    "approve": "approve approvals",
    "reject": "deny, decline, reject approvals",
    "usage": "costs",
    "profile": "settings, preferences",
    "help": "commands, man",
    "serve": "start, server",
    "doctor": "status, health, db start, db status",
}


@dataclass(frozen=True, slots=True)
class Guess:
    names: tuple[str, ...]  # Best first. Empty if nothing comes close.
    words: int  # How many of the typed words it stands for.
    certain: bool  # The words are known ones, and no spelling was guessed.


def commands_meant(commands: Sequence[Command], typed: Sequence[str]) -> Guess:
    """From the first one or two words, in lower case."""
    names = [command.name for command in commands]
    phrases = [(name.split(), name) for name in names] + [
        (phrase.split(), name)
        for name, others in _ALSO_CALLED.items()
        for phrase in others.split(", ")
        if name in names
    ]
    # A plural lists, and its singular creates.
    phrases += [([name, "list"], name) for name in names if name.endswith("s") and name != "focus"]
    phrases += [([name, "add"], name) for name in names if {f"{name}s", f"{name}es"} & set(names)]
    known = {word for phrase, _ in phrases for word in phrase}.union(*_ALIKE)
    joined = re.fullmatch(r"(\w+)[-_:](\w+)", typed[0])  # As in "docs-add".
    words = [_spelled(word, known) for word in (joined.groups() if joined else typed[:2])]
    if len(words) == 2 and (found := _called_by_two(phrases, *words)):
        return Guess(found, 1 if joined else 2, certain=words == list(typed[:2]))
    certain = any(phrase[0] == typed[0] for phrase, _ in phrases)
    return Guess(_called_by_one(phrases, words[0]), 1, certain)


def closest(typed: str, offered: Collection[str]) -> str | None:
    """The option or the choice that `typed` abbreviates, misspells or is another word for."""
    begun = [each for each in offered if each.startswith(typed)]
    alike = [each for each in offered if each in _alike(typed)]
    return next(iter(alike or begun), None) or misspelled(typed, offered)


def misspelled(typed: str, offered: Collection[str]) -> str | None:
    close = difflib.get_close_matches(typed[:_LONGEST_NAME_CHARS], offered, 1, _LIKENESS)
    return close[0] if close else None


def _spelled(word: str, known: Collection[str]) -> str:
    return word if word in known else misspelled(word, known) or word


def _called_by_two(
    phrases: Sequence[tuple[list[str], str]], first: str, second: str
) -> tuple[str, ...]:
    """In either order, and by their own words before words that are only alike."""
    for widened in (_numbers, _alike):
        one, other = widened(first), widened(second)
        found = [
            name
            for phrase, name in phrases
            if len(phrase) == 2
            and any(a in one and b in other for a, b in (phrase, reversed(phrase)))
        ]
        if found:
            return tuple(dict.fromkeys(found))
    return ()


def _called_by_one(phrases: Sequence[tuple[list[str], str]], word: str) -> tuple[str, ...]:
    """The command of that name, or else of that group, or else with that verb."""
    own = [(phrase, name) for phrase, name in phrases if phrase == name.split()]
    choices = (
        [name for phrase, name in phrases if phrase == [word]],
        [name for phrase, name in phrases if len(phrase) == 1 and phrase[0] in _numbers(word)],
        [name for phrase, name in own if phrase[0] in _numbers(word)],
        [name for phrase, name in own if phrase[-1] == word],
        [name for _, name in own if len(word) > 2 and name.startswith(word)],
    )
    return tuple(next(filter(None, choices), ()))


def _numbers(word: str) -> set[str]:
    """Its singular and its plural, among some that are no words."""
    return {word, f"{word}s", f"{word}es", word.removesuffix("s"), word.removesuffix("es")}


def _alike(word: str) -> set[str]:
    return _numbers(word).union(*(line for line in _ALIKE if word in line))

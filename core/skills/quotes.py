"""A skill's words go to search engines again and again, so they may not be a document's."""

from dataclasses import replace

from core.chat.channels import channel_by_id
from core.chat.request import Request
from core.errors import Problem
from core.library.library import Library
from core.library.search import search
from core.skills.recipe import SLOT
from core.skills.records import Skill
from core.text.terms import words

_QUOTE_WORDS = 8  # Shorter runs are common to many texts.
_PASSAGES = 20
_STAY_AT_HOME = ("documents", "artifacts", "tools", "coding")


async def refuse_quotes(library: Library, request: Request, skill: Skill) -> None:
    """Called for every run too, since the document may come later than the skill."""
    by_keywords, steps = replace(library, embedder=None), skill.recipe.steps
    for n, step in enumerate(steps, start=1):
        task = SLOT.sub(" ", step.task)
        if step.agent in _STAY_AT_HOME or not (runs := _runs(task)):
            continue
        for channel_id in {request.channel.id, skill.channel_id}:
            channel = await channel_by_id(request.db, channel_id)
            found = await search(by_keywords, request.db, channel, task, _PASSAGES)
            if any(runs & _runs(hit.text) for hit in found.hits):
                raise Problem(
                    "quotes_document",
                    f"Step {n} of {skill.name} repeats a document, and could go to a search engine.",
                    "Edit it into other words, or end it with [documents] to keep it off the web.",
                )


def _runs(text: str) -> set[tuple[str, ...]]:
    every = words(text)
    return {tuple(every[at : at + _QUOTE_WORDS]) for at in range(len(every) - _QUOTE_WORDS + 1)}

"""The one builder of every agent's context. It asks no model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from core.agent.context.context import HEADINGS, Context
from core.agent.context.history import History, history_of
from core.agent.context.pieces import (
    BUDGET_TOKENS,
    Kind,
    Piece,
    compressed,
    first_that_holds,
    selected,
    tokens_in,
)
from core.agent.context.views import View
from core.agent.desk import Desk
from core.agent.plan import asked_of
from core.agent.thread import request_in
from core.chat.request import Request
from core.evidence.sources import Evidence, Excerpt
from core.library.answers.ask import Question, look_up
from core.library.answers.records import is_memory
from core.memory.hearing import hear
from core.memory.preferences import preferences_of
from core.memory.recall import recall
from core.research.thread import public_turns
from core.runs.run import Run
from core.skills.matching import matching_skill

_MOST_MEMORIES = 8


async def build(
    desk: Desk, run: Run, view: View, task: str, question: Question | None = None
) -> Context:
    """`question` brings the evidence, where the agent has it. For CITING it is looked up here."""
    asked = asked_of(run)
    pieces = [Piece(kind=Kind.REQUEST, name="this message", text=task)]
    if view.shows(Kind.OWN_REQUEST):
        pieces += _turns(Kind.OWN_REQUEST, asked.earlier, task)
    async with request_in(run) as request:
        history = History()
        if view.shows(Kind.RECENT):
            history = await history_of(desk.mind, request, asked.text, task)
        if view is View.CITING:
            question = await look_up(desk.library, request, task, asked.files, history.statements)
        if view.shows(Kind.PUBLIC_TURN):
            pieces += _turns(Kind.PUBLIC_TURN, await public_turns(request), task)
        if view.shows(Kind.PREFERENCES):
            pieces += await _preferences(desk, request, asked.text)
        if view.shows(Kind.MEMORY) and not question:
            pieces += await _memories(desk, request, task)
        if view.shows(Kind.SKILL):
            pieces += await _skill(request, task)
    pieces += [*history.pieces, *(_evidence(run, question) if question else _card(run, task))]
    shown = [piece for piece in pieces if view.shows(piece.kind)]
    judged = selected(shown, BUDGET_TOKENS - tokens_in(HEADINGS))
    await _trace(run, view, judged)
    context = Context(sorted((p for p in judged if not p.dropped), key=lambda p: p.place))
    return replace(context, question=question and _within(question, context))


def _turns(kind: Kind, oldest_first: Sequence[str], task: str) -> list[Piece]:
    return [
        compressed(Piece(kind=kind, name=f"{n} back", text=text, place=-n), task)
        for n, text in enumerate(reversed(oldest_first), start=1)
    ]


async def _preferences(desk: Desk, request: Request, said: str) -> list[Piece]:
    """One that this very message states is stored only after the reply."""
    preferences = await preferences_of(request.db, request.channel, request.person)
    for stated in hear(said, desk.mind.zone_named).preferences.values():
        preferences = replace(preferences, **stated)
    name, text = ", ".join(preferences.stated), preferences.instructions
    return [Piece(kind=Kind.PREFERENCES, name=name, text=text)] if text else []


async def _memories(desk: Desk, request: Request, task: str) -> list[Piece]:
    found = await recall(desk.mind, request.db, request.channel, task, _MOST_MEMORIES)
    pieces = []
    for memory in (each.memory for each in found.memories):
        reasons = {
            "it was corrected": memory.superseded_by,
            "it is a preference, and those count only for their owner": memory.kind == "preference",
            "it only says that something was asked": memory.act == "asked",
        }
        piece = Piece(
            kind=Kind.MEMORY,
            name=memory.source,
            text=f"{memory.name}, {memory.said_at.date()}: {memory.text}",
            place=memory.said_at.timestamp(),
            memories=(memory.source,),
            dropped=first_that_holds(reasons),
        )
        pieces.append(compressed(piece, task))
    return pieces


async def _skill(request: Request, task: str) -> list[Piece]:
    if not (skill := await matching_skill(request.db, request.channel, task)):
        return []
    text = " ".join([skill.recipe.when, skill.recipe.output, skill.recipe.guidance])
    return [compressed(Piece(kind=Kind.SKILL, name=skill.name, text=text), task)]


def _card(run: Run, task: str) -> list[Piece]:
    """Any other subject, such as an answer or a report, may hold the words of documents."""
    if not (card := run.subject) or card.kind != "card":
        return []
    piece = Piece(kind=Kind.CARD, name="this thread's", text=f"{card.title}. {card.text}")
    return [compressed(piece, task)]


def _evidence(run: Run, question: Question) -> Iterator[Piece]:
    """The search has cut it to sentences already. Passages with the closest come first."""
    gathered = question.gathered
    passages = [
        tuple(some) for _, some in groupby(gathered.evidence.sentences, lambda s: s.excerpt)
    ]
    for some in sorted(passages, key=lambda each: set(each).isdisjoint(gathered.closest)):
        kind, name = _named(run, some[0].excerpt)
        # Numbers in the whole listing are longer than in this part of it.
        text = Evidence(some).listing() + "  " * len(some)
        yield Piece(kind=kind, name=name, text=text, sentences=some)


def _named(run: Run, excerpt: Excerpt) -> tuple[Kind, str]:
    if excerpt.origin:
        return Kind.EVIDENCE, f"document {excerpt.origin}"
    if run.subject and excerpt.text == run.subject.text:
        return Kind.CARD, "this thread's"
    return Kind.MEMORY if is_memory(excerpt) else Kind.EVIDENCE, excerpt.source


def _within(question: Question, context: Context) -> Question:
    kept = {sentence for piece in context.pieces for sentence in piece.sentences}
    evidence = Evidence(tuple(s for s in question.gathered.evidence.sentences if s in kept))
    return replace(
        question,
        gathered=replace(question.gathered, evidence=evidence),
        style=context.style,
        background=context.background,
    )


async def _trace(run: Run, view: View, pieces: Sequence[Piece]) -> None:
    await run.trace(
        "context",
        view=view.name.lower(),
        tokens=sum(piece.tokens for piece in pieces if not piece.dropped),
        budget=BUDGET_TOKENS,
        not_in_this_view=", ".join(kind for kind in Kind if not view.shows(kind)),
        pieces=[
            {"kind": piece.kind, "from": piece.name, "tokens": piece.tokens, "fate": _fate(piece)}
            for piece in pieces
        ],
    )


def _fate(piece: Piece) -> str:
    if piece.dropped:
        return f"dropped: {piece.dropped}"
    return "in, shortened" if piece.shortened else "in"

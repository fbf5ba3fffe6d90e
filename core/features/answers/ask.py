"""The one way to answer a question or sum something up: read, write in parts, check, show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import chain
from typing import cast
from uuid import UUID

from pydantic import BaseModel, Field

from core.base.browser import offering_search
from core.base.chat.events import Role
from core.base.chat.message import bold, code, paragraph, say
from core.base.chat.request import Request, Result, Upload
from core.base.errors import Problem
from core.base.services import Services
from core.base.text.plain import one_line, shorten
from core.base.text.sentences import Excerpt, Sentence
from core.features.answers.evidence import closest_in, gather
from core.features.answers.layout import Line, blocks_of, lines_of, sources_under, text_of
from core.features.answers.reading import HOW_TO_LOOK, Inquirer, Library, Looks, Reading, Texts
from core.features.answers.records import (
    AnswerRecord,
    AnswerReply,
    ThreadTurn,
    drawn_on,
    earlier_turns,
    note_asking,
    quote,
    searched,
    send,
)
from core.features.answers.surroundings import across_channels, as_said, card_of, told_here
from core.knowledge.documents.additions import add_uploads
from core.knowledge.evidence.sources import References
from core.knowledge.evidence.writing import HOW_TO_WRITE, CheckedPart, Part, check
from core.knowledge.history.search import talks_about
from core.knowledge.memory.preferences import clock_for, style_for
from core.knowledge.memory.recall import facts_about

_INSTRUCTIONS = f"""\
You answer a colleague in chat, from numbered sources, in the language of the question.
{HOW_TO_LOOK}
Begin with the answer itself, then give the conditions and exceptions that could change what the
asker does. Be whole but brief: a simple question takes one to three sentences. Give a procedure as
all of its steps, with its code. Use a table only to compare, with few and short columns. Do not
mention the search or the numbering. Where a source links to what the asker needs, give the address:
copy the short one that follows the link's words in <>, bare, and code will put the full one there.
"said by" marks a person's chat message, and "memory" what someone told you to keep. Say who said
it, and never give it as the documents' word. Where sources disagree, give both with their dates.
In "missing", say in one short sentence which part of the question the sources do not cover, or
leave it empty. If they do not answer its main point, set "answered" to false, and give no parts,
or one if a source on that very subject says whom to ask. Never stretch a source on another subject.
{HOW_TO_WRITE}"""
_MOST_PARTS = 40
_EARLIER_CHARS = 1200
_REPEATED_CHARS = 200
_QUOTABLE_TALK_CHARS = 2000
_NOTHING_CLOSE = "Nothing close was found: the documents use other words, or do not tell."
_ONLY_QUOTES = "The closest quotes are shown in place of an answer."


class Text(BaseModel):
    parts: list[Part] = Field(default=[], json_schema_extra={"maxItems": _MOST_PARTS})
    missing: str = ""
    answered: bool = True


class WrittenAnswer(Looks, Text):
    @property
    def settled(self) -> bool:
        return self.answered and any(part.cites for part in self.parts)


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    text: str
    about: str = ""  # The names of the documents that came with it.
    said: Sequence[Excerpt] = ()  # People's messages, oldest first.
    texts: Sequence[Excerpt] | None = None  # To be read in place of all that the team knows.
    not_told: str = ""  # The answer, should those give none.
    guidance: str = ""  # How the team likes such a request done.


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    reply: AnswerReply
    lines: Sequence[Line] = ()  # Empty if it has nothing from any source.
    found: bool = False  # A model found the answer, and the check passed it.
    only_quotes: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class _Setting:
    question: Question
    today: date
    style: str
    card: Sequence[Excerpt]
    turns: Mapping[UUID, ThreadTurn] = field(default_factory=dict)
    facts: Sequence[Excerpt] = ()
    told: Sequence[Excerpt] = ()

    @property
    def earlier(self) -> list[str]:
        return [turn.question for turn in self.turns.values()]

    @property
    def leaning(self) -> str:
        """What "it" may stand for, for the search."""
        latest = [shorten(each.text, _REPEATED_CHARS) for each in self.question.said[-2:]]
        titles = [each.title for each in self.card]
        return " ".join([self.question.about, *titles, *self.earlier[-2:], *latest])


async def ask(
    services: Services, request: Request, question: str, *, said: Sequence[Excerpt] = ()
) -> Result:
    """Files that come with a question are added first."""
    added = await add_attached(services, request, asks=True) if request.uploads else Result()
    about = names_of(request.uploads, added)
    result = await answer(services, request, question, said=said, about=about, across=True)
    unseen = request.origin and not request.origin.message  # As a slash command's words are.
    return both(added, _headed(result, question) if unseen else result)


async def discuss(services: Services, request: Request, question: str) -> Result:
    return _headed(await answer(services, request, question, across=True), question)


async def answer(
    services: Services,
    request: Request,
    question: str,
    *,
    said: Sequence[Excerpt] = (),
    across: bool = False,
    about: str = "",
    guidance: str = "",
    silent: bool = False,
) -> Result:
    """`across` has effect in a DM only. If `silent`, a question with no answer is only recorded."""
    request = await across_channels(request) if across else request
    asked = Question(text=question, about=about, said=as_said(said), guidance=guidance)
    answered = await respond(Inquirer.of(services, request), asked)
    result = await send(request, answered.reply)
    if not (answered.only_quotes and services.models.available):  # A failure shows no gap.
        found = bool(answered.reply.record.found)
        await note_asking(request, answered.reply.id, answered=found, overheard=silent)
    if silent and not (answered.found and result.messages):
        return Result(fields={**result.fields, "answered": False})
    if answered.found or (answered.lines and not services.models.available):
        return result
    if result.problem or not request.origin:
        return result
    offer = await offering_search(request.db, request.channel.id, result.messages[0], question)
    return replace(result, messages=(offer,))


async def respond(inquirer: Inquirer, question: Question) -> Answer:
    """With no model, or one that fails, the closest quotes stand in."""
    setting = await _setting(inquirer, question)
    try:
        return await _written(inquirer, setting)
    except Problem as problem:
        return await _quoted(inquirer, setting, str(problem))


async def _setting(inquirer: Inquirer, question: Question) -> _Setting:
    async with inquirer.connect() as here:
        setting = _Setting(
            question=question,
            today=inquirer.services.clock().astimezone(await clock_for(here)).date(),
            style=await style_for(here.db, here.channel, here.person),
            card=card_of(here.subject),
        )
        if question.texts is not None:
            return setting
        return replace(
            setting,
            turns=await earlier_turns(here),
            facts=await facts_about(inquirer.services, here.db, here.channel, question.text),
            told=await told_here(inquirer.services, here, question.text),
        )


async def _written(inquirer: Inquirer, setting: _Setting) -> Answer:
    """Raises Problem when there is no model, or it fails."""
    question, models = setting.question, inquirer.services.models
    models.require()
    shelf = Library(inquirer, links=True) if question.texts is None else Texts(question.texts)
    known = [*setting.card, *setting.facts, *setting.told]
    reading = Reading(inquirer, shelf, question.text, known=known, said=question.said)
    written = WrittenAnswer()
    if await reading.begin(setting.leaning, question.about):
        instructions = _INSTRUCTIONS + setting.style
        written = await reading.reply(WrittenAnswer, instructions, _ending(setting), "ask")
    gap = [Part(kind="judgement", text=written.missing)] if written.missing.strip() else []
    await inquirer.progress("Checking the answer against its sources…")
    checked = await check(
        models,
        inquirer.payer,
        [*written.parts[:_MOST_PARTS], *gap],
        reading.evidence,
        question=" ".join([*setting.earlier, question.text]),
        today=setting.today,
    )
    missing = checked.each[-1].text if gap else ""
    parts = list(checked.parts[:-1] if missing else checked.parts)
    if not any(part.cited for part in checked.each[: len(written.parts)] if part.text):
        if written.settled:
            return await _quoted(
                inquirer, setting, "The sources did not bear out what the model wrote."
            )
        parts = []
    found = bool(parts) and written.answered
    if found:
        parts += [CheckedPart("text", missing, ())] * bool(missing)
    else:
        parts.insert(0, CheckedPart("text", _not_told(setting, shelf.searched, missing), ()))
    references = References(unit for part in parts for unit in part.cited)
    lines = lines_of(parts, references)
    words, prose = text_of(lines, marks=False), all(line.kind == "text" for line in lines)
    record = AnswerRecord(
        turn=ThreadTurn(question.text, words),
        references=references,
        uncited=drawn_on(
            words if found or missing else "", question.text, references.numbers, reading.evidence
        ),
        earlier=list(setting.turns) if found or missing else (),
        found=found,
        missing=missing,
    )
    reply = AnswerReply(
        record=record,
        blocks=[*blocks_of(lines), *sources_under(references, quoted=prose)],
        fields={"answer": text_of(lines), "answered": found, "documents_searched": shelf.searched},
        notes=[*reading.notes, *checked.notes],
    )
    return Answer(reply=reply, lines=lines if references.numbers else (), found=found)


def _ending(setting: _Setting) -> str:
    question, lines = setting.question, [f"Today is {setting.today:%A, %Y-%m-%d}."]
    if question.said:
        lines.append("The last sources are the conversation that you are asked in, oldest first.")
    if question.guidance:
        lines.append(f"How this team likes such a request done: {one_line(question.guidance)}")
    for turn in setting.turns.values():
        lines.append(f"Earlier question: {shorten(turn.question, _EARLIER_CHARS)}")
        lines.append(f"Earlier answer, which is no source: {shorten(turn.answer, _EARLIER_CHARS)}")
    if question.about:
        lines.append(f"Attached to the question: {one_line(question.about)}")
    return "\n".join([*lines, f"Question: {one_line(question.text)}"])


def _not_told(setting: _Setting, documents: int, missing: str) -> str:
    if setting.question.texts is not None:
        return missing or setting.question.not_told
    if setting.card and not documents:
        return missing or "The card does not tell, and this channel has no documents."
    if not documents:
        return missing or searched(documents)
    subject = "The card and the documents" if setting.card else "The documents"
    return f"{missing or f'{subject} do not tell.'} {searched(documents)}"


async def _quoted(inquirer: Inquirer, setting: _Setting, why: str) -> Answer:
    question, documents, notes = setting.question, 0, list[str]()
    quotes: Sequence[Sentence]
    if question.texts is None:
        async with inquirer.connect() as here:
            talks = await talks_about(
                *(inquirer.services, here.db, here.channel, question.text, _QUOTABLE_TALK_CHARS),
                clock=await clock_for(here),
            )
            gathered = await gather(
                inquirer.services,
                here.db,
                here.channel,
                question.text,
                context=setting.leaning,
                card=next(iter(setting.card), None),
                # What was said to the bot is mostly other questions, which only a model tells apart.
                remembered=[*setting.facts, *question.said, *as_said([*chain(*talks.said)])],
                asked=True,
            )
        quotes, documents = gathered.quotes, gathered.documents_searched
        notes = [*gathered.notes, *talks.notes]
    else:
        quotes = await closest_in(question.texts, question.text)
    references = References()
    lines = [Line("text", f"“{s.text}”", tuple(references.marks([s]))) for s in quotes]
    nothing = f"{_NOTHING_CLOSE} {searched(documents)}" if documents else _not_told(setting, 0, "")
    words = "\n".join(line.text for line in lines) or nothing
    shown = [block for each, n in references.numbers.items() for block in quote(n, each)]
    reply = AnswerReply(
        record=AnswerRecord(
            turn=ThreadTurn(question.text, words), references=references, found=bool(quotes)
        ),
        blocks=shown or [paragraph(nothing)],
        fields={
            "answer": "\n".join(line.marked for line in lines) or nothing,
            "answered": False,
            "documents_searched": documents,
        },
        notes=[*notes, *[f"{_ONLY_QUOTES} {why}" if quotes else why] * bool(quotes or documents)],
    )
    return Answer(reply=reply, lines=lines, only_quotes=True)


def _headed(result: Result, question: str) -> Result:
    heading = paragraph(bold(shorten(question, _REPEATED_CHARS)))
    messages = (replace(each, blocks=(heading, *each.blocks)) for each in result.messages)
    return replace(result, messages=tuple(messages))


async def add_attached(services: Services, request: Request, *, asks: bool) -> Result:
    """A file that someone asks about replaces nothing."""
    if request.person.role >= Role.MANAGER:
        return await add_uploads(services, request, replaces=not asks)
    refusal = say(
        "Only a manager may add documents, so I did not read what you attached. "
        "To check a draft without adding it, attach it to ",
        code("verify:"),
    )
    return Result(messages=(replace(refusal, place="thread"),))


def names_of(uploads: Sequence[Upload], added: Result) -> str:
    """As they were stored: a file whose name was taken has another."""
    documents = cast(list[dict[str, str]], added.fields.get("documents", []))
    stored = {each["given_name"]: each["name"] for each in documents}
    return " ".join(stored.get(upload.name, upload.name) for upload in uploads)


def both(added: Result, answered: Result) -> Result:
    return replace(
        answered,
        messages=(*(replace(m, place="thread") for m in added.messages), *answered.messages),
        fields={**added.fields, **answered.fields},
        notes=(*added.notes, *answered.notes),
        problem=added.problem or answered.problem,
    )

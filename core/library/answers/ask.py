"""`ask`: an answer from the channel's documents and the card under discussion."""

from collections.abc import Sequence
from dataclasses import dataclass

from core.chat.message import Block, Subject, bold, footnote, paragraph
from core.chat.request import Request, Result
from core.errors import Problem
from core.evidence.citations import References
from core.evidence.sources import Evidence, Excerpt, Sentence
from core.library.answers.answering import write_answer
from core.library.answers.desk import Desk
from core.library.answers.gathering import Gathered, gather
from core.library.answers.records import Record, Turn, earlier_turns
from core.library.answers.replies import quote, reply, searched
from core.models.chat import Payer
from core.text.plain import count, one_line, shorten
from core.text.terms import terms

_REPEATED_CHARS = 200
_QUOTES_SHOWN = 5
_ONLY_QUOTES = "The closest quotes are shown in place of an answer."


@dataclass(frozen=True, slots=True)
class _Outcome:
    statements: Sequence[tuple[str, Sequence[Sentence]]] = ()  # Each with what it cites.
    quotes: Sequence[Sentence] = ()  # In place of statements.
    notes: Sequence[str] = ()


async def ask(desk: Desk, request: Request, question: str, about: str = "") -> Result:
    """`about` names the documents that came with the question."""
    turns = await earlier_turns(request)
    earlier = list(turns.values())
    card = _card(request.subject)
    context = [about, card.title if card else "", *(turn.question for turn in earlier[-2:])]
    gathered = await gather(
        desk.library, request.db, request.channel, question, context=" ".join(context), card=card
    )
    outcome = await _outcome(desk, request, question, gathered, earlier)
    references = References()
    written = " ".join(f"{words} {references.cite(cited)}" for words, cited in outcome.statements)
    quoted = "\n".join(f"“{one_line(s.text)}” {references.cite([s])}" for s in outcome.quotes)
    answer = written or quoted or _not_told(gathered, card)
    plain = " ".join(words for words, _ in outcome.statements)
    record = Record(
        turn=Turn(question, plain or answer),
        references=references,
        uncited=_drawn_on(plain, question, references, gathered.evidence),
        earlier=list(turns) if written else (),
    )
    return await reply(
        request,
        record,
        _blocks(question, "" if quoted else answer, references),
        {"answer": answer, "documents_searched": gathered.documents_searched},
        [*gathered.notes, *outcome.notes],
    )


async def _outcome(
    desk: Desk, request: Request, question: str, gathered: Gathered, earlier: Sequence[Turn]
) -> _Outcome:
    if not gathered.evidence.sentences:
        return _Outcome()
    await request.progress("Reading the documents…")
    payer = Payer(request.channel, request.person)
    try:
        written = await write_answer(desk.models, payer, question, gathered.evidence, earlier)
    except Problem as problem:
        return _fall_back(gathered, str(problem))
    if written.cut and not written.statements:
        return _fall_back(gathered, "The sources did not bear out what the model wrote.")
    cut = f"Left out: {count(written.cut, 'sentence')} that the sources did not bear out."
    statements = [(statement.text, statement.cited) for statement in written.statements]
    return _Outcome(statements, notes=[cut] if written.cut else [])


def _fall_back(gathered: Gathered, why: str) -> _Outcome:
    note = f"{_ONLY_QUOTES} {why}" if gathered.closest else why
    return _Outcome(quotes=gathered.closest, notes=[note])


def _card(subject: Subject | None) -> Excerpt | None:
    if not subject or not subject.text:
        return None
    source = subject.url or subject.title
    return Excerpt(source=source, text=subject.text, title=subject.title, url=subject.url)


def _not_told(gathered: Gathered, card: Excerpt | None) -> str:
    if card and not gathered.documents_searched:
        return "The card does not tell, and this channel has no documents."
    subject = "The card and the documents" if card else "The documents"
    return f"{subject} do not tell. {searched(gathered.documents_searched)}"


def _drawn_on(
    answer: str, question: str, references: References, shown: Evidence
) -> list[Sentence]:
    """The uncited sentences that the answer took words from, so that it is erased with them."""
    explained = " ".join([question, *(sentence.text for sentence in references.numbers)])
    borrowed = set(terms(answer)) - set(terms(explained))
    return [each for each in shown.sentences if len(borrowed & set(terms(each.text))) > 1]


def _blocks(question: str, answer: str, references: References) -> list[Block]:
    quotes = [quote(n, sentence) for sentence, n in references.numbers.items()]
    more = len(quotes) - _QUOTES_SHOWN
    return [
        paragraph(bold(shorten(question, _REPEATED_CHARS))),
        *([paragraph(answer)] if answer else []),
        *quotes[:_QUOTES_SHOWN],
        *([footnote(f"Sources shows {count(more, 'more quote')}.")] if more > 0 else []),
    ]

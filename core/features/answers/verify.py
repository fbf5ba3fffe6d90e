"""`verify`: a verdict on a claim, a card or a draft, with the quotes that it rests on."""

import asyncio
import csv
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from uuid import uuid4

from core.base.chat.message import Block, Button, Field, File, bold, footnote, paragraph, text
from core.base.chat.request import Request, Result
from core.base.errors import Problem
from core.base.outside.documents import Original, Parsed, Refused
from core.base.services import Services
from core.base.text.plain import count, shorten
from core.base.text.sentences import Excerpt, Sentence
from core.base.text.terms import fold
from core.features.answers.claims import Claim, claims_in, factual
from core.features.answers.commands import MAX_CLAIM_CHARS
from core.features.answers.reading import Inquirer
from core.features.answers.records import (
    WATCH,
    AnswerRecord,
    AnswerReply,
    ThreadTurn,
    earlier_turns,
    quote,
    searched,
    send,
)
from core.features.answers.surroundings import across_channels, as_said
from core.features.answers.verdicts import LABELS, Finding, Inquiry, described, overall, remarks
from core.knowledge.evidence.sources import References

MAX_CLAIMS = 60

_TROUBLES_SHOWN = 5
_CLAIM_COLUMNS = ("Claim", "Place in draft", "Verdict", "Remarks")
_QUOTE_COLUMNS = ("Side", "Quote", "Document", "Place", "Date", "Link")

_ON_WEB = "research.verify"  # By name, since research imports answers.

_MOST_IN_A_MESSAGE = 5  # More claims than this come back as a table.
_MOST_OF_A_CARD = 3
_REPEATED_CHARS = 300


async def verify(
    services: Services,
    request: Request,
    claim: str = "",
    file: str = "",
    web: bool = False,
    *,
    said: Sequence[Excerpt] = (),
    across: bool = True,
) -> Result:
    if web:
        asked = {"claim": _claim_for_the_web(request, claim, file)}
        return await services.router.route_action(_ON_WEB, asked).run(request)
    request = await across_channels(request) if across else request
    if file or request.uploads:
        return await _verify_draft(services, request, file, with_claim=bool(claim))
    speakers = []
    if said and not claim:  # "Is that true?"
        speakers.append(said[-1].author)
        claim, said = shorten(said[-1].text, MAX_CLAIM_CHARS), said[:-1]
    turns = list((await earlier_turns(request)).values())
    before = turns[-1].question if turns else request.subject.title if request.subject else ""
    claims = claims_in(claim, shorten(said[-1].text, _REPEATED_CHARS) if said else before)
    if not claims:
        return await verify_subject(services, request)
    claims = factual(claims, least_terms=2) or claims
    if len(claims) > _MOST_IN_A_MESSAGE:
        return await _check_claims(services, request, "the text", claims, speakers=speakers)
    # A message is no evidence for itself.
    others = [each for each in said if fold(claim).strip(".") not in fold(each.text)]
    reply = await judged(services, request, claim, claims, as_said(others))
    # A watch sees only its own channel, and another's words go to no search engine.
    unfit = {WATCH: bool(request.channel.across), _ON_WEB: bool(speakers)}
    buttons = tuple(each for each in reply.buttons if not unfit[each.action])
    record = replace(reply.record, speakers=speakers)
    return await send(request, replace(reply, record=record, buttons=buttons))


async def verify_subject(services: Services, request: Request) -> Result:
    """A card is checked against the documents only: it is no evidence for itself."""
    card = request.subject
    if not card or not card.text:
        raise Problem(
            "no_claim",
            "There is no claim to check.",
            "Write one, as in “verify: we keep logs for 180 days”, or attach a draft.",
        )
    claims = factual(claims_in(card.text, card.title))
    if not claims:
        cause = "This card has no sentence that states a fact."
        raise Problem("no_claim", cause, "Reply with “verify:” and a claim of your own.")
    # Sentences with figures are the ones that code can hold a model to.
    chosen = sorted(claims, key=lambda claim: not claim.has_figure)
    checked = [claim for claim in claims if claim in chosen[:_MOST_OF_A_CARD]]
    reply = await judged(services, request, card.title, checked)
    rest = (
        f"This verdict covers {len(checked)} of the card's {len(claims)} statements."
        " Reply with “verify:” and another to check that one."
    )
    return await send(request, replace(reply, notes=[*reply.notes, *[rest] * (checked != claims)]))


async def judged(
    services: Services,
    request: Request,
    title: str,
    claims: Sequence[Claim],
    said: Sequence[Excerpt] = (),
) -> AnswerReply:
    inquiry = Inquiry(Inquirer.of(services, request), said)
    findings = await inquiry.check(claims)
    return verdict_on(title, findings, inquiry.documents_searched, inquiry.notes)


def verdict_on(
    claim: str, findings: Sequence[Finding], documents: int, notes: Sequence[str]
) -> AnswerReply:
    verdict, references, answer_id = overall(findings), References(), uuid4()
    if len(findings) == 1 and findings[0].claim.text in claim:  # The rest stated nothing.
        claim = findings[0].claim.text
    blocks: list[Block] = [paragraph(bold(LABELS[verdict]), ": ", shorten(claim, _REPEATED_CHARS))]
    for finding in findings:
        if finding.claim.text != shorten(claim, _REPEATED_CHARS):
            blocks.append(Field(LABELS[finding.verdict], text(finding.claim.text)))
        blocks += _grounds(finding, references)
    if open_claims := " ".join(f.claim.text for f in findings if f.verdict == "not_found"):
        blocks.append(footnote(searched(documents)))
    on_web = Button(label="Check on the web", action=_ON_WEB, arguments={"claim": open_claims})
    watch = Button(label="Watch", action=WATCH, arguments={"answer": str(answer_id)})
    parts = [described(each, references) | {"reason": each.reason} for each in findings]
    claims = [finding.claim.text for finding in findings]
    return AnswerReply(
        id=answer_id,
        record=AnswerRecord(
            turn=ThreadTurn(claim, LABELS[verdict]),
            references=references,
            uncited=[each for finding in findings for each in finding.uncited],
            claims=claims,
        ),
        blocks=blocks,
        fields={"verdict": verdict, "parts": parts, "documents_searched": documents},
        notes=notes,
        buttons=(on_web,) * bool(open_claims) + (watch,) * bool(claims),
    )


def _claim_for_the_web(request: Request, claim: str, file: str) -> str:
    if file or request.uploads:
        cause = "A draft's words are never sent to a search engine."
        raise Problem("bad_usage", cause, "Write one claim after --web, or check it without.")
    card = request.subject if request.subject and request.subject.kind == "card" else None
    if not (claim := claim or (card.title if card else "")):
        raise Problem("no_claim", "There is no claim to check.", "Write one after --web.")
    return claim


async def _verify_draft(
    services: Services, request: Request, file: str, *, with_claim: bool
) -> Result:
    """Claim by claim. The draft is read, and never added to the documents."""
    reader = services.documents
    draft = await _named(services, request, file) if file else _attached(request)
    parsed = await reader.parse(draft.name, draft.content, draft.media_type)
    claims = await asyncio.to_thread(_claims, parsed)
    if not claims:
        cause = f"I found no sentence in {draft.name} that states a fact."
        raise Problem("no_claim", cause, "Write the claim after verify instead.")
    notes = list(parsed.notes)
    if with_claim:
        notes.append(
            "Only the file was checked, not the words sent with it. "
            "To check a claim against a file, add the file with docs add first."
        )
    return await _check_claims(services, request, draft.name, claims, notes)


async def _named(services: Services, request: Request, file: str) -> Original:
    if not request.person.operator:
        cause = "Only the command line may name a file."
        raise Problem("not_allowed", cause, "Attach the draft to your message instead.")
    if link := services.connectors.connect(file, credentials=True):
        if len(pages := (await link.changes(None)).pages) == 1:
            return await link.read(pages[0].id)
        raise _not_one_file(file)
    files: list[Original] = []
    async for found in services.documents.gather(file, local_files=True):
        if isinstance(found, Refused):
            raise found.problem
        if isinstance(found, Original):
            files.append(found)
        if len(files) > 1:
            break
    if len(files) != 1:
        raise _not_one_file(file)
    return files[0]


def _not_one_file(file: str) -> Problem:
    return Problem("not_one_file", f"{file} is not a single file.", "Name one draft.")


def _attached(request: Request) -> Original:
    upload, *others = request.uploads
    if others:
        raise Problem("too_many_files", "I check one draft at a time.", "Attach only one file.")
    if upload.problem:
        raise upload.problem
    return Original(name=upload.name, content=upload.content)


def _claims(parsed: Parsed) -> list[Claim]:
    """One more than the limit at most, which is enough to tell that it was passed."""
    claims: list[Claim] = []
    for block in parsed.blocks:
        if block.kind in ("paragraph", "item", "row") and len(claims) <= MAX_CLAIMS:
            heading = " ".join(block.headings[-1:])
            found = factual(claims_in(block.text, heading))
            claims += [Claim(claim.text, claim.context, block.where) for claim in found]
    return claims[: MAX_CLAIMS + 1]


async def _check_claims(
    services: Services,
    request: Request,
    name: str,
    claims: Sequence[Claim],
    notes: Sequence[str] = (),
    speakers: Sequence[str] = (),
) -> Result:
    inquiry = Inquiry(Inquirer.of(services, request), brief=True)
    findings = await inquiry.check(claims[:MAX_CLAIMS])
    verdict = overall(findings)
    if len(claims) > MAX_CLAIMS:
        notes = [*notes, f"Only the first {MAX_CLAIMS} claims were checked. Send the rest apart."]
        verdict = "mixed" if verdict == "supported" else verdict
    references = References()
    blocks = _summary(name, findings, references)
    parts = [described(finding, references) for finding in findings]
    documents = inquiry.documents_searched
    reply = AnswerReply(
        record=AnswerRecord(turn=None, references=references, speakers=speakers),
        blocks=[*blocks, footnote(searched(documents))],
        fields={"verdict": verdict, "parts": parts, "documents_searched": documents},
        notes=[*notes, *inquiry.notes],
        files=(File("claims-checked.csv", _table(findings)),),
    )
    return await send(request, reply)


def _summary(name: str, findings: Sequence[Finding], references: References) -> list[Block]:
    counts = Counter(finding.verdict for finding in findings)
    tally = ", ".join(f"{counts[v]} {label.lower()}" for v, label in LABELS.items() if counts[v])
    heading = f"{count(len(findings), 'claim')} in {shorten(name, _REPEATED_CHARS)}"
    blocks: list[Block] = [paragraph(bold(heading), f": {tally}.")]
    troubles = [f for f in findings if f.opposing or any(d.stated for d in f.differences)]
    for finding in troubles[:_TROUBLES_SHOWN]:
        sentence = (finding.opposing or finding.closest)[0]
        references.cite([sentence])
        words = " ".join([shorten(finding.claim.text, _REPEATED_CHARS), *remarks(finding)])
        blocks.append(Field(LABELS[finding.verdict], text(words)))
        blocks += quote(references.numbers[sentence], sentence)
    return blocks


def _table(findings: Sequence[Finding]) -> bytes:
    table = io.StringIO()
    writer = csv.writer(table, quoting=csv.QUOTE_ALL)
    writer.writerow(_CLAIM_COLUMNS + _QUOTE_COLUMNS)
    writer.writerows([_as_text(cell) for cell in row] for f in findings for row in _rows(f))
    # Without the mark, Excel assumes a legacy encoding.
    return table.getvalue().encode("utf-8-sig")


def _as_text(cell: str) -> str:
    """Spreadsheets run a cell that starts like a formula, and reformat one that is a number."""
    formula = cell.lstrip().startswith(tuple("=+-@＝＋－＠"))
    number = cell and not any(sign.isalpha() for sign in cell.lower().replace("e", ""))
    return f"'{cell}" if formula or number else cell


def _rows(finding: Finding) -> list[tuple[str, ...]]:
    claim = finding.claim
    start = (claim.text, claim.where, LABELS[finding.verdict], " ".join(remarks(finding)))
    sides = {"for": finding.supporting, "against": finding.opposing, "closest": finding.closest}
    quotes = [(side, *_cells(each)) for side, sentences in sides.items() for each in sentences]
    return [start + end for end in quotes or [("",) * len(_QUOTE_COLUMNS)]]


def _cells(sentence: Sentence) -> tuple[str, ...]:
    excerpt = sentence.excerpt
    return (sentence.text, excerpt.source, excerpt.where, excerpt.dated, excerpt.url or "")


def _grounds(finding: Finding, references: References) -> list[Block]:
    blocks: list[Block] = [paragraph(each) for each in (finding.reason, *remarks(finding)) if each]
    references.cite(finding.quoted)
    two_sided = finding.supporting and finding.opposing
    sides = {"For": finding.supporting, "Against": finding.opposing, "": finding.closest}
    for side, sentences in sides.items():
        if two_sided and side:
            blocks.append(paragraph(bold(side)))
        blocks += [part for each in sentences for part in quote(references.numbers[each], each)]
    return blocks

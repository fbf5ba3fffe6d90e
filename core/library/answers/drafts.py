"""Checking a draft claim by claim. The draft is read, and never added to the library."""

import asyncio
import csv
import io
from collections import Counter
from collections.abc import Sequence

from core.chat.message import Block, Field, File, bold, footnote, paragraph, text
from core.chat.request import Request, Result
from core.errors import Problem
from core.evidence.citations import References
from core.evidence.sources import Sentence
from core.library.answers.claims import Claim, claims_in, factual
from core.library.answers.desk import Desk
from core.library.answers.judging import Inquiry
from core.library.answers.records import Record
from core.library.answers.replies import quote, reply, searched
from core.library.answers.verdicts import Finding, overall
from core.library.answers.wording import LABELS, described, remarks
from core.library.reading import DocumentReader, Original, Parsed, Refused
from core.text.plain import count, shorten

MAX_CLAIMS = 60

_TROUBLES_SHOWN = 5
_CLAIM_CHARS = 300
_CLAIM_COLUMNS = ("Claim", "Place in draft", "Verdict", "Remarks")
_QUOTE_COLUMNS = ("Side", "Quote", "Document", "Place", "Date", "Link")


async def verify_draft(desk: Desk, request: Request, file: str, *, with_claim: bool) -> Result:
    reader = desk.library.reader
    draft = await _named(reader, request, file) if file else _attached(request)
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
    return await check_claims(desk, request, draft.name, claims, notes)


async def check_claims(
    desk: Desk, request: Request, name: str, claims: Sequence[Claim], notes: Sequence[str] = ()
) -> Result:
    """No model splits these claims: its stored reply would keep the draft's words."""
    inquiry = Inquiry(desk, request)
    findings = await inquiry.check(claims[:MAX_CLAIMS])
    verdict = overall(findings)
    if len(claims) > MAX_CLAIMS:
        notes = [*notes, f"Only the first {MAX_CLAIMS} claims were checked. Send the rest apart."]
        verdict = "mixed" if verdict == "supported" else verdict
    references = References()
    blocks = _summary(name, findings, references)
    parts = [described(finding, references) for finding in findings]
    return await reply(
        request,
        Record(turn=None, references=references),
        [*blocks, footnote(searched(inquiry.documents_searched))],
        {"verdict": verdict, "parts": parts, "documents_searched": inquiry.documents_searched},
        [*notes, *inquiry.notes],
        files=(File("claims-checked.csv", _table(findings)),),
    )


def _attached(request: Request) -> Original:
    upload, *others = request.uploads
    if others:
        raise Problem("too_many_files", "I check one draft at a time.", "Attach only one file.")
    if upload.problem:
        raise upload.problem
    return Original(name=upload.name, content=upload.content)


async def _named(reader: DocumentReader, request: Request, file: str) -> Original:
    if not request.person.operator:
        cause = "Only the command line may name a file."
        raise Problem("not_allowed", cause, "Attach the draft to your message instead.")
    files: list[Original] = []
    async for found in reader.gather(file, local_files=True):
        if isinstance(found, Refused):
            raise found.problem
        if isinstance(found, Original):
            files.append(found)
        if len(files) > 1:
            break
    if len(files) != 1:
        raise Problem("not_one_file", f"{file} is not a single file.", "Name one draft.")
    return files[0]


def _claims(parsed: Parsed) -> list[Claim]:
    """One more than the limit at most, which is enough to tell that it was passed."""
    claims: list[Claim] = []
    for segment in parsed.segments:
        if segment.kind in ("prose", "row") and len(claims) <= MAX_CLAIMS:
            heading = " ".join(segment.headings[-1:])
            found = factual(claims_in(segment.text, heading))
            claims += [Claim(claim.text, claim.context, segment.where) for claim in found]
    return claims[: MAX_CLAIMS + 1]


def _summary(name: str, findings: Sequence[Finding], references: References) -> list[Block]:
    counts = Counter(finding.verdict for finding in findings)
    tally = ", ".join(f"{counts[v]} {label.lower()}" for v, label in LABELS.items() if counts[v])
    heading = f"{count(len(findings), 'claim')} in {shorten(name, _CLAIM_CHARS)}"
    blocks: list[Block] = [paragraph(bold(heading), f": {tally}.")]
    troubles = [f for f in findings if f.opposing or any(d.stated for d in f.differences)]
    for finding in troubles[:_TROUBLES_SHOWN]:
        sentence = (finding.opposing or finding.closest)[0]
        references.cite([sentence])
        words = " ".join([shorten(finding.claim.text, _CLAIM_CHARS), *remarks(finding)])
        blocks.append(Field(LABELS[finding.verdict], text(words)))
        blocks.append(quote(references.numbers[sentence], sentence))
    return blocks


def _table(findings: Sequence[Finding]) -> bytes:
    table = io.StringIO()
    writer = csv.writer(table, quoting=csv.QUOTE_ALL)
    writer.writerow(_CLAIM_COLUMNS + _QUOTE_COLUMNS)
    writer.writerows([_as_text(cell) for cell in row] for f in findings for row in _rows(f))
    return table.getvalue().encode(
        "utf-8-sig"
    )  # Without the mark, Excel assumes a legacy encoding.


def _rows(finding: Finding) -> list[tuple[str, ...]]:
    claim = finding.claim
    start = (claim.text, claim.where, LABELS[finding.verdict], " ".join(remarks(finding)))
    sides = {"for": finding.supporting, "against": finding.opposing, "closest": finding.closest}
    quotes = [(side, *_cells(each)) for side, sentences in sides.items() for each in sentences]
    return [start + end for end in quotes or [("",) * len(_QUOTE_COLUMNS)]]


def _cells(sentence: Sentence) -> tuple[str, ...]:
    excerpt = sentence.excerpt
    return (sentence.text, excerpt.source, excerpt.where, excerpt.dated, excerpt.url or "")


def _as_text(cell: str) -> str:
    """Spreadsheets run a cell that starts like a formula, and reformat one that is a number."""
    formula = cell.lstrip().startswith(tuple("=+-@＝＋－＠"))
    number = cell and not any(sign.isalpha() for sign in cell.lower().replace("e", ""))
    return f"'{cell}" if formula or number else cell

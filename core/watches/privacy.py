"""Whether a watch's title may go to a search engine: not if it repeats a document or a memory."""

from collections.abc import Sequence
from dataclasses import dataclass

from core.chat.scope import Channel
from core.evidence.sources import Excerpt
from core.index.signals import Signals
from core.library.library import Library
from core.library.search import search
from core.store.database import Connection
from core.text.sentences import sentences
from core.text.terms import terms
from core.watches.conclusions import Conclusion

_RUN_TERMS = 4
_PARAPHRASE = 0.75  # Of a claim's terms, in one sentence.
_PASSAGES = 20


@dataclass(frozen=True, slots=True)
class Repeated:
    documents: Sequence[Excerpt]
    memories: Sequence[str]

    def __bool__(self) -> bool:
        return bool(self.documents or self.memories)


async def repeated_by(
    library: Library, db: Connection, channel: Channel, conclusion: Conclusion
) -> Repeated:
    documents, memories = [], []
    for line in sentences(conclusion.title):
        found = await search(library, db, channel, line, _PASSAGES, signals=Signals(vectors=False))
        documents += [
            Excerpt(source=hit.document.name, text="", origin=hit.document.id)
            for hit in found.hits
            if repeats(line, hit.text, is_claim=bool(conclusion.claims))
        ]
        facts = await library.remembered(db, channel, line) if library.remembered else ()
        memories += [
            fact.source
            for fact in facts
            if repeats(line, fact.text, is_claim=bool(conclusion.claims))
        ]
    return Repeated(documents, memories)


def repeats(line: str, passage: str, *, is_claim: bool) -> bool:
    """A claim gives a fact away in other words too. A question does so only by quoting it."""
    own = terms(line)
    if _runs(own) & _runs(terms(passage)):
        return True
    shared = (len(set(own).intersection(terms(each))) for each in sentences(passage))
    return is_claim and max(shared, default=0) >= _PARAPHRASE * len(set(own)) > 0


def _runs(found: Sequence[str]) -> set[tuple[str, ...]]:
    return {tuple(found[at : at + _RUN_TERMS]) for at in range(len(found) - _RUN_TERMS + 1)}

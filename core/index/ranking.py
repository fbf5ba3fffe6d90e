"""One score for each candidate passage, from keywords, meaning, names and links."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from core.index.bm25 import KeywordScores
from core.index.entities import possible_subjects
from core.index.graph import about_names_in, links_from
from core.index.query import Query, holds_phrase
from core.index.stored import first_passages, passages_of_entries, read_passages
from core.index.vectors import Nearness, Probe, nearness_of
from core.store.database import Connection, rows
from core.text.terms import terms

_CANDIDATES = 50  # at least, from keywords, and as many again from vectors
_PHRASE_CANDIDATES = 200
_MEANING_WEIGHT = 1.25
_LEAST_COSINE = 0.25  # Below it, and with no keyword, a passage is merely the least unrelated.
_SUBJECT_BONUS = 0.1
_EXPLICIT_BONUS = 1.0  # for a quoted phrase, or an entry that was asked for by name
_HOPS_FROM = (1.0, 0.85)  # How much the links of the best passage count, and of the second best.
_OPEN_TERMS_WEIGHT = 2
_STRONGEST_LINK = 0.95
_OVERVIEW_FACTOR = 0.8
_REPEAT_FACTOR = 0.75
_SUMMARISED_ENTRIES = 5


@dataclass(slots=True, kw_only=True)
class Candidate:
    id: int
    entry_id: int
    overview: bool
    nearness: Nearness | None
    score: float


class Ranking:
    """Candidates are gathered, and then raised step by step. All come from `shelves`."""

    def __init__(
        self,
        db: Connection,
        shelves: Sequence[int],
        query: Query,
        keywords: KeywordScores,
        probe: Probe | None,
        nearest: Mapping[int, float],
    ) -> None:
        self._db = db
        self._shelves = shelves
        self._query = query
        self._keywords = keywords
        self._probe = probe
        self._nearest = nearest
        # Some models give unrelated texts a cosine of 0, and others one of 0.7.
        self._unrelated = min(max(min(nearest.values(), default=0), 0), 0.9)
        self._candidates: dict[int, Candidate] = {}

    async def gather(self, limit: int) -> None:
        each = max(_CANDIDATES, 2 * limit)
        near = [passage for passage, cosine in self._nearest.items() if cosine >= _LEAST_COSINE]
        await self._consider({*self._keywords.best(each), *near[:each]})

    async def raise_named(self, entry_ids: Collection[int]) -> None:
        theirs = await passages_of_entries(self._db, self._shelves, entry_ids)
        near = set(theirs).intersection(self._nearest)
        chosen = {*theirs[:1], *self._keywords.best(_CANDIDATES, theirs), *near}
        await self._raise(dict.fromkeys(chosen, _EXPLICIT_BONUS))

    async def raise_phrase(self, phrase: str) -> None:
        likely = self._keywords.best(_PHRASE_CANDIDATES, self._keywords.holding_all(terms(phrase)))
        stored = await read_passages(self._db, likely)
        holding = (id for id, found in stored.items() if holds_phrase(found.passage.text, phrase))
        await self._raise(dict.fromkeys(holding, _EXPLICIT_BONUS))

    async def raise_subjects(self) -> None:
        named = await about_names_in(self._db, self._shelves, self._query.text, any_case=True)
        await self._raise({id: _SUBJECT_BONUS * sureness for id, sureness in named.items()})

    async def follow_links(self) -> None:
        """A linked passage moves part of the way up to the one that links to it, never past it.

        It moves further if it has those words of the query that the first one lacks.
        """
        asked = possible_subjects(self._query.text, any_case=True)
        seeds = [(seed, seed.score) for seed in self._best()[: len(_HOPS_FROM)]]
        stored = await read_passages(self._db, [seed.id for seed, _ in seeds])
        texts = {seed.id: "" for seed, _ in seeds} | {
            id: s.passage.text for id, s in stored.items()
        }
        found = [await links_from(self._db, self._shelves, *each, asked) for each in texts.items()]
        await self._consider(set().union(*found))  # All at once, to save round trips.
        raised: dict[int, float] = {}
        for (seed, ceiling), weight, links in zip(seeds, _HOPS_FROM, found, strict=False):
            open_terms = self._keywords.beyond(seed.id, links)
            for linked in await self._consider(links):
                if linked.entry_id != seed.entry_id:
                    pull = links[linked.id] * (1 + _OPEN_TERMS_WEIGHT * open_terms[linked.id])
                    gain = min(weight * pull, _STRONGEST_LINK) * (ceiling - linked.score)
                    raised[linked.id] = max(raised.get(linked.id, 0), gain)
        await self._raise(raised)

    async def raise_overviews(self) -> None:
        """Of the entries that match best, or of the newest if the query says no more."""
        best = {candidate.entry_id: candidate.score for candidate in reversed(self._best())}
        wanted = sorted(best, key=lambda entry: -best[entry])[:_SUMMARISED_ENTRIES]
        if not best and not self._query.terms:
            wanted = await self._newest_entries()
            best = {entry: 1 / rank for rank, entry in enumerate(wanted, 1)}
        for opening in await self._consider(await first_passages(self._db, wanted)):
            opening.score = best[opening.entry_id] / _OVERVIEW_FACTOR

    def varied(self) -> list[Candidate]:
        """Best first, with each further passage of an entry counting for less."""
        earlier: Counter[int] = Counter()
        for candidate in self._best():
            candidate.score *= _REPEAT_FACTOR ** earlier[candidate.entry_id]
            earlier[candidate.entry_id] += 1
        return [candidate for candidate in self._best() if candidate.score > 0]

    def _best(self) -> list[Candidate]:
        return sorted(self._candidates.values(), key=lambda found: (-found.score, found.id))

    async def _raise(self, bonuses: Mapping[int, float]) -> None:
        for candidate in await self._consider(bonuses):
            candidate.score += bonuses[candidate.id]

    async def _consider(self, passages: Collection[int]) -> list[Candidate]:
        if new := [passage for passage in passages if passage not in self._candidates]:
            self._candidates |= {candidate.id: candidate for candidate in await self._scored(new)}
        return [self._candidates[passage] for passage in passages if passage in self._candidates]

    async def _scored(self, passages: list[int]) -> Iterable[Candidate]:
        by_keyword = self._keywords.of(passages)
        near = await nearness_of(self._db, passages, self._probe) if self._probe else {}
        query = "SELECT id, entry_id, overview FROM passages WHERE id = ANY (%s::bigint[])"
        cursor = await self._db.execute(query, [passages], prepare=False)
        return (
            Candidate(
                **row,
                nearness=near.get(row["id"]),
                score=self._fused(by_keyword[row["id"]], near.get(row["id"]))
                * (_OVERVIEW_FACTOR if row["overview"] else 1),
            )
            for row in await cursor.fetchall()
        )

    def _fused(self, by_keyword: float, nearness: Nearness | None) -> float:
        if nearness is None:
            # Its vectors are still to come. It is taken to be as near as its keywords suggest.
            return by_keyword * (2 if self._probe else 1)
        meaning = (nearness.overall - self._unrelated) / (1 - self._unrelated)
        # Never quite nothing: in a library of one passage, that one is also the least related.
        return by_keyword + _MEANING_WEIGHT * max(meaning, nearness.overall / 100, 0)

    async def _newest_entries(self) -> list[int]:
        found = await rows(
            self._db,
            "SELECT id FROM entries WHERE shelf_id = ANY (%s::bigint[]) ORDER BY id DESC LIMIT %s",
            (list(self._shelves), _SUMMARISED_ENTRIES),
        )
        return [row["id"] for row in found]

"""Ranked search: from a query's passages to the best conversations."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from chronicle.archive import bm25
from chronicle.archive.bm25 import Passage, TermStats, match_phrase
from chronicle.archive.conditions import other_than, with_rows
from chronicle.archive.filters import NO_FILTERS, Filters
from chronicle.archive.merge import DERIVED
from chronicle.archive.passages import PassageKind
from chronicle.archive.reading import Archive
from chronicle.archive.scope import SearchScope
from chronicle.errors import ChronicleError
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.search import bulk, ranking, scoring, snippets, spelling
from chronicle.search.embeddings.config import embeddings_enabled
from chronicle.search.query import Phrase, Query, parse_query
from chronicle.search.results import Hit, Quote, SearchResults
from chronicle.search.scoring import Candidate
from chronicle.text.words import subject_terms, terms, words

if TYPE_CHECKING:
    from chronicle.search.embeddings.blending import Meaning

ANSWERED_HITS = 3

_BULK_WEIGHT = 0.4
_BULK_BLOCKS = 12
_BULK_WORDS = 6
_SHORT_QUERY_WORDS = 4
_RELATED_TERMS = 20
_CHECKED_WORDS = 24
_SHORTEST_GLOBAL_KEY = 16


def search(
    archive: Archive, text: str, filters: Filters = NO_FILTERS, limit: int = 10, newest: bool = False
) -> SearchResults:
    scope, query = SearchScope(archive, filters), parse_query(text)
    rarity = TermStats(archive, query.words)
    unknown = spelling.unknown_words(
        scope if filters == NO_FILTERS else SearchScope(archive, NO_FILTERS), query, rarity
    )
    if corrections := spelling.corrections(scope, query, unknown):
        query = parse_query(text, corrections)
        rarity = TermStats(archive, query.words)
    results = _Search(scope, query, rarity, limit).results(newest)
    return replace(results, notes=[*results.notes, *spelling.notes(unknown, corrections)])


def related(
    archive: Archive,
    conversation: ConversationInfo,
    filters: Filters = NO_FILTERS,
    limit: int = 10,
    newest: bool = False,
) -> SearchResults:
    """The conversations that share this one's most telling words."""
    counts = Counter(subject_terms(" ".join(message.text for message in archive.dialogue(conversation))))
    frequent = dict(counts.most_common(10 * _RELATED_TERMS))
    rarity = TermStats(archive, frequent)
    others = SearchScope(archive, filters, other_than(conversation.row))
    telling = sorted(frequent, key=lambda term: -min(frequent[term], 5) * rarity.idf(term))
    shared = (term for term in telling if bm25.matching_passages(others, match_phrase(term), 1))
    query = Query("", {term: term for term, _ in zip(shared, range(_RELATED_TERMS), strict=False)})
    return _Search(others, query, TermStats(archive, query.words), limit).results(newest)


class _Search:
    def __init__(self, scope: SearchScope, query: Query, rarity: TermStats, limit: int) -> None:
        self.scope, self.archive, self.query, self.rarity, self.limit = scope, scope.archive, query, rarity, limit
        self.weights = {term: 0.05 for phrase in query.phrases for term in phrase.terms} | {
            term: rarity.idf(term) + 0.1 for term in rarity.counts
        }
        self.notes: list[str] = []
        self.bulk_entries: dict[tuple[int, int], NumberedMessage] = {}
        self.meaning = self._meaning()

    def _meaning(self) -> "Meaning | None":
        if not (self.query.text and self.query.words and embeddings_enabled(self.archive.settings)):
            return None
        from chronicle.search.embeddings.blending import Meaning

        try:
            return Meaning(self.archive, self.query.text)
        except ChronicleError as error:
            self.notes.append(f"Searched by words alone. {error}")
            return None

    def results(self, newest: bool) -> SearchResults:
        ranked = self._candidates()
        if newest:
            ranked.sort(key=lambda each: -each.ended)
        hits = list(self._hits(ranked))
        for hit in hits[:ANSWERED_HITS]:
            snippets.add_exchange(self.archive, hit)
        return SearchResults(hits, self.notes, frozenset(self.query.words))

    def _candidates(self) -> list[Candidate]:
        phrases, passages = self._require_phrases()
        passages += ranking.best_passages(self.scope, self.query, phrases, self.rarity, self.limit)
        scored = ranking.terms_within_budget(self.rarity)
        holders = bm25.conversations_by_term(self.archive, scored, passages) if len(scored) > 1 else {}
        candidates = scoring.by_words([*passages, *self._bulk_passages(passages)], holders)
        if self.meaning:
            candidates = self.meaning.blend(self.scope, candidates)
        scoring.add_circumstances(self.archive, candidates, self.query.periods)
        if self.meaning:
            self.meaning.settle_close_calls(scoring.best_first(candidates), self.weights)
        return scoring.best_first(candidates)

    def _require_phrases(self) -> tuple[list[Phrase], list[Passage]]:
        """Narrow the scope to the conversations that hold every quoted phrase that occurs at all."""
        required: list[Phrase] = []
        passages: list[Passage] = []
        for phrase in self.query.phrases:
            rows = bm25.matching_conversations(self.scope, match_phrase(*phrase.terms))
            found = self._in_bulk(words(phrase.text), phrase.stands_in)
            rows.update(each.conversation for each in found)
            if rows:
                self.scope = self.scope.restricted_to(with_rows(rows))
                passages = [each for each in (*passages, *found) if each.conversation in rows]
                required.append(phrase)
            else:
                self.notes.append(
                    f'No conversation has the phrase "{phrase.text[:80]}", so its words were sought apart.'
                )
        return required, passages

    def _bulk_passages(self, ranked: Sequence[Passage]) -> list[Passage]:
        """Tool output is opened only where the ranked passages leave room or lack a word."""
        counts = self.rarity.counts
        lacking = [word for term, word in self.query.words.items() if not counts[term]][:_CHECKED_WORDS]
        lacking = [word for word in lacking if bm25.tool_output_blocks(self.scope, [word], 1)][:_BULK_WORDS]
        known = ranking.rarest_terms(self.rarity)
        has_room = len({each.conversation for each in ranked}) < self.limit
        if not (lacking or has_room or self._is_scattered(known)):
            return []
        wanted = [*lacking, *(self.query.words[term] for term in known)][:_BULK_WORDS]
        found = self._in_bulk(wanted)
        # The commoner words may be the asker's own, and no part of the output.
        rarest = lacking or (wanted[:1] if has_room else [])
        if not found and rarest != wanted:
            found = self._in_bulk(rarest) or (self._in_bulk(rarest[:1]) if len(rarest) > 1 else [])
        return found

    def _is_scattered(self, known: list[str]) -> bool:
        together = " AND ".join(map(match_phrase, known))
        return 1 < len(known) <= _SHORT_QUERY_WORDS and not bm25.matching_passages(self.scope, together, 1)

    def _in_bulk(self, wanted: Sequence[str], also: Callable[[str], bool] = bool) -> list[Passage]:
        score = _BULK_WEIGHT * sum(self.rarity.idf(term) for term, word in self.query.words.items() if word in wanted)
        found = []
        for passage, message in (
            bulk.messages_holding(self.scope, wanted, max(_BULK_BLOCKS, self.limit), also) if wanted else ()
        ):
            self.bulk_entries[passage.block, passage.first] = message
            found.append(replace(passage, score=score or 1e-6))
        return found

    def _hits(self, ranked: Sequence[Candidate]) -> Iterator[Hit]:
        shown: set[object] = set()
        for candidate, conversation in self._with_chats(ranked):
            # A fork repeats its parent's history, and is a hit only for what it added.
            quotes = self._quotes(conversation, candidate, len(shown) < ANSWERED_HITS)
            quote = next(
                (each for each in quotes if each and message_identity(conversation, each.message) not in shown), None
            )
            if quote:
                shown.add(message_identity(conversation, quote.message))
                remark = "" if candidate.passages else "found by meaning, not by the query's words"
                yield Hit(conversation, candidate.score, quote, remark=remark)
                if len(shown) == self.limit:
                    return

    def _with_chats(self, ranked: Sequence[Candidate]) -> Iterator[tuple[Candidate, ConversationInfo]]:
        """A few at a time, since most candidates are never shown."""
        for start in range(0, len(ranked), self.limit):
            batch = ranked[start : start + self.limit]
            conversations = self.archive.by_row(each.row for each in batch)
            yield from ((each, conversations[each.row]) for each in batch if each.row in conversations)

    def _quotes(self, conversation: ConversationInfo, candidate: Candidate, prominent: bool) -> Iterator[Quote | None]:
        for passage in sorted(candidate.passages[:5], key=lambda each: each.kind == PassageKind.TITLE):
            yield self._quote(conversation, passage)
        if self.meaning and candidate.nearest and not candidate.passages:
            # Running the model on every sentence is slow, so the lower hits show their longest.
            judge = self.meaning.likeness if prominent else len
            yield snippets.quote_passage(self.archive, candidate.nearest, self.weights, self.scope.includes, judge)

    def _quote(self, conversation: ConversationInfo, passage: Passage) -> Quote | None:
        if passage.kind is None:
            return snippets.quote_entry(self.bulk_entries[passage.block, passage.first], self.weights)
        if passage.kind == PassageKind.TITLE:
            return (
                snippets.quote_opening(self.archive, conversation)
                if self.weights.keys() & terms(conversation.title)
                else None
            )
        return snippets.quote_passage(self.archive, passage, self.weights, self.scope.includes)


def message_identity(conversation: ConversationInfo, message: NumberedMessage) -> object:
    """Equal for one message in a conversation and its fork. A short key, such as a line number, proves nothing."""
    is_global = len(message.key) >= _SHORTEST_GLOBAL_KEY and not message.key.startswith(DERIVED)
    return (conversation.source, message.key, message.text) if is_global else conversation.id

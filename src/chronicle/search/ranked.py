"""Ranked search: from a query's passages to the best conversations."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from chronicle.archive.filters import Filters, among, condition
from chronicle.archive.merging import DERIVED
from chronicle.archive.passages import PassageKind
from chronicle.archive.reading import EVERYTHING, Archive, Chat, Entry
from chronicle.search import bulk, ranking, snippets
from chronicle.search.hits import Hit, Quote, Results
from chronicle.search.query import Phrase, Query, match_phrase, parse
from chronicle.search.ranking import Passage, Rarity
from chronicle.search.scope import Scope
from chronicle.text.periods import named_periods
from chronicle.text.stopwords import subject_terms
from chronicle.text.words import index_text, is_unspaced, terms, words

ANSWERED_HITS = 3

_PASSAGE_SHARES = (1.0, 0.3, 0.1)
_BULK_WEIGHT = 0.4
_BULK_BLOCKS = 12
_BULK_WORDS = 6
_SHORT_QUERY_WORDS = 4
_CURRENT_PROJECT_BOOST = 1.1
_SCRIPTED_WEIGHT = 0.85
_DAY = 24 * 3600
_RELATED_TERMS = 20
_CHECKED_WORDS = 24
_SHORTEST_GLOBAL_KEY = 16


def search(
    archive: Archive, text: str, filters: Filters = EVERYTHING, limit: int = 10, newest: bool = False
) -> Results:
    return _Search(Scope(archive, filters), parse(text), limit).results(newest)


def related(
    archive: Archive, chat: Chat, filters: Filters = EVERYTHING, limit: int = 10, newest: bool = False
) -> Results:
    """The conversations that share this one's most telling words."""
    counts = Counter(subject_terms(" ".join(entry.text for entry in archive.dialogue(chat))))
    frequent = dict(counts.most_common(10 * _RELATED_TERMS))
    rarity = Rarity(archive.db, frequent)
    others = Scope(archive, filters, condition("c.row != ?", chat.row))
    telling = sorted(frequent, key=lambda term: -min(frequent[term], 5) * rarity.weight(term))
    shared = (term for term in telling if ranking.matching(others, match_phrase(term), 1, scored=False))
    query = Query("", {term: term for term, _ in zip(shared, range(_RELATED_TERMS), strict=False)})
    return replace(_Search(others, query, limit).results(newest), notes=[])


class _Search:
    def __init__(self, scope: Scope, query: Query, limit: int) -> None:
        self.scope, self.archive, self.query, self.limit = scope, scope.archive, query, limit
        self.rarity = Rarity(self.archive.db, query.words)
        self.weights = self.rarity.weights() | {
            term: 0.05 for phrase in query.phrases for term in phrase.terms if term not in query.words
        }
        self.notes: list[str] = []
        self.bulk_entries: dict[tuple[int, int], Entry] = {}

    def results(self, newest: bool) -> Results:
        phrases, passages = self._require_phrases()
        passages += ranking.best_passages(self.scope, self.query, phrases, self.rarity, self.limit)
        passages += self._bulk_passages(passages)
        ranked = self._ranked(passages)
        if newest:
            ranked.sort(key=lambda each: -(each[1].ended or 0))
        hits = list(self._hits(ranked))
        for hit in hits[:ANSWERED_HITS]:
            snippets.add_exchange(self.archive, hit)
        if unknown := self._unknown_words(hits):
            self.notes.append(f"Found nowhere: {', '.join(unknown)}.")
        return Results(hits, self.notes, frozenset(self.query.words))

    def _require_phrases(self) -> tuple[list[Phrase], list[Passage]]:
        """Narrow the scope to the conversations that hold every quoted phrase that occurs at all."""
        required: list[Phrase] = []
        passages: list[Passage] = []
        for phrase in self.query.phrases:
            rows = ranking.conversations_matching(self.scope, match_phrase(*phrase.terms))
            found = self._in_bulk(words(phrase.text), phrase.stands_in)
            rows.update(each.conversation for each in found)
            if rows:
                self.scope = Scope(self.archive, self.scope.filters, self.scope.also & among("c.row", rows))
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
        lacking = [word for word in lacking if bulk.blocks_holding(self.scope, [word], 1)][:_BULK_WORDS]
        known = self.rarity.rarest()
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
        return 1 < len(known) <= _SHORT_QUERY_WORDS and not ranking.matching(self.scope, together, 1, scored=False)

    def _in_bulk(self, wanted: Sequence[str], also: Callable[[str], bool] = bool) -> list[Passage]:
        score = _BULK_WEIGHT * sum(
            self.rarity.weight(term) for term, word in self.query.words.items() if word in wanted
        )
        found = []
        for passage, entry in (
            bulk.messages_holding(self.scope, wanted, max(_BULK_BLOCKS, self.limit), also) if wanted else ()
        ):
            self.bulk_entries[passage.block, passage.first] = entry
            found.append(replace(passage, score=score or 1e-6))
        return found

    def _ranked(self, passages: Iterable[Passage]) -> list[tuple[float, Chat, list[Passage]]]:
        grouped: dict[int, list[Passage]] = {}
        for passage in sorted(passages, key=lambda each: -each.score):
            grouped.setdefault(passage.conversation, []).append(passage)
        sums = {
            row: sum(share * each.score for share, each in zip(_PASSAGE_SHARES, group, strict=False))
            for row, group in grouped.items()
        }
        best, periods, now = max(sums.values(), default=1), named_periods(self.query.text), time.time()
        ranked = []
        for chat in self.archive.chats(also=among("c.row", grouped)):
            group = grouped[chat.row]
            score = sums[chat.row] / best
            times = [when for each in group[: len(_PASSAGE_SHARES)] if (when := each.time or chat.started)]
            score += max((0.5 ** (period.days_off(when) / 3) for period in periods for when in times), default=0)
            ranked.append((score * self._standing(chat, now), chat, group))
        return sorted(ranked, key=lambda each: -each[0])

    def _standing(self, chat: Chat, now: float) -> float:
        """Small nudges only: a real half-life would bury every old answer."""
        age = max(0, now - (chat.ended or 0)) / _DAY
        weight: float = 0.9 + 0.1 * 0.5 ** (age / 30)
        if chat.folder.project and chat.folder.project == self.archive.here.project:
            weight *= _CURRENT_PROJECT_BOOST
        return weight * (_SCRIPTED_WEIGHT if chat.scripted else 1)

    def _hits(self, ranked: Iterable[tuple[float, Chat, list[Passage]]]) -> Iterator[Hit]:
        shown: set[object] = set()
        for score, chat, passages in ranked:
            quotes = (
                self._quote(chat, each) for each in sorted(passages[:5], key=lambda p: p.kind == PassageKind.TITLE)
            )
            # A fork repeats its parent's history, and is a hit only for what it added.
            quote = next((each for each in quotes if each and identity(chat, each.entry) not in shown), None)
            if quote:
                shown.add(identity(chat, quote.entry))
                yield Hit(chat, score, quote)
                if len(shown) == self.limit:
                    return

    def _quote(self, chat: Chat, passage: Passage) -> Quote | None:
        if passage.kind is None:
            return snippets.quote_entry(self.bulk_entries[passage.block, passage.first], self.weights)
        if passage.kind == PassageKind.TITLE:
            return snippets.quote_opening(self.archive, chat) if self.weights.keys() & terms(chat.title) else None
        return snippets.quote_passage(self.archive, passage, self.weights, self.scope.admits)

    def _unknown_words(self, hits: Sequence[Hit]) -> list[str]:
        """The words that occur nowhere, so that a weak match isn't taken for a memory."""
        dates = " ".join(self.query.text[slice(*period.span)] for period in named_periods(self.query.text))
        quoted = " ".join(f"{hit.match.entry.text[:20_000]} {hit.chat.title}" for hit in hits[:ANSWERED_HITS])
        shown = set(index_text(f"{dates} {quoted}").decode().split())
        typed = {word for chunk in self.query.text.split()[:_CHECKED_WORDS] for word in words(chunk)}
        anywhere = Scope(self.archive, EVERYTHING)
        return [
            word
            for term, word in self.query.words.items()
            if word in typed and term not in shown and not is_unspaced(word) and not self._occurs(anywhere, term, word)
        ]

    def _occurs(self, scope: Scope, term: str, word: str) -> bool:
        """In what the viewer can read: the answer must not tell of private or masked text."""
        count = self.rarity.counts[term]
        if count > 20 and not scope.passages:
            return True
        for passage in ranking.matching(scope, match_phrase(term), 20, scored=False) if count else ():
            if passage.kind == PassageKind.TITLE or snippets.quote_passage(self.archive, passage, {term: 1}):
                return True
        return any(bulk.messages_holding(scope, [word], 3))


def identity(chat: Chat, entry: Entry) -> object:
    """Equal for one message in a conversation and its fork. A short key, such as a line number, proves nothing."""
    is_global = len(entry.key) >= _SHORTEST_GLOBAL_KEY and not entry.key.startswith(DERIVED)
    return (chat.source, entry.key, entry.text) if is_global else chat.id

"""Finding the passages that best match a query.

BM25 takes time for each row that it scores, and an ordinary question matches thousands. So the passages are first
ordered by which of the query's terms they contain, which the index gives quickly, and only the first are scored.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import groupby

from chronicle.archive import bm25
from chronicle.archive.bm25 import Passage, TermStats, match_phrase
from chronicle.archive.passages import PassageKind
from chronicle.archive.scope import SearchScope
from chronicle.search.query import Phrase, Query

_KIND_WEIGHTS = {
    PassageKind.DIALOGUE: 1.0,
    PassageKind.WRITING: 0.9,
    PassageKind.REPORT: 0.7,
    PassageKind.TITLE: 0.55,
    PassageKind.SUMMARY: 0.5,
}
_OTHER_KINDS_WEIGHT = 0.35
_PAIR_WEIGHT = 0.7
_PART_WEIGHT = 0.3
# A question's rarest word is often the asker's own wording rather than its subject, so rarity counts for less.
_IDF_EXPONENT = 0.6

_MAX_TERMS = 32
_MAX_POSTINGS = 200_000  # Beyond this many matches in all, the commonest terms are left out.
_MIN_PASSAGES = 200
_MAX_TIED_PASSAGES = 5000


def rarity(count: int, total: int) -> float:
    """The weight of a term that `count` of `total` texts contain."""
    return float(bm25.idf(count or 1, total) ** _IDF_EXPONENT)


def term_weights(query: Query, counts: Mapping[str, int], total: int) -> dict[str, float]:
    """An identifier such as `GitHub` also matches by its parts, but must not count as three words."""
    weights = {term: rarity(count, total) for term, count in counts.items()}
    for whole, parts in query.identifiers.items():
        if counts[whole]:
            weights |= {part: _PART_WEIGHT * rarity(counts[part], total) for part in parts}
        else:
            weights[whole] = 0
    return weights


def rarest_terms(stats: TermStats) -> list[str]:
    """The terms that occur in the index, rarest first."""
    return sorted((term for term, count in stats.counts.items() if count), key=stats.counts.__getitem__)[:_MAX_TERMS]


def best_passages(
    scope: SearchScope, query: Query, phrases: Iterable[Phrase], stats: TermStats, conversations: int
) -> list[Passage]:
    """The best passages, best first: enough of them to fill that many conversations."""
    matches = _Matches(scope, query, phrases, stats)
    count = max(_MIN_PASSAGES, 10 * conversations)
    found = matches.best(count)
    if len(found) == count and len({passage.conversation for passage in found}) < conversations:
        return matches.best(_MAX_TIED_PASSAGES)  # A few long conversations took every place.
    return found


class _Matches:
    def __init__(self, scope: SearchScope, query: Query, phrases: Iterable[Phrase], stats: TermStats) -> None:
        self._scope = scope
        self._ids = {term: bm25.matching_ids(scope, match_phrase(term)) for term in _affordable_terms(stats)}
        self._weights = term_weights(query, stats.counts, stats.total)
        self._phrase_scores: dict[int, float] = defaultdict(float)
        pairs = [pair for pair in query.pairs if pair[0] in self._ids and pair[1] in self._ids]
        for terms in dict.fromkeys([*pairs, *(phrase.terms for phrase in phrases)]):
            ids = bm25.matching_ids(scope, match_phrase(*terms))
            weight = _PAIR_WEIGHT * rarity(len(ids), stats.total) * (_PART_WEIGHT if query.has_part(terms) else 1)
            for passage in ids:
                self._phrase_scores[passage] += weight
        self._estimates = defaultdict(float, self._phrase_scores)
        for term, ids in self._ids.items():
            weight = self._weights[term]
            for passage in ids:
                self._estimates[passage] += weight

    def best(self, count: int) -> list[Passage]:
        shortlist = _shortlist(self._scope, self._estimates, count + count // 2)
        scores = {passage: self._phrase_scores.get(passage, 0.0) for passage in shortlist}
        counts = {term: len(ids) for term, ids in self._ids.items()}
        for term, passage, score in bm25.term_scores(self._scope, counts, shortlist):
            scores[passage] += self._weights[term] * score
        passages = bm25.passages_by_id(self._scope, sorted(scores, key=scores.__getitem__, reverse=True)[:count])
        for each in passages:
            each.score = scores[each.id] * _KIND_WEIGHTS.get(each.kind or PassageKind.DIALOGUE, _OTHER_KINDS_WEIGHT)
        return sorted(passages, key=lambda each: -each.score)


def _affordable_terms(stats: TermStats) -> list[str]:
    """The rarest terms: as many as can be looked up quickly, and at least two."""
    terms, postings = rarest_terms(stats), 0
    for kept, term in enumerate(terms):
        postings += stats.counts[term]
        if kept >= 2 and postings > _MAX_POSTINGS:
            return terms[:kept]
    return terms


def _shortlist(scope: SearchScope, estimates: Mapping[int, float], count: int) -> list[int]:
    """The ids of the `count` passages in scope with the highest estimates, and of those that tie with the last."""
    ranked = sorted(estimates, key=estimates.__getitem__, reverse=True)
    shortlist: list[int] = []
    for _, group in groupby(bm25.ids_in_scope(scope, ranked), key=estimates.__getitem__):
        tied, half = sorted(group), _MAX_TIED_PASSAGES // 2
        # The newest history is at both ends of the index: a first sync stores it first, and later syncs append.
        shortlist += tied if len(tied) <= _MAX_TIED_PASSAGES else tied[:half] + tied[-half:]
        if len(shortlist) >= count:
            break
    return shortlist

"""Choosing which terms and passages to score with BM25, so that a query stays fast however common its words are."""

from collections.abc import Iterable

from chronicle.archive import bm25
from chronicle.archive.bm25 import Passage, TermStats, match_all, match_phrase
from chronicle.archive.scope import SearchScope
from chronicle.search.query import Phrase, Query

_MIN_PASSAGES = 200
_MAX_TERMS = 32
_ROW_BUDGET = 3000  # Scoring takes time for each matching row, and common terms add many rows but little to a score.
_MAX_SCORED_ROWS = 20_000  # Even if the rarest terms alone match more.


def best_passages(
    scope: SearchScope, query: Query, phrases: list[Phrase], stats: TermStats, conversations: int
) -> list[Passage]:
    """The best passages: enough of them to fill that many conversations."""
    limit = max(_MIN_PASSAGES, 10 * conversations)

    def best(terms: list[str]) -> list[Passage]:
        expression = _expression(query, terms, phrases)
        if terms and sum(stats.counts[term] for term in terms) <= _MAX_SCORED_ROWS:
            return bm25.top_passages(scope, expression, limit)
        return _best_of_sample(scope, expression, terms, limit)

    all_terms, cheap_terms = rarest_terms(stats), terms_within_budget(stats)
    found = best(cheap_terms)
    if len(cheap_terms) < len(all_terms) and len({each.conversation for each in found}) < conversations:
        return best(all_terms)
    return found


def rarest_terms(stats: TermStats) -> list[str]:
    """The terms that occur in the index, rarest first."""
    return sorted((term for term, count in stats.counts.items() if count), key=stats.counts.__getitem__)[:_MAX_TERMS]


def terms_within_budget(stats: TermStats) -> list[str]:
    """The rarest terms: as many as can be scored quickly, and at least two."""
    terms = rarest_terms(stats)
    kept, rows = terms[:2], sum(stats.counts[term] for term in terms[:2])
    for term in terms[2:]:
        rows += stats.counts[term]
        if rows > _ROW_BUDGET:
            break
        kept.append(term)
    return kept


def _expression(query: Query, terms: list[str], phrases: Iterable[Phrase]) -> str:
    pairs = [pair for pair in query.pairs if pair[0] in terms and pair[1] in terms]
    alternatives = [*((term,) for term in terms), *pairs, *(phrase.terms for phrase in phrases)]
    return " OR ".join(match_phrase(*each) for each in dict.fromkeys(alternatives))


def _best_of_sample(scope: SearchScope, expression: str, terms: list[str], limit: int) -> list[Passage]:
    """Score a bounded number of rows, starting with those that contain the rarest terms.

    The rows come from both ends of the index, because the newest history is at both: a first sync stores it first,
    and later syncs append.
    """
    found: dict[int, Passage] = {}
    required = [match_all(terms[:count]) for count in (2, 1) if len(terms) > 1]
    # BM25 counts a term twice if the expression repeats it, so the narrower expressions' passages score higher.
    for narrowed in (*(f"{each} AND ({expression})" for each in required), expression) if expression else ():
        for end in ("ASC", "DESC"):
            sample = bm25.top_passages(scope, narrowed, limit, window=(end, _MAX_SCORED_ROWS // 2))
            found = {each.id: each for each in sample} | found
        if len(found) >= limit:
            break
    return list(found.values())

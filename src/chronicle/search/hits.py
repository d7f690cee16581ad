"""Turning ranked conversations into hits: which to show, in what order, with what text, and how sure they are."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from chronicle.archive import select
from chronicle.archive.bm25 import Passage, TermStats
from chronicle.archive.passages import PassageKind
from chronicle.archive.scope import SearchScope
from chronicle.model import ConversationInfo, NumberedMessage, message_identity
from chronicle.search import confidence, snippets
from chronicle.search.query import Query
from chronicle.search.results import Hit, Quote, Section
from chronicle.search.scoring import Candidate
from chronicle.search.snippets import HITS_WITH_EXCHANGE
from chronicle.text.words import terms

if TYPE_CHECKING:
    from chronicle.search.embeddings.blending import SemanticScorer

_SECTIONED_PASSAGES = (12, 3)  # For the first hit and the second: how many passages are read with their surroundings.
_MIN_RIVAL_SCORE = 0.6  # A conversation with less than this share of another's score is no rival to it.
_COMPARED_PASSAGES = 2
_SAME_OVERLAP = 0.8


class RankedQuery(Struct):
    """A query's candidates, and what was learned in finding them."""

    scope: SearchScope
    query: Query
    stats: TermStats
    weights: Mapping[str, float]
    counts: Mapping[str, Mapping[int, int]]  # For the rarer terms: the number of passages in each conversation.
    tool_messages: Mapping[tuple[int, int], NumberedMessage]  # The matches in tool output, by block and position.
    semantic: "SemanticScorer | None"
    candidates: list[Candidate]  # Best first.


def is_weak(ranked: RankedQuery) -> bool:
    if not ranked.candidates:
        return True
    best, stats = ranked.candidates[0], ranked.stats
    if not ranked.query.text:  # It has no question: its words are those of a conversation, to find others like it.
        return False
    if ranked.semantic and ranked.semantic.is_sure_of(best):
        return False
    if not best.passages:
        return True
    found = best_terms(ranked, best)
    absent = [term for term, count in stats.counts.items() if not count and ranked.weights[term]]
    absent += [term for term, rows in ranked.counts.items() if best.row not in rows]
    return confidence.is_weak(ranked.query, stats, best.passages[0].score, found, set(absent) - found)


def best_terms(ranked: RankedQuery, candidate: Candidate) -> set[str]:
    """The terms of its title and its best passage."""
    title = select.titles(ranked.scope.archive, [candidate.row])[candidate.row]
    return set(terms(f"{title} {_text(ranked, candidate.passages[0])}"))


def best_hits(ranked: RankedQuery, candidates: Sequence[Candidate], limit: int, with_sections: bool) -> list[Hit]:
    """A hit for each of the first candidates that says something that those before it don't."""
    found: list[tuple[Hit, Candidate]] = []
    shown: set[object] = set()
    for candidate, conversation in _with_conversations(ranked, candidates, limit):
        in_thread = ((hit, other) for hit, other in found if hit.conversation.thread == conversation.thread)
        if same := next((hit for hit, other in in_thread if _adds_nothing(ranked, candidate, other)), None):
            same.also_in.append(conversation.id)
            continue
        # A fork repeats its parent's history, and is a hit only for what it added.
        quotes = filter(None, _quotes(ranked, conversation, candidate, len(found) < HITS_WITH_EXCHANGE))
        if quote := next((each for each in quotes if message_identity(conversation, each.message) not in shown), None):
            shown.add(message_identity(conversation, quote.message))
            remark = "" if candidate.passages else "found by meaning, not by the query's words"
            found.append((Hit(conversation, candidate.score, quote, remark=remark), candidate))
            if len(found) == limit:
                break
    for hit, _ in found[:HITS_WITH_EXCHANGE]:
        snippets.add_exchange(ranked.scope.archive, hit)
    for rank, (hit, _) in enumerate(found[: len(_SECTIONED_PASSAGES) if with_sections else 0]):
        if hit.score >= _MIN_RIVAL_SCORE * found[0][0].score:
            hit.sections = sections_for(ranked, hit, rank)
    return [hit for hit, _ in found]


def sections_for(ranked: RankedQuery, hit: Hit, rank: int) -> list[Section]:
    passages = next((each.passages for each in ranked.candidates if each.row == hit.conversation.row), [])
    best = [each for each in passages if each.kind != PassageKind.TITLE][: _SECTIONED_PASSAGES[rank]]
    return snippets.sections_around(ranked.scope, hit, best, ranked.query)


def _with_conversations(
    ranked: RankedQuery, candidates: Sequence[Candidate], batch_size: int
) -> Iterator[tuple[Candidate, ConversationInfo]]:
    """Load a few at a time, since most candidates are never shown."""
    for start in range(0, len(candidates), batch_size):
        batch = candidates[start : start + batch_size]
        conversations = ranked.scope.archive.by_row(candidate.row for candidate in batch)
        yield from ((each, conversations[each.row]) for each in batch if each.row in conversations)


def _adds_nothing(ranked: RankedQuery, candidate: Candidate, shown: Candidate) -> bool:
    """Whether a conversation matches far worse than another of its thread, or only in sentences that that one has."""
    if candidate.score < _MIN_RIVAL_SCORE * shown.score:
        return True
    said = [set(terms(_text(ranked, passage))) for passage in shown.passages[:_COMPARED_PASSAGES]]
    sentences = [
        set(terms(snippets.best_sentence(_text(ranked, passage), ranked.weights)))
        for passage in candidate.passages[:_COMPARED_PASSAGES]
    ]
    return bool(sentences) and all(
        any(len(one & other) > _SAME_OVERLAP * len(one) for other in said) for one in sentences
    )


def _text(ranked: RankedQuery, passage: Passage) -> str:
    if passage.kind is None:
        return snippets.text_around(ranked.tool_messages[passage.block, passage.first].text, ranked.weights)
    return " ".join(text for _, text in snippets.passage_texts(ranked.scope.archive, passage))


def _quotes(
    ranked: RankedQuery, conversation: ConversationInfo, candidate: Candidate, is_top: bool
) -> Iterator[Quote | None]:
    archive, filters, weights = ranked.scope.archive, ranked.scope.filters, ranked.weights
    for passage in sorted(candidate.passages[:5], key=lambda passage: passage.kind == PassageKind.TITLE):
        if passage.kind is None:
            yield snippets.quote_message(ranked.tool_messages[passage.block, passage.first], weights)
        elif passage.kind != PassageKind.TITLE:
            yield snippets.quote_passage(archive, passage, weights, filters)
        elif weights.keys() & terms(conversation.title):
            yield snippets.quote_first_message(archive, conversation)
    if ranked.semantic and candidate.nearest and not candidate.passages:
        # Running the model on every sentence is slow, so the lower hits show their longest sentence.
        score = ranked.semantic.similarity if is_top else len
        yield snippets.quote_passage(archive, candidate.nearest, weights, filters, score)

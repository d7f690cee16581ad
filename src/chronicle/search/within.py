"""Ranking the messages of one conversation with BM25, using that conversation's own word statistics."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

from chronicle.model import NumberedMessage
from chronicle.search.query import parse_query
from chronicle.search.snippets import term_score
from chronicle.text.splitter import split_into_passages, split_into_sentences
from chronicle.text.words import terms

_K1, _B = 1.5, 0.85
_USER_WEIGHT = 1.5
_OTHER_KINDS_WEIGHT = 0.5
_MESSAGES_WITH_BEST_SENTENCE = 12  # For the rest, the start of the best passage is enough.


def best_messages(messages: Sequence[NumberedMessage], query: str) -> list[tuple[NumberedMessage, int]]:
    """The matching messages, best first, each with the offset at which its best sentence or passage starts."""
    wanted = list(parse_query(query).words)
    passages = [
        (message, slice(start, stop), terms(message.text[start:stop]))
        for message in messages
        for [(_, start, stop)] in split_into_passages([(0, message.text, None)])
    ]
    if not any(words for _, _, words in passages):
        return []

    from rank_bm25 import BM25Okapi

    ranker = BM25Okapi([words for _, _, words in passages], k1=_K1, b=_B)
    for term in wanted:
        # The library's IDF is zero or negative for a term in half of the passages, which short conversations have.
        count = sum(term in counts for counts in ranker.doc_freqs)
        ranker.idf[term] = math.log(1 + (len(passages) - count + 0.5) / (count + 0.5))
    scores = ranker.get_scores([term for term in wanted if any(term in counts for counts in ranker.doc_freqs)])
    weighted = [score * _weight(message) for score, (message, _, _) in zip(scores, passages, strict=True)]
    weights = {term: ranker.idf[term] for term in wanted}
    best: dict[int, tuple[NumberedMessage, int]] = {}
    for score, (message, span, _) in sorted(zip(weighted, passages, strict=True), key=lambda each: -each[0]):
        if score > 0 and message.position not in best:
            is_top = len(best) < _MESSAGES_WITH_BEST_SENTENCE
            offset = _best_sentence_offset(message.text[span], weights) if is_top else 0
            best[message.position] = message, span.start + offset
    return list(best.values())


def _weight(message: NumberedMessage) -> float:
    if not message.is_dialogue:
        return _OTHER_KINDS_WEIGHT
    return _USER_WEIGHT if message.role == "user" else 1


def _best_sentence_offset(text: str, weights: Mapping[str, float]) -> int:
    return text.find(max(split_into_sentences(text), key=partial(term_score, weights)))

"""The best messages of one conversation, ranked by that conversation's own word statistics."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

from chronicle.model import NumberedMessage
from chronicle.search.query import parse_query
from chronicle.search.snippets import weight_of
from chronicle.text.splitter import sentences, split_into_passages
from chronicle.text.words import terms

_K1, _B = 1.5, 0.85
_USER_WEIGHT = 1.5
_OTHER_KINDS_WEIGHT = 0.5
_LOCATED = 12


def best_messages(messages: Sequence[NumberedMessage], text: str) -> list[tuple[NumberedMessage, int]]:
    """The matching messages, best first, each with the character at which its best sentence or passage starts."""
    wanted = list(parse_query(text).words)
    pieces = [
        (message, slice(start, stop), terms(message.text[start:stop]))
        for message in messages
        for [(_, start, stop)] in split_into_passages([(0, message.text, None)])
    ]
    if not any(words for _, _, words in pieces):
        return []
    from rank_bm25 import BM25Okapi

    ranker = BM25Okapi([words for _, _, words in pieces], k1=_K1, b=_B)
    for term in wanted:
        # The library's own weight is zero or less for a word in half the messages, as happens in short chats.
        count = sum(term in counts for counts in ranker.doc_freqs)
        ranker.idf[term] = math.log(1 + (len(pieces) - count + 0.5) / (count + 0.5))
    scores = ranker.get_scores([term for term in wanted if any(term in counts for counts in ranker.doc_freqs)])
    weighted = [score * _weight(message) for score, (message, _, _) in zip(scores, pieces, strict=True)]
    weights = {term: ranker.idf[term] for term in wanted}
    best: dict[int, tuple[NumberedMessage, int]] = {}
    for score, (message, span, _) in sorted(zip(weighted, pieces, strict=True), key=lambda each: -each[0]):
        if score > 0 and message.position not in best:
            inside = _best_sentence(message.text[span], weights) if len(best) < _LOCATED else 0
            best[message.position] = message, span.start + inside
    return list(best.values())


def _weight(message: NumberedMessage) -> float:
    if not message.is_dialogue:
        return _OTHER_KINDS_WEIGHT
    return _USER_WEIGHT if message.role == "user" else 1


def _best_sentence(text: str, weights: Mapping[str, float]) -> int:
    return text.find(max(sentences(text), key=partial(weight_of, weights)))

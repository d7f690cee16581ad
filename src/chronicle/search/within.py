"""The best messages of one conversation, ranked by that conversation's own word statistics."""

import math
from collections.abc import Sequence

from chronicle.archive.reading import Entry
from chronicle.search.query import parse
from chronicle.text.splitter import passages
from chronicle.text.words import terms

_K1, _B = 1.5, 0.85
_OTHER_KINDS_WEIGHT = 0.5


def best_messages(entries: Sequence[Entry], text: str) -> list[tuple[Entry, int]]:
    """The matching messages, best first, each with the character at which its best passage starts."""
    wanted = list(parse(text).words)
    pieces = [
        (entry, start, terms(entry.text[start:stop]))
        for entry in entries
        for [(_, start, stop)] in passages([(0, entry.text, None)])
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
    weighted = [
        score * (1 if entry.is_dialogue else _OTHER_KINDS_WEIGHT)
        for score, (entry, _, _) in zip(scores, pieces, strict=True)
    ]
    best: dict[int, tuple[Entry, int]] = {}
    for score, (entry, start, _) in sorted(zip(weighted, pieces, strict=True), key=lambda each: -each[0]):
        if score > 0:
            best.setdefault(entry.position, (entry, start))
    return list(best.values())

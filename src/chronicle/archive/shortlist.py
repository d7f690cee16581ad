"""Choosing the parts of a very long conversation that are worth searching, since reading all of it takes too long."""

from collections import defaultdict
from collections.abc import Mapping
from heapq import nlargest
from itertools import pairwise

from chronicle.archive.bm25 import idf, match_phrase
from chronicle.archive.reading import Archive
from chronicle.model import ConversationInfo

MAX_BLOCKS = 32  # About 10 million characters, which few conversations have.

_PASSAGES = """SELECT p.block, p.id FROM passage_index CROSS JOIN passages p ON p.id = passage_index.rowid
               WHERE passage_index MATCH ? AND p.conversation = ?"""
_TOOL_OUTPUT = """SELECT b.id FROM bulk_index CROSS JOIN blocks b ON b.id = bulk_index.rowid
                  WHERE bulk_index MATCH ? AND b.conversation = ?"""


def likely_turns(
    archive: Archive, conversation: ConversationInfo, turns: range, words: Mapping[str, str]
) -> list[range]:
    """Return the parts of `turns` that match best, in order, or all if it is short. `words` maps terms to words."""
    query = "SELECT id, turn, passage_count FROM blocks WHERE conversation = ? ORDER BY position"
    blocks = archive._db.execute(query, (conversation.row,)).fetchall()
    spans = {}  # Each block's turns, and one more on either side.
    for (block, before, _), (_, last, _) in pairwise([*blocks, (0, conversation.message_count, 0)]):
        if span := range(max(before, turns.start), min(last + 2, turns.stop)):
            spans[block] = span
    if len(spans) <= MAX_BLOCKS:
        return [turns]
    scores = _score_blocks(archive, conversation.row, words, len(blocks), sum(count for *_, count in blocks))
    best = nlargest(MAX_BLOCKS, scores.keys() & spans.keys(), key=lambda block: (scores[block], spans[block].start))
    joined: list[range] = []
    for span in (span for block, span in spans.items() if block in best):
        overlaps = joined and span.start <= joined[-1].stop
        joined.append(range(joined.pop().start, span.stop) if overlaps else span)
    return joined


def _score_blocks(
    archive: Archive, row: int, words: Mapping[str, str], block_count: int, passage_count: int
) -> dict[int, float]:
    """Add the rarity of the terms in a block's best passage to that of the words in its tool output."""
    in_passages, in_output = defaultdict[tuple[int, int], float](float), defaultdict[int, float](float)
    for term, word in words.items():
        passages = archive._db.execute(_PASSAGES, (match_phrase(term), row)).fetchall()
        for block, passage in passages:
            in_passages[block, passage] += idf(len(passages), passage_count)
        outputs = archive._db.execute(_TOOL_OUTPUT, (match_phrase(word), row)).fetchall()
        for (block,) in outputs:
            in_output[block] += idf(len(outputs), block_count)
    scores = dict(in_output)
    for (block, _), score in in_passages.items():
        scores[block] = max(scores.get(block, 0), score + in_output[block])
    return scores

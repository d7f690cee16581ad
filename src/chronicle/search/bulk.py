"""Searching tool output and thinking. Their index knows only which block holds a word, so the text decides."""

from collections.abc import Callable, Iterator, Sequence

from chronicle.archive.filters import one_of
from chronicle.archive.passages import is_chronicle_call
from chronicle.model import Message, NumberedMessage
from chronicle.search.query import match_phrase
from chronicle.search.ranking import Passage
from chronicle.search.results import SearchScope
from chronicle.text.words import vocabulary


def blocks_holding(scope: SearchScope, words: Sequence[str], limit: int = -1) -> list[tuple[int, int]]:
    """The (conversation, block) pairs whose bulk holds every word, newest conversation first."""
    query = f"""
        SELECT b.conversation, b.id FROM bulk_index CROSS JOIN blocks b ON b.id = bulk_index.rowid
        CROSS JOIN conversations c ON c.row = b.conversation
        WHERE bulk_index MATCH ? AND {scope.conversations.sql} ORDER BY c.ended DESC, b.id DESC LIMIT ?"""
    expression = " AND ".join(map(match_phrase, words))
    return scope.archive.db.execute(query, (expression, *scope.conversations.values, limit)).fetchall()


def messages_holding(
    scope: SearchScope, words: Sequence[str], most_blocks: int, also: Callable[[str], bool] = bool
) -> Iterator[tuple[Passage, NumberedMessage]]:
    """For each conversation, a message outside the dialogue that holds every word."""
    # A plain search for the letters rules out most messages far sooner than splitting them into words would.
    letters = [word for word in words if word.isascii() and not word.endswith(("pp", "sharp"))]
    needed = {word.encode() for word in words}

    def may_hold(message: Message) -> bool:
        if message.kind in ("text", "summary") or not scope.admits(message):
            return False
        lowered = message.text.lower()
        return (not lowered.isascii() or all(word in lowered for word in letters)) and not is_chronicle_call(message)

    blocks = blocks_holding(scope, words, most_blocks)
    conversations = {
        conversation.row: conversation
        for conversation in scope.archive.conversations(also=one_of("c.row", (row for row, _ in blocks)))
    }
    for row, block in blocks:
        if row not in conversations:
            continue
        for entry in scope.archive.block_messages(block, scope.reach(conversations[row]), bulk=True, wanted=may_hold):
            if needed <= set(vocabulary(entry.text).lower().split()) and also(entry.text):
                yield (
                    Passage(0, 0, row, block, None, entry.position, entry.position, 0, len(entry.text), entry.time),
                    entry,
                )
                del conversations[row]
                break

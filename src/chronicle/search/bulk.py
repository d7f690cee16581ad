"""Searching tool output and thinking. Their index knows only which block holds a word, so the text decides."""

from collections.abc import Callable, Iterator, Sequence

from chronicle.archive import bm25
from chronicle.archive.bm25 import Passage
from chronicle.archive.passages import is_chronicle_call
from chronicle.archive.scope import SearchScope
from chronicle.model import Message, NumberedMessage
from chronicle.text.words import vocabulary


def messages_holding(
    scope: SearchScope, words: Sequence[str], most_blocks: int, also: Callable[[str], bool] = bool
) -> Iterator[tuple[Passage, NumberedMessage]]:
    """For each conversation, a message outside the dialogue that holds every word."""
    # A plain search for the letters rules out most messages far sooner than splitting them into words would.
    letters = [word for word in words if word.isascii() and not word.endswith(("pp", "sharp"))]
    needed = {word.encode() for word in words}

    def may_hold(message: Message) -> bool:
        if message.kind in ("text", "summary") or not scope.includes(message):
            return False
        lowered = message.text.lower()
        return (not lowered.isascii() or all(word in lowered for word in letters)) and not is_chronicle_call(message)

    blocks = bm25.tool_output_blocks(scope, words, most_blocks)
    conversations = scope.archive.by_row(row for row, _ in blocks)
    for row, block in blocks:
        if row not in conversations:
            continue
        for entry in scope.archive.block_messages(
            block, scope.positions(conversations[row]), bulk=True, wanted=may_hold
        ):
            if needed <= set(vocabulary(entry.text).lower().split()) and also(entry.text):
                yield (
                    Passage(0, 0, row, block, None, entry.position, entry.position, 0, len(entry.text), entry.time),
                    entry,
                )
                del conversations[row]
                break

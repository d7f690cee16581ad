"""Searching tool output and thinking. Their index records only which block has a word, so the text is then checked."""

from collections.abc import Callable, Iterator, Sequence

from chronicle.archive import bm25
from chronicle.archive.bm25 import Passage
from chronicle.archive.passages import is_chronicle_call
from chronicle.archive.scope import SearchScope
from chronicle.model import Message, NumberedMessage
from chronicle.text.words import vocabulary


def find_in_tool_output(
    scope: SearchScope, words: Sequence[str], max_blocks: int, accept: Callable[[str], bool] = bool
) -> Iterator[tuple[Passage, NumberedMessage]]:
    """For each conversation, one message outside the dialogue that contains every word and that `accept` accepts."""
    # A substring test rules out most messages far more quickly than tokenizing would. C++ and C# are indexed as
    # `cpp` and `csharp`, which are not substrings.
    substrings = [word for word in words if word.isascii() and not word.endswith(("pp", "sharp"))]
    needed = {word.encode() for word in words}

    def may_match(message: Message) -> bool:
        if message.kind in ("text", "summary") or not scope.filters.includes(message):
            return False
        text = message.text.lower()
        return (not text.isascii() or all(word in text for word in substrings)) and not is_chronicle_call(message)

    blocks = bm25.tool_output_blocks(scope, words, max_blocks)
    unmatched = scope.archive.by_row(row for row, _ in blocks)
    for row, block in blocks:
        if row not in unmatched:
            continue
        for message in scope.archive.block_messages(
            block, scope.positions(unmatched[row]), tool_output=True, wanted=may_match
        ):
            if needed <= set(vocabulary(message.text).lower().split()) and accept(message.text):
                position = message.position
                yield Passage(0, 0, row, block, None, position, position, 0, len(message.text), message.time), message
                del unmatched[row]
                break

"""Every command that was run, read from the blocks' main text. That is so small a part that no index is needed."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from msgspec import Struct

from chronicle.archive import index
from chronicle.archive.passages import is_chronicle_call
from chronicle.archive.scope import SearchScope
from chronicle.archive.select import newest_blocks
from chronicle.model import ConversationInfo, NumberedMessage, Outcome, message_identity


class LoggedRun(Struct, frozen=True, gc=False):
    conversation: ConversationInfo
    block: int
    position: int
    time: float | None
    outcome: Outcome
    folder: str  # The call's own, if it is not the conversation's. It is not masked.


class LoggedCall(NamedTuple):
    """All the runs of one call. Its texts are masked."""

    command: str
    label: str  # The agent's description of it.
    runs: list[LoggedRun]


class CommandLog:
    """The commands in a scope, but for declined ones, Chronicle's own, and a fork's copies of its parent's."""

    def __init__(self, scope: SearchScope) -> None:
        self._archive = scope.archive
        self._mask = cache(self._archive.mask)
        self._runs: dict[tuple[str, str], list[LoggedRun]] = {}
        blocks = newest_blocks(scope, -1)
        conversations, seen = self._archive.by_row(row for row, _ in blocks), set()
        for row, block in reversed(blocks):
            if not (conversation := conversations.get(row)):
                continue
            found = index.read_block(self._archive._db, block, tool_output=False)
            for position, message in enumerate(found.messages, found.start.position):
                if message.kind != "tool_call" or not (tool := message.tool) or not tool.command or tool.writes:
                    continue
                identity = message_identity(conversation, message), message.key
                is_skipped = tool.outcome == "declined" or identity in seen or is_chronicle_call(message)
                if not is_skipped and scope.filters.covers(message.time):
                    seen.add(identity)
                    run = LoggedRun(conversation, block, position, message.time, tool.outcome, tool.folder)
                    self._runs.setdefault((tool.command, message.text), []).append(run)

    def calls(self, wanted: Callable[[str], object]) -> Iterator[LoggedCall]:
        """`wanted` sees a call's unmasked text, so it may only rule calls out, as in `Archive.messages`."""
        for (command, text), runs in self._runs.items():
            if command.strip() and wanted(text if command in text else f"{command}\n{text}"):
                label = text.replace(command, "", 1).strip()
                yield LoggedCall(self._mask(command), label and self._mask(label), runs)

    def message(self, run: LoggedRun) -> NumberedMessage:
        return next(self._archive.block_messages(run.block, range(run.position, run.position + 1)))

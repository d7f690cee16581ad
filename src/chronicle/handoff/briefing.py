"""What a hook tells an agent when a conversation starts, and after its context is compacted."""

from typing import TYPE_CHECKING

from msgspec import Struct

from chronicle.archive.naming import current_conversation
from chronicle.archive.reading import Archive
from chronicle.handoff.receipts import ReceiptState, active_receipt
from chronicle.model import ConversationInfo

if TYPE_CHECKING:
    from chronicle.handoff.last_thread import LastThread


class StartBriefing(Struct, frozen=True):
    receipt: ReceiptState | None
    thread: "LastThread | None"


class CompactionBriefing(Struct, frozen=True):
    receipt: ReceiptState | None
    conversation: ConversationInfo | None  # None if the calling conversation is not archived yet.
    last_lost_turn: int  # Messages 1 to this one have left the agent's context.


def at_start(archive: Archive, is_resumed: bool) -> StartBriefing:
    """A resumed or forked conversation knows its own past, so it is told only of work that came after it."""
    from chronicle.handoff.last_thread import find_last_thread  # The hook after a compaction needs none of it.

    if not is_resumed:
        return StartBriefing(active_receipt(archive), find_last_thread(archive))
    own = current_conversation(archive)
    return StartBriefing(active_receipt(archive), find_last_thread(archive, after=own.ended) if own else None)


def after_compaction(archive: Archive) -> CompactionBriefing:
    conversation = current_conversation(archive)
    last_lost_turn = _last_lost_turn(archive, conversation) if conversation else 0
    return CompactionBriefing(active_receipt(archive), conversation, last_lost_turn)


def _last_lost_turn(archive: Archive, conversation: ConversationInfo) -> int:
    """The turn that the new summary follows, or the last turn if the client has not written that summary yet."""
    messages = list(archive.messages(conversation, max(0, conversation.message_count - 1)))
    summary = next((each for each in reversed(messages) if each.kind == "summary" and not each.aside), None)
    # A summary that the agent has already replied to belongs to an earlier compaction.
    is_old = summary and any(
        each.role == "assistant" and each.is_dialogue and each.turn > summary.turn for each in messages
    )
    return max(1, summary.turn) if summary and not is_old else conversation.message_count

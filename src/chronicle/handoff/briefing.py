"""What a hook tells an agent when a conversation starts, and after its context is compacted."""

from msgspec import Struct

from chronicle.archive.naming import current_conversation, recent_conversations
from chronicle.archive.reading import Archive
from chronicle.handoff.receipts import ReceiptState, active_receipt
from chronicle.model import ConversationInfo, NumberedMessage

_MAX_RECENT = 3


class StartBriefing(Struct, frozen=True):
    receipt: ReceiptState | None
    recent: list[ConversationInfo]  # Of the viewer's project. The first is the one to continue.
    last_message: NumberedMessage | None  # Of that first conversation.


class CompactionBriefing(Struct, frozen=True):
    receipt: ReceiptState | None
    conversation: ConversationInfo | None  # None if the calling conversation is not archived yet.
    last_lost_turn: int  # Messages 1 to this one have left the agent's context.


def at_start(archive: Archive) -> StartBriefing:
    nearby = recent_conversations(archive, limit=_MAX_RECENT)
    own = [conversation for conversation in nearby if conversation.folder.project == archive.here.project]
    ending = archive.dialogue(own[0], own[0].message_count) if own else []
    return StartBriefing(active_receipt(archive), own, next(iter(ending), None))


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

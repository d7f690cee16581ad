"""The input to the insight rules: a conversation's statements, plan and edits."""

from msgspec import Struct

from chronicle.activity.edits import edited_paths, is_edit, relative_path
from chronicle.activity.plans import PlanStep, may_update_plan, plan
from chronicle.archive.reading import Archive
from chronicle.model import ConversationInfo, Message, NumberedMessage
from chronicle.text.statements import Statement, statements


class ConversationFacts(Struct, frozen=True):
    """One conversation, read once for all the rules."""

    conversation: ConversationInfo
    dialogue: list[NumberedMessage]
    statements: list[Statement]
    plan: list[PlanStep]
    edits: list[tuple[NumberedMessage, str]]  # Each edit's tool call, and its path from the project's root.


def read_facts(archive: Archive, conversation: ConversationInfo, until: float | None = None) -> ConversationFacts:
    """With `until`, read the conversation as it was at that time."""

    def is_needed(message: Message) -> bool:
        if until is not None and (message.time or 0) >= until:
            return False
        return message.is_dialogue or may_update_plan(message) or is_edit(message)

    messages, folder = list(archive.messages(conversation, wanted=is_needed)), conversation.folder
    dialogue = [message for message in messages if message.is_dialogue]
    return ConversationFacts(
        conversation,
        dialogue,
        [statement for message in dialogue for statement in statements(message)],
        plan(messages).steps,
        [(call, relative_path(path, folder.root)) for call in messages for path in edited_paths(call, folder.path)],
    )

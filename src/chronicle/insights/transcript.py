"""One conversation, read once for all the rules."""

from collections import Counter

from msgspec import Struct

from chronicle.activity.edits import edited_paths, is_edit, relative_path
from chronicle.activity.plans import PlanStep, may_update_plan, plan
from chronicle.archive.reading import Archive
from chronicle.insights.prose import Statement, statements
from chronicle.model import ConversationInfo, Message, NumberedMessage


class Edit(Struct, frozen=True):
    path: str  # From the project's root, if it lies there.
    turn: int
    time: float | None


class Transcript(Struct, frozen=True):
    conversation: ConversationInfo
    dialogue: list[NumberedMessage]
    said: list[Statement]
    plan: list[PlanStep]  # The agent's own to-do list as it was left, each step where it first appeared.
    edits: list[Edit]


def read(archive: Archive, conversation: ConversationInfo, until: float | None = None) -> Transcript:
    """With `until`, the conversation as it stood at that time."""

    def wanted(message: Message) -> bool:
        if until is not None and (message.time or 0) >= until:
            return False
        return message.is_dialogue or may_update_plan(message) or is_edit(message)

    messages, folder = list(archive.messages(conversation, wanted=wanted)), conversation.folder
    dialogue = [message for message in messages if message.is_dialogue]
    said = [statement for message in dialogue for statement in statements(message)]
    edits = [
        Edit(relative_path(path, folder.root), message.turn, message.time)
        for message in messages
        for path in edited_paths(message, folder.path)
    ]
    return Transcript(conversation, dialogue, said, plan(messages).steps, edits)


def most_edited(edits: list[Edit]) -> list[str]:
    return [path for path, _ in Counter(edit.path for edit in edits).most_common()]

"""Changing the messages of a conversation that Chronicle itself keeps: a saved chat, or an import."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from chronicle.archive.saved_chats import EDITABLE_SOURCES
from chronicle.archive.stored import StoredConversation
from chronicle.errors import UsageError
from chronicle.model import Conversation, Message, chat_file_names
from chronicle.saved import files
from chronicle.saved.files import ChatFile
from chronicle.settings import Settings
from chronicle.sources.kit.fields import fields
from chronicle.sources.saved.layout import NOT_CHATS, stem_of

# A correction keeps these keys of a message. Any other might repeat the old text.
_METADATA_KEYS = ("role", "sender", "author", "timestamp", "created_at", "create_time", "id")


def editable_file(settings: Settings, stored: StoredConversation) -> ChatFile:
    """Return the file in which to change the conversation's messages.

    If the conversation has no file to itself, or the archive has more of it, the file is built from the archive.
    """
    conversation = stored.conversation
    if files.is_receipt(conversation):
        raise UsageError("A handoff receipt is never changed. Save a new one that supersedes it.")
    if conversation.source not in EDITABLE_SOURCES:
        raise UsageError(
            f"{conversation.id} is {conversation.source}'s own history. Only a saved chat's text can change."
        )
    current = replace(conversation, messages=[each for each in conversation.messages if each.aside != "superseded"])
    labels = files.own_files(settings)
    paths = [path for path in labels if path.name in conversation.names]
    for path in sorted(paths, key=lambda path: path != Path(stored.origin.path)):
        file = ChatFile.open(path, labels[path])
        if file and file.is_single_chat and file.conversations[0].id in (conversation.id, *conversation.names):
            if _starts_with(file.messages, current.messages):
                return file
            if _starts_with(current.messages, file.messages):
                return ChatFile.holding(path, current)
    folder = files.client_folder(settings, conversation.label)
    stem = files.safe_stem(next(map(stem_of, chat_file_names(conversation.names)), conversation.title))
    taken = [*NOT_CHATS, *(path.name for path in files.files_named(folder, stem))]
    return ChatFile.holding(folder / files.unused_name(stem, taken), current)


def correct_message(settings: Settings, stored: StoredConversation, number: int, text: str) -> tuple[Conversation, str]:
    """Replace a dialogue message's text in the chat's file. Returns the conversation to store, and the old text.

    The caller holds the chats lock.
    """
    conversation = stored.conversation
    dialogue = _dialogue(conversation.messages)
    if not text.strip():
        raise UsageError("`text` is empty. To remove a message, the user can run `chronicle prune --match`.")
    if not 1 <= number <= len(dialogue):
        raise UsageError(f"There is no message {number}. Use a number from 1 to {len(dialogue)}.")
    file, old = editable_file(settings, stored), dialogue[number - 1]
    in_file = _dialogue(file.messages)[number - 1]
    for position, (item, messages) in enumerate(file.items() if file.is_plain else ()):
        if [message.key for message in messages] == [in_file.key]:
            metadata = {key: value for key, value in fields(item).items() if key in _METADATA_KEYS}
            file.record["messages"][position] = {"role": old.role} | metadata | {"content": text}
            new = replace(old, text=text, key="")  # The archive derives the key again, as it will from the file.
            break
    else:
        file.set_messages([replace(each, text=text) if each is in_file else each for each in file.messages])
        new = replace(old, text=text)
    file.write()
    return replace(conversation, messages=[new if each is old else each for each in conversation.messages]), old.text


def _dialogue(messages: Sequence[Message]) -> list[Message]:
    return [message for message in messages if message.is_dialogue]


def _starts_with(messages: Sequence[Message], start: Sequence[Message]) -> bool:
    """Compare only the text of the dialogue."""
    whole, prefix = ([message.text for message in _dialogue(each)] for each in (messages, start))
    return whole[: len(prefix)] == prefix

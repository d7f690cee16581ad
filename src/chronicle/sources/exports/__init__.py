"""The files that users import: exports, Markdown logs and message lists. Each format is detected by its content.

The parsers are imported on first use, so importing this package costs nothing.
"""

import re
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

from chronicle.model import Conversation, Message, Problem

_COMPANION = re.compile(
    r"""(users?|user_settings|projects|memories|export_manifest|shared_conversations|message_feedback
        |model_comparisons|group_chats|shopping|sora|conversation_asset_file_names|library_files)\.json
    |(chat|report)\.html|\.ds_store|thumbs\.db|desktop\.ini|\._.*|(files|ads)__.*\.zip|file[-_][a-z0-9]{20,}.*
    |.*\.(png|jpe?g|gif|webp|heic|svg|bmp|ico|wav|mp3|m4a|ogg|mp4|mov|webm|pdf|docx|xlsx|pptx|dat)""",
    re.IGNORECASE | re.VERBOSE,
)


def read_file(path: Path) -> Iterator[Conversation | Problem]:
    """Stream a file's conversations. If it has none, raise UnreadableError with a reason that omits the path."""
    from chronicle.sources.exports import documents

    return documents.read_file(path)


def read_text(text: str, origin: str, title: str = "") -> Iterator[Conversation | Problem]:
    """Like `read_file`, for JSON, JSON Lines or Markdown text. `title` is for conversations that have none."""
    from chronicle.sources.exports import documents

    return documents.read_text(text, origin, title)


def read_value(value: object, origin: str, title: str = "") -> Iterator[Conversation | Problem]:
    """Like `read_text`, for JSON that is already parsed."""
    from chronicle.sources.exports import documents

    return documents.read_value(value, origin, title)


def read_messages(items: list[Any]) -> list[Message]:
    """Parse a plain list of messages. Empty messages and system prompts are left out."""
    from chronicle.sources.exports import shapes

    return shapes.read_messages(items)


def upgrade(conversation: Conversation) -> None:
    """Like `Source.upgrade`, for a conversation in one of the imported formats."""
    from chronicle.sources.exports import revision

    revision.upgrade(conversation)


def is_companion(path: PurePath) -> bool:
    """Whether this is one of the files that come with an export but have no conversations."""
    return _COMPANION.fullmatch(path.name) is not None

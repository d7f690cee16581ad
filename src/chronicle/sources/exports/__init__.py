"""What arrives through `import`: exports, Markdown logs and message lists, each told by its content.

The readers load on first use, so that importing this package costs nothing.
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
    """The file's conversations, streamed. Raises UnreadableError, whose text omits the path, if it holds none."""
    from chronicle.sources.exports import documents

    return documents.read_file(path)


def read_text(text: str, origin: str, title: str = "") -> Iterator[Conversation | Problem]:
    """As `read_file`, for JSON, JSON Lines or Markdown. `title` serves conversations that have none."""
    from chronicle.sources.exports import documents

    return documents.read_text(text, origin, title)


def read_value(value: object, origin: str, title: str = "") -> Iterator[Conversation | Problem]:
    """As `read_text`, for JSON that is already parsed."""
    from chronicle.sources.exports import documents

    return documents.read_value(value, origin, title)


def read_messages(items: list[Any]) -> list[Message]:
    """A plain message list. Empty messages and system prompts are left out."""
    from chronicle.sources.exports import shapes

    return shapes.read_messages(items)


def is_companion(path: PurePath) -> bool:
    """Whether this is one of the files that come with an export and hold no chats."""
    return _COMPANION.fullmatch(path.name) is not None

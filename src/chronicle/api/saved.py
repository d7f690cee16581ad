"""Saved chats: the JSON files that agents write under the base folder, and the settings that govern them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from chronicle.api.context import Context
from chronicle.archive.filters import parse_filters
from chronicle.archive.naming import part_dialogue, resolve_part
from chronicle.archive.saved_chats import find_exact
from chronicle.errors import NotFoundError
from chronicle.model import ConversationInfo
from chronicle.saved import compact, files
from chronicle.saved import configure as configuring
from chronicle.saved import export as exporting
from chronicle.saved import save as saving
from chronicle.saved import watch as watching
from chronicle.saved.compact import CompressResult, Duplicate
from chronicle.saved.files import RawMessage, safe_stem
from chronicle.saved.save import SavedChat
from chronicle.saved.watch import FolderChanges
from chronicle.sources.saved import config
from chronicle.sources.saved.config import KEYS as SETTING_KEYS
from chronicle.sources.saved.config import AgentConfig

__all__ = [
    "SETTING_KEYS",
    "AgentConfig",
    "CompressResult",
    "Duplicate",
    "FolderChanges",
    "RawMessage",
    "SavedChat",
    "agent_config",
    "client_paths",
    "compress",
    "configure",
    "deduplicate",
    "find",
    "merge",
    "safe_stem",
    "save",
    "watch",
    "write_export",
]

_MIN_ID_PREFIX = 6  # A shorter name, such as "bad", may be the start of an id by chance.


def save(ctx: Context, name: str, messages: Sequence[RawMessage], client: str) -> SavedChat:
    """Write a whole chat to a file named after it, and archive it."""
    return saving.save(ctx.settings, ctx.viewer, name, messages, client)


def merge(ctx: Context, name: str, messages: Sequence[RawMessage], client: str) -> tuple[SavedChat, int]:
    """Append the messages that a chat lacks, creating it if necessary. Returns it, and how many were appended."""
    return saving.merge(ctx.settings, ctx.viewer, name, messages, client)


def find(ctx: Context, name: str, client: str) -> ConversationInfo:
    """Find the conversation that an agent wants to change, export or delete. It guesses less than a read does."""
    label = files.label_of(ctx.settings, files.client_folder(ctx.settings, client))
    with ctx.archive("current") as archive:
        if conversation := find_exact(archive, name, label):
            return conversation
        conversation, part = resolve_part(archive, name, parse_filters(client=client))
        if part is not None:
            # Raise if there is no such part, because the name may be a deleted chat's.
            part_dialogue(archive, conversation, part)
    if len(name) < _MIN_ID_PREFIX and name.casefold() != conversation.title.casefold():
        raise NotFoundError(f"No conversation is named {name!r}. If you mean {conversation.id}, give that whole id.")
    return conversation


def watch(ctx: Context, client: str) -> FolderChanges:
    """List the files in a client's folder that changed since the last call."""
    return watching.watch(ctx.settings, ctx.viewer, client)


def write_export(ctx: Context, conversation: ConversationInfo, markdown: str) -> Path:
    """Write a conversation's rendered Markdown to the exports folder."""
    with ctx.archive() as archive:
        return exporting.write_export(archive, conversation, markdown)


def compress(ctx: Context, client: str, days: int | None = None) -> CompressResult:
    """Gzip the saved chats that have not changed for this many days, or for the configured number."""
    days = agent_config(ctx).compression_days_threshold if days is None else days
    return compact.compress(ctx.settings, ctx.viewer, client, days)


def deduplicate(ctx: Context, client: str, dry_run: bool) -> tuple[list[Duplicate], int]:
    """Delete each saved chat that another one contains. Returns the duplicates, and the number of other chats."""
    return compact.deduplicate(ctx.settings, ctx.viewer, client, dry_run)


def agent_config(ctx: Context) -> AgentConfig:
    """Read the settings that an agent may change. A damaged value has its default, and is listed in `problems`."""
    return config.load(ctx.settings.base)


def configure(ctx: Context, values: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Change settings that an agent may change. Returns the keys that were set, and why each other one was not."""
    return configuring.configure(ctx.settings, values)


def client_paths(ctx: Context) -> dict[str, str]:
    """Map clients to the folders of their saved chats, relative to the base folder."""
    return files.client_paths(ctx.settings)

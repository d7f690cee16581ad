"""Copilot Chat in VS Code: one file per session, in the storage of its workspace."""

import os
from collections.abc import Sequence
from pathlib import Path

from chronicle.sources.kit.discovery import (
    editor_routes,
    find_stores,
    latest_copies,
    list_paths,
    user_folders,
)
from chronicle.sources.kit.discovery import list_entries as list_entries
from chronicle.sources.kit.source import ParseResults as ParseResults
from chronicle.sources.kit.source import Source, SourceItem

_STORES = ("workspaceStorage", "globalStorage/emptyWindowChatSessions")


def _folders() -> list[Path]:
    users = user_folders("Code", "Code - Insiders", "Code - OSS", "VSCodium")
    return [user / store for user in users for store in _STORES]


def _find(folders: Sequence[Path]) -> list[SourceItem]:
    stores = find_stores(folders, *editor_routes(*_STORES), "chatSessions")
    stores += [os.path.join(workspace, "chatSessions") for store in stores for workspace in list_paths(store)]
    return latest_copies(path for store in stores for path in list_paths(store, ".json", ".jsonl"))


SOURCE = Source(
    name="copilot-chat",
    label="Copilot Chat",
    version=2,
    folders=_folders,
    find=_find,
    parser="chronicle.sources.copilot_chat.parser",
)

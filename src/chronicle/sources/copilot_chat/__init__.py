"""Copilot Chat in VS Code."""

import os
from collections.abc import Sequence
from pathlib import Path

from chronicle.sources.kit.discovery import entries, files_in, live_copies, routes_to, stores, user_folders
from chronicle.sources.kit.source import ParseResults, Source, SourceItem

_STORES = ("workspaceStorage", "globalStorage/emptyWindowChatSessions")


def _folders() -> list[Path]:
    users = user_folders("Code", "Code - Insiders", "Code - OSS", "VSCodium")
    return [user / store for user in users for store in _STORES]


def _find(folders: Sequence[Path]) -> list[SourceItem]:
    places = stores(folders, *routes_to(*_STORES), "chatSessions")
    places += [os.path.join(workspace.path, "chatSessions") for store in places for workspace in entries(store)]
    return live_copies(path for place in places for path in files_in(place, ".json", ".jsonl"))


def _read(unit: SourceItem) -> ParseResults:
    from chronicle.sources.copilot_chat.reader import read

    return read(unit)


def _claim(path: Path) -> list[SourceItem] | None:
    from chronicle.sources.copilot_chat.reader import claim

    return claim(path)


SOURCE = Source(
    name="copilot-chat", label="Copilot Chat", version=1, folders=_folders, find=_find, read=_read, claim=_claim
)

"""Where Cursor's three stores lie. A chat has one id in all of them, and is often in two."""

import os
from collections.abc import Sequence
from pathlib import Path

from chronicle.sources.kit.discovery import entries, files_in, stores
from chronicle.sources.kit.source import SourceItem, file_item, folder_from_env

_SETTINGS = (".config", "Library/Application Support", "AppData/Roaming")
_FORMS = (".jsonl", ".txt")  # The better one first.


def agent_folders() -> list[Path]:
    """The homes of transcripts and of the CLI's stores."""
    home = Path.home()
    moved = [folder_from_env(variable, home / ".cursor") for variable in ("CURSOR_DATA_DIR", "CURSOR_CONFIG_DIR")]
    settings = [folder_from_env("XDG_CONFIG_HOME", home / ".config") / "cursor", home / ".config/cursor"]
    return list(dict.fromkeys([home / ".cursor", *moved, *settings]))


def editor_folders(folders: Sequence[Path]) -> list[Path]:
    routes = [
        f"{base}/Cursor/User/{storage}" for base in _SETTINGS for storage in ("globalStorage", "workspaceStorage")
    ]
    return list(dict.fromkeys(Path(storage).parent for storage in _reached(folders, *routes)))


def cli_stores(folders: Sequence[Path]) -> dict[str, list[str]]:
    """Each chat's databases: it has several if it was resumed in another folder."""
    projects = [each for chats in _reached(folders, *_agent_routes("chats")) for each in files_in(chats, "")]
    found: dict[str, list[str]] = {}
    for parent in (*projects, *_reached(folders, *_agent_routes("acp-sessions"))):
        for chat in entries(parent):
            if os.path.exists(store := os.path.join(chat.path, "store.db")):
                found.setdefault(chat.name, []).append(store)
    return found


def transcripts(folders: Sequence[Path]) -> dict[str, SourceItem]:
    """Each chat's transcripts: its own, in every form and project that has one, then its subagents'."""
    projects = [each for root in _reached(folders, *_agent_routes("projects")) for each in files_in(root, "")]
    files: dict[str, list[str]] = {}
    places = [os.path.join(project, "agent-transcripts") for project in projects]
    for place in dict.fromkeys([*places, *_reached(folders, "agent-transcripts")]):
        for path in files_in(place, ""):
            chat, found = chat_of(path), [path] if path.endswith(_FORMS) else _transcripts_in(path)
            if found:
                files.setdefault(chat, []).extend(found)
    subagents = {chat_of(path) for found in files.values() for path in found if is_subagent(path)}
    return {chat: transcript_unit(found, chat) for chat, found in files.items() if chat not in subagents}


def transcript_unit(paths: Sequence[str], chat: str) -> SourceItem:
    first, *others = sorted(paths, key=lambda path: (is_subagent(path), not path.endswith(_FORMS[0]), path))
    return file_item(first, others, part=chat)


def subagents_of(transcript: str) -> list[str]:
    folder = os.path.dirname(transcript)
    return (
        [path for path in _transcripts_in(folder) if is_subagent(path)]
        if chat_of(folder) == chat_of(transcript)
        else []
    )


def joined(stored: SourceItem, transcript: SourceItem) -> SourceItem:
    """A database's unit that takes in the chat's transcripts."""
    related = (*stored.related, transcript.path, *transcript.related)
    stamp, size = f"{stored.stamp} {transcript.stamp}", stored.size + transcript.size
    return SourceItem(
        stored.path, stamp, max(stored.modified, transcript.modified), size, stored.part, related, stored.hints
    )


def transcripts_among(paths: Sequence[str]) -> list[str]:
    return [path for path in paths if path.endswith(_FORMS)]


def chat_of(transcript: str) -> str:
    return os.path.splitext(os.path.basename(transcript))[0]


def is_subagent(transcript: str) -> bool:
    return os.path.basename(os.path.dirname(transcript)) == "subagents"


def _reached(folders: Sequence[Path], *routes: str) -> list[str]:
    """A folder here may stand for any of several stores, so each is known by its name."""
    names = {route.rpartition("/")[2] for route in routes}
    return [store for store in stores(folders, *routes) if os.path.basename(store) in names]


def _agent_routes(name: str) -> tuple[str, str]:
    return f".cursor/{name}", f".config/cursor/{name}"


def _transcripts_in(chat_folder: str) -> list[str]:
    inside = files_in(chat_folder, "")
    own = [path for path in inside if chat_of(path) == chat_of(chat_folder)]
    subagents = os.path.join(chat_folder, "subagents")
    return transcripts_among([*own, *(files_in(subagents, "") if subagents in inside else ())])

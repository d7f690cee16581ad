"""The other files that an agent's requests write in the base folder: watch state, Markdown exports and settings."""

import json
from collections.abc import Collection
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from chronicle.archive.privacy import Hidden, Viewer, hidden_from
from chronicle.archive.reading import Archive, open_archive
from chronicle.errors import ChronicleError, UnreadableError, UsageError
from chronicle.files import file_lock, write_atomically
from chronicle.model import ConversationInfo
from chronicle.saved import files
from chronicle.saved.privacy import visible_files
from chronicle.settings import Settings
from chronicle.sources.saved import config
from chronicle.sources.saved.layout import chat_files, stem_of
from chronicle.text.encoding import decode_unicode, fingerprint

EXPORT_MARK = "<!-- chronicle "  # Near the top of each Markdown export, followed by the conversation's id.

_WATCH_STATE_FILE = ".watch_state.json"
_WatchState = dict[str, dict[str, float]]  # For each watcher, the modification time of each file.


class FolderChanges(Struct, frozen=True):
    added: list[str]
    modified: list[str]
    deleted: list[str]
    file_count: int


def watch(settings: Settings, viewer: Viewer, client: str) -> FolderChanges:
    """List the names of the files in a client's folder that changed since the last call."""
    folder, hidden = files.client_folder(settings, client), hidden_from(viewer, settings)
    with files.chats_lock(settings):
        paths, watcher = chat_files(folder), client
        if hidden != Hidden():
            # If this viewer shared a state with one who sees more, it would be told the names of private files.
            watcher = f"{client} {fingerprint(*sorted(hidden.folders), *hidden.sources)}"
            labels = dict.fromkeys(paths, files.label_of(settings, folder))
            with open_archive(settings, viewer) as archive:
                paths = [file.path for file in visible_files(archive, labels)]
        state = _load_watch_state(settings)
        before, now = state.get(watcher, {}), {path.name: path.stat().st_mtime for path in paths}
        if now != before:
            files.write_json(settings.base / _WATCH_STATE_FILE, state | {watcher: now})
    modified = [name for name in now if name in before and before[name] != now[name]]
    return FolderChanges(sorted(now.keys() - before.keys()), modified, sorted(before.keys() - now.keys()), len(now))


def forget(settings: Settings, names: Collection[str]) -> None:
    """Remove the names of deleted files from the watch state. The caller holds the chats lock."""
    state = _load_watch_state(settings)
    kept = {
        watcher: {name: time for name, time in times.items() if name not in names} for watcher, times in state.items()
    }
    if kept != state:
        files.write_json(settings.base / _WATCH_STATE_FILE, kept)


def write_export(archive: Archive, conversation: ConversationInfo, markdown: str) -> Path:
    """Write to the exports folder. This replaces an earlier export of the conversation, and no other file."""
    name = next(map(stem_of, files.file_names(archive.names(conversation))), conversation.title)
    stem, folder = files.safe_stem(name), files.exports_folder(archive.settings)
    with files.chats_lock(archive.settings):
        candidates = (folder / (f"{stem}_{number}.md" if number else f"{stem}.md") for number in count())
        path = next(path for path in candidates if not path.exists() or _is_export_of(path, conversation.id))
        write_atomically(path, markdown.encode())
    return path


def configure(settings: Settings, values: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Replace values in mcp_config.json. Returns the keys that were set, and why each other one was not."""
    accepted: dict[str, Any] = {}
    rejections = []
    for key, value in values.items():
        usable, reasons = config.validate({key: value}, settings.base)
        rejections += reasons
        if not reasons:
            accepted |= usable
    if not accepted:
        raise UsageError(f"Nothing was changed: {'; '.join(rejections)}. The settings are {', '.join(config.KEYS)}.")
    path = settings.base / config.FILE_NAME
    with file_lock(settings.lock_file("settings")):
        try:
            files.write_json(path, config.read_stored(settings.base) | accepted)
        except UnreadableError as error:
            raise ChronicleError(f"{path}: {error}") from error
    return list(accepted), rejections


def _load_watch_state(settings: Settings) -> _WatchState:
    try:
        return msgspec.convert(json.loads((settings.base / _WATCH_STATE_FILE).read_bytes()), _WatchState)
    except (OSError, ValueError):
        return {}  # It is only a cache.


def _is_export_of(path: Path, conversation_id: str) -> bool:
    return f"{EXPORT_MARK}{conversation_id} -->" in decode_unicode(path.read_bytes()).splitlines()[:3]

"""What changed in a client's folder since it was last asked."""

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
from chronicle.saved.files import (
    chats_lock,
    client_folder,
    exports_folder,
    label_of,
    safe_stem,
    write_json,
)
from chronicle.saved.privacy import visible_files
from chronicle.settings import Settings
from chronicle.sources.saved import config
from chronicle.sources.saved.layout import chat_files, stem_of
from chronicle.text.encoding import decode, fingerprint

_State = dict[str, dict[str, float]]


class FolderChanges(Struct, frozen=True):
    added: list[str]
    modified: list[str]
    deleted: list[str]
    file_count: int


def watch(settings: Settings, viewer: Viewer, client: str) -> FolderChanges:
    folder, hidden = client_folder(settings, client), hidden_from(viewer, settings)
    with chats_lock(settings):
        paths, watcher = chat_files(folder), client
        if hidden != Hidden():
            # A state of its own, or it would learn the names of private files as they are deleted.
            watcher = f"{client} {fingerprint(*sorted(hidden.folders), *hidden.sources)}"
            with open_archive(settings, viewer) as archive:
                paths = [file.path for file in visible_files(archive, dict.fromkeys(paths, label_of(settings, folder)))]
        state = _load(settings)
        before, now = state.get(watcher, {}), {path.name: path.stat().st_mtime for path in paths}
        if now != before:
            write_json(_state_file(settings), state | {watcher: now})
    modified = [name for name in now if before.get(name, now[name]) != now[name]]
    return FolderChanges(sorted(now.keys() - before.keys()), modified, sorted(before.keys() - now.keys()), len(now))


def forget(settings: Settings, names: Collection[str]) -> None:
    """Leave no trace of these files' names. The caller holds the chats lock."""
    state = _load(settings)
    kept = {
        watcher: {name: time for name, time in seen.items() if name not in names} for watcher, seen in state.items()
    }
    if kept != state:
        write_json(_state_file(settings), kept)


def _state_file(settings: Settings) -> Path:
    return settings.base / ".watch_state.json"


def _load(settings: Settings) -> _State:
    try:
        return msgspec.convert(json.loads(_state_file(settings).read_bytes()), _State)
    except (OSError, ValueError):
        return {}  # It is only a cache.


MARK = "<!-- chronicle "  # Followed by the id.


def write_export(archive: Archive, chat: ConversationInfo, document: str) -> Path:
    """It replaces an earlier export of this conversation, and no other file."""
    mark = f"{MARK}{chat.id} -->"
    name = next((stem_of(name) for name in archive.names(chat) if ".json" in name), chat.title)
    stem, folder = safe_stem(name), exports_folder(archive.settings)
    with chats_lock(archive.settings):
        paths = (folder / f"{stem}{f'_{number}' if number else ''}.md" for number in count())
        path = next(each for each in paths if not each.exists() or mark in decode(each.read_bytes()).splitlines()[:3])
        write_atomically(path, document.encode())
    return path


def configure(settings: Settings, given: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Replace each value whole. Gives the keys that were set, and why each of the others was not."""
    values: dict[str, Any] = {}
    faults = []
    for key, value in given.items():
        usable, wrong = config.checked({key: value}, settings.base)
        faults += wrong
        values |= {} if wrong else usable
    if not values:
        raise UsageError(f"Nothing was changed: {'; '.join(faults)}. The settings are {', '.join(config.KEYS)}.")
    path = settings.base / config.FILE_NAME
    with file_lock(settings.lock_file("settings")):
        try:
            write_json(path, config.read_stored(settings.base) | values)
        except UnreadableError as error:
            raise ChronicleError(f"{path}: {error}") from error
    return list(values), faults

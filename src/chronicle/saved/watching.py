"""What changed in a client's folder since it was last asked."""

import json
from collections.abc import Collection
from pathlib import Path

import msgspec
from msgspec import Struct

from chronicle.archive.privacy import Hidden, Viewer, hidden_from
from chronicle.archive.reading import open_archive
from chronicle.saved.access import visible_files
from chronicle.saved.chat_file import write_json
from chronicle.saved.folders import chats_lock, client_folder, label_of
from chronicle.settings import Settings
from chronicle.sources.saved.layout import chat_files
from chronicle.text.encoding import fingerprint

_State = dict[str, dict[str, float]]


class Changes(Struct, frozen=True):
    new_files: list[str]
    modified_files: list[str]
    deleted_files: list[str]
    total_tracked: int


def watch(settings: Settings, viewer: Viewer, client: str) -> Changes:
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
    return Changes(sorted(now.keys() - before.keys()), modified, sorted(before.keys() - now.keys()), len(now))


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

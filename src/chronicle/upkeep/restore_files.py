"""Taking over a backup's settings and files. What this machine has already is added to, never dropped."""

import os
from itertools import count
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from chronicle.files import write_atomically
from chronicle.saved.chat_file import ChatFile, write_json
from chronicle.saved.folders import chats_lock, label_of, own_files
from chronicle.settings import Options, Settings, update_options
from chronicle.sources.saved import config
from chronicle.sources.saved.layout import stem_of
from chronicle.text.paths import canonical, is_under
from chronicle.upkeep.backup import kept_files


def merge_settings(ours: Settings, theirs: Settings, their_home: str) -> Settings:
    """Lists are joined, and elsewhere this machine's choice wins. It keeps its own name."""
    given = asdict(theirs.options) | {"host": ours.host}
    given["private_folders"] = _in_both_homes(theirs.options, their_home)
    own = asdict(ours.options) | {"host": ours.host}
    changes = {name: joined for name, value in own.items() if (joined := _joined(value, given[name])) != value}
    merged = update_options(ours, host=ours.host, **changes)
    with chats_lock(ours):
        stored, usable = config.read_stored(ours.base), config.load(theirs.base)
        chosen = {
            key: getattr(usable, key) for key in config.KEYS if getattr(usable, key) != getattr(config.Config(), key)
        }
        if (joined := _joined(stored, chosen)) != stored:
            write_json(ours.base / config.FILE_NAME, joined)
    return merged


def copy_files(ours: Settings, theirs: Settings) -> int:
    """Gives how many were written. Of two versions of a chat or note, the one that was changed last stays."""
    written, labels = 0, own_files(theirs)
    places = {_ids(ChatFile.open(path, label)): path for path, label in own_files(ours).items()}
    for source in kept_files(theirs):
        target, content = ours.base / source.relative_to(theirs.base), source.read_bytes()
        chat = ChatFile.open(source, labels[source]) if source in labels else None
        with chats_lock(ours):
            if ids := _ids(chat):
                target = places.get(ids) or _free_place(target, content)
            elif source in labels:
                target = _free_place(target, content)
            modified = source.stat().st_mtime
            if target.exists() and (target.stat().st_mtime >= modified or target.read_bytes() == content):
                continue
            write_atomically(target, content)
            if chat and ids != _ids(ChatFile.open(target, label_of(ours, target.parent))):
                # Its id came from the file's name. Writing it as a chat pins that.
                ChatFile(target, chat.record, chat.conversations).write()
            os.utime(target, (modified, modified))
            written += 1
    return written


def _ids(file: ChatFile | None) -> frozenset[str]:
    return frozenset(each.id for each in file.conversations) if file else frozenset()


def _free_place(wanted: Path, content: bytes) -> Path:
    """Beside any other chat of that name."""
    stem = stem_of(wanted.name)
    paths = (wanted.with_name(wanted.name.replace(stem, f"{stem}_{n}", 1)) if n else wanted for n in count())
    return next(path for path in paths if not path.exists() or path.read_bytes() == content)


def _joined(own: Any, given: Any) -> Any:
    if isinstance(own, dict) and isinstance(given, dict):
        return given | {key: _joined(value, given.get(key)) for key, value in own.items()}
    if isinstance(own, tuple) and isinstance(given, tuple):
        return tuple(dict.fromkeys((*own, *given)))
    return own


def _in_both_homes(options: Options, their_home: str) -> tuple[str, ...]:
    """A private folder under the old home folder is private there, where its history is, and under the new one."""
    old, new = canonical(their_home), canonical(str(Path.home()))
    folders = []
    for typed in options.private_folders:
        path = canonical(old + typed[1:] if typed.startswith(("~/", "~\\")) or typed == "~" else typed)
        folders += [path, new + path.removeprefix(old)] if old != new and is_under(path, old) else [typed]
    return tuple(folders)

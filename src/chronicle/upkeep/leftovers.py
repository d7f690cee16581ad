"""Text that lies in the base folder outside any message: in half-written files, file names and unread fields."""

import gzip
import os
import shutil
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

from chronicle.archive import tombstones
from chronicle.files import TEMPORARY_PREFIX, locked
from chronicle.model import Conversation
from chronicle.saved import scrub, watching
from chronicle.saved.chat_file import ChatFile
from chronicle.saved.folders import chats_lock, exports_folder, own_files
from chronicle.settings import Settings
from chronicle.text.encoding import decode
from chronicle.upkeep.matching import Match


def remove_temporary_files(settings: Settings) -> None:
    """Those of writers that were killed. Hold the upkeep lock."""
    with chats_lock(settings), locked(settings.lock_file("settings")):
        folders = {settings.base, exports_folder(settings), settings.base / "knowledge", settings.chats_folder}
        for folder in folders | {*settings.chats_folder.glob("*/"), *(path.parent for path in own_files(settings))}:
            for path in folder.glob(f"{TEMPORARY_PREFIX}*"):
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink(missing_ok=True)


def clear_own_files(settings: Settings, conversation: Conversation, keys: Collection[str], match: Match) -> None:
    """Write a conversation's file anew where the text would outlast the removal of its messages."""
    with chats_lock(settings):
        for file in list(scrub.files_holding(settings, scrub.aliases(settings, [conversation.id]))):
            if not file.is_single_chat:
                continue
            is_named_so = match.is_in(file.path.name)
            unread = {key: value for key, value in file.record.items() if key != "messages"}
            if is_named_so or match.is_in(repr(unread)):
                path = file.path.with_name(f"{conversation.id}.json") if is_named_so else file.path
                ChatFile.holding(path, tombstones.without(file.conversations[0], keys)).write()
            if is_named_so:
                file.path.unlink()
                watching.forget(settings, [file.path.name])


def files_holding(settings: Settings, match: Match) -> Iterator[Path]:
    """Whatever in the base folder has the text still, apart from the archive and its damaged copies."""
    for folder, _, names in os.walk(settings.base):
        for path in (Path(folder, name) for name in sorted(names)):
            is_text = path.suffix in (".json", ".gz", ".md", ".bak", ".toml", ".txt", ".jsonl")
            if is_text and path.is_file() and match.is_in(path.name, _text_of(path)):
                yield path


def _text_of(path: Path) -> str:
    try:
        data = path.read_bytes()
        return decode(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)
    except (OSError, EOFError, zlib.error):
        return ""

"""Where a saved chat goes, and under what name. Nothing that an agent types leads outside the base folder."""

import re
import unicodedata
from collections.abc import Collection
from contextlib import AbstractContextManager
from itertools import count
from pathlib import Path

from chronicle.archive.database import Database
from chronicle.files import locked
from chronicle.settings import Settings
from chronicle.sources.saved import config, layout
from chronicle.sources.saved.layout import DEFAULT
from chronicle.text.encoding import well_formed
from chronicle.text.masking import mask

_NAME_LETTERS = 50
_UNSAFE = re.compile(r'[\s\\/*?:"<>|\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\.{2,}')
_RECEIPT_NAME = re.compile(r"handoff_\d+_[0-9a-f]{8}", re.IGNORECASE)


def chats_lock(settings: Settings) -> AbstractContextManager[None]:
    """Hold it from reading one of these files to writing it. Take it before a transaction, never inside one."""
    # Its holder may be waiting for the archive, and waiters are not served in order.
    return locked(settings.lock_file("chats"), wait=600)


def client_folder(settings: Settings, client: str) -> Path:
    """The folder of a client's chats. It may not exist yet."""
    paths = config.load(settings.base).client_paths
    client = client.strip() or DEFAULT
    if client in paths:
        return config.folder_at(settings.base, paths[client])
    name = re.sub(r"[^A-Za-z0-9_-]", "_", client)[:200]
    below = "" if client == DEFAULT else f"_{name}" if config.DEVICE_NAME.match(name) else name
    return config.folder_at(settings.base, f"chats/{below}")


def client_paths(settings: Settings) -> dict[str, str]:
    usual = {DEFAULT: "chats"} | {name: f"chats/{name}" for name in ("cursor", "chatgpt", "claude")}
    return usual | config.load(settings.base).client_paths


def exports_folder(settings: Settings) -> Path:
    return settings.base / "exports"


def label_of(settings: Settings, folder: Path) -> str:
    return layout.labelled_folders(settings.base, config.load(settings.base)).get(folder, folder.name)


def own_files(settings: Settings, client: str = DEFAULT) -> dict[Path, str]:
    """A client's files, each with its label. The default client stands for all."""
    folders = layout.labelled_folders(settings.base, config.load(settings.base))
    wanted = list(folders) if client == DEFAULT else [client_folder(settings, client)]
    return {path: folders.get(folder, folder.name) for folder in wanted for path in layout.chat_files(folder)}


def safe_stem(name: str) -> str:
    """The file name that 1.6.2 gave a chat of this name, without `.json`, and without any secret in it."""
    stem = _UNSAFE.sub("_", mask(well_formed(name))).strip("._")[:_NAME_LETTERS] or "untitled"
    return f"_{stem}" if config.DEVICE_NAME.match(stem) or _RECEIPT_NAME.match(stem) else stem


def namesakes(folder: Path, stem: str) -> list[Path]:
    """The files that a chat with this stem may have been given."""
    numbered = re.compile(re.escape(folded(stem)) + r"(_\d+)?")
    return [path for path in layout.chat_files(folder) if numbered.fullmatch(folded(layout.stem_of(path.name)))]


def free_name(db: Database, folder: Path, label: str, stem: str) -> str:
    """A name that no file has, nor any conversation that has outlived its file or never had one."""
    query = "SELECT name FROM names JOIN conversations ON row = conversation WHERE label IN (?, ?)"
    archived = [name for (name,) in db.execute(query, (label, "" if label == DEFAULT else label))]
    names = (*archived, *layout.NOT_CHATS, *(path.name for path in namesakes(folder, stem)))
    return f"{unused(stem, {folded(layout.stem_of(name)) for name in names})}.json"


def unused(stem: str, taken: Collection[str]) -> str:
    numbered = (f"{stem}_{number}" if number else stem for number in count())
    return next(each for each in numbered if folded(each) not in taken)


def folded(name: str) -> str:
    """macOS and Windows take names that differ only in case or accent encoding for one."""
    return unicodedata.normalize("NFC", name).casefold()

"""The files of saved chats: their folders, names and contents. No name that an agent gives leaves the base folder."""

import gzip
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import count
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from chronicle.archive import saved_chats
from chronicle.archive.database import connect
from chronicle.archive.merge import normalize
from chronicle.archive.reading import Archive
from chronicle.errors import UnreadableError
from chronicle.files import file_lock, write_atomically
from chronicle.model import RECEIPT_PREFIX, Annotations, Conversation, Message
from chronicle.settings import Settings
from chronicle.sources.exports import read_messages
from chronicle.sources.exports.native import as_json, is_native
from chronicle.sources.kit.fields import listed
from chronicle.sources.saved import config, layout, parser
from chronicle.sources.saved.layout import DEFAULT
from chronicle.text.encoding import replace_surrogates
from chronicle.text.masking import mask

RawMessage = dict[str, Any] | str
"""A message as an agent sends it."""

_LOCK_WAIT_SECONDS = 600  # The lock's holder may be waiting for the archive, and waiters are not served in order.
_MAX_STEM_CHARS = 50
_UNSAFE = re.compile(r'[\s\\/*?:"<>|\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\.{2,}')
_RECEIPT_NAME = re.compile(r"handoff_\d+_[0-9a-f]{8}", re.IGNORECASE)


class ChatFile:
    """A file's JSON, as `record`, and the conversations that were parsed from it. Edits change only `record`."""

    def __init__(self, path: Path, record: Any, conversations: Sequence[Conversation]) -> None:
        self.path = path
        self.record: dict[str, Any] = record if isinstance(record, dict) else {"messages": record}
        self.conversations = conversations

    @classmethod
    def open(cls, path: Path, label: str) -> "ChatFile | None":
        """Return None for a file that can't be read. A sync reports such a file, and nothing here changes it."""
        try:
            record = parser.load(path)
            found = [each for each in parser.read_record(record, path, label) if isinstance(each, Conversation)]
        except (UnreadableError, OSError):
            return None
        return cls(path, record, [normalize(conversation) for conversation in found])

    @classmethod
    def holding(cls, path: Path, conversation: Conversation) -> "ChatFile":
        """Build a file in Chronicle's own JSON format, which can represent any conversation. Nothing is written."""
        return cls(path, as_json(replace(conversation, names=(), annotations=Annotations())), [conversation])

    @property
    def messages(self) -> list[Message]:
        return [message for conversation in self.conversations for message in conversation.messages]

    @property
    def is_receipt(self) -> bool:
        return any(map(is_receipt, self.conversations))

    @property
    def is_single_chat(self) -> bool:
        is_loaded = self.record.get("messages") is not parser.TOO_LARGE
        return len(self.conversations) == 1 and not self.is_receipt and is_loaded

    @property
    def is_plain(self) -> bool:
        """Whether its messages are exactly the list under the key `messages`, so that they can be edited there."""
        if len(self.conversations) > 1 or self.is_receipt or is_native(self.record):
            return False
        listed_keys = [message.key for _, messages in self.items() for message in messages]
        return listed_keys == [message.key for message in self.messages]

    def items(self) -> Iterator[tuple[Any, list[Message]]]:
        """Pair each element under `messages` with the messages parsed from it, which have the archive's keys."""
        items = listed(self.record.get("messages"))
        parsed = [read_messages([item]) for item in items]
        # This sets the keys in place.
        normalize(Conversation(source="", external_id="", messages=[each for group in parsed for each in group]))
        return zip(items, parsed, strict=True)

    def append(self, items: Sequence[RawMessage]) -> None:
        is_export = "mapping" in self.record or "chat_messages" in self.record  # Of ChatGPT or Claude.ai.
        if self.is_plain or (is_export and not is_native(self.record)):
            self.record["messages"] = [*listed(self.record.get("messages")), *items]
        else:
            self.set_messages([*self.messages, *read_messages(list(items))])

    def set_messages(self, messages: list[Message]) -> None:
        """Replace all messages, which converts the file to Chronicle's own format."""
        self.record = self.holding(self.path, replace(self.conversations[0], messages=messages)).record

    def write(self) -> None:
        if len(self.conversations) == 1 and not is_native(self.record):
            conversation = self.conversations[0]
            if (conversation.source, conversation.external_id) != ("saved", self.record.get("id")):
                # The id may be derived from the file's name or content, and must survive a change to either.
                self.record[parser.PIN] = [conversation.source, conversation.external_id]
        write_json(self.path, self.record)


def is_receipt(conversation: Conversation) -> bool:
    return conversation.source == "saved" and conversation.external_id.startswith(RECEIPT_PREFIX)


def write_json(path: Path, value: object) -> None:
    # `backslashreplace` writes a lone surrogate as the JSON escape that it came from.
    content = json.dumps(value, ensure_ascii=False, indent=2).encode(errors="backslashreplace")
    write_atomically(path, gzip.compress(content) if path.suffix == ".gz" else content)


def chats_lock(settings: Settings) -> AbstractContextManager[None]:
    """Hold this from reading a saved chat until writing it. Take it before a transaction, never inside one."""
    return file_lock(settings.lock_file("chats"), _LOCK_WAIT_SECONDS)


def archive_chat_file(settings: Settings, path: Path, *, clear_tombstones: bool = True) -> list[str]:
    """Archive a saved chat or a receipt without waiting for a sync. Returns the ids of its conversations."""
    from chronicle.ingest.pipeline import SAVE, SYNC, Pipeline  # Hooks import this module, and only read.

    with connect(settings) as db, Pipeline(db, settings, SAVE if clear_tombstones else SYNC) as pipeline:
        return pipeline.add_item("saved", layout.chat_item(path, label_of(settings, path.parent))).stored_ids


def client_folder(settings: Settings, client: str) -> Path:
    """Return the folder of a client's saved chats. It may not exist yet."""
    paths = config.load(settings.base).client_paths
    client = client.strip() or DEFAULT
    if client in paths:
        return config.folder_at(settings.base, paths[client])
    name = re.sub(r"[^A-Za-z0-9_-]", "_", client)[:200]
    subfolder = "" if client == DEFAULT else f"_{name}" if config.DEVICE_NAME.match(name) else name
    return config.folder_at(settings.base, f"chats/{subfolder}")


def client_paths(settings: Settings) -> dict[str, str]:
    """Return the folders of the well-known and the configured clients, relative to the base folder."""
    well_known = {DEFAULT: "chats"} | {name: f"chats/{name}" for name in ("cursor", "chatgpt", "claude")}
    return well_known | config.load(settings.base).client_paths


def exports_folder(settings: Settings) -> Path:
    return settings.base / "exports"


def label_of(settings: Settings, folder: Path) -> str:
    """Return the client label that the chats in this folder are archived under."""
    return layout.labelled_folders(settings.base, config.load(settings.base)).get(folder, folder.name)


def own_files(settings: Settings, client: str = DEFAULT) -> dict[Path, str]:
    """Map the paths of a client's saved chats to their labels. The default client means all clients."""
    labels = layout.labelled_folders(settings.base, config.load(settings.base))
    folders = list(labels) if client == DEFAULT else [client_folder(settings, client)]
    return {path: labels.get(folder, folder.name) for folder in folders for path in layout.chat_files(folder)}


def safe_stem(name: str) -> str:
    """Turn a chat's name into a file name without `.json`, as Chronicle 1.6.2 did, but with secrets masked."""
    stem = _UNSAFE.sub("_", mask(replace_surrogates(name))).strip("._")[:_MAX_STEM_CHARS] or "untitled"
    return f"_{stem}" if config.DEVICE_NAME.match(stem) or _RECEIPT_NAME.match(stem) else stem


def files_named(folder: Path, stem: str) -> list[Path]:
    """List the saved chats called `stem`, `stem_1`, `stem_2` and so on."""
    pattern = re.compile(re.escape(fold_name(stem)) + r"(_\d+)?")
    return [path for path in layout.chat_files(folder) if pattern.fullmatch(fold_name(layout.stem_of(path.name)))]


def free_name(archive: Archive, folder: Path, stem: str) -> str:
    """Choose a file name that no file in the folder has, and no archived conversation with the folder's label."""
    archived = saved_chats.names_in_use(archive, label_of(archive.settings, folder))
    return unused_name(stem, [*archived, *layout.NOT_CHATS, *(path.name for path in files_named(folder, stem))])


def unused_name(stem: str, taken_names: Iterable[str]) -> str:
    """Return the first of `stem.json`, `stem_1.json` and so on that is not taken, compressed or not."""
    taken = {fold_name(layout.stem_of(name)) for name in taken_names}
    stems = (f"{stem}_{number}" if number else stem for number in count())
    return next(f"{candidate}.json" for candidate in stems if fold_name(candidate) not in taken)


def fold_name(name: str) -> str:
    """Normalise a file name for comparing. macOS and Windows ignore case, and macOS also how accents are encoded."""
    return unicodedata.normalize("NFC", name).casefold()

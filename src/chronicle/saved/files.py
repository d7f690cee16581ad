"""Where a saved chat goes, and under what name. Nothing that an agent types leads outside the base folder."""

import gzip
import json
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import count
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from chronicle.archive import projects
from chronicle.archive.conditions import condition
from chronicle.archive.database import Database, connect
from chronicle.archive.merge import normalized
from chronicle.archive.privacy import Viewer, hidden_from
from chronicle.archive.reading import Archive
from chronicle.errors import UnreadableError
from chronicle.files import file_lock, write_atomically
from chronicle.ingest.pipeline import SAVE, Pipeline, WritePolicy
from chronicle.model import RECEIPT_PREFIX, Annotations, Conversation, Message
from chronicle.settings import Settings
from chronicle.sources.exports import read_messages
from chronicle.sources.exports.native import as_json, is_native
from chronicle.sources.kit.fields import as_string, listed
from chronicle.sources.saved import config, layout, parser
from chronicle.sources.saved.layout import DEFAULT
from chronicle.text.encoding import replace_surrogates
from chronicle.text.masking import mask

_NAME_LETTERS = 50
_UNSAFE = re.compile(r'[\s\\/*?:"<>|\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\.{2,}')
_RECEIPT_NAME = re.compile(r"handoff_\d+_[0-9a-f]{8}", re.IGNORECASE)


def chats_lock(settings: Settings) -> AbstractContextManager[None]:
    """Hold it from reading one of these files to writing it. Take it before a transaction, never inside one."""
    # Its holder may be waiting for the archive, and waiters are not served in order.
    return file_lock(settings.lock_file("chats"), wait=600)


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
    stem = _UNSAFE.sub("_", mask(replace_surrogates(name))).strip("._")[:_NAME_LETTERS] or "untitled"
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


Item = dict[str, Any] | str
"""A message as an agent sends it."""


class ChatFile:
    def __init__(self, path: Path, record: Any, conversations: Sequence[Conversation]) -> None:
        self.path = path
        self.record: dict[str, Any] = record if isinstance(record, dict) else {"messages": record}
        self.conversations = conversations

    @classmethod
    def open(cls, path: Path, label: str) -> "ChatFile | None":
        """None for a file that can't be read. A sync reports it, and nothing here touches it."""
        try:
            record = parser.load(path)
            found = [each for each in parser.read_record(record, path, label) if isinstance(each, Conversation)]
        except (UnreadableError, OSError):
            return None
        return cls(path, record, [normalized(each) for each in found])

    @classmethod
    def holding(cls, path: Path, conversation: Conversation) -> "ChatFile":
        """A file in Chronicle's own JSON, which can hold any conversation. It is not written yet."""
        return cls(path, as_json(replace(conversation, names=(), annotations=Annotations())), [conversation])

    @property
    def messages(self) -> list[Message]:
        return [message for each in self.conversations for message in each.messages]

    @property
    def is_receipt(self) -> bool:
        return any(map(is_receipt, self.conversations))

    @property
    def is_single_chat(self) -> bool:
        return (
            len(self.conversations) == 1 and not self.is_receipt and self.record.get("messages") is not parser.TOO_LARGE
        )

    @property
    def is_plain(self) -> bool:
        """Whether all that it holds is a list of messages under `messages`."""
        if len(self.conversations) > 1 or self.is_receipt or is_native(self.record):
            return False
        return [each.key for _, held in self.items() for each in held] == [each.key for each in self.messages]

    def items(self) -> Iterator[tuple[Any, list[Message]]]:
        """Each element of `messages`, with what it reads as, keyed as in the archive."""
        items = listed(self.record.get("messages"))
        held = [read_messages([item]) for item in items]
        normalized(Conversation(source="", external_id="", messages=[each for group in held for each in group]))
        return zip(items, held, strict=True)

    def append(self, items: Sequence[Item]) -> None:
        exported = "mapping" in self.record or "chat_messages" in self.record
        if self.is_plain or (exported and not is_native(self.record)):
            self.record["messages"] = [*listed(self.record.get("messages")), *items]
        else:
            self.hold_only([*self.messages, *read_messages(list(items))])

    def hold_only(self, messages: list[Message]) -> None:
        self.record = self.holding(self.path, replace(self.conversations[0], messages=messages)).record

    def write(self) -> None:
        if len(self.conversations) == 1 and not is_native(self.record):
            conversation = self.conversations[0]
            if (conversation.source, conversation.external_id) != ("saved", self.record.get("id")):
                self.record[parser.PIN] = [conversation.source, conversation.external_id]
        write_json(self.path, self.record)


def archive_chat_file(settings: Settings, path: Path, policy: WritePolicy = SAVE) -> list[str]:
    """Archive a saved chat or a receipt without waiting for a sync. Returns the ids of its conversations."""
    with connect(settings) as db, Pipeline(db, settings, policy) as pipeline:
        return pipeline.add_item("saved", layout.unit_of(path, label_of(settings, path.parent))).stored_ids


def is_receipt(conversation: Conversation) -> bool:
    return conversation.source == "saved" and conversation.external_id.startswith(RECEIPT_PREFIX)


def write_json(path: Path, value: object) -> None:
    # Half an emoji stays the JSON escape that it was.
    content = json.dumps(value, ensure_ascii=False, indent=2).encode(errors="backslashreplace")
    write_atomically(path, gzip.compress(content) if path.suffix == ".gz" else content)


def is_private(settings: Settings, folder: str) -> bool:
    """Whether what is said in this folder is hidden from agents that work elsewhere."""
    private = hidden_from(Viewer("elsewhere"), settings)
    return bool(folder and private.folders) and private.covers(projects.inspect(folder))


def may_see(archive: Archive, conversation: Conversation) -> bool:
    hidden = hidden_from(archive.viewer, archive.settings)
    if conversation.source in hidden.sources:
        return False
    if hidden.folders and conversation.folder and hidden.covers(projects.inspect(conversation.folder)):
        return False
    # By external id, since the archive joins copies of a conversation across sources.
    unseen = condition(
        f"c.external_id = ? AND NOT ({archive.visible.sql})", conversation.external_id, *archive.visible.values
    )
    return not archive.db.execute(f"SELECT 1 FROM conversations c WHERE {unseen.sql}", unseen.values).fetchone()


def visible_files(archive: Archive, files: dict[Path, str]) -> Iterator[ChatFile]:
    """Those of the files, given with their labels, that can be read and hold nothing hidden."""
    for path, label in files.items():
        if file := ChatFile.open(path, label):
            empty = Conversation(
                source="saved", external_id="", messages=[], folder=as_string(file.record.get("project"))
            )
            if all(may_see(archive, each) for each in file.conversations or [empty]):
                yield file

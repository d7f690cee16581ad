"""Splitting an export into one file per conversation."""

import gzip
import json
import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal

from msgspec import Struct

from chronicle.errors import ChronicleError, UnreadableError
from chronicle.files import make_private_folder, write_atomically
from chronicle.model import Conversation, Problem
from chronicle.sources.exports import read_file
from chronicle.sources.exports.documents import found_in
from chronicle.sources.exports.identity import DERIVED
from chronicle.sources.exports.native import as_json
from chronicle.text.encoding import fingerprint

Change = Literal["added", "updated", "unchanged"]

_NAME_LETTERS = 100
_NAME_BYTES = 200  # File systems allow 255, and a CJK letter takes three.
_UNSAFE = re.compile(r'[\\/*?:"<>|\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\.{2,}')
_DEVICE = re.compile(r"(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]|conin\$|conout\$) *(\.|$)", re.IGNORECASE)


class Piece(Struct, frozen=True):
    path: Path
    outcome: Change


class _Copy(Struct):
    """What a file of the folder holds, in few enough bytes to keep for all of them."""

    path: Path
    texts: "array[int]"
    snapshot_time: float


def split(export: Path, folder: Path) -> Iterator[Piece | Problem]:
    """Write each conversation as the export has it, unless the folder has it already. Raises ChronicleError."""
    target: _Folder | None = None  # A refused export leaves no folder behind.
    index = 0
    try:
        for found in found_in(export):
            if isinstance(found, Problem):
                yield found
                continue
            conversation, element = found
            target = target or _Folder(folder)
            yield target.keep(conversation, element or as_json(conversation), f"chat_session_{index}")
            index += 1
    except UnreadableError as error:
        raise UnreadableError(f"{export}: {error}.") from error


def file_stem(title: str) -> str:
    """The title as a name that Linux, macOS and Windows all accept. Empty if nothing of it is left."""
    name = _UNSAFE.sub("_", unicodedata.normalize("NFC", title))[:_NAME_LETTERS]
    name = name.encode()[:_NAME_BYTES].decode(errors="ignore").strip(". ")
    return f"_{name}" if _DEVICE.match(name) else name


class _Folder:
    def __init__(self, path: Path) -> None:
        try:
            make_private_folder(path)
            present = sorted(path.iterdir())
        except OSError as error:
            raise ChronicleError(f"Can't use {path} as a folder: {error.strerror}. Name another with --out.") from error
        self._path = path
        self._taken = {_folded(each.name.removesuffix(".gz")) for each in present}
        self._clashes: Counter[str] = Counter()
        self._copies: dict[str, list[_Copy]] = {}
        for file in present:
            if file.name.endswith((".json", ".json.gz")):
                with suppress(UnreadableError):
                    self._note(file)

    def keep(self, conversation: Conversation, element: object, untitled: str) -> Piece:
        """A file is replaced only by a reading that has all of its messages, so that nothing merged into it is lost."""
        copies = self._copies.setdefault(_identity(conversation), [])
        new = _copy(self._path, conversation)
        texts = Counter(new.texts)
        for old in copies:
            stored = Counter(old.texts)
            if texts < stored or (texts == stored and new.snapshot_time <= old.snapshot_time):
                return Piece(old.path, "unchanged")
        outgrown = next((old for old in copies if Counter(old.texts) <= texts), None)
        new.path = outgrown.path if outgrown else self._free_path(file_stem(conversation.title) or untitled)
        # Half an emoji stays the JSON escape that it was.
        content = json.dumps(element, ensure_ascii=False, indent=2).encode(errors="backslashreplace")
        write_atomically(new.path, gzip.compress(content) if new.path.suffix == ".gz" else content)
        copies[:] = [*(old for old in copies if old is not outgrown), new]
        return Piece(new.path, "updated" if outgrown else "added")

    def _note(self, file: Path) -> None:
        """A file of several conversations, such as the export itself, is no copy and is never replaced."""
        held = list(islice((each for each in read_file(file) if isinstance(each, Conversation)), 2))
        if len(held) == 1:
            self._copies.setdefault(_identity(held[0]), []).append(_copy(file, held[0]))

    def _free_path(self, stem: str) -> Path:
        name = f"{stem}.json"
        while _folded(name) in self._taken or (self._path / name).exists():
            self._clashes[_folded(stem)] += 1
            name = f"{stem}_{self._clashes[_folded(stem)]}.json"
        self._taken.add(_folded(name))
        return self._path / name


def _copy(path: Path, conversation: Conversation) -> _Copy:
    return _Copy(path, array("q", (hash(each.text) for each in conversation.messages)), conversation.snapshot_time or 0)


def _identity(conversation: Conversation) -> str:
    """A derived id may depend on the export's other conversations, so it isn't used."""
    if conversation.external_id.startswith(DERIVED):
        return fingerprint(conversation.title, *(each.text for each in conversation.messages[:2]))
    return conversation.id


def _folded(name: str) -> str:
    """macOS and Windows take names that differ only in case or accent encoding for one."""
    return unicodedata.normalize("NFC", name).casefold()

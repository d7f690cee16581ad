"""Another program's settings file: read once, edited in memory, checked, and written only if it changed."""

import codecs
import os
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from chronicle.clients import jsonc, toml
from chronicle.clients.jsonc import Keys
from chronicle.errors import ChronicleError
from chronicle.files import write_atomically
from chronicle.settings import read_home_settings, update_home_settings

_KEY = "client_edits"


class Edited(Struct, omit_defaults=True):
    created: bool = False
    # How each object or array read before Chronicle first put something in it: `{}`, say, or None if it was absent.
    blanks: dict[str, str | None] = {}
    digest: str = ""  # Of a file that is Chronicle's as a whole.


class InstallRecord(Struct, omit_defaults=True):
    files: dict[str, Edited] = {}
    folders: list[str] = []


def read() -> InstallRecord:
    try:
        return msgspec.convert(read_home_settings().get(_KEY) or {}, InstallRecord)
    except (ChronicleError, msgspec.ValidationError):
        return InstallRecord()  # Without a ledger, removal leaves empty objects behind, which harms nothing.


def write_file(path: Path, content: bytes, record: Edited | None) -> None:
    """Write another program's file. Without a record, nothing of Chronicle's is left in it."""
    ledger = read()
    if record:
        ledger.files[str(path)] = record
        ledger.folders += [str(folder) for folder in path.parents if not folder.exists()]
    else:
        ledger.files.pop(str(path), None)
    write_atomically(path, content)
    _store(ledger)


def delete_file(path: Path) -> None:
    path.resolve().unlink(missing_ok=True)
    forget(path)


def forget(path: Path) -> None:
    """Drop a file's record, and those folders made for it that are now empty."""
    ledger = read()
    ledger.files.pop(str(path), None)
    for folder in path.parents:
        if str(folder) in ledger.folders:
            with suppress(OSError):
                folder.rmdir()
    ledger.folders = [
        folder for folder in ledger.folders if any(Path(file).is_relative_to(folder) for file in ledger.files)
    ]
    _store(ledger)


def _store(ledger: InstallRecord) -> None:
    with suppress(ChronicleError):  # See `read`.
        stored, value = read_home_settings(), msgspec.to_builtins(ledger) or None
        if stored.get(_KEY) != value:
            update_home_settings(**{_KEY: value})


_WIDE_CODECS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class ConfigError(ChronicleError):
    """A settings file can't be read, understood or changed safely. It has been left alone."""


class ConfigFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._syntax = toml if is_toml(path) else jsonc
        try:
            content = path.read_bytes() if path.exists() else None
            self._codec = _WIDE_CODECS.get((content or b"")[:2], "utf-8")
            self._text = self._original = (content or b"").decode(self._codec, "surrogateescape")
            self._data = self._syntax.loads(self._text)
        except OSError as error:
            raise ConfigError(f"Can't read {path}: {error.strerror}.") from error
        except (ValueError, RecursionError) as error:
            raise ConfigError(f"{path} doesn't parse, so it was left alone: {error}.") from error
        if not isinstance(self._data, dict):
            raise ConfigError(f"{path} doesn't hold an object of settings, so it was left alone.")
        known = read().files.get(str(path)) if content is not None else None
        self._record = known or Edited(created=content is None)

    @property
    def changed(self) -> bool:
        return self._text != self._original

    def get(self, *keys: str | int) -> Any:
        """A value, or None if it or anything on the way to it is missing."""
        return _lookup(self._data, keys)

    def put(self, keys: Keys, value: Any) -> None:
        if self.get(*keys) == value:
            return
        for depth, key in enumerate(keys):
            holder = self.get(*keys[:depth])
            if holder is not None and not isinstance(holder, list if isinstance(key, int) else dict):
                raise ConfigError(f"{_name(keys[:depth])} in {self.path} has an odd shape, so the file was left alone.")
            self._note_if_blank(keys[:depth])
        self._accept(self._syntax.put(self._text, keys, value), _with(self._data, keys, value))

    def supply(self, keys: Keys, value: Any) -> None:
        """Set a value that the file needs and lacks. `withdraw` takes it out again."""
        if self.get(*keys) is None:
            self._note_if_blank(keys)
            self.put(keys, value)

    def withdraw(self, keys: Keys) -> None:
        if _name(keys) in self._record.blanks and self.get(*keys) is not None:
            del self._record.blanks[_name(keys)]
            self.delete(keys)

    def delete(self, keys: Keys) -> None:
        """Take a value out, and put back as they were the objects that were made or opened out to hold it."""
        expected = deepcopy(self._data)
        del _lookup(expected, keys[:-1])[keys[-1]]
        self._accept(self._syntax.delete(self._text, keys), expected)
        for depth in reversed(range(len(keys))):
            self._restore_if_blank(keys[:depth])

    def save(self, *, holds_ours: bool) -> None:
        if not self.changed:
            if not holds_ours:
                forget(self.path)
        elif self.path.exists() and not os.access(self.path, os.W_OK):
            raise ConfigError(f"{self.path} is read-only, so it was left alone.")
        elif self._record.created and not self._text:
            delete_file(self.path)
        else:
            content = self._text.encode(self._codec, "surrogateescape")
            write_file(self.path, content, self._record if holds_ours else None)

    def _accept(self, text: str, expected: Any) -> None:
        """An edit counts only if the new text reads as the old data with that one change."""
        try:
            data = self._syntax.loads(text)
        except ValueError:
            data = None
        if data is None or _without_blanks(data) != _without_blanks(expected):
            raise ConfigError(f"{self.path} can't be edited without disturbing it, so it was left alone.")
        self._text, self._data = text, data

    def _note_if_blank(self, keys: Keys) -> None:
        if self._syntax is jsonc and not self.get(*keys):
            written = jsonc.source(self._text, keys)
            if written is None or written == "null" or not written[1:-1].strip():
                self._record.blanks[_name(keys)] = written

    def _restore_if_blank(self, keys: Keys) -> None:
        if _name(keys) not in self._record.blanks or self.get(*keys):
            return
        written = jsonc.source(self._text, keys)
        if written is not None and not written[1:-1].strip():  # Otherwise someone has put a comment there.
            before = self._record.blanks.pop(_name(keys))
            self._text = jsonc.delete(self._text, keys) if before is None else jsonc.rewrite(self._text, keys, before)
            self._data = jsonc.loads(self._text)


def is_toml(path: Path) -> bool:
    return path.suffix.lower() == ".toml"


def may_mention_chronicle(path: Path) -> bool:
    try:
        return b"chronicle" in path.read_bytes().replace(b"\0", b"").lower()  # In UTF-16 too.
    except OSError:
        return os.path.exists(path)


def snippet(path: Path, value: dict[str, Any]) -> str:
    """Settings as someone would paste them into this file."""
    return toml.dumps(value) if is_toml(path) else jsonc.dumps(value)


def _name(keys: Keys) -> str:
    return ".".join(map(str, keys))


def _lookup(value: Any, keys: Keys) -> Any:
    for key in keys:
        if isinstance(key, int):
            value = value[key] if isinstance(value, list) and key < len(value) else None
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value


def _with(data: Any, keys: Keys, value: Any) -> Any:
    if not keys:
        return value
    key, items = keys[0], data or []
    changed = _with(_lookup(data, (key,)), keys[1:], value)
    return [*items[:key], changed, *items[key + 1 :]] if isinstance(key, int) else {**(data or {}), key: changed}


def _without_blanks(data: dict[str, Any]) -> dict[str, Any]:
    """A TOML table that was only implied goes with its last member."""
    return {key: value for key, value in data.items() if value != {}}

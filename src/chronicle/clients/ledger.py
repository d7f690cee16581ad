"""What Chronicle made in other programs' folders, so that removing it takes away that much and no more.

It lies in the settings file under the home folder, which stays put when the base folder moves.
"""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from chronicle.errors import ChronicleError
from chronicle.files import write_atomically
from chronicle.settings import read_home_settings, update_home_settings

_KEY = "client_edits"


class Edited(Struct, omit_defaults=True):
    created: bool = False
    # How each object or array read before Chronicle first put something in it: `{}`, say, or None if it was absent.
    blanks: dict[str, str | None] = {}
    digest: str = ""  # Of a file that is Chronicle's as a whole.


class Ledger(Struct, omit_defaults=True):
    files: dict[str, Edited] = {}
    folders: list[str] = []


def read() -> Ledger:
    try:
        return msgspec.convert(read_home_settings().get(_KEY) or {}, Ledger)
    except (ChronicleError, msgspec.ValidationError):
        return Ledger()  # Without a ledger, removal leaves empty objects behind, which harms nothing.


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


def _store(ledger: Ledger) -> None:
    with suppress(ChronicleError):  # See `read`.
        stored, value = read_home_settings(), msgspec.to_builtins(ledger) or None
        if stored.get(_KEY) != value:
            update_home_settings(**{_KEY: value})

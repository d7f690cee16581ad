"""Telling machines apart. Many are called `ubuntu` or `MacBook-Pro`, so each also has a random id."""

import re
import secrets

from chronicle.archive import received
from chronicle.archive.database import Database, transaction
from chronicle.errors import ChronicleError
from chronicle.exchange.messages import Sender
from chronicle.files import locked, write_atomically
from chronicle.settings import Settings

_ID_FILE = "machine-id"


class SameMachineError(ChronicleError):
    """Read by the person who pushes or pulls."""


def own_id(settings: Settings) -> str:
    """Kept beside the archive, so that it outlives one that is rebuilt and stays out of backups."""
    path = settings.base / _ID_FILE
    with locked(settings.lock_file(_ID_FILE)):
        stored = path.read_text("ascii", "replace").strip() if path.exists() else ""
        if not re.fullmatch(r"[0-9a-f]{32}", stored):
            stored = secrets.token_hex(16)
            write_atomically(path, f"{stored}\n".encode())
    return stored


def introduce(db: Database, settings: Settings) -> Sender:
    return Sender(own_id(settings), settings.host, {name: each for each, name in received.machine_names(db).items()})


def meet(db: Database, settings: Settings, sender: Sender) -> dict[str, str]:
    """From the host names that the sender uses to those that this archive does, where this machine is ""."""
    own = own_id(settings)
    if sender.id == own:
        raise SameMachineError(
            "Both ends are the same archive. If one machine's Chronicle folder was copied from the other's, "
            f"delete the file `{_ID_FILE}` in the copy, and give it a `host` of its own in settings.toml."
        )
    hosts = {}
    with transaction(db):
        known = received.machine_names(db) | {own: ""}
        # Only a machine itself may change its name: others may still know it by the old one.
        hosts[sender.name] = known[sender.id] = _register(db, settings, sender.id, sender.name)
        for name, machine in sender.others.items():
            if machine not in known:
                known[machine] = _register(db, settings, machine, name)
            hosts.setdefault(name, known[machine])
    return hosts


def _register(db: Database, settings: Settings, machine: str, name: str) -> str:
    names = received.machine_names(db)
    current = names.pop(machine, None)
    taken = {each.casefold() for each in (settings.host, *names.values())}
    marked = f"{name}-{machine[:4]}"
    # History under the marked name is this machine's, even where a repair or restore has lost the list of machines.
    choices = [marked] if received.has_host(db, marked) else [name, marked]
    free = next((each for each in choices if each.casefold() not in taken), f"{name}-{machine}")
    if free != current:
        received.name_machine(db, machine, free)
    return free

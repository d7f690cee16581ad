"""Telling machines apart. Many are called `ubuntu` or `MacBook-Pro`, so each also has a random id."""

import re
import secrets

from chronicle.archive import sync_state
from chronicle.archive.database import Database, connect, transaction
from chronicle.errors import ChronicleError
from chronicle.files import file_lock, write_atomically
from chronicle.remote.protocol import Sender
from chronicle.settings import Settings

THIS_MACHINE = ""  # The host name under which an archive stores its own machine's history.

_ID_FILE = "machine-id"


class SameMachineError(ChronicleError):
    """The sender has the receiver's own machine id."""


def describe_this_machine(settings: Settings) -> Sender:
    with connect(settings) as db:
        others = {name: machine_id for machine_id, name in sync_state.machine_names(db).items()}
    return Sender(_own_id(settings), settings.host, others)


def register_sender(db: Database, settings: Settings, sender: Sender) -> dict[str, str]:
    """Record the sender and the machines that it knows. Return a map from its host names to this archive's."""
    own_id = _own_id(settings)
    if sender.id == own_id:
        raise SameMachineError(
            "Both ends are the same archive. If one machine's Chronicle folder was copied from the other's, "
            f"delete the file `{_ID_FILE}` in the copy, and give it a `host` of its own in settings.toml."
        )
    with transaction(db):
        names = sync_state.machine_names(db) | {own_id: THIS_MACHINE}
        # Only the sender's own name is updated. It may still know other machines by names that they have changed.
        names[sender.id] = _assign_name(db, settings, sender.id, sender.name)
        hosts = {sender.name: names[sender.id]}
        for name, machine_id in sender.others.items():
            if machine_id not in names:
                names[machine_id] = _assign_name(db, settings, machine_id, name)
            hosts.setdefault(name, names[machine_id])
    return hosts


def _own_id(settings: Settings) -> str:
    """Read or create this machine's id. It has a file of its own, so it survives a repair and stays out of backups."""
    path = settings.base / _ID_FILE
    with file_lock(settings.lock_file(_ID_FILE)):
        machine_id = path.read_text("ascii", "replace").strip() if path.exists() else ""
        if not re.fullmatch(r"[0-9a-f]{32}", machine_id):
            machine_id = secrets.token_hex(16)
            write_atomically(path, f"{machine_id}\n".encode())
    return machine_id


def _assign_name(db: Database, settings: Settings, machine_id: str, wanted: str) -> str:
    """Give the machine the name that it wants, adding the start of its id if another machine has that name."""
    names = sync_state.machine_names(db)
    current = names.pop(machine_id, None)
    taken = {name.casefold() for name in (settings.host, *names.values())}
    suffixed = f"{wanted}-{machine_id[:4]}"
    # History under the suffixed name is this machine's, even if a repair or restore has lost the list of machines.
    choices = [suffixed] if sync_state.has_host(db, suffixed) else [wanted, suffixed]
    chosen = next((name for name in choices if name.casefold() not in taken), f"{wanted}-{machine_id}")
    if chosen != current:
        sync_state.name_machine(db, machine_id, chosen)
    return chosen

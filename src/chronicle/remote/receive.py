"""Telling machines apart. Many are called `ubuntu` or `MacBook-Pro`, so each also has a random id."""

import re
import secrets

from msgspec.structs import replace

from chronicle.archive import sync_state
from chronicle.archive.database import Database, connect, snapshot, transaction
from chronicle.archive.deleting import is_deleted
from chronicle.archive.reading import masked_conversation
from chronicle.archive.write import Origin
from chronicle.errors import ChronicleError
from chronicle.files import file_lock, write_atomically
from chronicle.ingest.exclusions import exclusions_are_unreadable, is_excluded
from chronicle.ingest.pipeline import SYNC, Pipeline
from chronicle.model import Conversation
from chronicle.remote.protocol import BatchResult, MalformedError, Offer, Offers, Sender, TransferBatch, Wanted
from chronicle.settings import Settings
from chronicle.sources.registry import NAMES

_ID_FILE = "machine-id"


class SameMachineError(ChronicleError):
    """Read by the person who pushes or pulls."""


def own_id(settings: Settings) -> str:
    """Kept beside the archive, so that it outlives one that is rebuilt and stays out of backups."""
    path = settings.base / _ID_FILE
    with file_lock(settings.lock_file(_ID_FILE)):
        stored = path.read_text("ascii", "replace").strip() if path.exists() else ""
        if not re.fullmatch(r"[0-9a-f]{32}", stored):
            stored = secrets.token_hex(16)
            write_atomically(path, f"{stored}\n".encode())
    return stored


def introduce(db: Database, settings: Settings) -> Sender:
    return Sender(own_id(settings), settings.host, {name: each for each, name in sync_state.machine_names(db).items()})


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
        known = sync_state.machine_names(db) | {own: ""}
        # Only a machine itself may change its name: others may still know it by the old one.
        hosts[sender.name] = known[sender.id] = _register(db, settings, sender.id, sender.name)
        for name, machine in sender.others.items():
            if machine not in known:
                known[machine] = _register(db, settings, machine, name)
            hosts.setdefault(name, known[machine])
    return hosts


def _register(db: Database, settings: Settings, machine: str, name: str) -> str:
    names = sync_state.machine_names(db)
    current = names.pop(machine, None)
    taken = {each.casefold() for each in (settings.host, *names.values())}
    marked = f"{name}-{machine[:4]}"
    # History under the marked name is this machine's, even where a repair or restore has lost the list of machines.
    choices = [marked] if sync_state.has_host(db, marked) else [name, marked]
    free = next((each for each in choices if each.casefold() not in taken), f"{name}-{machine}")
    if free != current:
        sync_state.name_machine(db, machine, free)
    return free


_LATEST_TIME = 3e10


def choose(settings: Settings, offered: Offers) -> Wanted:
    _check_exclusions_are_known(settings)
    known = [offer for offer in offered.offers if offer.source in NAMES]
    with connect(settings) as db:
        hosts = meet(db, settings, offered.sender)
        with snapshot(db):
            ids = [
                offer.id
                for offer in known
                if _is_lacking(db, offer, hosts.get(offer.host) == "") and not _is_excluded(offer, settings)
            ]
    return Wanted(ids, hosts[offered.sender.name], sorted({offer.source for offer in offered.offers} - set(NAMES)))


def store(settings: Settings, batch: TransferBatch) -> BatchResult:
    _check_exclusions_are_known(settings)
    for copy in batch.copies:
        _check(copy.conversation)
    # The sender's Chronicle may be older, and know fewer kinds of secret.
    copies = [(copy.digest, masked_conversation(copy.conversation)) for copy in batch.copies]
    with connect(settings) as db, transaction(db):
        hosts = meet(db, settings, batch.sender)
        with Pipeline(db, settings, SYNC) as pipeline:
            taken = [
                (digest, conversation_id)
                for digest, conversation in copies
                for conversation_id in pipeline.add(
                    *_placed(db, settings, conversation, batch.sender, hosts)
                ).stored_ids
            ]
        for digest, conversation_id in taken:
            sync_state.note_taken(db, digest, conversation_id)
    return BatchResult(len(copies), len(pipeline.report.added), len(pipeline.report.updated))


def _is_lacking(db: Database, offer: Offer, came_from_here: bool) -> bool:
    if is_deleted(db, offer.id) or sync_state.has_taken(db, offer.digest):
        return False
    held = sync_state.held(db, offer.id)
    if held is None:
        return True
    if came_from_here and not offer.annotated:
        return offer.message_count > held.message_count or (offer.ended or 0) > (held.ended or 0)
    return offer.digest != held.digest


def _is_excluded(offer: Offer, settings: Settings) -> bool:
    outline = Conversation(
        source=offer.source, external_id="", messages=[], folder=offer.folder, remote=offer.remote, host=offer.host
    )
    return is_excluded(outline, settings)


def _placed(
    db: Database, settings: Settings, conversation: Conversation, sender: Sender, hosts: dict[str, str]
) -> tuple[Conversation, Origin]:
    """Under the host name that this archive uses, and with the origin to record."""
    name, senders_name = conversation.host, hosts[sender.name]
    host = hosts.get(name, senders_name if name == settings.host else name)
    held = sync_state.held(db, conversation.id)
    if held and held.is_local:
        # It competes as another machine's copy, and the file here stays the one that is resumed and read again.
        return replace(conversation, host=host or senders_name), Origin(*sync_state.origin_of(db, conversation.id))
    return replace(conversation, host=host), Origin(f"machine:{sender.id}")


def _check(conversation: Conversation) -> None:
    if conversation.source not in NAMES:
        raise MalformedError(f"{conversation.source[:40]!r} is no source that this Chronicle knows")
    if not conversation.external_id or not conversation.host.strip("\0"):
        raise MalformedError("a conversation lacks its id or its host")
    if not all(0 <= change.time < _LATEST_TIME for change in conversation.annotations.changes):
        raise MalformedError("a change to a conversation has an impossible time")


def _check_exclusions_are_known(settings: Settings) -> None:
    if exclusions_are_unreadable(settings):
        raise ChronicleError(
            f"{settings.options_file} says what is excluded, but can't be read, so nothing is taken in. Mend that file."
        )

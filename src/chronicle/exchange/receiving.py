"""The receiver's half. What it lacks is worked out from its own archive each time: the sender remembers nothing."""

from msgspec.structs import replace

from chronicle.archive import received
from chronicle.archive.database import Database, connect, snapshot, transaction
from chronicle.archive.deleting import is_deleted
from chronicle.archive.originals import Origin
from chronicle.archive.reading import masked_conversation
from chronicle.errors import ChronicleError
from chronicle.exchange import machines
from chronicle.exchange.frames import MalformedError
from chronicle.exchange.messages import Batch, Offer, Offers, Sender, Stored, Wanted
from chronicle.model import Conversation
from chronicle.settings import Settings
from chronicle.sources.table import NAMES
from chronicle.sync.importing import Intake
from chronicle.sync.jobs import is_excluded

_LATEST_TIME = 3e10


def choose(settings: Settings, offered: Offers) -> Wanted:
    _check_exclusions_are_known(settings)
    known = [offer for offer in offered.offers if offer.source in NAMES]
    with connect(settings) as db:
        hosts = machines.meet(db, settings, offered.sender)
        with snapshot(db):
            ids = [
                offer.id
                for offer in known
                if _is_lacking(db, offer, hosts.get(offer.host) == "") and not _is_excluded(offer, settings)
            ]
    return Wanted(ids, hosts[offered.sender.name], sorted({offer.source for offer in offered.offers} - set(NAMES)))


def store(settings: Settings, batch: Batch) -> Stored:
    _check_exclusions_are_known(settings)
    for copy in batch.copies:
        _check(copy.conversation)
    # The sender's Chronicle may be older, and know fewer kinds of secret.
    copies = [(copy.digest, masked_conversation(copy.conversation)) for copy in batch.copies]
    with connect(settings) as db, transaction(db):
        hosts = machines.meet(db, settings, batch.sender)
        intake = Intake(db, settings, on_purpose=False)
        taken = [
            (digest, intake.add(*_placed(db, settings, conversation, batch.sender, hosts)))
            for digest, conversation in copies
            if not is_excluded(conversation, settings)
        ]
        intake.flush()
        for digest, conversation_id in taken:
            received.note_taken(db, digest, conversation_id)
    return Stored(len(copies), len(intake.result.report.added), len(intake.result.report.updated))


def _is_lacking(db: Database, offer: Offer, came_from_here: bool) -> bool:
    if is_deleted(db, offer.id) or received.has_taken(db, offer.digest):
        return False
    held = received.held(db, offer.id)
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
    held = received.held(db, conversation.id)
    if held and held.is_local:
        # It competes as another machine's copy, and the file here stays the one that is resumed and read again.
        return replace(conversation, host=host or senders_name), Origin(*received.origin_of(db, conversation.id))
    return replace(conversation, host=host), Origin(f"machine:{sender.id}")


def _check(conversation: Conversation) -> None:
    if conversation.source not in NAMES:
        raise MalformedError(f"{conversation.source[:40]!r} is no source that this Chronicle knows")
    if not conversation.external_id or not conversation.host.strip("\0"):
        raise MalformedError("a conversation lacks its id or its host")
    if not all(0 <= change.time < _LATEST_TIME for change in conversation.annotations.changes):
        raise MalformedError("a change to a conversation has an impossible time")


def _check_exclusions_are_known(settings: Settings) -> None:
    if "exclude" in settings.unreadable_options:
        raise ChronicleError(
            f"{settings.options_file} says what is excluded, but can't be read, so nothing is taken in. Mend that file."
        )

"""The sender's half. Only masked history that is not private gets as far as a frame."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from chronicle.archive.filters import Filters
from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import Archive, open_archive
from chronicle.ingest.report import Progress
from chronicle.model import Annotations, ConversationInfo, Folder, Problem
from chronicle.paths import is_absolute
from chronicle.remote import protocol, receive
from chronicle.remote.protocol import BatchResult, ConversationCopy, Offer, Offers, TransferBatch, Wanted
from chronicle.settings import Settings
from chronicle.text.masking import mask

_BATCH_CHARS = 4_000_000
_BATCH_CONVERSATIONS = 200
_ELSEWHERE = Viewer("elsewhere")


class Outbox:
    """It opens the archive anew for each batch, so that a slow line holds no snapshot open."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        with open_archive(settings, _ELSEWHERE) as archive:
            self._chats = archive.conversations()
            self.offers = Offers(
                receive.introduce(archive.db, settings), [_offer(conversation) for conversation in self._chats]
            )
        self.too_large: list[str] = []

    def batches(self, wanted: Sequence[str]) -> Iterator[bytes]:
        """As frames, newest first. A conversation that fits in no frame is noted in `too_large`."""
        ids = set(wanted)
        for group in _groups([conversation for conversation in self._chats if conversation.id in ids]):
            with open_archive(self._settings.reloaded(), _ELSEWHERE) as archive:
                copies = [_copy(archive, conversation) for conversation in archive.conversations(Filters(ids=group))]
            yield from self._framed(copies)

    def _framed(self, copies: list[ConversationCopy]) -> Iterator[bytes]:
        try:
            yield protocol.encode(TransferBatch(self.offers.sender, copies))
        except protocol.TooLargeError:
            if len(copies) == 1:
                self.too_large.append(copies[0].conversation.id)
            else:
                yield from (frame for copy in copies for frame in self._framed([copy]))


def _groups(conversations: Sequence[ConversationInfo]) -> Iterator[tuple[str, ...]]:
    group: list[str] = []
    size = 0
    for conversation in conversations:
        if group and (size + conversation.size > _BATCH_CHARS or len(group) == _BATCH_CONVERSATIONS):
            yield tuple(group)
            group, size = [], 0
        group.append(conversation.id)
        size += conversation.size
    if group:
        yield tuple(group)


def _offer(conversation: ConversationInfo) -> Offer:
    return Offer(
        id=conversation.id,
        digest=conversation.digest,
        source=conversation.source,
        host=conversation.host,
        folder=conversation.folder.path,
        remote=_repository(conversation.folder),
        ended=conversation.ended,
        message_count=conversation.message_count,
        annotated=conversation.annotations != Annotations(),
    )


def _copy(archive: Archive, conversation: ConversationInfo) -> ConversationCopy:
    return ConversationCopy(
        conversation.digest, replace(archive.conversation(conversation), remote=_repository(conversation.folder))
    )


def _repository(folder: Folder) -> str:
    """The receiver can't look at this disk, so it is told which project a worktree or subfolder belongs to."""
    return mask(folder.project) if folder.main or not is_absolute(folder.project) else ""


class Transfer(Struct):
    offered: Offers
    wanted: Wanted
    progress: Progress | None = None
    sent: int = 0
    added: int = 0
    updated: int = 0
    size: int = 0  # Of the batches, compressed.
    too_large: Sequence[str] = ()

    def count(self, frame: bytes, stored: BatchResult) -> None:
        self.sent += stored.received
        self.added += stored.added
        self.updated += stored.updated
        self.size += len(frame)
        if self.progress:
            self.progress(self.sent, len(self.wanted.ids))

    @property
    def problems(self) -> list[Problem]:
        unknown = "Not sent, since the receiver doesn't know this source. Upgrade its Chronicle."
        return [
            *(Problem(source, unknown) for source in self.wanted.unknown_sources),
            *(Problem(each, f"Not sent, since it is {protocol.TOO_LARGE}.") for each in self.too_large),
        ]

    def as_json(self) -> dict[str, object]:
        return {
            "host": self.wanted.host,
            "offered": len(self.offered.offers),
            "sent": self.sent,
            "added": self.added,
            "updated": self.updated,
            "bytes": self.size,
            "problems": [{"path": each.path, "reason": each.reason} for each in self.problems],
        }

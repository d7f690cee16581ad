"""What is to be sent: the dialogue that no note covers yet, masked, with nothing private, in batches that fit."""

from collections.abc import Container, Iterator

from msgspec import Struct

from chronicle.archive.deleting import is_deleted
from chronicle.archive.filters import REAL_CONVERSATION, Filters
from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import Archive, Chat, open_archive
from chronicle.knowledge import files
from chronicle.model import conversation_id
from chronicle.settings import Settings
from chronicle.text.encoding import fingerprint
from chronicle.text.splitter import passages


class Line(Struct, frozen=True):
    """A message, or a piece of one that is too long for a batch."""

    turn: int
    text: str
    mark: str


class Batch(Struct, frozen=True):
    """Of one conversation alone, so that pruning or hiding it takes exactly its own notes."""

    chat: Chat
    lines: list[Line]

    @property
    def id(self) -> str:
        return f"{self.chat.id}-{fingerprint(*(line.mark for line in self.lines))[:8]}"

    @property
    def span(self) -> str:
        return f"messages {self.lines[0].turn}-{self.lines[-1].turn}"

    @property
    def text(self) -> str:
        return "\n\n".join(line.text for line in self.lines)


def pending(settings: Settings, project: str, folder: str, batch_chars: int) -> list[Batch]:
    """Newest conversation first. `project` is read as from `folder`; an empty one means all."""
    covered = files.covered(settings)
    with open_archive(settings, Viewer("elsewhere", folder)) as archive:
        return [
            batch
            for chat in archive.chats(Filters(project=project), also=REAL_CONVERSATION)
            for batch in _batches(chat, _lines(archive, chat, covered.get(chat.id, ()), batch_chars), batch_chars)
            if not is_deleted(archive.db, conversation_id("knowledge", batch.id))
        ]


def may_leave(settings: Settings, batch: Batch) -> bool:
    """Whether it is still so: during a long job, a conversation may be pruned, cut or made private."""
    with open_archive(settings.reloaded(), Viewer("elsewhere")) as archive:
        chats = archive.chats(Filters(ids=(batch.chat.id,)))
        if not chats or chats[0].digest == batch.chat.digest:
            return bool(chats)
        present = {fingerprint(entry.key)[:8] for entry in archive.dialogue(chats[0])}
        return all(line.mark[:8] in present for line in batch.lines)


def _lines(archive: Archive, chat: Chat, covered: Container[str], batch_chars: int) -> Iterator[Line]:
    for entry in archive.dialogue(chat):
        mark = fingerprint(entry.key)[:8]
        pieces = [(0, len(entry.text))]
        if len(entry.text) > batch_chars:
            pieces = [(start, stop) for [(_, start, stop)] in passages([(0, entry.text, None)])]
        for start, stop in pieces:
            own = mark if len(pieces) == 1 else f"{mark}+{start}"
            if own not in covered and mark not in covered:
                yield Line(entry.turn, f"[{entry.turn}] {entry.role}: {entry.text[start:stop]}", own)


def _batches(chat: Chat, lines: Iterator[Line], batch_chars: int) -> Iterator[Batch]:
    batch: list[Line] = []
    size = 0
    for line in lines:
        if batch and size + len(line.text) > batch_chars:
            yield Batch(chat, batch)
            batch, size = [], 0
        batch.append(line)
        size += len(line.text) + 2
    if batch:
        yield Batch(chat, batch)

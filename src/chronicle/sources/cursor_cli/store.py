"""A chat's database: blobs named by their hash, which are JSON messages or protobuf nodes that point at others."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from chronicle.model import Message
from chronicle.sources.cursor import layout
from chronicle.sources.cursor.agent import Turns
from chronicle.sources.cursor.transcript import with_transcripts
from chronicle.sources.kit import sqlite
from chronicle.sources.kit.builder import ConversationBuilder, attempt, with_text
from chronicle.sources.kit.discovery import folder_of_uri
from chronicle.sources.kit.fields import Record, head, inner, side_file, string, unpacked
from chronicle.sources.kit.protobuf import Fields
from chronicle.sources.kit.source import ParseResults, SourceItem
from chronicle.text.dates import parse_timestamp

_SOURCE = "cursor-cli"
# The fields of the root node.
_MESSAGES, _OLD_TURNS, _TURNS, _WORKSPACE, _ARCHIVES, _STARTED = 1, 2, 8, 9, 13, 26
_MESSAGE_OPENINGS = (b'{"id":', b'{"role":')


def claim(path: Path) -> list[SourceItem] | None:
    if path.name == "meta.json" and '"hasConversation"' in head(path):
        return []
    return sqlite.claim_database(path, _is_ours, lambda path: [sqlite.store_unit(path)])


def read(unit: SourceItem) -> ParseResults:
    def load() -> ConversationBuilder:
        return sqlite.read_database(unit.path, lambda database: _Store(database, unit).read())

    draft = attempt(load, ConversationBuilder(unit.path, _SOURCE, unit.part))
    conversation, beside = draft.conversation, inner(side_file(Path(unit.path).with_name("meta.json")))
    conversation.title = string(beside, "title") or conversation.title
    conversation.folder = string(beside, "cwd") or conversation.folder
    conversation.started = conversation.started or parse_timestamp(beside.get("createdAtMs"))
    conversation.snapshot_time = parse_timestamp(beside.get("updatedAtMs"))
    conversation.ended = conversation.snapshot_time or unit.modified
    return with_transcripts(draft, layout.transcripts_among(unit.related)).reading()


def _is_ours(database: sqlite3.Connection) -> bool:
    wanted = {"blobs": {"id", "data"}, "meta": {"key", "value"}}
    return all(sqlite.columns(database, table) == names for table, names in wanted.items())


class _Store:
    def __init__(self, database: sqlite3.Connection, unit: SourceItem) -> None:
        self._database = database
        self._draft = ConversationBuilder(unit.path, _SOURCE, unit.part)
        self._turns = Turns()
        self._visited: set[str] = set()

    def read(self) -> ConversationBuilder:
        draft, conversation = self._draft, self._draft.conversation
        if not sqlite.tables(self._database):
            return draft
        about = self._about()
        conversation.external_id = conversation.external_id or string(about, "agentId") or Path(draft.path).parent.name
        root = Fields(self._blob(string(about, "latestRootBlobId")))
        if not root.damaged:
            conversation.messages = with_text(self._from_root(root))
        if draft.turns:
            self._add_abandoned()
        elif root.damaged or _MESSAGES not in root or draft.problems:
            # Row order has rewound turns in it and lacks repeated messages, so it is only the last resort.
            conversation.messages = [each for message in self._rows(set()) for each in self._turns.read(message)]
        if not self._turns.understood and self._database.execute("SELECT 1 FROM blobs WHERE data > x''").fetchone():
            draft.expect_messages()
        conversation.title = "" if about.get("name") == "New Agent" else string(about, "name")
        conversation.folder = folder_of_uri(root.text(_WORKSPACE))
        conversation.model = self._turns.model or string(about, "lastUsedModel")
        conversation.started = parse_timestamp(about.get("createdAt")) or parse_timestamp(root.number(_STARTED))
        return draft

    def _about(self) -> Record:
        query = "SELECT CAST(value AS TEXT) FROM meta WHERE key = '0'"
        for (value,) in sqlite.rows_before_damage(self._database, query, (), self._draft.report):
            with suppress(ValueError, TypeError):
                value = bytes.fromhex(value)
            return self._draft.record(value, "the chat's details")
        return {}

    def _blob(self, name: str) -> bytes:
        self._visited.add(name)
        query = "SELECT CAST(data AS BLOB) FROM blobs WHERE id = ?"
        rows = sqlite.rows_before_damage(self._database, query, (name,), self._draft.report)
        return next((data for (data,) in rows), None) or b""

    def _nodes(self, node: Fields, *path: int) -> Iterator[Fields]:
        """Old stores hold a node in place where newer ones hold its hash."""
        return (Fields(self._blob(chunk.hex()) or chunk) for chunk in node.chunks(*path))

    def _from_root(self, root: Fields) -> Iterator[Message]:
        if _MESSAGES not in root:
            for turn in (*self._nodes(root, _TURNS), *(() if _TURNS in root else self._nodes(root, _OLD_TURNS))):
                yield from (Message("user", prompt.text(1)) for prompt in self._nodes(turn, 1, 1))
                yield from (Message("assistant", step.text(1, 1)) for step in self._nodes(turn, 1, 2))
            return
        archives = list(self._nodes(root, _ARCHIVES))
        listed = [list(self._listed(node)) for node in (*archives, root)]
        summaries = [each.text for messages in listed for each in messages if each.kind == "summary"]
        for archive, messages in zip(archives, listed, strict=False):
            yield from messages
            if not any(archive.text(2) in summary for summary in summaries):
                yield Message("assistant", archive.text(2), kind="summary")
        yield from listed[-1]

    def _listed(self, node: Fields) -> Iterator[Message]:
        for chunk in node.chunks(_MESSAGES):
            if not (message := _message_in(self._blob(chunk.hex()) or chunk)):
                self._draft.report(f"message {chunk.hex()[:12]} is missing or damaged")
            yield from self._turns.read(message)

    def _add_abandoned(self) -> None:
        """Going back to an earlier prompt writes a new root, and leaves the later messages in the table."""
        conversation, turns = self._draft.conversation, Turns()
        kept = {each.text for each in conversation.messages}
        left = [each for message in self._rows(self._visited) for each in turns.read(message) if each.text not in kept]
        if any(each.role == "user" for each in left):
            conversation.rewound = True
            for each in left:
                each.aside = "branch"
            conversation.messages += left

    def _rows(self, skipping: set[str]) -> Iterator[Record]:
        query = "SELECT id FROM blobs ORDER BY rowid"
        names = [name for (name,) in sqlite.rows_before_damage(self._database, query, (), self._draft.report)]
        return filter(None, (_message_in(self._blob(name)) for name in names if name not in skipping))


def _message_in(blob: bytes) -> Record:
    if blob.startswith(b"{") and (message := inner(unpacked(blob))):
        return message
    # Some old stores wrap the JSON in protobuf.
    if starts := [start for each in _MESSAGE_OPENINGS if (start := blob.find(each)) > 0]:
        text = blob[min(starts) :].decode(errors="replace")
        with suppress(ValueError, RecursionError):
            _, end = json.JSONDecoder().raw_decode(text)
            return inner(unpacked(text[:end]))
    return {}

"""Parses a Cursor CLI chat. Its database has blobs named by their hash: JSON messages, and protobuf nodes.

A node points at messages and other nodes. The root node gives the chat's current state.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from chronicle.model import Message
from chronicle.sources.cursor import only_transcripts
from chronicle.sources.cursor.revision import upgrade as upgrade
from chronicle.sources.cursor.revision import upgraded
from chronicle.sources.cursor.transcript import AgentMessages, merge_transcripts
from chronicle.sources.kit import sqlite
from chronicle.sources.kit.builder import ConversationBuilder, drop_blank, try_read
from chronicle.sources.kit.discovery import path_from_uri
from chronicle.sources.kit.fields import Record, get_dict, get_str
from chronicle.sources.kit.jsonl import parse_embedded_dict, read_head, read_side_file
from chronicle.sources.kit.protobuf import Fields
from chronicle.sources.kit.revision import is_placeholder
from chronicle.sources.kit.source import ParseResults, SourceItem
from chronicle.text.dates import parse_timestamp

_SOURCE = "cursor-cli"
# The field numbers of the root node.
_MESSAGES, _OLD_TURNS, _TURNS, _WORKSPACE, _ARCHIVES, _STARTED = 1, 2, 8, 9, 13, 26
_MESSAGE_STARTS = (b'{"id":', b'{"role":')


def detect(path: Path) -> list[SourceItem] | None:
    if path.name == "meta.json" and '"hasConversation"' in read_head(path):
        return []
    return sqlite.detect_database(path, _is_chat_database, lambda path: [sqlite.database_item(path)])


def parse(item: SourceItem) -> ParseResults:
    def load() -> ConversationBuilder:
        return sqlite.read_database(item.path, lambda database: _ChatDatabase(database, item).read())

    builder = try_read(load, ConversationBuilder(item.path, _SOURCE, item.part))
    conversation, meta = builder.conversation, get_dict(read_side_file(Path(item.path).with_name("meta.json")))
    titles = (get_str(meta, "title"), conversation.title)
    conversation.title = next((title for title in titles if title and not is_placeholder(title)), "")
    conversation.folder = get_str(meta, "cwd") or conversation.folder
    conversation.started = conversation.started or parse_timestamp(meta.get("createdAtMs"))
    conversation.snapshot_time = parse_timestamp(meta.get("updatedAtMs"))
    conversation.ended = conversation.snapshot_time or item.modified
    return upgraded(merge_transcripts(builder, only_transcripts(item.related)).finish())


def _is_chat_database(database: sqlite3.Connection) -> bool:
    schema = {"blobs": {"id", "data"}, "meta": {"key", "value"}}
    return all(sqlite.list_columns(database, table) == names for table, names in schema.items())


class _ChatDatabase:
    def __init__(self, database: sqlite3.Connection, item: SourceItem) -> None:
        self._database = database
        self._builder = ConversationBuilder(item.path, _SOURCE, item.part)
        self._agent_messages = AgentMessages()
        self._visited: set[str] = set()

    def read(self) -> ConversationBuilder:
        builder, conversation = self._builder, self._builder.conversation
        if not sqlite.list_tables(self._database):
            return builder
        details = self._read_details()
        conversation.external_id = (
            conversation.external_id or get_str(details, "agentId") or Path(builder.path).parent.name
        )
        root = Fields(self._read_blob(get_str(details, "latestRootBlobId")))
        if not root.damaged:
            conversation.messages = drop_blank(self._root_messages(root))
        if builder.turn_count:
            self._add_rewound()
        elif root.damaged or _MESSAGES not in root or builder.problems:
            # Row order includes rewound turns and lacks repeated messages, so it is only a last resort.
            records = self._scan_messages(set())
            conversation.messages = [message for record in records for message in self._agent_messages.parse(record)]
        if not self._agent_messages.recognized_count and self._has_blobs():
            builder.expect_messages()
        conversation.title = get_str(details, "name")
        conversation.folder = path_from_uri(root.text(_WORKSPACE))
        conversation.model = self._agent_messages.model or get_str(details, "lastUsedModel")
        conversation.started = parse_timestamp(details.get("createdAt")) or parse_timestamp(root.number(_STARTED))
        return builder

    def _has_blobs(self) -> bool:
        return bool(self._database.execute("SELECT 1 FROM blobs WHERE data > x''").fetchone())

    def _read_details(self) -> Record:
        query = "SELECT CAST(value AS TEXT) FROM meta WHERE key = '0'"
        for (value,) in sqlite.rows_before_damage(self._database, query, (), self._builder.report):
            with suppress(ValueError, TypeError):
                value = bytes.fromhex(value)
            return self._builder.parse_record(value, "the chat's details")
        return {}

    def _read_blob(self, name: str) -> bytes:
        self._visited.add(name)
        query = "SELECT CAST(data AS BLOB) FROM blobs WHERE id = ?"
        rows = sqlite.rows_before_damage(self._database, query, (name,), self._builder.report)
        return next((data for (data,) in rows), None) or b""

    def _read_nodes(self, node: Fields, *path: int) -> Iterator[Fields]:
        """Yield the nodes at a path. Newer databases have a node's hash there, and older ones the node itself."""
        return (Fields(self._read_blob(chunk.hex()) or chunk) for chunk in node.chunks(*path))

    def _root_messages(self, root: Fields) -> Iterator[Message]:
        """Yield the chat's messages. Those from before a compaction are in archive nodes, each with its summary."""
        if _MESSAGES not in root:
            for turn in self._read_nodes(root, _TURNS if _TURNS in root else _OLD_TURNS):
                yield from (Message("user", prompt.text(1)) for prompt in self._read_nodes(turn, 1, 1))
                yield from (Message("assistant", step.text(1, 1)) for step in self._read_nodes(turn, 1, 2))
            return
        archives = list(self._read_nodes(root, _ARCHIVES))
        by_node = [list(self._node_messages(node)) for node in (*archives, root)]
        summaries = [message.text for messages in by_node for message in messages if message.kind == "summary"]
        for archive, messages in zip(archives, by_node, strict=False):
            yield from messages
            if not any(archive.text(2) in summary for summary in summaries):
                yield Message("assistant", archive.text(2), kind="summary")
        yield from by_node[-1]

    def _node_messages(self, node: Fields) -> Iterator[Message]:
        for chunk in node.chunks(_MESSAGES):
            if not (message := _decode_message(self._read_blob(chunk.hex()) or chunk)):
                self._builder.report(f"message {chunk.hex()[:12]} is missing or damaged")
            yield from self._agent_messages.parse(message)

    def _add_rewound(self) -> None:
        """Add rewound messages as asides. Going back to a prompt writes a new root, and leaves them in the table."""
        conversation, agent_messages = self._builder.conversation, AgentMessages()
        kept = {message.text for message in conversation.messages}
        rewound = [
            message
            for record in self._scan_messages(self._visited)
            for message in agent_messages.parse(record)
            if message.text not in kept
        ]
        if any(message.role == "user" for message in rewound):
            conversation.rewound = True
            for message in rewound:
                message.aside = "branch"
            conversation.messages += rewound

    def _scan_messages(self, skipped_names: set[str]) -> Iterator[Record]:
        """Yield the messages among all blobs, in row order."""
        query = "SELECT id FROM blobs ORDER BY rowid"
        names = [name for (name,) in sqlite.rows_before_damage(self._database, query, (), self._builder.report)]
        return filter(None, (_decode_message(self._read_blob(name)) for name in names if name not in skipped_names))


def _decode_message(blob: bytes) -> Record:
    if blob.startswith(b"{") and (message := parse_embedded_dict(blob)):
        return message
    # Some old databases wrap the JSON in protobuf.
    if starts := [start for opening in _MESSAGE_STARTS if (start := blob.find(opening)) > 0]:
        text = blob[min(starts) :].decode(errors="replace")
        with suppress(ValueError, RecursionError):
            _, end = json.JSONDecoder().raw_decode(text)
            return parse_embedded_dict(text[:end])
    return {}

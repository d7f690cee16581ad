"""Loads a Goose session from the database, an old file or an export, with its details and tokens."""

import re
import sqlite3
from collections.abc import Iterator
from functools import partial
from itertools import filterfalse, takewhile
from pathlib import Path

from chronicle.model import Conversation, TokenUsage
from chronicle.sources.goose import TIME_SEPARATOR, list_sessions, query_sessions
from chronicle.sources.goose.messages import has_unknown_blocks, to_messages
from chronicle.sources.kit import jsonl, sqlite
from chronicle.sources.kit.builder import ConversationBuilder, parse_family
from chronicle.sources.kit.fields import UUID, Record, dig, get_dicts, get_str, newest_time
from chronicle.sources.kit.revision import own_title
from chronicle.sources.kit.source import ParseResults, SourceItem, file_item
from chronicle.sources.kit.usage import token_count, token_usage, usage_key
from chronicle.text.dates import parse_timestamp

_COUNTS = ("input_tokens", "output_tokens", "cache_write_tokens", "cache_read_tokens")
_SESSION_COLUMNS = (
    *("name", "description", "session_type", "schedule_id", "working_dir", "created_at", "updated_at"),
    *("model_config_json", *(f"accumulated_{count}" for count in _COUNTS)),
)
_MESSAGE_COLUMNS = ("id", "message_id", "role", "content_json", "created_timestamp", "metadata_json")
_LEDGER_COLUMNS = ("id", "created_timestamp", "model", "cost_source", *_COUNTS)
_SCRIPTED_TYPES = ("scheduled", "sub_agent", "hidden")
_PLACEHOLDER_TITLE = re.compile(r"CLI Session|ACP Session|Delegated task|New session \d+")
_NUMBERED_ID = re.compile(r"\d{8}_\d{1,5}")  # A day and a count. An old file is named after a time, or by the user.
_FIRST_TIME_IN_MILLISECONDS = 10**11


def detect(path: Path) -> list[SourceItem] | None:
    items = sqlite.detect_database(path, _has_sessions, list_sessions)
    if items is None and _is_session(_first_record(path)):
        return [file_item(path)]
    return items


def parse(item: SourceItem) -> ParseResults:
    if item.part:
        return parse_family(item, query_sessions, partial(_read_session, item.path))
    builder = ConversationBuilder(item.path, "goose", Path(item.path).stem)
    if "conversation" in _first_record(Path(item.path)):
        return _read_export(builder).finish()
    records = list(builder.read_records(item.path))
    header = records.pop(0) if records and "role" not in records[0] else {}
    return _fill_session(builder, header, records, []).finish()


def _has_sessions(database: sqlite3.Connection) -> bool:
    sessions, messages = (sqlite.list_columns(database, table) for table in ("sessions", "messages"))
    return "working_dir" in sessions and {"content_json", "created_timestamp"} <= messages


def _first_record(path: Path) -> Record:
    return next(iter(jsonl.peek_objects(path, '"working_dir"')), {})


def _is_session(record: Record) -> bool:
    """Whether it is an old file's header, or an export."""
    return record.keys() >= {"working_dir", "message_count"} and ("description" in record or "conversation" in record)


def _read_export(builder: ConversationBuilder) -> ConversationBuilder:
    """Read the JSON of `goose session export`. Its totals are left out, since they would repeat the ledger's tokens."""
    sessions, builder.problems = jsonl.load_objects(builder.path)
    for session in sessions[:1]:
        builder.conversation.external_id = get_str(session, "id")
        details = session | {"model_config_json": session.get("model_config")}
        _fill_session(builder, details, get_dicts(session, "conversation"), [])
    builder.conversation.usage = []
    return builder


def _read_session(path: str, database: sqlite3.Connection, session_id: str) -> ConversationBuilder:
    builder = ConversationBuilder(path, "goose", session_id)

    def select(table: str, columns: tuple[str, ...], clauses: str) -> list[Record]:
        return list(sqlite.select_records(database, table, columns, builder.report, clauses, session_id))

    records = [
        {
            "id": row.get("message_id"),
            "role": row.get("role"),
            "created": row.get("created_timestamp"),
            "content": builder.parse_record(row.get("content_json"), f"message {row.get('id')}", jsonl.ANYTHING),
            "metadata": builder.parse_record(row.get("metadata_json"), f"message {row.get('id')}"),
        }
        for row in select("messages", _MESSAGE_COLUMNS, "WHERE session_id = ? ORDER BY id")
    ]
    records.sort(key=lambda record: parse_timestamp(record["created"]) or 0)  # Some old rows have milliseconds.
    session = next(iter(select("sessions", _SESSION_COLUMNS, "WHERE id = ?")), {})
    return _fill_session(builder, session, records, select("usage_ledger", _LEDGER_COLUMNS, "WHERE session_id = ?"))


def _fill_session(
    builder: ConversationBuilder, session: Record, records: list[Record], ledger: list[Record]
) -> ConversationBuilder:
    conversation = builder.conversation
    is_numbered = _NUMBERED_ID.fullmatch(conversation.external_id)
    created = _utc_time(session, "created_at") if is_numbered else None
    copies = _copied_records(records, created or 0)
    is_from_other_app = bool(copies) and all(_was_named_here(record, conversation.external_id) for record in copies)
    if session.get("session_type") == "terminal":
        records = list(filterfalse(_is_shell_history, records))
    conversation.messages = to_messages(records)
    if any(map(has_unknown_blocks, records)):
        builder.expect_messages()
    title = get_str(session, "name") or get_str(session, "description")
    conversation.title = "" if _PLACEHOLDER_TITLE.fullmatch(title) else own_title(title, conversation.messages)
    conversation.folder = get_str(session, "working_dir")
    conversation.model = get_str(jsonl.parse_embedded_dict(session.get("model_config_json")), "model_name")
    conversation.scripted = session.get("session_type") in _SCRIPTED_TYPES or bool(session.get("schedule_id"))
    # Importing an old file gives its session a new time of creation, but the messages keep theirs.
    first_time = min(filter(None, (parse_timestamp(record.get("created")) for record in records)), default=None)
    conversation.started = created or first_time
    conversation.external_id += f"{TIME_SEPARATOR}{int(conversation.started or 0)}"
    # Editing an earlier prompt deletes the rows from there on.
    conversation.snapshot_time = _utc_time(session, "updated_at")
    conversation.rewound = conversation.snapshot_time is not None
    # So does `/clear`, which undoes nothing.
    conversation.partial = any(message.text == "/clear" for message in conversation.messages[:1])
    conversation.usage = list(_usage(conversation, session, ledger, newest_time(records, "created")))
    # An import starts with its original's totals. A fork starts with none, but before the ledger they look alike.
    has_gone_on = any(record.get("role") == "assistant" for record in records[len(copies) :])
    if is_from_other_app or (copies and (ledger or not has_gone_on)):
        conversation.usage = [record for record in conversation.usage if not record.is_total]
    return builder


def _copied_records(records: list[Record], created: float) -> list[Record]:
    """Return the records that a fork or an import started with. A prompt may precede its session, but no reply can."""
    earlier = list(takewhile(lambda record: 0 < (parse_timestamp(record.get("created")) or 0) < created, records))
    return earlier if any(record.get("role") == "assistant" for record in earlier) else []


def _was_named_here(record: Record, session_id: str) -> bool:
    """Copies of the app's own records keep their ids. Those of another app get new ones, made from the session's."""
    return bool(re.fullmatch(f"msg_{session_id}_{UUID.pattern}", get_str(record, "id")))


def _is_shell_history(record: Record) -> bool:
    """`goose term init` stores each command that is typed in the shell as a prompt, until the next real one."""
    is_precise = isinstance(time := record.get("created"), int) and time >= _FIRST_TIME_IN_MILLISECONDS
    return is_precise and record.get("role") == "user" and dig(record, "metadata", "agentVisible") is False


def _utc_time(session: Record, column: str) -> float | None:
    """SQLite's own times are in UTC, and don't say so."""
    text = get_str(session, column)
    return parse_timestamp(f"{text}Z" if len(text) == len("2026-01-01 00:00:00") else text)


def _usage(
    conversation: Conversation, session: Record, ledger: list[Record], ended: float | None
) -> Iterator[TokenUsage]:
    """Yield the ledger's requests, and one total for those from before the app had a ledger."""
    unlisted = {count: token_count(session.get(f"accumulated_{count}")) for count in _COUNTS}
    for row in ledger:
        if row.get("cost_source") != "carried_forward":  # Such a row is the app's copy of that total.
            unlisted = {count: unlisted[count] - token_count(row.get(count)) for count in _COUNTS}
            yield from _tokens(conversation, row)
    yield from _tokens(conversation, unlisted | {"created_timestamp": None if ledger else ended})


def _tokens(conversation: Conversation, counts: Record) -> list[TokenUsage]:
    return token_usage(
        usage_key("goose", conversation.external_id, counts.get("id", "total")),
        parse_timestamp(counts.get("created_timestamp")) or conversation.started,
        get_str(counts, "model") or conversation.model,
        input=counts.get("input_tokens"),
        output=counts.get("output_tokens"),
        cache_write=counts.get("cache_write_tokens"),
        cache_read=counts.get("cache_read_tokens"),
        input_includes_cache=True,
        is_total="id" not in counts,
    )

"""OpenCode's SQLite store. It also holds credentials: only the tables named here are read."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from chronicle.errors import UnreadableError
from chronicle.model import Problem
from chronicle.sources.kit import sqlite
from chronicle.sources.kit.builder import ConversationBuilder, attempt, families, fullest
from chronicle.sources.kit.fields import Record
from chronicle.sources.kit.source import ParseResults, SourceItem
from chronicle.sources.kit.sqlite import read_database, rows_before_damage, tables

_Query = tuple[str, tuple[str, ...]]

_SESSION_TABLES = ("session", "session_v2")  # The later one wins.
_MESSAGE_TABLES = ("message", "part", "session_message")
_DETAILS = ("title", "directory", "revert", "permission", "time_created", "time_updated")
_USUAL_ROW_BYTES = 4000


def find(path: Path) -> list[SourceItem | Problem]:
    """One unit for each session with its subagents, whose ids are the hints."""
    return sqlite.conversations_in(path, _units)


def claim(path: Path) -> list[SourceItem] | None:
    return sqlite.claim_database(path, _is_ours, find)


def major_version(path: Path) -> int:
    """That of the newest app that wrote here, or 0."""
    query = "SELECT coalesce(max(CAST(version AS INTEGER)), 0) FROM session"
    try:
        return read_database(path, lambda database: int(database.execute(query).fetchone()[0]))
    except UnreadableError:
        return 0


def read(unit: SourceItem, source: str) -> ParseResults:
    if unit.part == sqlite.WHOLE:
        return [each for each in find(Path(unit.path)) if isinstance(each, Problem)]

    def family(database: sqlite3.Connection) -> ConversationBuilder:
        head, *subagents = (_session(database, unit.path, source, each) for each in (unit.part, *unit.hints))
        for each in subagents:
            head.add_subagent(each)
        return head

    return attempt(
        lambda: read_database(unit.path, family), ConversationBuilder(unit.path, source, unit.part)
    ).reading()


def _is_ours(database: sqlite3.Connection) -> bool:
    marks = {"project_id", "directory", "time_created"}
    return any(marks <= sqlite.columns(database, table) for table in _SESSION_TABLES)


def _units(store: SourceItem, database: sqlite3.Connection) -> list[SourceItem | Problem]:
    present, damage = tables(database), list[str]()
    parents: dict[str, str] = {}
    updated: dict[str, float] = {}
    stamps: dict[str, list[object]] = defaultdict(list)
    for table in filter(present.__contains__, _SESSION_TABLES):
        query = f"SELECT id, parent_id, time_updated, title, directory, revert FROM {table}"
        for session, parent, time, *details in rows_before_damage(database, query, (), damage.append):
            if isinstance(session, str) and session:
                parents[session], updated[session] = parent, time / 1000 if isinstance(time, int | float) else 0
                stamps[session] += time, *details

    sizes: dict[str, int] = defaultdict(int)
    newest_first = sorted(updated, key=updated.__getitem__, reverse=True)
    for table in filter(present.__contains__, _MESSAGE_TABLES):
        for query, values in _activity(database, table, newest_first, store):
            for session, count, latest in rows_before_damage(database, query, values, damage.append):
                sizes[session] += count * _USUAL_ROW_BYTES
                stamps[session] += count, latest
    if present and (present.isdisjoint(_SESSION_TABLES) or present.isdisjoint(_MESSAGE_TABLES)):
        damage.append("no table of sessions and messages; the app's format may have changed")

    found: list[SourceItem | Problem] = [Problem(store.path, reason) for reason in dict.fromkeys(damage)]
    for head, subagents in families(parents).items():
        members = (head, *sorted(subagents))
        if (size := sum(sizes[each] for each in members)) or damage:
            stamp = store.stamp if damage else _digest([stamps[each] for each in members])
            found.append(SourceItem(store.path, stamp, updated[head], size, head, hints=members[1:]))
    return found


def _activity(database: sqlite3.Connection, table: str, sessions: Sequence[str], store: SourceItem) -> Iterator[_Query]:
    """Queries for a session, its number of rows and a mark of its latest change: a session's own time can lag."""
    watched = sqlite.worth_a_close_look(store, sessions)
    if len(watched) == len(sessions) or not _has_index_by_session(database, table):
        yield f"SELECT session_id, count(*), max(time_updated) FROM {table} GROUP BY session_id", ()
        return
    if table == "part" and "session" in tables(database):
        # There are too many to count, and they come and go at the end.
        last = "SELECT max(rowid) FROM part WHERE session_id = session.id"
        yield f"SELECT id, 0, ({last}) FROM session", ()
    else:
        yield f"SELECT session_id, count(*), max(rowid) FROM {table} GROUP BY session_id", ()
    for session in watched:
        yield f"SELECT ?1, 0, max(time_updated) FROM {table} WHERE session_id = ?1", (session,)


def _has_index_by_session(database: sqlite3.Connection, table: str) -> bool:
    query = "SELECT c.name FROM pragma_index_list(?) i, pragma_index_info(i.name) c WHERE c.seqno = 0"
    return ("session_id",) in database.execute(query, (table,)).fetchall()


def _digest(values: object) -> str:
    import hashlib

    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]


def _session(database: sqlite3.Connection, path: str, source: str, session: str) -> ConversationBuilder:
    from chronicle.sources.opencode.session import fill

    present, details = tables(database), Record()
    newer, older = ConversationBuilder(path, source, session), ConversationBuilder(path, source, session)
    for table in filter(present.__contains__, _SESSION_TABLES):
        names = sorted(sqlite.columns(database, table).intersection(_DETAILS))
        query = f"SELECT {', '.join(names)} FROM {table} WHERE id = ?"
        for row in rows_before_damage(database, query, (session,), newer.report):
            details = dict(zip(names, row, strict=True))
    fill(newer, details, _whole_messages(database, newer) if "session_message" in present else ())
    if "message" not in present:
        return newer
    # An upgrade leaves the old tables frozen, so they count only where it has not carried everything over.
    fill(older, details, _messages_with_parts(database, older))
    if newer.conversation.rewound or (newer.turns and _last_time(newer) > _last_time(older)):
        return newer
    return fullest(newer, older) if newer.conversation.messages else fullest(older, newer)


def _last_time(draft: ConversationBuilder) -> float:
    return max((each.time or 0 for each in draft.conversation.messages if each.is_dialogue), default=0)


def _whole_messages(database: sqlite3.Connection, draft: ConversationBuilder) -> Iterator[Record]:
    # Late 1.x databases have this table too, empty and not always with `seq`.
    order = "seq" if "seq" in sqlite.columns(database, "session_message") else "time_created, id"
    query = f"SELECT id, type, time_created, data FROM session_message WHERE session_id = ? ORDER BY {order}"
    for key, role, time, data in rows_before_damage(database, query, (draft.conversation.external_id,), draft.report):
        yield draft.record(data, key) | {"id": key, "role": role, "time_created": time}


def _messages_with_parts(database: sqlite3.Connection, draft: ConversationBuilder) -> Iterator[Record]:
    session = (draft.conversation.external_id,)
    parts: dict[str, list[Record]] = defaultdict(list)
    query = "SELECT id, message_id, data FROM part WHERE session_id = ?"
    for key, message, data in rows_before_damage(database, query, session, draft.report):
        if part := draft.record(data, key):
            parts[message].append(part | {"id": str(key)})
    query = "SELECT id, time_created, data FROM message WHERE session_id = ? ORDER BY time_created, id"
    for key, time, data in rows_before_damage(database, query, session, draft.report):
        in_order = sorted(parts[key], key=lambda part: part["id"])
        yield draft.record(data, key) | {"id": key, "time_created": time, "parts": in_order}

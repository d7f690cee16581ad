"""Which chats the editor's databases hold, and whether one changed, without reading them.

The global database can be tens of gigabytes and holds sign-in tokens, so every query seeks the keys it needs.
"""

import os
import sqlite3
import zlib
from collections.abc import Iterator
from pathlib import Path

from chronicle.model import Problem
from chronicle.sources.kit.discovery import entries
from chronicle.sources.kit.source import SourceItem
from chronicle.sources.kit.sqlite import (
    WHOLE,
    conversations_in,
    rows_before_damage,
    store_unit,
    tables,
    worth_a_close_look,
)

DATABASE = "state.vscdb"
UNDER = "key >= ?1 || ':' AND key < ?1 || ';'"  # The keys that start with a prefix and a colon.

_LATEST_BUBBLES = 20
_USUAL_BUBBLE_RATIO = 50  # A chat's bubbles are about this many times the size of its list of them.


def find(user: Path) -> Iterator[SourceItem | Problem]:
    if (main := user / "globalStorage" / DATABASE).exists():
        yield from chats_in(main)
    for workspace in entries(os.path.join(user, "workspaceStorage")):
        if (unit := store_unit(os.path.join(workspace.path, DATABASE), part=WHOLE)).size:
            yield unit


def chats_in(path: Path) -> list[SourceItem | Problem]:
    """One unit for each chat. Its hint is the stamp of the whole database, for keeping what all chats share."""
    return conversations_in(path, _units)


def _units(store: SourceItem, database: sqlite3.Connection) -> list[SourceItem | Problem]:
    present, damage = tables(database), list[str]()
    if "cursorDiskKV" not in present:
        drifted = present and "ItemTable" not in present
        return [Problem(store.path, "no table of chats; the app's format may have changed")] if drifted else []
    query = f"SELECT substr(key, 14), rowid FROM cursorDiskKV WHERE {UNDER}"
    rows = {str(chat): row for chat, row in rows_before_damage(database, query, ("composerData",), damage.append)}
    if not rows and database.execute(f"SELECT 1 FROM cursorDiskKV WHERE {UNDER} LIMIT 1", ("bubbleId",)).fetchone():
        damage.append("messages but no list of chats; the app's format may have changed")

    # Cursor replaces a row to change it, so the highest rowid was written last.
    newest_first = sorted(filter(None, rows), key=lambda chat: -int(rows[chat] or 0))
    watched = set(worth_a_close_look(store, newest_first))
    found: list[SourceItem | Problem] = [Problem(store.path, reason) for reason in damage]
    for age, chat in enumerate(newest_first):
        try:
            size, stamp = _stamp(database, chat, rows[chat], chat in watched)
        except sqlite3.DatabaseError:
            size, stamp = 1, str(rows[chat])  # It is NULL, or else its reading says what is wrong.
        if size:
            found.append(SourceItem(store.path, stamp, store.modified - age, size, chat, hints=(store.stamp,)))
    return found


def _stamp(database: sqlite3.Connection, chat: str, row: int, closely: bool) -> tuple[int, str]:
    # A blob handle knows the length without loading the value; `length()` would load any text.
    with database.blobopen("cursorDiskKV", "value", row, readonly=True) as value:
        size, marks = len(value), [row, len(value)]
        if closely:
            latest = f"SELECT rowid FROM cursorDiskKV WHERE {UNDER} ORDER BY +rowid DESC LIMIT {_LATEST_BUBBLES}"
            query = f"SELECT max(rowid), total(length(value)) FROM cursorDiskKV WHERE rowid IN ({latest})"
            marks += zlib.crc32(value.read()), *database.execute(query, (f"bubbleId:{chat}",)).fetchone()
    return size * _USUAL_BUBBLE_RATIO, ":".join(map(str, marks))

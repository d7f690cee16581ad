"""Narrowing a question to the few blocks that may answer it."""

from collections.abc import Iterable

from chronicle.archive.filters import ALWAYS, Condition, among
from chronicle.archive.passages import PassageKind
from chronicle.archive.reading import Archive, Chat
from chronicle.search.query import match_phrase
from chronicle.search.scope import Scope

Place = tuple[int, int]
"""A conversation's row, and one of its blocks."""


def blocks_with(scope: Scope, terms: Iterable[str], kinds: Iterable[PassageKind], limit: int) -> list[Place]:
    """Where a passage of those kinds holds every term. Newest conversation first."""
    where = scope.conversations & among("p.kind", (kind.value for kind in kinds))
    query = f"""
        SELECT p.conversation, p.block FROM passage_index CROSS JOIN passages p ON p.id = passage_index.rowid
        CROSS JOIN conversations c ON c.row = p.conversation WHERE passage_index MATCH ? AND {where.sql}
        GROUP BY p.block ORDER BY c.ended DESC, p.block DESC LIMIT ?"""
    expression = " AND ".join(map(match_phrase, terms))
    return scope.archive.db.execute(query, (expression, *where.values, limit)).fetchall()


def newest_blocks(scope: Scope, limit: int) -> list[Place]:
    query = f"""SELECT c.row, b.id FROM conversations c CROSS JOIN blocks b ON b.conversation = c.row
                WHERE {scope.conversations.sql} ORDER BY c.ended DESC, b.position DESC LIMIT ?"""
    return scope.archive.db.execute(query, (*scope.conversations.values, limit)).fetchall()


def chats_at(archive: Archive, rows: Iterable[int]) -> dict[int, Chat]:
    """By row, newest first."""
    return {chat.row: chat for chat in archive.chats(also=among("c.row", set(rows)))}


def in_project(archive: Archive, project: str) -> Condition:
    folders = [each.id for each in archive.folders.values() if each.project == project] if project else []
    return among("c.folder", folders)


def scopes_from_here(scope: Scope) -> list[Scope]:
    """The viewer's project, then everything: a limit on each can't let other projects crowd this one out."""
    here = in_project(scope.archive, scope.archive.here.project)
    return [Scope(scope.archive, scope.filters, scope.also & each) for each in (here, ALWAYS)]


def is_here(archive: Archive, chat: Chat) -> bool:
    return bool(chat.folder.project) and chat.folder.project == archive.here.project

"""What the editor knows of a chat outside the chat itself: its project, and which chat started it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypedDict

import msgspec

from chronicle.errors import UnreadableError
from chronicle.sources.cursor.editor_index import DATABASE, UNDER
from chronicle.sources.kit.discovery import files_in, folder_of_uri
from chronicle.sources.kit.fields import Record, inner, objects, side_file, string, unpacked
from chronicle.sources.kit.jsonl import parse
from chronicle.sources.kit.source import SourceItem
from chronicle.sources.kit.sqlite import read_database, rows_before_damage, tables


class _Ties(TypedDict, total=False):
    subagentComposerIds: list[str] | None
    subagentInfo: Any


_TIES = msgspec.json.Decoder(_Ties)


def item(database: sqlite3.Connection, key: str) -> object:
    """A value of the editor's general table."""
    if "ItemTable" not in tables(database):
        return None
    return next((value for (value,) in database.execute("SELECT value FROM ItemTable WHERE key = ?", (key,))), None)


def folder_of_workspace(workspace: str) -> str:
    """A workspace of several folders stands for the first of them, or else for where its file lies."""
    about = side_file(os.path.join(workspace, "workspace.json"))
    if not (file := folder_of_uri(string(about, "workspace"))):
        return folder_of_uri(string(about, "folder"))
    first = next((string(each, "path") for each in objects(side_file(file), "folders")), "")
    return os.path.normpath(os.path.join(os.path.dirname(file), first)) if first else os.path.dirname(file)


@lru_cache(maxsize=4)
def opened_folders(storage: SourceItem) -> list[str]:
    return [folder_of_workspace(workspace) for workspace in files_in(storage.path, "")]


def place_of(database: sqlite3.Connection, path: str, stamp: str, chat: str, composer: Record) -> tuple[str, str]:
    """A chat's project folder and git branch."""
    storage, branch = os.path.join(os.path.dirname(os.path.dirname(path)), "workspaceStorage"), ""
    with suppress(sqlite3.DatabaseError):
        for header in _headers(database, chat, composer):
            branch = branch or string(header, "createdOnBranch")
            named = inner(header, "workspaceIdentifier")
            folder = string(named, "uri", "fsPath") or folder_of_uri(string(named, "uri", "external"))
            if folder[1:2] == ":":  # The editor writes a drive's letter in lower case.
                folder = folder[0].upper() + folder[1:]
            if not folder and (workspace := string(named, "id") or string(header, "workspaceId")):
                folder = folder_of_workspace(os.path.join(storage, workspace))
            if folder:
                return folder, branch
    folder, listed_branch = _places_by_chat(storage, stamp).get(chat, ("", ""))
    return folder, branch or listed_branch


def _headers(database: sqlite3.Connection, chat: str, composer: Record) -> Iterator[Record]:
    yield composer
    if "composerHeaders" in tables(database):
        query = "SELECT workspaceId, value FROM composerHeaders WHERE composerId = ?"
        for workspace, value in database.execute(query, (chat,)).fetchall():
            yield inner(unpacked(value)) | {"workspaceId": workspace}
    if isinstance(listed := item(database, "composer.composerHeaders"), str | bytes):
        yield _by_chat(listed).get(chat, {})


@lru_cache(maxsize=1)
def _by_chat(listed: str | bytes) -> dict[str, Record]:
    return {string(each, "composerId"): each for each in objects(unpacked(listed), "allComposers")}


@lru_cache(maxsize=2)
def _places_by_chat(storage: str, _stamp: str) -> dict[str, tuple[str, str]]:
    """Before Cursor 3, only each workspace's own database says which chats are its."""
    found: dict[str, tuple[str, str]] = {}
    for workspace in files_in(storage, ""):
        with suppress(UnreadableError):  # Its own reading says so.
            listed = read_database(os.path.join(workspace, DATABASE), lambda db: item(db, "composer.composerData"))
            if isinstance(listed, str | bytes) and (folder := folder_of_workspace(workspace)):
                found |= {chat: (folder, string(each, "createdOnBranch")) for chat, each in _by_chat(listed).items()}
    return found


@lru_cache(maxsize=2)
def parents(path: str, _stamp: str) -> dict[str, str]:
    """The parent of each subagent, and each parent's own. Either side may be the only one that names the other."""
    return read_database(path, _parents)


def _parents(database: sqlite3.Connection) -> dict[str, str]:
    found: dict[str, str] = {}
    query = f"SELECT substr(key, 14), CAST(value AS BLOB) FROM cursorDiskKV WHERE {UNDER}"
    for chat, value in rows_before_damage(database, query, ("composerData",), lambda _: None):
        if value:
            with suppress(ValueError):  # Its own reading says so.
                ties = parse(value, _TIES)
                found[chat] = string(ties, "subagentInfo", "parentComposerId") or found.get(chat, "")
                found |= dict.fromkeys(ties.get("subagentComposerIds") or (), chat)
    related = set(found.values())
    return {chat: parent for chat, parent in found.items() if parent or chat in related}

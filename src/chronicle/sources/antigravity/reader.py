"""One Antigravity conversation from its best copy, with its subagents and what the files around it add."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from chronicle.errors import UnreadableError
from chronicle.sources.antigravity import layout, mirror, steps
from chronicle.sources.kit import jsonl, sqlite
from chronicle.sources.kit.builder import ConversationBuilder, attempt, family_of, fullest
from chronicle.sources.kit.discovery import folder_of_uri
from chronicle.sources.kit.fields import head, side_file, string
from chronicle.sources.kit.source import ParseResults, SourceItem, file_item

_SOURCE = "antigravity"
_IMPORTED = "imported"


def claim(path: Path) -> list[SourceItem] | None:
    if path.name in ("history.jsonl", "conversation_summaries.db") and path.with_name("brain").is_dir():
        return []
    units = sqlite.claim_database(path, steps.is_ours, lambda path: [_imported_database(path)])
    if units is not None or not mirror.is_ours(head(path).lstrip()):
        return units
    root = str(path.parents[4]) if len(path.parents) > 4 else ""
    if root and str(path) in layout.mirrors_of(root, conversation := path.parents[2].name):
        first = next(each for each in layout.mirrors_of(root, conversation) if file_item(each).size)
        return [file_item(path, part=conversation, hints=(root, _IMPORTED))] if first == str(path) else []
    return [file_item(path)]


def _imported_database(path: Path) -> SourceItem:
    files, root = sqlite.store_unit(path), str(path.parent.parent)
    if str(path) != layout.database_of(root, path.stem):
        return files
    return SourceItem(files.path, files.stamp, files.modified, files.size, path.stem, files.related, (root, _IMPORTED))


def read(unit: SourceItem) -> ParseResults:
    if not unit.hints:  # A file on its own.
        path = Path(unit.path)
        return (_database(unit.path, "") if sqlite.is_database(path) else mirror.read(unit.path, "")).reading()
    root = unit.hints[0]
    # A subagent's change is a change to its parent, so it is the parent that is read.
    parent, subagents = family_of(unit.part, _parents(root))
    draft = _conversation(root, parent)
    for each in subagents:
        draft.add_subagent(_conversation(root, each))
    if _IMPORTED in unit.hints:  # A copy that lacks steps may just be old.
        draft.doubt()
    return draft.reading()


def _conversation(root: str, conversation: str) -> ConversationBuilder:
    path = layout.database_of(root, conversation)
    draft = ConversationBuilder(path, _SOURCE, conversation)
    if os.path.exists(path):
        draft = _database(path, conversation)
    if draft.turns and not draft.problems:
        # `/rewind` deletes steps and leaves no mark, so a sound database is right even when it has become shorter.
        draft.conversation.rewound = True
        draft.conversation.snapshot_time = sqlite.store_unit(path).modified
    else:
        draft = fullest(draft, *_mirrors(root, conversation))
    if not draft.conversation.folder:
        beside = side_file(os.path.join(root, "conversations", f"{conversation}.meta"))
        history = file_item(os.path.join(root, "history.jsonl"))
        draft.conversation.folder = folder_of_uri(string(beside, "cwd") or _workspaces(history).get(conversation, ""))
    return draft


def _database(path: str, conversation: str) -> ConversationBuilder:
    def load() -> ConversationBuilder:
        return sqlite.read_database(path, lambda database: steps.read(database, path, conversation))

    return attempt(load, ConversationBuilder(path, _SOURCE, conversation))


def _mirrors(root: str, conversation: str) -> Iterator[ConversationBuilder]:
    return (mirror.read(path, conversation) for path in layout.mirrors_of(root, conversation) if os.path.exists(path))


def _parents(root: str) -> dict[str, str]:
    parents = dict.fromkeys(layout.stored_in(root, ".db"), "")
    for conversation in parents:
        try:
            parents[conversation] = _parent_in(layout.database_of(root, conversation))
        except (UnreadableError, LookupError):
            continue  # Its own reading says so.
    return parents


@lru_cache(maxsize=1 << 16)
def _parent_in(path: str) -> str:
    """A parent never changes. This raises, and so is asked again, while the database has yet to name one or none."""
    return sqlite.read_database(path, steps.parent)


@lru_cache(maxsize=4)
def _workspaces(history: SourceItem) -> dict[str, str]:
    lines = jsonl.records(history.path, jsonl.OBJECTS) if history.size else ()
    return {string(line, "conversationId"): folder for line in lines if (folder := string(line, "workspace"))}

"""Parses any of Cursor's items: a chat in the editor's global database, a workspace's database, or a transcript."""

import os
from collections.abc import Iterator
from pathlib import Path

from chronicle.errors import UnreadableError
from chronicle.model import Conversation, Problem, conversation_id
from chronicle.sources import cursor
from chronicle.sources.cursor import editor, transcript
from chronicle.sources.cursor.revision import upgrade as upgrade
from chronicle.sources.cursor.revision import upgraded
from chronicle.sources.kit import sqlite
from chronicle.sources.kit.builder import ConversationBuilder, try_read
from chronicle.sources.kit.fields import UUID
from chronicle.sources.kit.source import ParseResults, SourceItem


def detect(path: Path) -> list[SourceItem] | None:
    if path.name == "workspace.json" and path.with_name(cursor.DATABASE_FILE).exists():
        return []
    items = sqlite.detect_database(path, editor.is_editor_database, _database_items)
    if items is not None:
        is_backup = path.suffix == ".backup" and path.with_suffix("").exists()
        return [] if is_backup else list(dict.fromkeys(items))
    if not transcript.is_transcript(path):
        return None
    if cursor.is_subagent(str(path)) and (path.parent.parent / f"{path.parent.parent.name}.jsonl").exists():
        return []
    return [cursor.transcript_item([str(path), *cursor.find_subagent_transcripts(str(path))], path.stem)]


def parse(item: SourceItem) -> ParseResults:
    return upgraded(_parse_item(item))


def _parse_item(item: SourceItem) -> Iterator[Conversation | Problem]:
    empty = ConversationBuilder(item.path, "cursor", item.part)
    if item.part == sqlite.WHOLE_DATABASE:
        yield from _parse_whole_database(item.path)
    elif item.hints:
        stored = try_read(lambda: editor.read_chat(item), empty)
        # A subagent's item yields its parent, which must not be merged with the subagent's own transcript.
        is_own = stored.conversation.external_id == item.part
        transcripts = cursor.only_transcripts(item.related) if is_own else []
        yield from transcript.merge_transcripts(stored, transcripts).finish()
    else:
        builder = transcript.merge_transcripts(empty, [item.path, *item.related])
        if "agent-transcripts" not in Path(item.path).parts:
            builder.conversation.external_id = _derive_id(item.path, builder)
        yield from builder.finish()


def _database_items(path: Path) -> list[SourceItem | Problem]:
    """A copied database may be the global one or a workspace's, so return the items of both kinds."""
    return [*cursor.list_chats(path), sqlite.database_item(path, part=sqlite.WHOLE_DATABASE)]


def _parse_whole_database(path: str) -> Iterator[Conversation | Problem]:
    try:
        for builder in sqlite.read_database(path, lambda database: editor.read_workspace_chats(database, path)):
            yield from builder.finish()
    except UnreadableError as error:
        if sqlite.is_temporary(error):
            raise
        yield Problem(path, str(error))
    else:
        yield from (result for result in cursor.list_chats(Path(path)) if isinstance(result, Problem))


def _derive_id(path: str, builder: ConversationBuilder) -> str:
    """Return the id of a copied transcript. Only its file name has that, so a renamed one gets a hash of its start."""
    if match := UUID.search(os.path.basename(path)):
        return match[0]
    dialogue = [message for message in builder.conversation.messages if message.is_dialogue]
    return conversation_id("cursor", "\0".join(f"{message.time} {message.text}" for message in dialogue[:2]))

"""Reading and importing any of Cursor's units: a chat of the editor, a workspace's database, or a transcript."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from chronicle.errors import UnreadableError
from chronicle.model import Conversation, Problem, conversation_id
from chronicle.sources.cursor import editor, editor_index, layout, transcript
from chronicle.sources.kit import sqlite
from chronicle.sources.kit.builder import ConversationBuilder, attempt
from chronicle.sources.kit.source import SourceItem

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def claim(path: Path) -> list[SourceItem] | None:
    if path.name == "workspace.json" and path.with_name(editor_index.DATABASE).exists():
        return []
    units = sqlite.claim_database(path, editor.is_ours, _units_of_database)
    if units is not None:
        is_backup = path.suffix == ".backup" and path.with_suffix("").exists()
        return [] if is_backup else list(dict.fromkeys(units))
    if not transcript.is_ours(path):
        return None
    if layout.is_subagent(str(path)) and (path.parent.parent / f"{path.parent.parent.name}.jsonl").exists():
        return []
    return [layout.transcript_unit([str(path), *layout.subagents_of(str(path))], path.stem)]


def _units_of_database(path: Path) -> list[SourceItem | Problem]:
    """Away from its folder, a database does not say whether it is the global one or a workspace's."""
    return [*editor_index.chats_in(path), sqlite.store_unit(path, part=sqlite.WHOLE)]


def read(unit: SourceItem) -> Iterator[Conversation | Problem]:
    empty = ConversationBuilder(unit.path, "cursor", unit.part)
    if unit.part == sqlite.WHOLE:
        yield from _whole_database(unit.path)
    elif unit.hints:
        stored = attempt(lambda: editor.chat(unit), empty)
        # A subagent's unit gives its parent, which must not be mixed with the subagent's own transcript.
        is_own = stored.conversation.external_id == unit.part
        yield from transcript.with_transcripts(
            stored, layout.transcripts_among(unit.related) if is_own else []
        ).reading()
    else:
        draft = transcript.with_transcripts(empty, [unit.path, *unit.related])
        if "agent-transcripts" not in Path(unit.path).parts:
            draft.conversation.external_id = _id_of_stray(unit.path, draft)
        yield from draft.reading()


def _whole_database(path: str) -> Iterator[Conversation | Problem]:
    try:
        for draft in sqlite.read_database(path, lambda database: editor.workspace_chats(database, path)):
            yield from draft.reading()
    except UnreadableError as error:
        if sqlite.may_pass(error):
            raise
        yield Problem(path, str(error))
    else:
        yield from (each for each in editor_index.chats_in(Path(path)) if isinstance(each, Problem))


def _id_of_stray(path: str, draft: ConversationBuilder) -> str:
    """A transcript names its chat nowhere but in the file's name. One that was renamed is known by how it opens."""
    if named := _UUID.search(os.path.basename(path)):
        return named[0]
    dialogue = [each for each in draft.conversation.messages if each.is_dialogue]
    return conversation_id("cursor", "\0".join(f"{each.time} {each.text}" for each in dialogue[:2]))

"""Parses an Antigravity conversation from its database or, if that is missing or damaged, from its transcript.

The database's protobuf schema is not published. The numbers here are paths of fields, as `kit.protobuf` takes them.
"""

import os
import re
import sqlite3
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from chronicle.errors import UnreadableError
from chronicle.model import Message, Outcome, ToolCall, conversation_id
from chronicle.sources.antigravity import database_path, list_stored_ids, transcript_paths
from chronicle.sources.antigravity.revision import FINISHED_TASK, command_outcome
from chronicle.sources.antigravity.revision import upgrade as upgrade
from chronicle.sources.kit import jsonl, sqlite
from chronicle.sources.kit.builder import ConversationBuilder, drop_blank, pick_fullest, try_read
from chronicle.sources.kit.dialogue import NOTICE, remark
from chronicle.sources.kit.discovery import find_family, path_from_uri
from chronicle.sources.kit.fields import UUID, Record, get_dict, get_dicts, get_str
from chronicle.sources.kit.jsonl import parse_if_json, read_head, read_side_file
from chronicle.sources.kit.protobuf import Fields
from chronicle.sources.kit.source import ParseResults, SourceItem, file_item
from chronicle.sources.kit.sqlite import list_columns, list_tables, rows_before_damage
from chronicle.sources.kit.tools import ToolCalls, interrupted_outcome
from chronicle.text.dates import parse_timestamp

_SOURCE = "antigravity"
_IMPORTED = "imported"  # An item's second hint, after the root folder.
_PROMPT, _REPLY, _CHECKPOINT, _SYSTEM_MESSAGE = 14, 15, 23, 101  # Types of step.
_IGNORED_STEPS = (90, 98)
_DONE, _CANCELLED, _FAILED = 3, 6, 7  # Statuses of a step.
# The output of any tool since version 1.2; before that, of a command (two ways), a file view, a search and an MCP call.
_OUTPUT_PATHS = ((140, 2, 1), (28, 21, 1), (28, 4), (14, 4), (13, 3), (47, 3))
_ERROR_PATHS = ((31, 3), (31, 2), (31, 1))
_METADATA_QUERY = "SELECT data FROM trajectory_metadata_blob WHERE id = 'main'"
_REQUEST = re.compile(r"<USER_REQUEST>(.*)</USER_REQUEST>|<USER_REQUEST>(.*)", re.DOTALL)
_INJECTED = re.compile(r"<(ADDITIONAL_METADATA|USER_SETTINGS_CHANGE)>.*", re.DOTALL)
_PLAN_COMMENT = re.compile(r'^Comment: "(.*?)"$', re.DOTALL | re.MULTILINE)
_OBJECTIVE = re.compile(r"# USER Objective:\s*(.+)")
_MODEL_CHOICE = re.compile(r"<USER_SETTINGS_CHANGE>.*?`Model Selection` from .+? to (.+?)\.(?:\s|<)", re.DOTALL)
# Most types of result are named after their tool. These are the exceptions.
_EDITING_TOOLS = ("write_to_file", "replace_file_content", "multi_replace_file_content")
_TOOLS_BY_RESULT_TYPE = {"CODE_ACTION": _EDITING_TOOLS, "LIST_DIRECTORY": ("list_dir",)}


def detect(path: Path) -> list[SourceItem] | None:
    if path.name in ("history.jsonl", "conversation_summaries.db") and path.with_name("brain").is_dir():
        return []
    items = sqlite.detect_database(path, _has_steps, lambda path: [_imported_database_item(path)])
    if items is not None or not _is_transcript(read_head(path).lstrip()):
        return items
    root = str(path.parents[4]) if len(path.parents) > 4 else ""
    if root and str(path) in transcript_paths(root, external_id := path.parents[2].name):
        first = next(candidate for candidate in transcript_paths(root, external_id) if file_item(candidate).size)
        return [file_item(path, part=external_id, hints=(root, _IMPORTED))] if first == str(path) else []
    return [file_item(path)]


def parse(item: SourceItem) -> ParseResults:
    if not item.hints:  # The file was imported without the folder around it.
        read = _read_database_copy if sqlite.is_database(Path(item.path)) else _read_transcript
        builder = read(item.path, "")
    else:
        builder = _read_family(item.hints[0], item.part)
    if _IMPORTED in item.hints:  # An imported copy with fewer steps may just be old.
        builder.mark_incomplete()
    upgrade(builder.conversation)
    return builder.finish()


def _read_family(root: str, member: str) -> ConversationBuilder:
    """A change to a subagent is a change to its parent, so return the parent."""
    parent_id, subagent_ids = find_family(member, _find_parents(root))
    builder = _read_best_copy(root, parent_id)
    for subagent_id in subagent_ids:
        builder.add_subagent(_read_best_copy(root, subagent_id))
    return builder


def _imported_database_item(path: Path) -> SourceItem:
    item, root = sqlite.database_item(path), str(path.parent.parent)
    is_in_root = str(path) == database_path(root, path.stem)
    return replace(item, part=path.stem, hints=(root, _IMPORTED)) if is_in_root else item


def _read_best_copy(root: str, external_id: str) -> ConversationBuilder:
    path = database_path(root, external_id)
    builder = ConversationBuilder(path, _SOURCE, external_id)
    if os.path.exists(path):
        builder = _read_database_copy(path, external_id)
    if builder.turn_count and not builder.problems:
        # `/rewind` deletes steps without a trace, so trust an undamaged database even if it has become shorter.
        builder.conversation.rewound = True
        builder.conversation.snapshot_time = sqlite.database_item(path).modified
    else:
        continues = builder.conversation.continues
        builder = pick_fullest(builder, *_read_transcripts(root, external_id))
        builder.conversation.continues = continues
    if not builder.conversation.folder:
        meta = read_side_file(os.path.join(root, "conversations", f"{external_id}.meta"))
        history = file_item(os.path.join(root, "history.jsonl"))
        folder = get_str(meta, "cwd") or _folders_by_id(history).get(external_id, "")
        builder.conversation.folder = path_from_uri(folder)
    return builder


def _read_database_copy(path: str, external_id: str) -> ConversationBuilder:
    def load() -> ConversationBuilder:
        return sqlite.read_database(path, lambda database: _read_steps(database, path, external_id))

    return try_read(load, ConversationBuilder(path, _SOURCE, external_id))


def _read_transcripts(root: str, external_id: str) -> Iterator[ConversationBuilder]:
    return (_read_transcript(path, external_id) for path in transcript_paths(root, external_id) if os.path.exists(path))


def _find_parents(root: str) -> dict[str, str]:
    parents = dict.fromkeys(list_stored_ids(root, ".db"), "")
    for external_id in parents:
        try:
            parents[external_id] = _read_parent(database_path(root, external_id))
        except (UnreadableError, LookupError):
            continue  # It is reported when its own item is parsed.
    return parents


@lru_cache(maxsize=1 << 16)
def _read_parent(path: str) -> str:
    """A parent never changes, so it is cached. Until the database has its metadata this raises, which is not cached."""
    return sqlite.read_database(path, _query_parent)


@lru_cache(maxsize=4)
def _folders_by_id(history: SourceItem) -> dict[str, str]:
    lines = jsonl.read_records(history.path, jsonl.OBJECTS) if history.size else ()
    return {get_str(line, "conversationId"): folder for line in lines if (folder := get_str(line, "workspace"))}


def _has_steps(database: sqlite3.Connection) -> bool:
    return {"idx", "step_type", "step_payload"} <= list_columns(database, "steps")


def _query_parent(database: sqlite3.Connection) -> str:
    """Return the id of the parent, if this is a subagent. Raise LookupError if the metadata is not written yet."""
    return Fields(database.execute(_METADATA_QUERY).fetchall()[0][0]).text(5)


def _read_steps(database: sqlite3.Connection, path: str, external_id: str) -> ConversationBuilder:
    """Parse a conversation's database. If `external_id` is empty, take it from there."""
    builder, tables = ConversationBuilder(path, _SOURCE, external_id or Path(path).stem), list_tables(database)
    if not tables:  # Antigravity leaves an empty database when it deletes a conversation.
        return builder
    _set_details(builder, database, tables, has_id=bool(external_id))
    tool_calls, called_ids, has_content = ToolCalls(), set[str](), False
    query = "SELECT idx, step_type, step_payload FROM steps ORDER BY idx"
    for index, kind, payload in rows_before_damage(database, query, (), builder.report):
        step = Fields(payload)
        if step.damaged:
            builder.report(f"step {index}: damaged")
        if kind == _CHECKPOINT:
            title = step.text(30, 10) or step.text(30, 4)
            builder.conversation.title = title.strip().partition("\n")[0] or builder.conversation.title
        if kind == _SYSTEM_MESSAGE:
            time = parse_timestamp(step.number(5, 1, 1))
            builder.conversation.messages += _finished_task(step.text(114, 1), time, _step_key(index, time))
        elif kind not in _IGNORED_STEPS:
            has_content = True
            messages = _step_messages(step, index, kind or step.number(1), tool_calls, called_ids)
            builder.conversation.messages += drop_blank(messages)
    if has_content:
        builder.expect_messages()
    return builder


def _step_key(index: object, time: float | None) -> str:
    """Return a message key. It includes the time, because after a rewind another step reuses the index."""
    return f"{index}@{int(time or 0)}"


def _set_details(builder: ConversationBuilder, database: sqlite3.Connection, tables: set[str], has_id: bool) -> None:
    def first_column(table: str, query: str) -> list[object]:
        return [row[0] for row in rows_before_damage(database, query, (), builder.report)] if table in tables else []

    conversation = builder.conversation
    for metadata in map(Fields, first_column("trajectory_metadata_blob", _METADATA_QUERY)):
        conversation.folder = path_from_uri(metadata.text(1, 1) or metadata.text(7))
        conversation.branch = metadata.text(1, 4)
        conversation.started = parse_timestamp(metadata.number(2, 1))
    generations = first_column("gen_metadata", "SELECT data FROM gen_metadata ORDER BY idx DESC LIMIT 5")
    for generation in map(Fields, generations):
        conversation.model = conversation.model or generation.text(1, 19) or generation.text(1, 21)
    for own_id in [] if has_id else first_column("trajectory_meta", "SELECT cascade_id FROM trajectory_meta LIMIT 1"):
        conversation.external_id = str(own_id or conversation.external_id)
    # A fork inherits its parent's references, and a rewind adds one to the conversation itself.
    for reference in map(
        Fields, first_column("parent_references", "SELECT data FROM parent_references ORDER BY rowid")
    ):
        if reference.text(6) not in ("", conversation.external_id):
            conversation.continues = reference.text(6)


def _finished_task(notice: str, time: float | None, key: str) -> list[Message]:
    """Of the system's messages, keep only those with the result of a command that was left running."""
    finished = FINISHED_TASK.search(notice, 0, 600)
    text = notice[finished.start() :].strip().removesuffix("</SYSTEM_MESSAGE>").rstrip() if finished else ""
    return [Message("tool", text, time, key, "tool_result", tool=ToolCall(NOTICE))] if text else []


def _step_messages(
    step: Fields, index: object, kind: object, tool_calls: ToolCalls, called_ids: set[str]
) -> Iterator[Message]:
    time = parse_timestamp(step.number(5, 1, 1))
    key = _step_key(index, time)
    if kind == _PROMPT:
        yield Message("user", step.text(19, 2) or "".join(step.texts(19, 3, 1)) or step.text(19, 1), time, key)
    elif kind == _REPLY:
        yield Message("assistant", step.text(20, 3), time, f"{key}:thinking", "thinking")
        yield Message("assistant", step.text(20, 1) or step.text(20, 8), time, key)
        for call in step.messages(20, 7):
            called_ids.add(call.text(1))
            yield tool_calls.call(call.text(2), call.text(3), call.text(1), time)
    elif kind != _CHECKPOINT and (step.chunks(5, 4) or _first_text(step, _OUTPUT_PATHS)):
        call_id, name = step.text(5, 4, 1), step.text(5, 4, 2)
        if name and call_id not in called_ids:
            yield tool_calls.call(name, step.text(5, 4, 3), call_id, time)
        texts = (_first_text(step, _OUTPUT_PATHS), step.text(28, 5), _first_text(step, _ERROR_PATHS))
        output = "\n".join(filter(None, texts))
        result = tool_calls.result(output, call_id, time, _step_outcome(step, name, output))
        if result.tool and step.number(4) == _CANCELLED:
            result.tool.outcome = interrupted_outcome(result.tool)
        yield result


def _first_text(step: Fields, paths: tuple[tuple[int, ...], ...]) -> str:
    return next(filter(None, (step.text(*path) for path in paths)), "")


def _step_outcome(step: Fields, name: str, output: str) -> Outcome:
    if step.number(4) == _FAILED or 31 in step:
        return "failed"
    if (exit_code := step.number(28, 6)) is not None:
        return "failed" if exit_code else "ok"
    if step.number(4) != _DONE:
        return "unknown"
    return command_outcome(output) if name == "run_command" or 28 in step else "ok"


def _is_transcript(head: str) -> bool:
    first_line = head.partition("\n")[0]
    return first_line.startswith("{") and all(f'"{key}"' in first_line for key in ("step_index", "source", "type"))


def _read_transcript(path: str, external_id: str) -> ConversationBuilder:
    """Parse a transcript. If `external_id` is empty, take it from the file's name or derive it from the content."""
    builder, tool_calls = ConversationBuilder(path, _SOURCE, external_id or Path(path).name), ToolCalls()
    steps = list(builder.read_records(path))
    numbered = {step["step_index"]: step for step in steps if isinstance(step.get("step_index"), int)}
    pending_calls: list[tuple[str, str]] = []
    for index, step in sorted(numbered.items()):
        content = get_str(step, "content")
        if step.get("type") == "CHECKPOINT" and (objective := _OBJECTIVE.search(content)):
            builder.conversation.title = objective[1].strip()
        elif step.get("type") == "USER_INPUT" and (choice := _MODEL_CHOICE.search(content)):
            builder.conversation.model = choice[1]
        builder.conversation.messages += drop_blank(_transcript_messages(step, index, tool_calls, pending_calls))
    if any(step.get("source") != "SYSTEM" for step in steps):
        builder.expect_messages()
    if not external_id:
        first = "".join(message.key + message.text for message in builder.conversation.messages[:1])
        match = UUID.search(Path(path).name)
        builder.conversation.external_id = match[0] if match else conversation_id(_SOURCE, first)
    return builder


def _transcript_messages(
    step: Record, index: int, tool_calls: ToolCalls, pending_calls: list[tuple[str, str]]
) -> Iterator[Message]:
    """Yield a step's messages.

    The transcript doesn't pair results with calls, so `pending_calls` tracks the name and id of each call that has no
    result yet.
    """
    time, content, kind = parse_timestamp(step.get("created_at")), get_str(step, "content"), get_str(step, "type")
    key = _step_key(index, time)
    if step.get("source") == "SYSTEM":
        yield from _finished_task(content if kind == "SYSTEM_MESSAGE" else "", time, key)
    elif kind == "USER_INPUT":
        request = _REQUEST.search(content)
        prompt = request[1] if request and request[1] else _INJECTED.sub("", (request[2] or "") if request else content)
        said = Message("user", prompt.strip(), time, key)
        yield from remark(said, "\n\n".join(_PLAN_COMMENT.findall(content, 0, request.start() if request else 0)))
        yield said
    elif kind == "PLANNER_RESPONSE":
        yield Message("assistant", get_str(step, "thinking"), time, f"{key}:thinking", "thinking")
        yield Message("assistant", content, time, key)
        pending_calls.clear()
        for number, call in enumerate(get_dicts(step, "tool_calls")):
            pending_calls.append((get_str(call, "name"), f"{key}:{number}"))
            yield tool_calls.call(get_str(call, "name"), _transcript_arguments(call), f"{key}:{number}", time)
    elif step.get("source") == "MODEL":
        tool_names = _TOOLS_BY_RESULT_TYPE.get(kind, (kind.lower(),))
        same_tool = [pending for pending in pending_calls if pending[0] in tool_names]
        name, call_id = next(iter(same_tool or pending_calls), ("", key))
        pending_calls[:] = [pending for pending in pending_calls if pending[1] != call_id]
        yield tool_calls.result(content, call_id, time, _transcript_outcome(step, name or kind.lower(), content))


def _transcript_arguments(call: Record) -> Record:
    """Return a call's arguments. The shortened transcript encodes each of them as JSON a second time."""
    arguments = get_dict(call, "args")
    decoded = {name: parse_if_json(value) for name, value in arguments.items()}
    is_double_encoded = all(isinstance(value, str) for value in arguments.values()) and all(
        decoded[name] != value or value.startswith('"') for name, value in arguments.items()
    )
    return decoded if is_double_encoded else arguments


def _transcript_outcome(step: Record, name: str, content: str) -> Outcome:
    if step.get("status") != "DONE":
        return "failed" if step.get("status") == "ERROR" else "unknown"
    return command_outcome(content) if name == "run_command" else "ok"

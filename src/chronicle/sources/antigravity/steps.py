"""Antigravity's database. Its protobuf schema is not published; the numbers here are paths of fields."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from chronicle.model import Message, Outcome
from chronicle.sources.kit.builder import ConversationBuilder, with_text
from chronicle.sources.kit.discovery import folder_of_uri
from chronicle.sources.kit.protobuf import Fields
from chronicle.sources.kit.sqlite import columns, rows_before_damage, tables
from chronicle.sources.kit.tools import ToolCalls, outcome_in
from chronicle.text.dates import parse_timestamp

_PROMPT, _REPLY, _CHECKPOINT = 14, 15, 23
_NOISE = (90, 98, 101)
_DONE, _FAILED = 3, 7
# Any tool since 1.2; before it, a command (two ways), a file view, a search and an MCP call.
_OUTPUTS = ((140, 2, 1), (28, 21, 1), (28, 4), (14, 4), (13, 3), (47, 3))
_ERRORS = ((31, 3), (31, 2), (31, 1))
_ABOUT = "SELECT data FROM trajectory_metadata_blob WHERE id = 'main'"


def is_ours(database: sqlite3.Connection) -> bool:
    return {"idx", "step_type", "step_payload"} <= columns(database, "steps")


def parent(database: sqlite3.Connection) -> str:
    """The conversation that this one is a subagent of, if any. Raises LookupError if that is not written yet."""
    return Fields(database.execute(_ABOUT).fetchall()[0][0]).text(5)


def read(database: sqlite3.Connection, path: str, conversation: str) -> ConversationBuilder:
    """With no id given, the database is asked for it."""
    draft, present = ConversationBuilder(path, "antigravity", conversation or Path(path).stem), tables(database)
    if not present:  # Antigravity leaves such files where it deleted a conversation.
        return draft
    _describe(draft, database, present, named=bool(conversation))
    traffic, called, has_content = ToolCalls(), set[str](), False
    query = "SELECT idx, step_type, step_payload FROM steps ORDER BY idx"
    for index, kind, payload in rows_before_damage(database, query, (), draft.report):
        step = Fields(payload)
        if step.damaged:
            draft.report(f"step {index}: damaged")
        if kind == _CHECKPOINT:
            title = step.text(30, 10) or step.text(30, 4)
            draft.conversation.title = title.strip().partition("\n")[0] or draft.conversation.title
        if kind not in _NOISE:
            has_content = True
            draft.conversation.messages += with_text(_messages(step, index, kind or step.number(1), traffic, called))
    if has_content:
        draft.expect_messages()
    return draft


def step_key(index: object, time: float | None) -> str:
    """A rewind frees an index for another step, so the time is part of the key."""
    return f"{index}@{int(time or 0)}"


def _describe(draft: ConversationBuilder, database: sqlite3.Connection, present: set[str], named: bool) -> None:
    def first_column(table: str, query: str) -> list[object]:
        return [row[0] for row in rows_before_damage(database, query, (), draft.report)] if table in present else []

    conversation = draft.conversation
    for about in map(Fields, first_column("trajectory_metadata_blob", _ABOUT)):
        conversation.folder = folder_of_uri(about.text(1, 1) or about.text(7))
        conversation.branch = about.text(1, 4)
        conversation.started = parse_timestamp(about.number(2, 1))
    for used in map(Fields, first_column("gen_metadata", "SELECT data FROM gen_metadata ORDER BY idx DESC LIMIT 5")):
        conversation.model = conversation.model or used.text(1, 19) or used.text(1, 21)
    for own_id in [] if named else first_column("trajectory_meta", "SELECT cascade_id FROM trajectory_meta LIMIT 1"):
        conversation.external_id = str(own_id or conversation.external_id)


def _messages(step: Fields, index: object, kind: object, traffic: ToolCalls, called: set[str]) -> Iterator[Message]:
    time = parse_timestamp(step.number(5, 1, 1))
    key = step_key(index, time)
    if kind == _PROMPT:
        yield Message("user", step.text(19, 2) or "".join(step.texts(19, 3, 1)) or step.text(19, 1), time, key)
    elif kind == _REPLY:
        yield Message("assistant", step.text(20, 3), time, f"{key}:thinking", "thinking")
        yield Message("assistant", step.text(20, 1) or step.text(20, 8), time, key)
        for call in step.messages(20, 7):
            called.add(call.text(1))
            yield traffic.call(call.text(2), call.text(3), call.text(1), time)
    elif kind != _CHECKPOINT and (step.chunks(5, 4) or _first_text(step, _OUTPUTS)):
        call_id, name = step.text(5, 4, 1), step.text(5, 4, 2)
        if name and call_id not in called:
            yield traffic.call(name, step.text(5, 4, 3), call_id, time)
        output = "\n".join(filter(None, (_first_text(step, _OUTPUTS), step.text(28, 5), _first_text(step, _ERRORS))))
        yield traffic.result(output, call_id, time, _outcome(step, name, output))


def _first_text(step: Fields, paths: tuple[tuple[int, ...], ...]) -> str:
    return next(filter(None, (step.text(*path) for path in paths)), "")


def _outcome(step: Fields, name: str, output: str) -> Outcome:
    if step.number(4) == _FAILED or 31 in step:
        return "failed"
    if (exit_code := step.number(28, 6)) is not None:
        return "failed" if exit_code else "ok"
    if step.number(4) != _DONE:
        return "unknown"
    return command_outcome(output) if name == "run_command" or 28 in step else "ok"


def command_outcome(output: str) -> Outcome:
    """A command that fails is a step that is done, so only its output tells."""
    return "ok" if "The command completed successfully" in output[:300] else outcome_in(output)

"""Parses a Crush session. Its token columns describe only the latest request, so there is no usage to read."""

import re
import sqlite3
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from chronicle.model import Message, Outcome, ToolCall
from chronicle.sources.crush import list_sessions, query_sessions
from chronicle.sources.kit import jsonl, sqlite
from chronicle.sources.kit.builder import ConversationBuilder, drop_blank, parse_family
from chronicle.sources.kit.dialogue import answers, run_by_user
from chronicle.sources.kit.fields import Record, as_string, get_dict, get_dicts, get_str, listed
from chronicle.sources.kit.labels import split_at_labels
from chronicle.sources.kit.revision import own_title
from chronicle.sources.kit.source import ParseResults, SourceItem
from chronicle.sources.kit.tools import STEP_SEPARATOR, KeptToolCalls, attribute_to, interrupted_outcome, tool_of
from chronicle.text.dates import parse_timestamp

_SESSION_COLUMNS = ("title", "parent_session_id", "summary_message_id")
_MESSAGE_COLUMNS = ("id", "role", "parts", "model", "created_at", "is_summary_message")
_PART_TYPES = ("text", "reasoning", "tool_call", "tool_result", "shell_command", "binary", "image_url", "finish")
_OWN_PROMPTS = (
    "The previous session was interrupted because it got too long, the initial user request was:",
    "Analyze this codebase and create/update **",
)
_SKILL = re.compile(r"<loaded_skill>\s*<name>(.*?)</name>.*</loaded_skill>", re.DOTALL)
_REFUSALS = ("user denied permission", "permission denied", "user cancelled this question")
_HOOK_REFUSALS = ("Tool call blocked by hook.", "Turn halted by hook.")
_INTERRUPTIONS = ("Tool execution canceled by user", "Error: user cancelled assistant tool calling")
_LOST_RESULT = "There was an error while executing the tool"  # Of each open call, when the provider fails.
_BANNED = re.compile(r"^command is not allowed for security reasons: .*\nExit code 1\Z", re.MULTILINE)
_WORKING_FOLDER = re.compile(r"\n\n?<cwd>[^\n]*</cwd>")
_EXIT_CODE = re.compile(r"(?:\A|\n)Exit code -?\d+\Z")  # A command's own last line would end with a line break.
_LEFT_RUNNING = ("Background shell started with ID:", "Command is taking longer than expected")
_ANSWER_LINE = re.compile(
    r"^User (?:answered: |provided: |selected: (\[.*\])|skipped this question)|^Notes:$", re.MULTILINE
)


def detect(path: Path) -> list[SourceItem] | None:
    return sqlite.detect_database(path, _has_sessions, list_sessions)


def parse(item: SourceItem) -> ParseResults:
    project, *subagents = item.hints or ("",)
    family = replace(item, hints=tuple(subagents))
    return parse_family(family, query_sessions, partial(_read_session, item.path, project))


def _has_sessions(database: sqlite3.Connection) -> bool:
    """The app that Crush grew out of has the same tables, but no `provider`."""
    sessions, messages = (sqlite.list_columns(database, table) for table in ("sessions", "messages"))
    return {"parent_session_id", "prompt_tokens"} <= sessions and {"parts", "provider"} <= messages


def _read_session(path: str, project: str, database: sqlite3.Connection, session_id: str) -> ConversationBuilder:
    builder, reader = ConversationBuilder(path, "crush", session_id), _PartReader()
    conversation, has_unknown_parts = builder.conversation, False
    session = next(
        sqlite.select_records(database, "sessions", _SESSION_COLUMNS, builder.report, "WHERE id = ?", session_id), {}
    )
    clauses = "WHERE session_id = ? ORDER BY created_at, rowid"
    for row in sqlite.select_records(database, "messages", _MESSAGE_COLUMNS, builder.report, clauses, session_id):
        if row.get("id") == session.get("summary_message_id"):  # Early versions mark a summary only there.
            row["is_summary_message"] = True
        conversation.model = get_str(row, "model") or conversation.model
        parts = builder.parse_record(row.get("parts"), f"message {row.get('id')}", jsonl.ANYTHING)
        has_unknown_parts |= bool(parts) and not any(part.get("type") in _PART_TYPES for part in get_dicts(parts))
        for part in get_dicts(parts):
            conversation.messages += drop_blank(reader.read(get_str(part, "type"), get_dict(part, "data"), row))
    if has_unknown_parts:
        builder.expect_messages()
    conversation.title = own_title(get_str(session, "title"), conversation.messages)
    conversation.scripted = bool(session.get("parent_session_id"))  # A subagent, if its parent is gone.
    conversation.folder = project or reader.shell_folder
    return builder


class _PartReader:
    def __init__(self) -> None:
        self.shell_folder = ""  # Where the first command ran that named no folder of its own.
        self._calls = KeptToolCalls()
        self._running: dict[str, ToolCall] = {}  # Background commands, by the id of their shell.

    def read(self, kind: str, data: Record, row: Record) -> Iterator[Message]:
        key, time, text = get_str(row, "id"), parse_timestamp(row.get("created_at")), get_str(data, "text")
        match kind, row.get("role"):
            case "text", "user" if not text.startswith(_OWN_PROMPTS) and not data.get("hidden"):
                yield Message("user", _SKILL.sub(r"/\1", text), time, key)
            case "text", "assistant":
                yield Message("assistant", text, time, key, "summary" if row.get("is_summary_message") else "text")
            case "reasoning", _:
                yield Message("assistant", get_str(data, "thinking"), time, f"{key}:thinking", "thinking")
            case "tool_call", _:
                yield self._calls.call(get_str(data, "name"), data.get("input"), get_str(data, "id"), time)
            case "tool_result", _:
                yield from self._result(data, time)
            case "shell_command", _:
                output = get_str(data, "output")
                yield from run_by_user("bash", data.get("command"), output, data.get("exit_code"), key, time)
            case "binary", _ if path := get_str(data, "Path"):
                yield self._calls.call("read_attachment", {"path": path}, f"{key}:{path}", time)

    def _result(self, data: Record, time: float | None) -> Iterator[Message]:
        text = _WORKING_FOLDER.split(get_str(data, "content"))[0]  # Only a hook's context can follow it.
        message = self._calls.result(text, get_str(data, "tool_call_id"), time)
        tool, details = tool_of(message), jsonl.parse_embedded_dict(data.get("metadata"))
        tool.outcome = _error_outcome(tool, text) if data.get("is_error") else "ok"
        yield message
        if data.get("is_error"):
            return
        shell = get_str(details, "shell_id")
        if tool.command:
            self.shell_folder = self.shell_folder or ("" if tool.folder else get_str(details, "working_directory"))
            tool.outcome = _command_outcome(tool.command, text)
            if shell:
                self._running[shell] = tool
        elif tool.name == "job_output" and shell in self._running:
            job = self._running[shell]
            attribute_to(job, message, _command_outcome(job.command, text) if details.get("done") else "unknown")
        elif tool.name == "question":
            questions = get_dicts(jsonl.parse_if_json(self._calls.arguments(tool.call_id).get("questions")))
            yield from answers(message, _answers(questions, text))


def _error_outcome(tool: ToolCall, text: str) -> Outcome:
    if text.lower() in _REFUSALS or text.startswith(_HOOK_REFUSALS):
        return "declined"
    if text == _LOST_RESULT and tool.command:
        return "unknown"
    return interrupted_outcome(tool) if text in _INTERRUPTIONS else "failed"


def _command_outcome(command: str, output: str) -> Outcome:
    if output.startswith(_LEFT_RUNNING) or output.endswith("Command was aborted before completion"):
        return "unknown"
    if _BANNED.search(output):
        return "unknown" if STEP_SEPARATOR.search(command) else "declined"  # Its other steps may have run.
    return "failed" if _EXIT_CODE.search(output) else "ok"


def _answers(questions: list[Record], listing: str) -> Iterator[tuple[str, str]]:
    labels = [f"Q{number}: {get_str(question, 'question')}\n" for number, question in enumerate(questions, 1)]
    for question, reply in zip(questions, split_at_labels(listing, labels), strict=True):
        choices = get_dicts(question, "choices") or get_dicts(question, "options")
        names = {get_str(choice, "id"): get_str(choice, "label") for choice in choices}
        yield get_str(question, "question"), _ANSWER_LINE.sub(partial(_chosen_labels, names), reply)


def _chosen_labels(names: dict[str, str], line: re.Match[str]) -> str:
    chosen = map(as_string, listed(jsonl.try_parse(line[1] or "[]")))
    return ", ".join(names.get(choice) or choice for choice in chosen)

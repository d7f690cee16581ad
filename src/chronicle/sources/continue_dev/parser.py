"""Parses a Continue session, which is one JSON file. Its messages have no times."""

from collections.abc import Iterator
from pathlib import Path

from chronicle.model import Conversation, Message, Outcome, ToolCall
from chronicle.sources.continue_dev import INDEX_FILE, early_cli
from chronicle.sources.continue_dev.revision import upgrade as upgrade
from chronicle.sources.kit.builder import finish
from chronicle.sources.kit.discovery import path_from_uri
from chronicle.sources.kit.fields import Record, dig, get_dicts, get_str, last_str
from chronicle.sources.kit.jsonl import load_objects, peek_objects, read_side_file
from chronicle.sources.kit.source import ParseResults, SourceItem, file_item
from chronicle.sources.kit.tools import ToolCalls, stated_outcome
from chronicle.text.dates import parse_timestamp


def detect(path: Path) -> list[SourceItem] | None:
    first = next(iter(peek_objects(path, '"workspaceDirectory"', '"contextItems"', '"chatHistory"')), {})
    if early_cli.is_session(first):
        return [file_item(path)]
    if first.keys() >= {"sessionId", "history", "workspaceDirectory"} or any(
        map(_is_history_entry, get_dicts(first, "history"))
    ):
        return [file_item(path)]
    return [] if "sessionId" in first and "dateCreated" in first else None


def parse(item: SourceItem) -> ParseResults:
    records, problems = load_objects(item.path)
    session = records[0] if len(records) == 1 else {}
    path, saved = Path(item.path), None
    if "chatHistory" in session and "history" not in session:
        session, saved = early_cli.as_current_session(session, path), parse_timestamp(session.get("timestamp"))
    session_id, history = get_str(session, "sessionId") or path.stem, get_dicts(session, "history")
    index = get_dicts(read_side_file(path.with_name(INDEX_FILE)))
    index_entry = next((entry for entry in index if entry.get("sessionId") == session_id), {})
    created = parse_timestamp(index_entry.get("dateCreated"))
    prompt_logs = [log for entry in history for log in get_dicts(entry, "promptLogs")]
    conversation = Conversation(
        source="continue",
        external_id=session_id,
        messages=list(_history_messages(history)),
        title=get_str(session, "title"),
        folder=path_from_uri(get_str(session, "workspaceDirectory")),
        model=get_str(session, "chatModelTitle") or last_str(prompt_logs, "modelTitle"),
        started=created or saved or item.modified,
        ended=saved or max(item.modified, created or 0),
    )
    upgrade(conversation)
    is_unused = isinstance(session.get("history"), list) and all(_role(entry) == "system" for entry in history)
    return finish(item.path, conversation, problems, expect_messages=bool(records) and not is_unused)


def _is_history_entry(record: Record) -> bool:
    return record.keys() >= {"message", "contextItems"}


def _history_messages(history: list[Record]) -> Iterator[Message]:
    tool_calls = ToolCalls()
    answered_ids = {get_str(entry, "message", "toolCallId") for entry in history if _role(entry) == "tool"}
    for entry in history:
        role, text, summary = _role(entry), _text(entry), get_str(entry, "conversationSummary")
        if summary.strip() == text.strip():
            text = ""
        yield Message("assistant", get_str(entry, "reasoning", "text"), kind="thinking")
        if role == "user":
            yield Message("user", text)
            yield from _attachment_messages(entry)
        elif role in ("assistant", "thinking"):
            yield Message("assistant", text, kind="text" if role == "assistant" else "thinking")
            yield from _tool_messages(entry, tool_calls, answered_ids)
        elif role == "tool":
            yield tool_calls.result(text, get_str(entry, "message", "toolCallId"))
        yield Message("assistant", summary, kind="summary")


def _role(entry: Record) -> str:
    return get_str(entry, "message", "role").lower()


def _text(entry: Record) -> str:
    content = dig(entry, "message", "content")
    return get_str(content) or "\n".join(filter(None, (get_str(part, "text") for part in get_dicts(content))))


def _attachment_messages(entry: Record) -> Iterator[Message]:
    for attached in get_dicts(entry, "contextItems"):
        if content := get_str(attached, "content"):
            path = path_from_uri(get_str(attached, "uri", "value")) if dig(attached, "uri", "type") == "file" else ""
            name = get_str(attached, "description") or get_str(attached, "name")
            tool = ToolCall("attachment", outcome="ok", reads=(path,) if path else ())
            yield Message("tool", f"{name}\n{content}", kind="tool_result", tool=tool)


def _tool_messages(entry: Record, tool_calls: ToolCalls, answered_ids: set[str]) -> Iterator[Message]:
    state_list = get_dicts(entry, "toolCallStates") or get_dicts([entry.get("toolCallState")])
    states = {get_str(state, "toolCallId"): state for state in state_list}
    for call in get_dicts(entry, "message", "toolCalls") or get_dicts([state.get("toolCall") for state in state_list]):
        call_id = get_str(call, "id")
        state = states.get(call_id, {})
        arguments = state.get("parsedArgs") or dig(call, "function", "arguments")
        message = tool_calls.call(get_str(call, "function", "name"), arguments, call_id)
        yield message
        output = "\n".join(get_str(block, "content") for block in get_dicts(state, "output"))
        result = tool_calls.result(
            output, call_id, outcome=_outcome(state, is_command=bool(message.tool and message.tool.command))
        )
        if output and call_id not in answered_ids:
            yield result


def _outcome(state: Record, *, is_command: bool) -> Outcome:
    if state.get("status") == "canceled":  # The status of a call that was rejected, or dropped before it ran.
        return "declined"
    if state.get("status") != "done":
        return "failed" if state.get("status") == "errored" else "unknown"
    # A failed command is `done` too. Only the status line beside its output shows that it failed.
    status = " ".join(get_str(block, "status") for block in get_dicts(state, "output"))
    if not is_command or status.startswith("Command completed"):
        return "ok"
    return "failed" if status.startswith("Command failed") else stated_outcome(status)

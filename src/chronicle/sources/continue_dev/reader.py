"""A Continue session. Its messages have no times."""

from collections.abc import Iterator
from pathlib import Path

from chronicle.model import Conversation, Message, Outcome, ToolCall
from chronicle.sources.continue_dev import INDEX_FILE
from chronicle.sources.kit.discovery import folder_of_uri
from chronicle.sources.kit.fields import Record, dig, finish, latest, load, objects, opening, side_file, string
from chronicle.sources.kit.source import ParseResults, SourceItem, file_item
from chronicle.sources.kit.tools import ToolCalls, outcome_in
from chronicle.text.dates import parse_timestamp

_PLACEHOLDER_TITLES = ("New Session", "Untitled Session")


def claim(path: Path) -> list[SourceItem] | None:
    first = next(iter(opening(path, '"workspaceDirectory"', '"contextItems"')), {})
    if first.keys() >= {"sessionId", "history", "workspaceDirectory"} or any(map(_is_item, objects(first, "history"))):
        return [file_item(path)]
    return [] if "sessionId" in first and "dateCreated" in first else None


def _is_item(record: Record) -> bool:
    return record.keys() >= {"message", "contextItems"}


def read(unit: SourceItem) -> ParseResults:
    records, problems = load(unit.path)
    session = records[0] if len(records) == 1 else {}
    path, history = Path(unit.path), objects(session, "history")
    session_id, title = string(session, "sessionId") or path.stem, string(session, "title")
    index = objects(side_file(path.with_name(INDEX_FILE)))
    created = next(
        (parse_timestamp(each.get("dateCreated")) for each in index if each.get("sessionId") == session_id), None
    )
    prompt_logs = [log for item in history for log in objects(item, "promptLogs")]
    conversation = Conversation(
        source="continue",
        external_id=session_id,
        messages=list(_messages(history)),
        title="" if title in _PLACEHOLDER_TITLES else title,
        folder=folder_of_uri(string(session, "workspaceDirectory")),
        model=string(session, "chatModelTitle") or latest(prompt_logs, "modelTitle"),
        started=created or unit.modified,
        ended=max(unit.modified, created or 0),
    )
    only_rules = isinstance(session.get("history"), list) and all(_role(item) == "system" for item in history)
    return finish(unit.path, conversation, problems, expected=bool(records) and not only_rules)


def _messages(history: list[Record]) -> Iterator[Message]:
    traffic = ToolCalls()
    answered = {string(item, "message", "toolCallId") for item in history if _role(item) == "tool"}
    for item in history:
        role, text, summary = _role(item), _text(item), string(item, "conversationSummary")
        if summary.strip() == text.strip():
            text = ""
        yield Message("assistant", string(item, "reasoning", "text"), kind="thinking")
        if role == "user":
            yield Message("user", text)
            yield from _attachments(item)
        elif role in ("assistant", "thinking"):
            yield Message("assistant", text, kind="text" if role == "assistant" else "thinking")
            yield from _calls(item, traffic, answered)
        elif role == "tool":
            yield traffic.result(text, string(item, "message", "toolCallId"))
        yield Message("assistant", summary, kind="summary")


def _role(item: Record) -> str:
    return string(item, "message", "role").lower()


def _text(item: Record) -> str:
    content = dig(item, "message", "content")
    return string(content) or "\n".join(filter(None, (string(part, "text") for part in objects(content))))


def _attachments(item: Record) -> Iterator[Message]:
    for attached in objects(item, "contextItems"):
        if content := string(attached, "content"):
            path = folder_of_uri(string(attached, "uri", "value")) if dig(attached, "uri", "type") == "file" else ""
            name = string(attached, "description") or string(attached, "name")
            tool = ToolCall("attachment", outcome="ok", reads=(path,) if path else ())
            yield Message("tool", f"{name}\n{content}", kind="tool_result", tool=tool)


def _calls(item: Record, traffic: ToolCalls, answered: set[str]) -> Iterator[Message]:
    known = objects(item, "toolCallStates") or objects([item.get("toolCallState")])
    states = {string(state, "toolCallId"): state for state in known}
    for call in objects(item, "message", "toolCalls") or objects([state.get("toolCall") for state in known]):
        call_id = string(call, "id")
        state = states.get(call_id, {})
        arguments = state.get("parsedArgs") or dig(call, "function", "arguments")
        message = traffic.call(string(call, "function", "name"), arguments, call_id)
        yield message
        output = "\n".join(string(each, "content") for each in objects(state, "output"))
        result = traffic.result(
            output, call_id, outcome=_outcome(state, ran=bool(message.tool and message.tool.command))
        )
        if output and call_id not in answered:
            yield result


def _outcome(state: Record, *, ran: bool) -> Outcome:
    if state.get("status") != "done":
        return "failed" if state.get("status") in ("errored", "canceled") else "unknown"
    # A command that exits with an error is `done` too. Only a line of status beside its output tells.
    status = " ".join(string(each, "status") for each in objects(state, "output"))
    if not ran or status.startswith("Command completed"):
        return "ok"
    return "failed" if status.startswith("Command failed") else outcome_in(status)

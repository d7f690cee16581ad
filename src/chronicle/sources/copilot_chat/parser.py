"""Parses a Copilot Chat session: a stored or exported JSON document, or a log of changes to one."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from chronicle.model import Conversation, Message, Outcome, ToolCall
from chronicle.sources.kit.builder import finish
from chronicle.sources.kit.discovery import path_from_uri
from chronicle.sources.kit.fields import Record, dig, get_dicts, get_str, last_str, newest_time
from chronicle.sources.kit.jsonl import load_objects, parse_embedded_dict, peek_objects, read_side_file
from chronicle.sources.kit.source import ParseResults, SourceItem, file_item
from chronicle.sources.kit.tools import ToolCalls, stated_outcome
from chronicle.text.dates import parse_timestamp

_WHOLE, _SET, _PUSH, _DELETE = range(4)  # The kinds of change in a log.
_INVOCATION = "toolInvocationSerialized"
_EDIT_KINDS = ("textEditGroup", "notebookEditGroup", "codeblockUri")
_DENIED, _SKIPPED = 0, 5  # Values of `isConfirmed.type`.
_EDIT_MARK = "\0"
# An edit is shown inside its own code fence, which would be empty without it.
_SHOWN_EDIT = re.compile(r"\n*(`{3,})\w*\s*\0[\s\0]*\1\n*|\0+")
# Parts name a tool by its id in the editor, whereas the metadata uses the name that the model knows.
_MODEL_TOOL_NAMES = {
    "replacestring": "replacestringinfile",
    "multireplacestring": "multireplacestringinfile",
    "insertedit": "inserteditintofile",
    "findtextinfiles": "grepsearch",
    "findfiles": "filesearch",
    "listdirectory": "listdir",
    "searchcodebase": "semanticsearch",
}


def detect(path: Path) -> list[SourceItem] | None:
    records = peek_objects(path, '"responderUsername"', '"requests"')
    if any(_is_session(record.get("v") if record.get("kind") == 0 else record) for record in records):
        return [file_item(path)]
    return [] if path.name == "workspace.json" and path.with_name("chatSessions").is_dir() else None


def parse(item: SourceItem) -> ParseResults:
    records, problems = load_objects(item.path)
    is_whole = len(records) == 1 and "kind" not in records[0]
    session, rewound = (records[0], []) if is_whole else _replay(records)
    requests = get_dicts(session, "requests")
    messages = [message for request in requests for message in _request_messages(request)]
    conversation = Conversation(
        source="copilot-chat",
        external_id=get_str(session, "sessionId") or _derive_id(Path(item.path), requests, messages),
        messages=messages,
        title=get_str(session, "customTitle") or get_str(session, "computedTitle"),
        folder=path_from_uri(get_str(session, "workingDirectory")) or _workspace_folder(Path(item.path)),
        model=last_str(requests, "modelId").removeprefix("copilot/"),
        started=parse_timestamp(session.get("creationDate")),
        ended=parse_timestamp(session.get("lastMessageDate")),
        snapshot_time=newest_time([*requests, *rewound], "timestamp"),
        rewound=bool(rewound),
    )
    return finish(item.path, conversation, problems, expect_messages=bool(records) and session.get("requests") != [])


def _is_session(value: object) -> bool:
    has_marker = dig(value, "responderUsername") is not None or (dig(value, "sessionId") and dig(value, "creationDate"))
    return bool(has_marker) and isinstance(dig(value, "requests"), list)


def _request_messages(request: Record) -> Iterator[Message]:
    key, asked_at = get_str(request, "requestId"), parse_timestamp(request.get("timestamp"))
    if not request.get("isSystemInitiated"):
        yield Message("user", get_str(request, "message", "text") or get_str(request, "message"), asked_at, key)
    reply = _reply_messages(request)
    for number, message in enumerate(reply):
        message.time, message.key = asked_at, message.key or (key and f"{key}:{number}")
    # Only the end of a reply has a time. Use it, or a long agent run would look like a pause before the next prompt.
    if dialogue := [message for message in reply if message.is_dialogue]:
        dialogue[-1].time = parse_timestamp(dig(request, "modelState", "completedAt")) or asked_at
    yield from reply


def _derive_id(path: Path, requests: list[Record], messages: list[Message]) -> str:
    """Return an id for a session that has none, such as an export."""
    if path.parent.name.lower().endswith("chatsessions"):
        return path.stem
    first = get_str(requests[0], "requestId") if requests else ""
    return first or hashlib.sha256("\0".join(message.text for message in messages[:2]).encode()).hexdigest()[:32]


def _workspace_folder(path: Path) -> str:
    workspace = read_side_file(path.parent.parent / "workspace.json")
    if folder := get_str(workspace, "folder"):
        return path_from_uri(folder)
    # A multi-root workspace names only its `.code-workspace` file, which is usually in or above its folders.
    parent, _, name = get_str(workspace, "workspace").rpartition("/")
    return path_from_uri(parent) if name.endswith(".code-workspace") else ""


def _replay(log: list[Record]) -> tuple[Record, list[Record]]:
    """Apply a log of changes. Return the resulting session, and the requests that the user undid."""
    session: Record = {}
    rewound: list[Record] = []
    for change in log:
        if change.get("kind") == _WHOLE and isinstance(change.get("v"), dict):
            session = change["v"]
            continue
        # A change fails to apply only after a lost line, and that has been reported already.
        with suppress(LookupError, TypeError, AttributeError, ValueError):
            if change["k"] == ["requests"] and change.get("i") is not None:
                rewound += get_dicts(session, "requests")[change["i"] :]
            _apply_change(session, change)
    return session, rewound


def _apply_change(session: Record, change: Record) -> None:
    *keys, last = change["k"]
    container: Any = session
    for key in keys:
        if isinstance(container, list) and key == len(container):
            container.append({})  # A placeholder for a lost request, so that later ones keep their indexes.
        container = container[key]
    if change["kind"] == _SET:
        container[last] = change.get("v")
    elif change["kind"] == _PUSH:
        items = (container.get(last) if isinstance(container, dict) else container[last]) or []
        if change.get("i") is not None:
            del items[change["i"] :]
        items.extend(change.get("v") or [])
        container[last] = items
    elif change["kind"] == _DELETE:
        container[last] = None


def _reply_messages(request: Record) -> list[Message]:
    """Return the reply to a request. Its parts give the text and the order, and its metadata the full tool calls."""
    metadata = dig(request, "result", "metadata")
    reply = _ReplyBuilder(metadata)
    response = request.get("response")
    parts = get_dicts(response if isinstance(response, list) else [response])
    # A call may be stored again as it progresses. Use the last copy, in the position of the first.
    for part in {_invocation_id(part) or number: part for number, part in enumerate(parts)}.values():
        reply.add(part)
    messages = reply.finish()
    if not any(message.is_dialogue for message in messages):
        rounds = (get_str(tool_round, "response") for tool_round in get_dicts(metadata, "toolCallRounds"))
        messages += [Message("assistant", text) for text in rounds if text.strip()]
    if summary := get_str(metadata, "summary", "text"):
        messages.append(Message("assistant", summary, kind="summary"))
    return messages


class _ReplyBuilder:
    """Collects a reply's parts into messages, and matches each tool call with its fuller copy in the metadata."""

    def __init__(self, metadata: object) -> None:
        self._tool_calls = ToolCalls()
        self._messages: list[Message] = []
        self._text_pieces: list[str] = []
        self._edits: list[Record] = []
        rounds = get_dicts(metadata, "toolCallRounds")
        self._results = dig(metadata, "toolCallResults")
        self._unmatched_calls = [call for tool_round in rounds for call in get_dicts(tool_round, "toolCalls")]

    def add(self, part: Record) -> None:
        kind = get_str(part, "kind")
        if not kind:
            self._text_pieces.append(get_str(part, "value"))
        elif kind in ("markdownContent", "markdownVuln"):
            self._text_pieces.append(get_str(part, "content", "value"))
        elif kind == "inlineReference":
            self._text_pieces.append(_reference_name(part))
        elif kind == "thinking" and (thought := _flatten_text(part.get("value")).strip()):
            self._flush_text()
            self._messages.append(Message("assistant", thought, kind="thinking"))
        elif kind == _INVOCATION:
            self._flush_text()
            self._add_call(part, self._pop_matching_call(part))
        elif kind in _EDIT_KINDS:
            self._edits.append(part)
            self._text_pieces.append("" if kind == "codeblockUri" else _EDIT_MARK)

    def finish(self) -> list[Message]:
        self._flush_text()
        for call in self._unmatched_calls:
            self._add_call({}, call)
        written = {path for message in self._messages if message.tool for path in message.tool.writes}
        changes: dict[str, list[str]] = {}
        for edit in self._edits:
            changes.setdefault(_uri_path(edit.get("uri")), []).append(_flatten_text(edit.get("edits")))
        for path, texts in changes.items():
            if path and path.casefold() not in map(str.casefold, written):
                arguments = {"path": path, "content": "\n".join(filter(None, texts))}
                self._messages.append(self._tool_calls.call("edit", arguments))
        return self._messages

    def _flush_text(self) -> None:
        text = _SHOWN_EDIT.sub("\n\n", "".join(self._text_pieces)).strip()
        self._text_pieces.clear()
        if text:
            self._messages.append(Message("assistant", text))

    def _pop_matching_call(self, part: Record) -> Record:
        """Remove and return the metadata's copy of a call. Their ids seldom agree, so also match by command or tool."""
        if _is_delegated(part):
            return {}
        call_id, tool = get_str(part, "toolCallId"), _normalize_tool_name(get_str(part, "toolId"))
        same_id = [
            call
            for call in self._unmatched_calls
            if call_id and get_str(call, "id").partition("__vscode")[0] == call_id
        ]
        same_tool = [call for call in self._unmatched_calls if _normalize_tool_name(get_str(call, "name")) == tool]
        command = _shown_command(part)
        same_command = [
            call
            for call in same_tool
            if command and parse_embedded_dict(get_str(call, "arguments")).get("command") == command
        ]
        for call in same_id or same_command or same_tool:
            self._unmatched_calls.remove(call)
            return call
        return {}

    def _add_call(self, part: Record, call: Record) -> None:
        name = get_str(call, "name") or get_str(part, "toolId")
        call_id = get_str(part, "toolCallId") or get_str(call, "id")
        message = self._tool_calls.call(name, _arguments(part, call), call_id)
        assert message.tool
        message.tool.folder = _uri_path(dig(part, "toolSpecificData", "cwd"))
        output = _flatten_text(dig(self._results, get_str(call, "id"), "content")) or _shown_output(part)
        result = self._tool_calls.result(output, call_id, outcome=_outcome(part, output, message.tool))
        for added in (message, result) if output else (message,):
            added.aside = "subagent" if _is_delegated(part) else None
            self._messages.append(added)


def _invocation_id(part: Record) -> str:
    return get_str(part, "toolCallId") if part.get("kind") == _INVOCATION else ""


def _is_delegated(part: Record) -> bool:
    return bool(part.get("subAgentInvocationId") or part.get("fromSubAgent"))


def _normalize_tool_name(tool: str) -> str:
    name = tool.removeprefix("copilot_").removeprefix("vscode_").replace("_", "").lower()
    return _MODEL_TOOL_NAMES.get(name, name)


def _shown_command(part: Record) -> str:
    details = part.get("toolSpecificData")
    return get_str(details, "commandLine", "original") or get_str(details, "command")


def _arguments(part: Record, call: Record) -> object:
    if edited := get_str(part, "toolSpecificData", "commandLine", "userEdited"):
        return {"command": edited}
    if arguments := call.get("arguments") or dig(part, "resultDetails", "input"):
        return arguments
    if command := _shown_command(part):
        return {"command": command}
    shown = part.get("invocationMessage")
    links = dig(shown, "uris")
    paths = list(map(_uri_path, links.values())) if isinstance(links, dict) else []
    return {"paths": paths} if paths else get_str(shown, "value") or get_str(shown)


def _shown_output(part: Record) -> str:
    details = part.get("toolSpecificData")
    text = get_str(details, "terminalCommandOutput", "text") or get_str(details, "result")
    return text or _flatten_text(dig(part, "resultDetails", "output")) or get_str(part, "resultError")


def _outcome(part: Record, output: str, tool: ToolCall) -> Outcome:
    exit_code = dig(part, "toolSpecificData", "terminalCommandState", "exitCode")
    if isinstance(exit_code, int):
        return "failed" if exit_code else "ok"
    refused = part.get("isConfirmed") is False or dig(part, "isConfirmed", "type") in (_DENIED, _SKIPPED)
    has_error = part.get("resultError") or dig(part, "resultDetails", "isError")
    if refused or has_error or output.startswith("ERROR while calling tool"):
        return "failed"
    if tool.command:
        return stated_outcome(output)
    return "ok" if output or part.get("isComplete") else "unknown"


def _flatten_text(value: object) -> str:
    """Return the text of a string, a list, or a tree whose `text` leaves may be pieces of one line."""
    pieces: list[str] = []
    pending = [value]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            pieces.append(node)
        elif isinstance(node, list):
            pending += reversed(node)
        elif isinstance(node, dict) and (node.get("isText") or not get_str(node, "mimeType")):
            if node.get("lineBreakBefore") is not False and pieces and not pieces[-1].endswith("\n"):
                pieces.append("\n")
            pending += [node.get(key) for key in ("children", "node", "value", "text")]
    return "".join(pieces)


def _reference_name(part: Record) -> str:
    target = part.get("inlineReference")
    path = get_str(target, "path") or get_str(target, "uri", "path")
    return get_str(part, "name") or get_str(target, "name") or path.rstrip("/").rpartition("/")[2]


def _uri_path(uri: object) -> str:
    path = get_str(uri, "path")
    return path_from_uri(f"file://{quote(path)}") if path.startswith("/") else path

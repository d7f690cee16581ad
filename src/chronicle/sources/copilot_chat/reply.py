"""Parses the reply to one request of a Copilot Chat session."""

import re
from urllib.parse import quote

from chronicle.model import EXTRACT_SEPARATOR, Message, Outcome, ToolCall
from chronicle.sources.copilot_chat.revision import QUESTION_TOOLS, format_answer
from chronicle.sources.kit.dialogue import answers, remark
from chronicle.sources.kit.discovery import path_from_uri
from chronicle.sources.kit.fields import Record, dig, get_dicts, get_str, listed
from chronicle.sources.kit.jsonl import parse_embedded_dict
from chronicle.sources.kit.tools import ToolCalls, stated_outcome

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


def is_extract(message: Message) -> bool:
    return EXTRACT_SEPARATOR in message.key


def reply_messages(request: Record) -> list[Message]:
    """Return the reply to a request. Its parts give the text and the order, and its metadata the full tool calls."""
    metadata = dig(request, "result", "metadata")
    reply = _ReplyBuilder(metadata, get_str(request, "requestId"))
    response = request.get("response")
    parts = get_dicts(response if isinstance(response, list) else [response])
    # A call may be stored again as it progresses. Use the last copy, in the position of the first.
    for part in {_invocation_id(part) or number: part for number, part in enumerate(parts)}.values():
        reply.add(part)
    messages = reply.finish()
    if not any(message.is_dialogue and not is_extract(message) for message in messages):
        rounds = (get_str(tool_round, "response") for tool_round in get_dicts(metadata, "toolCallRounds"))
        messages += [Message("assistant", text) for text in rounds if text.strip()]
    if summary := get_str(metadata, "summary", "text"):
        messages.append(Message("assistant", summary, kind="summary"))
    return messages


class _ReplyBuilder:
    """Collects a reply's parts into messages, and matches each tool call with its fuller copy in the metadata."""

    def __init__(self, metadata: object, request_id: str) -> None:
        self._request_id = request_id
        self._form_count = 0
        self._form_messages: list[Message] = []  # They follow the text that is still being collected.
        self._tool_calls = ToolCalls()
        self._messages: list[Message] = []
        self._text_pieces: list[str] = []
        self._edits: list[Record] = []
        rounds = get_dicts(metadata, "toolCallRounds")
        self._results = dig(metadata, "toolCallResults")
        self._unmatched_calls = [call for tool_round in rounds for call in get_dicts(tool_round, "toolCalls")]
        # The last pass takes the answers from these results, which a stored conversation has too.
        self._has_answers = any(
            call.get("name") in QUESTION_TOOLS and dig(self._results, get_str(call, "id"))
            for call in self._unmatched_calls
        )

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
        elif kind == "planReview" or (kind == "questionCarousel" and not self._has_answers):
            self._form_count += 1
            self._form_messages += _form_messages(part, f"{self._request_id}:form{self._form_count}")
            if not "".join(self._text_pieces).strip():  # Splitting a text would change the keys of later messages.
                self._flush_text()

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
        self._messages += self._form_messages
        self._form_messages.clear()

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


def _form_messages(part: Record, key: str) -> list[Message]:
    """Return what the user entered in a form of questions, or in the review of a plan."""
    form = Message("assistant", "", key=key)
    if part["kind"] == "questionCarousel":
        questions = [] if part.get("autoReply") else get_dicts(part, "questions")
        return answers(form, (_form_answer(question, part.get("data")) for question in questions))
    outcome: Outcome = "declined" if dig(part, "data", "rejected") else "ok" if part.get("data") else "unknown"
    tool, text = ToolCall("planReview", key, outcome), f"plan: {get_str(part, 'content')}"
    plan = Message("assistant", text, None, f"{key}{EXTRACT_SEPARATOR}plan", "tool_call", tool=tool)
    return [plan, *remark(form, get_str(part, "data", "feedback"))]


def _form_answer(question: Record, given: object) -> tuple[str, str]:
    answer = dig(given, get_str(question, "id"))
    labels = {get_str(option, "value"): get_str(option, "label") for option in get_dicts(question, "options")}
    values = [answer, dig(answer, "selectedValue"), *listed(dig(answer, "selectedValues"))]
    chosen: list[object] = [labels.get(value) or value for value in values if isinstance(value, str) and value]
    text = get_str(question, "message", "value") or get_str(question, "message") or get_str(question, "title")
    return text, format_answer(chosen, get_str(answer, "freeformValue"))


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
    if part.get("isConfirmed") is False or dig(part, "isConfirmed", "type") in (_DENIED, _SKIPPED):
        return "declined"
    exit_code = dig(part, "toolSpecificData", "terminalCommandState", "exitCode")
    if isinstance(exit_code, int):
        return "failed" if exit_code else "ok"
    has_error = part.get("resultError") or dig(part, "resultDetails", "isError")
    if has_error or output.startswith("ERROR while calling tool"):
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

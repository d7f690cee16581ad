"""The reply to one request. Its parts say what was shown and in which order; its metadata has the tool calls whole."""

import re
from urllib.parse import quote

from chronicle.model import Message, Outcome, ToolCall
from chronicle.sources.kit.discovery import folder_of_uri
from chronicle.sources.kit.fields import Record, dig, embedded, objects, string
from chronicle.sources.kit.tools import ToolCalls, outcome_in

_INVOCATION = "toolInvocationSerialized"
_EDITS = ("textEditGroup", "notebookEditGroup", "codeblockUri")
_DENIED, _SKIPPED = 0, 5  # Values of `isConfirmed.type`.
_EDIT_MARK = "\0"
# An edit is shown inside a code fence of its own, which would be left empty.
_SHOWN_EDIT = re.compile(r"\n*(`{3,})\w*\s*\0[\s\0]*\1\n*|\0+")
# Parts name a tool by its id in the editor, and metadata by the name that the model knows.
_MODEL_NAMES = {
    "replacestring": "replacestringinfile",
    "multireplacestring": "multireplacestringinfile",
    "insertedit": "inserteditintofile",
    "findtextinfiles": "grepsearch",
    "findfiles": "filesearch",
    "listdirectory": "listdir",
    "searchcodebase": "semanticsearch",
}


def reply_to(request: Record) -> list[Message]:
    metadata = dig(request, "result", "metadata")
    reply = _Reply(metadata)
    response = request.get("response")
    parts = objects(response if isinstance(response, list) else [response])
    # A call may be stored again as it proceeds: the last copy counts, in the place of the first.
    for part in {_invocation_id(part) or number: part for number, part in enumerate(parts)}.values():
        reply.add(part)
    messages = reply.finished()
    if not any(message.is_dialogue for message in messages):
        rounds = (string(each, "response") for each in objects(metadata, "toolCallRounds"))
        messages += [Message("assistant", text) for text in rounds if text.strip()]
    if summary := string(metadata, "summary", "text"):
        messages.append(Message("assistant", summary, kind="summary"))
    return messages


class _Reply:
    def __init__(self, metadata: object) -> None:
        self._traffic = ToolCalls()
        self._messages: list[Message] = []
        self._words: list[str] = []
        self._edits: list[Record] = []
        self._results = dig(metadata, "toolCallResults")
        self._unshown = [call for each in objects(metadata, "toolCallRounds") for call in objects(each, "toolCalls")]

    def add(self, part: Record) -> None:
        kind = string(part, "kind")
        if not kind:
            self._words.append(string(part, "value"))
        elif kind in ("markdownContent", "markdownVuln"):
            self._words.append(string(part, "content", "value"))
        elif kind == "inlineReference":
            self._words.append(_reference_name(part))
        elif kind == "thinking" and (thought := _joined(part.get("value")).strip()):
            self._end_paragraph()
            self._messages.append(Message("assistant", thought, kind="thinking"))
        elif kind == _INVOCATION:
            self._end_paragraph()
            self._add_call(part, self._take_call(part))
        elif kind in _EDITS:
            self._edits.append(part)
            self._words.append("" if kind == "codeblockUri" else _EDIT_MARK)

    def finished(self) -> list[Message]:
        self._end_paragraph()
        for call in self._unshown:
            self._add_call({}, call)
        written = {path for message in self._messages if message.tool for path in message.tool.writes}
        changes: dict[str, list[str]] = {}
        for edit in self._edits:
            changes.setdefault(_path_of(edit.get("uri")), []).append(_joined(edit.get("edits")))
        for path, texts in changes.items():
            if path and path.casefold() not in map(str.casefold, written):
                self._messages.append(
                    self._traffic.call("edit", {"path": path, "content": "\n".join(filter(None, texts))})
                )
        return self._messages

    def _end_paragraph(self) -> None:
        text = _SHOWN_EDIT.sub("\n\n", "".join(self._words)).strip()
        self._words.clear()
        if text:
            self._messages.append(Message("assistant", text))

    def _take_call(self, part: Record) -> Record:
        """The metadata's copy of a call. Their ids seldom agree, so the first of the same tool will do."""
        if _is_delegated(part):
            return {}
        call_id, tool = string(part, "toolCallId"), _plain_name(string(part, "toolId"))
        same_id = [call for call in self._unshown if call_id and string(call, "id").partition("__vscode")[0] == call_id]
        same_tool = [call for call in self._unshown if _plain_name(string(call, "name")) == tool]
        command = _command_of(part)
        same_command = [
            each for each in same_tool if command and embedded(string(each, "arguments")).get("command") == command
        ]
        for call in same_id or same_command or same_tool:
            self._unshown.remove(call)
            return call
        return {}

    def _add_call(self, part: Record, call: Record) -> None:
        name = string(call, "name") or string(part, "toolId")
        call_id = string(part, "toolCallId") or string(call, "id")
        message = self._traffic.call(name, _arguments(part, call), call_id)
        assert message.tool
        message.tool.folder = _path_of(dig(part, "toolSpecificData", "cwd"))
        output = _joined(dig(self._results, string(call, "id"), "content")) or _shown_output(part)
        result = self._traffic.result(output, call_id, outcome=_outcome(part, output, message.tool))
        for each in (message, result) if output else (message,):
            each.aside = "subagent" if _is_delegated(part) else None
            self._messages.append(each)


def _invocation_id(part: Record) -> str:
    return string(part, "toolCallId") if part.get("kind") == _INVOCATION else ""


def _is_delegated(part: Record) -> bool:
    return bool(part.get("subAgentInvocationId") or part.get("fromSubAgent"))


def _plain_name(tool: str) -> str:
    name = tool.removeprefix("copilot_").removeprefix("vscode_").replace("_", "").lower()
    return _MODEL_NAMES.get(name, name)


def _command_of(part: Record) -> str:
    details = part.get("toolSpecificData")
    return string(details, "commandLine", "original") or string(details, "command")


def _arguments(part: Record, call: Record) -> object:
    if edited := string(part, "toolSpecificData", "commandLine", "userEdited"):
        return {"command": edited}
    if arguments := call.get("arguments") or dig(part, "resultDetails", "input"):
        return arguments
    if command := _command_of(part):
        return {"command": command}
    shown = part.get("invocationMessage")
    links = dig(shown, "uris")
    paths = list(map(_path_of, links.values())) if isinstance(links, dict) else []
    return {"paths": paths} if paths else string(shown, "value") or string(shown)


def _shown_output(part: Record) -> str:
    details = part.get("toolSpecificData")
    text = string(details, "terminalCommandOutput", "text") or string(details, "result")
    return text or _joined(dig(part, "resultDetails", "output")) or string(part, "resultError")


def _outcome(part: Record, output: str, tool: ToolCall) -> Outcome:
    exit_code = dig(part, "toolSpecificData", "terminalCommandState", "exitCode")
    if isinstance(exit_code, int):
        return "failed" if exit_code else "ok"
    refused = part.get("isConfirmed") is False or dig(part, "isConfirmed", "type") in (_DENIED, _SKIPPED)
    erred = part.get("resultError") or dig(part, "resultDetails", "isError")
    if refused or erred or output.startswith("ERROR while calling tool"):
        return "failed"
    if tool.command:
        return outcome_in(output)
    return "ok" if output or part.get("isComplete") else "unknown"


def _joined(value: object) -> str:
    """The text of a string, a list, or a tree whose `text` leaves may be pieces of one line."""
    pieces: list[str] = []
    pending = [value]
    while pending:
        each = pending.pop()
        if isinstance(each, str):
            pieces.append(each)
        elif isinstance(each, list):
            pending += reversed(each)
        elif isinstance(each, dict) and (each.get("isText") or not string(each, "mimeType")):
            if each.get("lineBreakBefore") is not False and pieces and not pieces[-1].endswith("\n"):
                pieces.append("\n")
            pending += [each.get(key) for key in ("children", "node", "value", "text")]
    return "".join(pieces)


def _reference_name(part: Record) -> str:
    target = part.get("inlineReference")
    path = string(target, "path") or string(target, "uri", "path")
    return string(part, "name") or string(target, "name") or path.rstrip("/").rpartition("/")[2]


def _path_of(uri: object) -> str:
    path = string(uri, "path")
    return folder_of_uri(f"file://{quote(path)}") if path.startswith("/") else path

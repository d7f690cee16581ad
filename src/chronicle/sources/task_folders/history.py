"""The messages that were sent to the model: `api_conversation_history.json`, and the sessions of Cline 4."""

import re
from collections.abc import Iterator

from chronicle.model import Kind, Message, Outcome, Role
from chronicle.sources.kit.fields import Record, dig, objects, string
from chronicle.sources.kit.tools import ToolCalls, outcome_in
from chronicle.text.dates import parse_timestamp

# Tools that only speak to the person, and the argument that holds the words.
_SPEECH = {
    "attempt_completion": "result",
    "ask_followup_question": "question",
    "plan_mode_respond": "response",
    "plan_mode_response": "response",
    "act_mode_respond": "response",
}
_NOT_TYPED = (
    "[TASK RESUMPTION]",
    "The user approved switching to act mode.",
    "Warning: this is a legacy conversation",
    "[ERROR] You did not use a tool",
    "# TODO LIST",
    "# task_progress",
)
_FAILURES = (
    "The user denied",
    "The tool execution failed",
    "Error:",
    "Error executing",
    "Error reading",
    '{"status":"error"',
    '{"status":"denied"',
)

_INJECTED = re.compile(r"<(environment_details|mode_notice)>.*?(?:</\1>|\Z)", re.DOTALL)
_INPUT_WRAPPER = re.compile(r"</?user_(?:input|command)\b[^<>]*>")
# A tag counts at the start, or after the sentence that introduces it: files that tools read may hold such tags too.
_TYPED = re.compile(
    r"(?:\A|(?:feedback|again|continuation|message)[.:]\n)\s*<(task|user_message|feedback|answer)>(.*?)</\1>", re.DOTALL
)
_RESULT_HEADER = re.compile(r"\[\w+(?: .*?)?\] Result:", re.DOTALL)
_XML_ELEMENT = re.compile(r"<(thinking(?=>)|[a-z]+(?:_[a-z]+)+(?=>\s*<))>(.*?)(?:</\1>|\Z)", re.DOTALL)
_XML_ARGUMENT = re.compile(r"<(\w+)>(.*?)</\1>", re.DOTALL)
_XML_PATH = re.compile(r"<path>(.*?)</path>")


def messages_in(records: list[Record], *, tagged: bool) -> list[Message]:
    """`tagged` says that whatever the person typed stands inside tags, as it does in task folders."""
    history = _History(tagged)
    messages: list[Message] = []
    for record in records:
        time, key = parse_timestamp(record.get("ts")), string(record, "id")
        for number, message in enumerate(history.messages_of(record)):
            message.time, message.key = time, message.key or (key and f"{key}:{number}")
            if message.tool or message.text:
                messages.append(message)
    return messages


def blocks_of(record: Record) -> list[Record]:
    content = record.get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)


class _History:
    def __init__(self, tagged: bool) -> None:
        self._tagged = tagged
        self._traffic = ToolCalls()
        self._spoken: set[str] = set()  # Ids of the calls that were speech.
        self._unanswered: list[str] = []  # Calls written as XML have no ids: results come in their order.
        self._xml_calls = 0

    def messages_of(self, record: Record) -> Iterator[Message]:
        role, blocks = string(record, "role").lower(), blocks_of(record)
        if record.get("isSummary") or dig(record, "metadata", "kind") == "compaction_summary":
            yield _said("assistant", _INJECTED.sub("", _text_of(blocks)), "summary")
        elif record.get("isTruncationMarker"):
            return
        elif role == "assistant":
            self._unanswered.clear()
            for block in blocks:
                yield from self._reply(block)
        elif role in ("user", "tool"):
            yield from self._user_turn(blocks)

    def _reply(self, block: Record) -> Iterator[Message]:
        kind = block.get("type")
        if kind == "tool_use":
            yield self._call(string(block, "name"), block.get("input"), string(block, "id"))
        elif kind in ("thinking", "reasoning"):
            yield _said("assistant", string(block, "thinking") or string(block, "text"), "thinking")
        elif self._tagged:
            yield from self._reply_with_xml(string(block, "text"))
        else:
            yield _said("assistant", string(block, "text"))

    def _reply_with_xml(self, text: str) -> Iterator[Message]:
        position = 0
        for element in _XML_ELEMENT.finditer(text):
            yield _said("assistant", text[position : element.start()])
            position = element.end()
            if element[1] == "thinking":
                yield _said("assistant", element[2], "thinking")
            else:
                self._xml_calls += 1
                self._unanswered.append(f"xml-{self._xml_calls}")
                yield self._call(element[1], _xml_arguments(element[2]), self._unanswered[-1])
        yield _said("assistant", text[position:])

    def _call(self, name: str, arguments: object, call_id: str) -> Message:
        if name in _SPEECH:
            self._spoken.add(call_id)
            return _said("assistant", string(arguments, _SPEECH[name]))
        if isinstance(arguments, dict):
            arguments = {key: value for key, value in arguments.items() if key != "requires_approval"}
            if name == "use_mcp_tool":
                name = f"mcp__{string(arguments, 'server_name')}__{string(arguments, 'tool_name')}"
                arguments = arguments.get("arguments")
        return self._traffic.call(name, arguments, call_id)

    def _user_turn(self, blocks: list[Record]) -> Iterator[Message]:
        for block in self._with_results_gathered(blocks):
            if block.get("type") == "tool_result":
                yield from self._result(block)
            elif typed := [found[2] for found in _TYPED.finditer(block["text"])]:
                yield _said("user", "\n\n".join(typed))
            elif not self._tagged:
                text = _INPUT_WRAPPER.sub("", block["text"]).strip()
                yield _said("user", "" if text.startswith(_NOT_TYPED) else text)

    def _with_results_gathered(self, blocks: list[Record]) -> list[Record]:
        """Results and text alone, with a header and the text after it made into one result."""
        gathered: list[Record] = []
        output: list[Record] | None = None
        for block in blocks:
            text = _INJECTED.sub("", string(block, "text")).strip()
            if block.get("type") == "tool_result":
                gathered.append(block)
            elif header := _RESULT_HEADER.match(text):
                output = [{"text": text[header.end() :]}]
                call_id = self._unanswered.pop(0) if self._unanswered else "unmatched"
                gathered.append({"type": "tool_result", "tool_use_id": call_id, "content": output})
            elif output is not None and not text.startswith(_NOT_TYPED):
                output.append({"text": text})
            elif text:
                gathered.append({"text": text})
        return gathered

    def _result(self, block: Record) -> Iterator[Message]:
        call_id, parts = string(block, "tool_use_id"), blocks_of(block) or objects([block.get("content")])
        text = _text_of(parts)
        if header := _RESULT_HEADER.match(text):
            text = text[header.end() :].strip()
        if call_id not in self._spoken:
            result = self._traffic.result(text, call_id)
            assert result.tool
            refused = bool(block.get("is_error")) or any(part.get("success") is False for part in parts)
            result.tool.outcome = "failed" if refused else _outcome(text, parts, ran=bool(result.tool.command))
            yield result
        for found in _TYPED.finditer(text):
            if call_id in self._spoken or found[1] in ("feedback", "user_message"):
                yield _said("user", found[2])


def _said(role: Role, text: str, kind: Kind = "text") -> Message:
    return Message(role, text.strip(), kind=kind)


def _text_of(parts: list[Record]) -> str:
    texts = (string(part, field) for part in parts for field in ("text", "result", "error"))
    return "\n".join(filter(None, texts)).strip()


def _outcome(text: str, parts: list[Record], *, ran: bool) -> Outcome:
    if any(part.get("success") for part in parts):
        return "ok"
    if text.startswith(_FAILURES):
        return "failed"
    return outcome_in(text) if ran else "ok"


def _xml_arguments(body: str) -> Record:
    arguments: Record = {name: value.strip("\n") for name, value in _XML_ARGUMENT.findall(body)}
    if "args" in arguments:  # Roo Code nests several files in one call.
        arguments["paths"] = _XML_PATH.findall(arguments["args"])
    return arguments

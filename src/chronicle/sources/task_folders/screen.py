"""`ui_messages.json`: the rows that the person saw."""

from collections.abc import Iterator

from chronicle.model import Message
from chronicle.sources.kit.fields import Record, embedded, string
from chronicle.sources.kit.tools import ToolCalls
from chronicle.text.dates import parse_timestamp

_REPLIES = {"text", "completion_result", "plan_completion_result"}
_WRAPPED_REPLIES = {"followup": "question", "plan_mode_respond": "response", "act_mode_respond": "response"}
_OUTPUTS = {"command_output", "mcp_server_response", "subtask_result"}
_ERRORS = {"error", "diff_error"}
_LISTINGS = ("list", "search", "codebaseSearch")


def kind_of(row: Record) -> str:
    return string(row, string(row, "type").lower()).lower()


def messages_in(rows: list[Record]) -> list[Message]:
    traffic = ToolCalls()
    messages: list[Message] = []
    for number, row in enumerate(rows):
        kind, text, time = kind_of(row), string(row, "text"), parse_timestamp(row.get("ts"))
        if kind == "text" and number == 0:
            kind = "task"
        for message in _messages_of(kind, text, row, traffic):
            # Rows are updated in place, and their time is what names them.
            message.time, message.key = time, f"{message.kind}:{time}" if time else ""
            if message.text.strip():
                messages.append(message)
    return messages


def _messages_of(kind: str, text: str, row: Record, traffic: ToolCalls) -> Iterator[Message]:
    if kind in ("task", "user_feedback"):
        yield Message("user", text)
    elif kind in _REPLIES:
        yield Message("assistant", text.removesuffix("HAS_CHANGES"))
    elif kind in _WRAPPED_REPLIES:
        wrapper = embedded(text)
        yield Message("assistant", string(wrapper, _WRAPPED_REPLIES[kind]) if wrapper else text)
    elif kind == "reasoning":
        yield Message("assistant", text or string(row, "reasoning"), kind="thinking")
    elif kind in ("condense_context", "condense"):
        yield Message("assistant", string(row, "contextCondense", "summary") or text, kind="summary")
    else:
        yield from _tool_messages(kind, text, traffic)


def _tool_messages(kind: str, text: str, traffic: ToolCalls) -> Iterator[Message]:
    if kind == "command":
        yield traffic.call("execute_command", {"command": text.removesuffix("REQ_APP")})
    elif kind == "use_mcp_server":
        request = embedded(text)
        name = f"mcp__{string(request, 'serverName')}__{string(request, 'toolName')}"
        yield traffic.call(name, request.get("arguments") or request.get("uri") or text)
    elif kind == "tool":
        arguments = embedded(text)
        name = str(arguments.pop("tool", "tool"))
        listing = arguments.pop("content", "") if name.startswith(_LISTINGS) else ""
        yield traffic.call(name, arguments or text)
        yield traffic.result(string(listing))
    elif kind in _OUTPUTS:
        yield traffic.result(text)
    elif kind in _ERRORS:
        # It may concern the model's request rather than the last call, so it is paired with none.
        yield traffic.result(text, "error", outcome="failed")

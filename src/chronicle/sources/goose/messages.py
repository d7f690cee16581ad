"""Turns Goose's message records into messages. A record has a `role`, a time as `created`, `content` and `metadata`."""

import re
from collections.abc import Iterable, Iterator
from itertools import filterfalse, groupby

from chronicle.model import Kind, Message, Outcome, Role, ToolCall
from chronicle.sources.kit.builder import drop_blank
from chronicle.sources.kit.dialogue import answers
from chronicle.sources.kit.fields import Record, dig, format_value, get_dict, get_dicts, get_str, listed
from chronicle.sources.kit.tools import ToolCalls, exit_outcome, interrupted_outcome, tool_of
from chronicle.text.dates import parse_timestamp
from chronicle.text.encoding import fingerprint

_BLOCK_TYPES = ("text", "image", "document", "error", "systemNotification")  # All that a session with no message has.
_CALL_TYPES = ("toolRequest", "frontendToolRequest")
_ARGUMENT_NAMES = {"before": "old_text", "after": "new_text"}
_REFUSALS = (
    "The user has declined to run this tool.",
    "Let the user know the tool call was skipped in ",
    "Tool call denied by policy hook",
    "Tool call cancelled by user",  # At the question whether to allow it.
    "Error: Failed to parse arguments: ",
)
_ERROR_CODE = re.compile(r"^(?:-\d+: )+")  # One more is added each time that the app rewrites the record.
_INTERRUPTIONS = ("Interrupted by the user", "Tool call was interrupted")
# The errors that leave open how a command ended. Any other means that it never started.
_LOST_RESULT = re.compile(r"time(?:d )?out|cancel|closed|too many characters|uncaught error", re.IGNORECASE)
# What the app writes in the name of the user or of the model, and doesn't hide.
_STOCK_TEXT = {
    "user": re.compile(r"You MUST call the `final_output` tool .*"),
    "assistant": re.compile(
        r"Yes — what would you like me to do\?"
        r"|The (?:existing call to \S+|tool calling loop) was interrupted\. How would you like to proceed\?"
        r"|The model returned an empty response\. Please resend your message to continue\."
        r"|I've reached the maximum number of actions I can do without user input\. Would you like me to continue\?"
    ),
}
# The commands that the app answers by itself, in the model's name.
_OWN_COMMAND = re.compile(r"/(?:(?:compact|summarize|clear|status)\s*\Z|(?:goal|grind|skills|prompts?)(?:\s|\Z))")
# What the app puts before a prompt: the commands typed in the shell since the last one, or a subagent's id.
_PREFACE = re.compile(r"\A(?:<shell_history>\n.*?\n</shell_history>|Subagent ID: \d{8}_\d+)\n\n", re.DOTALL)
_SKILLS_PROMPT = re.compile(r'Use the load_skill tool to load the following skills: ((?:"[^"]+"(?:, )?)+)\.')
# A file that an editor sent with the prompt, as a block of its own.
_ATTACHED_FILE = re.compile(r"--- Resource(?::| link )|\n\n# [^\n]+\n```\n")


def to_messages(records: list[Record]) -> list[Message]:
    reader, messages, previous = _BlockReader(), list[Message](), Record()
    for record, is_summary in _without_compaction_notes(list(_results_after_calls(_join_chunks(records)))):
        if is_summary:
            messages += drop_blank([_message("assistant", _text(record), record, "summary")])
        elif not _is_from_app(record, previous):
            messages += drop_blank(reader.read(record))
        if not (is_summary or (_is_hidden(record) and record.get("role") == "assistant")):
            previous = record  # A compaction may come between its command and the answer.
    return messages


def has_unknown_blocks(record: Record) -> bool:
    blocks = get_dicts(record, "content")
    return record.get("content") != [] and not any(block.get("type") in _BLOCK_TYPES for block in blocks)


def _join_chunks(records: Iterable[Record]) -> Iterator[Record]:
    """Some versions store each streamed piece of a reply by itself, under the reply's id."""
    for (message_id, role), run in groupby(records, key=lambda record: (record.get("id"), record.get("role"))):
        chunks = list(run)
        if message_id and role == "assistant" and len(chunks) > 1:
            yield chunks[0] | {"content": [block for chunk in chunks for block in get_dicts(chunk, "content")]}
        else:
            yield from chunks


def _results_after_calls(records: Iterable[Record]) -> Iterator[Record]:
    """Some versions date a result when its tool starts and the call when it ends, and then store them in that order."""
    unanswered, early = set[str](), dict[str, Record]()
    for record in records:
        calls, results = _block_ids(record, _CALL_TYPES), _block_ids(record, ("toolResponse",))
        if len(results) == 1 and results[0] not in unanswered and results[0] not in early:
            early[results[0]] = record
            continue
        if record.get("role") == "user" and _text(record) and not _is_hidden(record):
            yield from early.values()  # The turn is over, so their calls were never stored.
            early.clear()
        yield record
        unanswered = unanswered.difference(results).union(call for call in calls if call not in early)
        yield from (early.pop(call) | {"created": record.get("created")} for call in calls if call in early)
    yield from early.values()


def _block_ids(record: Record, types: tuple[str, ...]) -> list[str]:
    return [get_str(block, "id") for block in get_dicts(record, "content") if block.get("type") in types]


def _is_from_app(record: Record, previous: Record) -> bool:
    """The app keeps its answer to a command from the model. But a compaction does that to all earlier records."""
    role = get_str(record, "role")
    if role == "assistant" and previous.get("role") == "user" and _OWN_COMMAND.match(_text(previous)):
        return dig(record, "metadata", "agentVisible") is False and not dig(record, "metadata", "inference")
    return role in _STOCK_TEXT and bool(_STOCK_TEXT[role].fullmatch(_text(record)))


def _without_compaction_notes(records: list[Record]) -> Iterator[tuple[Record, bool]]:
    """Yield each record, and whether it is a summary.

    A compaction adds a hidden summary and a hidden order to go on, and may then repeat the latest prompt. If that was
    still unanswered, some versions hide the original instead of the copy.
    """
    latest_prompt, order_position = "", -2
    for position, record in enumerate(records):
        text = _text(record) if record.get("role") == "user" else ""
        following = records[position + 1] if position + 1 < len(records) else {}
        if text and _is_hidden(record) and following.get("role") == "assistant" and _is_hidden(following):
            latest_prompt = "" if position and _is_hidden(records[position - 1]) else latest_prompt
            order_position = position + 1
            yield record, True
            continue
        is_at_once = position == order_position + 1 and _time(record) <= _time(records[order_position]) + 1
        if not (is_at_once and text and text == latest_prompt):
            yield record, False
        latest_prompt = text or latest_prompt


class _BlockReader:
    def __init__(self) -> None:
        self._tool_calls = ToolCalls()
        self._questions: dict[str, str] = {}  # What extensions asked the user, by id.
        self._thinking = ""

    def read(self, record: Record) -> Iterator[Message]:
        # Some providers send a block for each token.
        for kind, run in groupby(get_dicts(record, "content"), key=lambda block: get_str(block, "type")):
            blocks = list(run)
            if kind == "text" and not _is_hidden(record) and record.get("role") in ("user", "assistant"):
                text = _text(record | {"content": blocks})
                yield _message(record["role"], _as_typed(text) if record["role"] == "user" else text, record)
            elif kind in ("thinking", "reasoning"):
                thinking = "".join(get_str(block, "thinking") or get_str(block, "text") for block in blocks)
                if thinking != self._thinking:  # Each of a reply's calls is stored with a copy.
                    yield _message("assistant", thinking, record, "thinking")
                self._thinking = thinking
            for block in blocks:
                if kind in _CALL_TYPES:
                    yield self._call(block, _time(record) or None)
                elif kind == "toolResponse":
                    yield self._result(block, _time(record) or None)
                elif kind == "actionRequired":
                    yield from self._answer(get_dict(block, "data"), record)

    def _call(self, block: Record, time: float | None) -> Message:
        name, arguments = get_str(block, "toolCall", "value", "name"), get_dict(block, "toolCall", "value", "arguments")
        return self._tool_calls.call(name, _in_common_terms(name, arguments), get_str(block, "id"), time)

    def _result(self, block: Record, time: float | None) -> Message:
        result = get_dict(block, "toolResult")
        content = get_dicts(result, "value") or get_dicts(result, "value", "content")  # Early versions have the list.
        # A tool may give its output twice: for the model and for the screen.
        shown = [part for part in content if _is_for("assistant", part)] or content
        texts = (get_str(part, "text") or get_str(part, "resource", "text") for part in shown)
        text = "\n".join(filter(None, texts)) or _ERROR_CODE.sub("", format_value(result.get("error")))
        message = self._tool_calls.result(text, get_str(block, "id"), time)
        tool = tool_of(message)
        tool.outcome = _outcome(tool, result, text)
        return message

    def _answer(self, action: Record, record: Record) -> list[Message]:
        if action.get("actionType") == "elicitation":
            self._questions[get_str(action, "id")] = get_str(action, "message")
        answer = format_value(action.get("user_data"))
        return answers(_message("user", answer, record), [(self._questions.get(get_str(action, "id"), ""), answer)])


def _in_common_terms(name: str, arguments: Record) -> object:
    """Return a call's arguments under the names that `kit/tools.py` knows."""
    if "todo" in name and "content" in arguments:
        return get_str(arguments, "content")  # A checklist in Markdown, which is no file's content.
    if name.rpartition("__")[2] == "edit":
        return {_ARGUMENT_NAMES.get(key, key): value for key, value in arguments.items()}
    return arguments


def _outcome(tool: ToolCall, result: Record, text: str) -> Outcome:
    if text.startswith(_REFUSALS):
        return "declined"
    if (code := dig(result, "value", "structuredContent", "exit_code")) is not None and tool.command:
        return exit_outcome(code)
    is_error = result.get("status") == "error"
    if is_error or dig(result, "value", "isError"):
        if any(note in text[:100] for note in _INTERRUPTIONS):
            return interrupted_outcome(tool)
        if is_error and tool.command:
            return "unknown" if _LOST_RESULT.search(text) else "declined"
        return "failed"
    return "unknown" if tool.command else "ok"  # The shell of 2025 reported success whatever the exit code.


def _message(role: Role, text: str, record: Record, kind: Kind = "text") -> Message:
    """Old messages have no ids, and get new ones when they are imported. The time and the text never change."""
    return Message(role, text, _time(record) or None, fingerprint(str(_time(record)), role, kind, text)[:20], kind)


def _text(record: Record) -> str:
    blocks = (block for block in get_dicts(record, "content") if block.get("type") == "text" and _is_for("user", block))
    texts = (get_str(block, "text") for block in blocks)
    return "\n".join(filterfalse(_ATTACHED_FILE.match, texts)) if record.get("role") == "user" else "".join(texts)


def _as_typed(prompt: str) -> str:
    prompt = _PREFACE.sub("", prompt)
    skills = _SKILLS_PROMPT.fullmatch(prompt)
    return " ".join(["/skills", *re.findall('"([^"]+)"', skills[1])]) if skills else prompt


def _time(record: Record) -> float:
    return parse_timestamp(record.get("created")) or 0


def _is_hidden(record: Record) -> bool:
    return dig(record, "metadata", "userVisible") is False


def _is_for(role: str, block: Record) -> bool:
    audience = dig(block, "annotations", "audience")
    return audience is None or role in listed(audience)

"""The last pass over an OpenCode session: shell escapes, answers, refusals and background subagents."""

import re

from chronicle.model import Conversation, Message, ToolCall
from chronicle.sources.kit.dialogue import answers, remark, shell_escape
from chronicle.sources.kit.labels import split_at_labels
from chronicle.sources.kit.revision import named_values, revise
from chronicle.sources.kit.tools import attribute_to, interrupted_outcome

TASK_STATE = re.compile(r'<task id="(\w+)" state="(running|completed|error)">')

_PLACEHOLDER_TITLE = re.compile(r"(New|Child) session - \d{4}-\d\d-\d\dT[\d:.]+Z( \(fork #\d+\))?")
# The app itself makes the id of a command that the user ran: a ULID, or in the newest format a message's id.
_TYPED_COMMAND = re.compile(r"bash 0[0-9A-HJKMNP-TV-Z]{25}|shell msg_\w+")
_REFUSED = re.compile(
    r"(?:Error: )?The user (?:has specified a rule which prevents you|dismissed this question"
    r"|rejected permission to use this specific tool call(?: with the following feedback: (.*))?)",
    re.DOTALL,
)
_INTERRUPTED = ("Tool execution aborted", "Tool execution interrupted", "User aborted the command")
_ANSWERED = re.compile(
    r'User has answered your questions: (.*)"\. You can now continue with the user\'s answers in mind\.', re.DOTALL
)


def upgrade(conversation: Conversation) -> None:
    revise(conversation, _OpenCodeRevision().expand)
    if _PLACEHOLDER_TITLE.fullmatch(conversation.title):
        conversation.title = ""


class _OpenCodeRevision:
    def __init__(self) -> None:
        self._running: dict[str, ToolCall] = {}  # By the subagent's session id.

    def expand(self, message: Message, call: Message | None) -> list[Message]:
        tool, text = message.tool, message.text
        if tool is None:
            return [message]
        if message.kind == "tool_call":
            is_typed = text == tool.command and _TYPED_COMMAND.fullmatch(f"{tool.name} {tool.call_id}")
            return [*shell_escape(message), message] if is_typed else [message]
        if tool.had_no_effect and (refusal := _REFUSED.match(text)):
            tool.outcome = "declined"
            return [message, *remark(message, refusal[1] or "")]
        if tool.outcome == "failed" and _was_interrupted(text):
            tool.outcome = interrupted_outcome(tool)
        elif call and tool.name == "question" and (answered := _ANSWERED.fullmatch(text)):
            return [message, *answers(message, _answered_questions(call, answered[1]))]
        elif (call is None or tool.name == "task") and (task := TASK_STATE.match(text)):
            if task[2] == "running":
                tool.outcome, self._running[task[1]] = "unknown", tool
            elif started := self._running.pop(task[1], None):
                attribute_to(started, message, "ok" if task[2] == "completed" else "failed")
        return [message]


def _was_interrupted(output: str) -> bool:
    """The app's note is the last line, which it may have put in a tag."""
    ending = output[-100:].removesuffix("\n</shell_metadata>").removesuffix("\n</bash_metadata>")
    return ending.rpartition("\n")[2] in _INTERRUPTED


def _answered_questions(call: Message, listing: str) -> list[tuple[str, str]]:
    arguments = named_values(call.text, "question|header|label|description|multiple|custom")
    questions = [value for name, value in arguments if name == "question"]
    replies = split_at_labels(f'", {listing}', [f'", "{question}"="' for question in questions])
    return list(zip(questions, ("" if reply == "Unanswered" else reply for reply in replies), strict=True))

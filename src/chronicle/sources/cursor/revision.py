"""The last pass over a chat from any of Cursor's stores: notices, answers, refusals and background commands."""

import re
from collections.abc import Iterable

from chronicle.model import Conversation, Message, Outcome, Problem, ToolCall
from chronicle.sources.cursor import questions
from chronicle.sources.cursor.prompts import NOTIFICATION, revise_prompt
from chronicle.sources.kit.dialogue import answers
from chronicle.sources.kit.orphans import list_if_orphan
from chronicle.sources.kit.revision import is_prompt, own_title, revise
from chronicle.sources.kit.source import ParseResults
from chronicle.sources.kit.tools import attribute_to

_REJECTED = re.compile(r"Rejected(?::|\Z)|rejected: True$", re.MULTILINE)
_IN_BACKGROUND = re.compile(r"^(?:is_?[bB]ackground: True|block_until_ms: 0)$", re.MULTILINE)
_RECEIPT = re.compile(
    r"(?:Background command started successfully|The command did not complete in ).*\nShell ID: (\d+)"
)
_DESCRIPTION = re.compile(r"^description: (.+)", re.MULTILINE)
_FINISHED_COMMAND = re.compile(
    r"<task>\nkind: shell\nstatus: (\w+)\ntask_id: (.*)\ntitle: (.*)\n(?:tool_call_id: (.*)\n)?"
)
_OUTCOMES: dict[str, Outcome] = {"success": "ok", "error": "failed"}


def upgrade(conversation: Conversation) -> None:
    revise(conversation, _CursorRevision().expand)
    conversation.title = own_title(conversation.title, conversation.messages)
    list_if_orphan(conversation)


def upgraded(results: ParseResults) -> Iterable[Conversation | Problem]:
    for result in results:
        if isinstance(result, Conversation):
            upgrade(result)
        yield result


class _CursorRevision:
    def __init__(self) -> None:
        # Commands that have no verdict yet, by each name that a notice may use. A transcript has only descriptions.
        self._running: dict[tuple[str | None, str], ToolCall] = {}

    def expand(self, message: Message, call: Message | None) -> list[Message]:
        if is_prompt(message):
            revise_prompt(message)
        tool = message.tool
        if tool is None:
            return [message]
        if message.kind == "tool_call":
            self._running |= dict.fromkeys(_names(message), tool)
        elif message.text.startswith(("<system_notification>", "<timestamp>")) and NOTIFICATION.search(message.text):
            self._attribute(message)
        elif call and questions.is_question_tool(tool.name):
            return [message, *answers(message, questions.answered(call.text, message.text))]
        elif call and (tool.command or tool.writes):
            self._judge(tool, call, message)
        return [message]

    def _judge(self, tool: ToolCall, call: Message, result: Message) -> None:
        # A command that succeeded may have printed the same word.
        if _REJECTED.match(result.text) and (tool.writes or tool.outcome != "ok"):
            tool.outcome = "declined"
        elif receipt := _RECEIPT.match(result.text):
            tool.outcome, self._running[call.aside, receipt[1]] = "unknown", tool
        elif tool.command and tool.outcome == "ok" and _IN_BACKGROUND.search(call.text):
            tool.outcome = "unknown"  # The editor says only that it started.
        if tool.outcome != "unknown" and not _IN_BACKGROUND.search(call.text):
            for name in _names(call):
                self._running.pop(name, None)

    def _attribute(self, notice: Message) -> None:
        for status, task_id, title, call_id in _FINISHED_COMMAND.findall(notice.text):
            candidates = (self._running.get((notice.aside, name)) for name in (task_id, call_id, title))
            if command := next(filter(None, candidates), None):
                attribute_to(command, notice, _OUTCOMES.get(status, "unknown"))


def _names(call: Message) -> list[tuple[str | None, str]]:
    if not (call.tool and call.tool.command):
        return []
    names = (call.tool.call_id.partition("\n")[0], *_DESCRIPTION.findall(call.text)[-1:])
    return [(call.aside, name) for name in names if name]

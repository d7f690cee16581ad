"""The last pass over an Antigravity conversation: answers, refusals and commands left running."""

import re

from chronicle.model import Conversation, Message, Outcome, ToolCall
from chronicle.sources.kit.dialogue import NOTICE, answers
from chronicle.sources.kit.orphans import list_if_orphan
from chronicle.sources.kit.revision import named_values, own_title, revise
from chronicle.sources.kit.tools import attribute_to, stated_outcome

FINISHED_TASK = re.compile(r'Task id "([^"\n]+)" finished with result:')

_HEAD_CHARS = 600
_DENIED = re.compile(
    r"(?:(?:Created|Completed) At: .*\n)*\s*(?:Encountered error in step execution: )?"
    r"(?:permission check failed for [\s\S]*?: )?user denied permission",
    re.IGNORECASE,
)
_RECEIPT = re.compile(r"(?:Tool is running as a background task with task id|Background command ID): (\S+)")
_POLLED = re.compile(r"^CommandId: (\S+)", re.MULTILINE)


def upgrade(conversation: Conversation) -> None:
    revise(conversation, _AntigravityRevision().expand)
    conversation.title = own_title(conversation.title, conversation.messages)
    list_if_orphan(conversation)


def command_outcome(output: str) -> Outcome:
    """A failed command is still a step that is done, so only its output shows the outcome."""
    return "ok" if "The command completed successfully" in output[:300] else stated_outcome(output)


class _AntigravityRevision:
    def __init__(self) -> None:
        self._running: dict[str, ToolCall] = {}  # By task id.

    def expand(self, message: Message, call: Message | None) -> list[Message]:
        tool, text = message.tool, message.text
        if tool is None or message.kind != "tool_result":
            return [message]
        if tool.name == NOTICE and (finished := FINISHED_TASK.match(text)):
            self._attribute(finished[1], message, command_outcome(text[finished.end() :]))
        elif _DENIED.match(text):
            tool.outcome = "declined"
        elif tool.command and (receipt := _RECEIPT.search(text, 0, _HEAD_CHARS)):
            self._running[receipt[1]] = tool
        elif call and tool.name == "command_status" and (polled := _POLLED.search(call.text)):
            is_done = "Status: DONE" in text[:_HEAD_CHARS]
            self._attribute(polled[1], message, stated_outcome(text) if is_done else "unknown")
        elif call and tool.name == "ask_question":
            return [message, *answers(message, _answered(call.text, text))]
        return [message]

    def _attribute(self, task_id: str, result: Message, outcome: Outcome) -> None:
        if command := self._running.get(task_id):
            attribute_to(command, result, outcome)


def _answered(call: str, result: str) -> list[tuple[str, str]]:
    arguments = named_values(call, "question|options|is_multi_select|toolAction|toolSummary")
    questions = [value for name, value in arguments if name == "question"]
    given = dict(named_values(result, r"A\d+"))
    pairs = ((question, given.get(f"A{number}", "")) for number, question in enumerate(questions, start=1))
    return [(question, "" if answer == "User Skipped" else answer) for question, answer in pairs]

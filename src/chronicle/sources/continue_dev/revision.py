"""The last pass over a Continue session: shell escapes, answers, refusals and background jobs."""

import re

from chronicle.model import Conversation, Message, Outcome, ToolCall
from chronicle.sources.kit.dialogue import answers, shell_escape
from chronicle.sources.kit.fields import get_str
from chronicle.sources.kit.jsonl import parse_embedded_dict
from chronicle.sources.kit.revision import named_values, own_title, revise
from chronicle.sources.kit.tools import attribute_to

_TYPED_COMMAND_ID = re.compile(r"shell-\d{13}-\w+")
_REFUSALS = (
    "Permission denied by user",
    "Command blocked by security policy",
    "Cancelled due to previous tool rejection",
)
_REFUSAL_STARTS = ("The user skipped the tool call.\n", "This command has been disabled by security policy:")
_ANSWER = re.compile(r'User (?:selected option \d+|provided custom answer|answered): "(.*)"', re.DOTALL)
_RECEIPT = re.compile(r"Command moved to background\. Job ID: (\S+)")
_JOB_OUTCOMES: dict[str, Outcome] = {"completed": "ok", "failed": "failed"}


def upgrade(conversation: Conversation) -> None:
    revise(conversation, _ContinueRevision().expand)
    conversation.title = own_title(conversation.title, conversation.messages)


class _ContinueRevision:
    def __init__(self) -> None:
        self._running: dict[str, ToolCall] = {}  # By job id.

    def expand(self, message: Message, call: Message | None) -> list[Message]:
        tool, text = message.tool, message.text
        if tool and message.kind == "tool_call" and _TYPED_COMMAND_ID.fullmatch(tool.call_id):
            return [*shell_escape(message), message]
        if tool is None or call is None:
            return [message]
        if text in _REFUSALS or text.startswith(_REFUSAL_STARTS):
            tool.outcome = "declined"
        elif text.startswith(f"Error executing tool {tool.name}: "):
            tool.outcome = "failed"
        elif receipt := _RECEIPT.match(text):
            self._running[receipt[1]] = tool
        elif tool.name == "CheckBackgroundJob":
            job = parse_embedded_dict(text)
            if command := self._running.get(get_str(job, "job_id")):
                attribute_to(command, message, _JOB_OUTCOMES.get(get_str(job, "status"), "unknown"))
        elif tool.name == "AskQuestion" and (answer := _ANSWER.fullmatch(text)):
            question = dict(named_values(call.text, "question|options|defaultAnswer")).get("question", "")
            return [message, *answers(message, [(question, answer[1])])]
        return [message]

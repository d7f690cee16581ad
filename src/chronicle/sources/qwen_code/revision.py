"""The last pass over a Qwen Code session: answers, refusals, background commands and the title of a fork."""

import re

from chronicle.model import Conversation, Message, Outcome, ToolCall
from chronicle.sources.gemini_cli.revision import correct_outcome, question_values
from chronicle.sources.kit.dialogue import answers, rewrite
from chronicle.sources.kit.labels import split_at_labels
from chronicle.sources.kit.revision import is_prompt, own_title, revise
from chronicle.sources.kit.tools import attribute_to

_MID_TURN = "[User message received during tool execution]: "
_ANSWERED = "User has provided the following answers:\n"
_REFUSALS = {
    "ask_user_question": "User declined to answer the questions.",
    "exit_plan_mode": "Plan execution was not approved.",
}
_RECEIPT = re.compile(r'Background shell started\.\nid: (\w+)|Foreground command ".*" promoted to background as (\w+)')
_OUTPUT_FILE = re.compile(r"^(?:output file|Output snapshot at promote time saved to): (.+)", re.MULTILINE)
_ENDED = re.compile(r"<task-notification>\n<task-id>(\w+)</task-id>\n<kind>shell</kind>\n<status>(\w+)")
_STATUSES: dict[str, Outcome] = {"completed": "ok", "failed": "failed"}
_FORK_SUFFIX = re.compile(r" \(Branch(?: \d+)?\)$|(?<=\S)\(\d+\)$")


def revise_session(conversation: Conversation) -> None:
    revise(conversation, _QwenRevision().expand)
    # A fork that was given no name is called after its first prompt.
    name = _FORK_SUFFIX.sub("", conversation.title)
    if name == "Branched conversation" or not own_title(name, conversation.messages):
        conversation.title = ""


class _QwenRevision:
    def __init__(self) -> None:
        self._running: dict[str, ToolCall] = {}  # By the app's id for each, and by the file that has its output.

    def expand(self, message: Message, call: Message | None) -> list[Message]:
        tool, text = message.tool, message.text
        if is_prompt(message):
            rewrite(message, text.removeprefix(_MID_TURN))
        if tool is None or message.kind != "tool_result":
            return [message]
        if call is None:
            if (ended := _ENDED.match(text)) and (command := self._running.get(ended[1])):
                attribute_to(command, message, _STATUSES.get(ended[2], "unknown"))
            return [message]
        correct_outcome(tool, text)
        if tool.name in _REFUSALS and text.startswith(_REFUSALS[tool.name]):
            tool.outcome = "declined"
        elif tool.name == "ask_user_question" and text.startswith(_ANSWERED):
            return [message, *answers(message, _answered_questions(call, text))]
        elif tool.command and (receipt := _RECEIPT.match(text)):
            self._running |= dict.fromkeys([receipt[1] or receipt[2], *_OUTPUT_FILE.findall(text)], tool)
        elif tool.name == "read_file" and tool.outcome == "ok" and (command := self._running.get("".join(tool.reads))):
            attribute_to(command, message, "unknown")
        return [message]


def _answered_questions(call: Message, text: str) -> list[tuple[str, str]]:
    """The result names each question by its header."""
    questions, headers = question_values(call, "question"), question_values(call, "header")
    return list(zip(questions, split_at_labels(text, [f"\n**{header}**: " for header in headers]), strict=False))

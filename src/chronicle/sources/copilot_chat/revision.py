"""The last pass over a Copilot Chat session: notices, answers, refusals and commands left running."""

import re
from collections.abc import Iterator

from chronicle.model import Conversation, Message, Outcome, ToolCall
from chronicle.sources.kit.dialogue import NOTICE, answers, demote_to_notice
from chronicle.sources.kit.fields import UUID, as_string, get_dict, get_str, listed
from chronicle.sources.kit.jsonl import parse_embedded_dict
from chronicle.sources.kit.revision import is_prompt, named_values, own_title, revise
from chronicle.sources.kit.tools import attribute_to, exit_outcome

QUESTION_TOOLS = ("vscode_askQuestions", "copilot_askQuestions", "ask_questions")
TERMINAL_NOTICE = re.compile(
    rf"\[Terminal ({UUID.pattern}) notification: (?:command completed with exit code (-?\d+))?"
)

_HEAD_CHARS = 2000  # A receipt may first repeat the command.
_CONTINUE_BUTTON = re.compile(r'(?:@agent )?(?:Continue|Pause): "Continue to iterate\?"')
_SKIPPED = "The user chose to skip the tool call"
_AUTOMATIC_ANSWER = "The user is not available to respond and will review your work later."
_RECEIPT = re.compile(rf"terminal with ID[= ]({UUID.pattern})")
_POLL = re.compile(rf"Output of terminal ({UUID.pattern})")
_QUESTION_ARGUMENTS = "header|question|message|multiSelect|allowFreeformInput|label|description|recommended"


def upgrade(conversation: Conversation) -> None:
    revise(conversation, _CopilotChatRevision().expand)
    conversation.title = own_title(conversation.title, conversation.messages)


def format_answer(chosen: list[object], typed: str) -> str:
    choice = ", ".join(filter(None, map(as_string, chosen)))
    answer = "\n".join(filter(None, (choice, typed)))
    return "" if _AUTOMATIC_ANSWER in answer else answer


class _CopilotChatRevision:
    def __init__(self) -> None:
        self._running: dict[str, ToolCall] = {}  # By terminal id.

    def expand(self, message: Message, call: Message | None) -> list[Message]:
        text = message.text
        if is_prompt(message) and (TERMINAL_NOTICE.match(text) or _CONTINUE_BUTTON.fullmatch(text)):
            demote_to_notice(message, NOTICE)
        tool = message.tool
        if tool is None or message.kind != "tool_result":
            return [message]
        if notice := TERMINAL_NOTICE.match(text):
            self._attribute(notice[1], message, exit_outcome(notice[2] and int(notice[2])))
        elif poll := _POLL.match(text):
            self._attribute(poll[1], message, "unknown")
        elif text.startswith(_SKIPPED):
            tool.outcome = "declined"
        elif tool.command and (receipt := _RECEIPT.search(text, 0, _HEAD_CHARS)):
            self._running[receipt[1]] = tool
        elif call and tool.name in QUESTION_TOOLS:
            return [message, *answers(message, _answered(call.text, text))]
        return [message]

    def _attribute(self, terminal_id: str, result: Message, outcome: Outcome) -> None:
        if command := self._running.get(terminal_id):
            attribute_to(command, result, outcome)


def _answered(call: str, result: str) -> Iterator[tuple[str, str]]:
    """The result names each question only by its short header."""
    arguments = named_values(call, _QUESTION_ARGUMENTS)
    headers, questions = ([value for name, value in arguments if name == wanted] for wanted in ("header", "question"))
    by_header = dict(zip(headers, questions, strict=True)) if len(headers) == len(questions) else {}
    for header, answer in get_dict(parse_embedded_dict(result), "answers").items():
        chosen = listed(get_dict(answer).get("selected"))
        yield by_header.get(header, header), format_answer(chosen, get_str(answer, "freeText"))

"""The last pass over a Copilot CLI session: shell escapes, answers, refusals, goals and background commands."""

import re

from chronicle.model import Conversation, Message, Outcome, ToolCall
from chronicle.sources.kit.dialogue import NOTICE, answers, demote_to_notice, remark, rewrite, shell_escape
from chronicle.sources.kit.revision import is_prompt, named_values, own_title, revise
from chronicle.sources.kit.tools import attribute_to, exit_outcome

_GOAL = "Autopilot objective: "
_SCHEDULED = re.compile(r"\[Scheduled prompt #\d+\]\n")
_FORK_SUFFIX = re.compile(r"(?: \(fork(?: \d+)?\))+$")
_REFUSED = re.compile(
    r"The user rejected this tool call(?:\. User feedback: (.*))?|Denied by preToolUse hook"
    r"|Permission to run this tool was denied|Permission denied and could not request permission"
    r"|Permission denied because (?:no interactive user response|the assisted approval check)",
    re.DOTALL,
)
_PLAN_REFUSED = ("Plan not approved", "User requested changes but did not provide specific feedback.")
_PLAN_FEEDBACK = re.compile(r"Plan not approved\. User feedback:(.*)Please update the plan based on this", re.DOTALL)
_ANSWER = re.compile(r"User (?:responded|selected): (.*)", re.DOTALL)
_POLLING_TOOL = re.compile(r"(?:read|write)_(?:bash|powershell)")
_EXIT_NOTE = re.compile(r"<[^<>\n]*exit code (-?\d+)>\s*\Z")
_RECEIPT = re.compile(r"^<command (?:started in [a-z ]+ )?with shellId: ([^\s>]+?)\.?[ >].*\s*\Z", re.MULTILINE)
_ENDED = re.compile(r"\(shellId: ([^\s)]+)\) has (?:completed successfully|exited with exit code (-?\d+))\.\n</")
_NOTE_CHARS = 1000  # The app's note on a command is within this many characters of the end of its output.


def upgrade(conversation: Conversation) -> None:
    # Until the model or the user names a session, it is called after its first prompt.
    if not own_title(_FORK_SUFFIX.sub("", conversation.title), conversation.messages):
        conversation.title = ""
    revise(conversation, _CopilotCliRevision().expand)


def noted_outcome(output: str) -> Outcome:
    """Return the outcome in the note that follows a finished command's output."""
    note = _EXIT_NOTE.search(output[-200:])
    return exit_outcome(note and note[1])


class _CopilotCliRevision:
    def __init__(self) -> None:
        self._running: dict[str, ToolCall] = {}  # By shell id.

    def expand(self, message: Message, call: Message | None) -> list[Message]:
        tool = message.tool
        if is_prompt(message) and _SCHEDULED.match(message.text):
            demote_to_notice(message, NOTICE)
        elif is_prompt(message):
            rewrite(message, message.text.removeprefix(_GOAL))
        elif tool and message.kind == "tool_call":
            return [*shell_escape(message), message] if tool.name == "local_shell" else [message]
        elif tool and call:
            self._follow_background(tool, call, message)
            return [message, *_typed_in_result(tool, call, message)]
        elif tool and (ended := _ENDED.search(message.text)) and (command := self._running.get(ended[1])):
            attribute_to(command, message, "ok" if ended[2] in (None, "0") else "failed")
        return [message]

    def _follow_background(self, tool: ToolCall, call: Message, result: Message) -> None:
        is_poll = _POLLING_TOOL.fullmatch(tool.name)
        if not is_poll and not tool.command:
            return
        receipt = _RECEIPT.search(result.text[-_NOTE_CHARS:])
        if is_poll:
            outcome = noted_outcome(result.text)
            command = self._running.get(_shell_id(call))
            if command and (receipt or outcome != "unknown"):
                tool.outcome = "ok"  # The exit code is the command's, and not the poll's.
                attribute_to(command, result, outcome)
        elif receipt:
            self._running[receipt[1]] = tool
        elif self._running.get(_shell_id(call), tool) is not tool:
            del self._running[_shell_id(call)]  # The shell now has another command.


def _shell_id(call: Message) -> str:
    return dict(named_values(call.text, r"\w+")).get("shellId", "")


def _typed_in_result(tool: ToolCall, call: Message, result: Message) -> list[Message]:
    text = result.text
    if tool.had_no_effect and (refusal := _REFUSED.match(text)) and noted_outcome(text) == "unknown":
        tool.outcome = "declined"
        return remark(result, refusal[1] or "")
    if tool.name == "exit_plan_mode" and text.startswith(_PLAN_REFUSED):
        tool.outcome = "declined"
        feedback = _PLAN_FEEDBACK.match(text)
        return remark(result, feedback[1]) if feedback else []
    if tool.name == "ask_user" and text.startswith(("User cancelled the request.", "User skipped question")):
        tool.outcome = "declined"
    elif tool.name == "ask_user" and (answer := _ANSWER.fullmatch(text)):
        arguments = dict(named_values(call.text, r"question|message|choices|allow_freeform|type|title|description"))
        return answers(result, [(arguments.get("question") or arguments.get("message", ""), answer[1])])
    return []

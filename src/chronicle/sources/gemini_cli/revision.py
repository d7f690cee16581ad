"""The last pass over a Gemini CLI session: shell escapes, steering, answers, refusals and background commands."""

import re
from itertools import groupby, takewhile

from chronicle.model import EXTRACT_SEPARATOR, Conversation, Message, Outcome, ToolCall
from chronicle.sources.gemini_cli.parts import AUTOMATIC_PROMPTS, CANCELLED, PLACEHOLDER_REPLIES, STEERING
from chronicle.sources.kit.dialogue import NOTICE, answers, demote_to_notice, remark, rewrite, shell_escape
from chronicle.sources.kit.fields import get_str
from chronicle.sources.kit.jsonl import try_parse
from chronicle.sources.kit.revision import is_prompt, named_values, revise
from chronicle.sources.kit.tools import attribute_to, exit_outcome, interrupted_outcome

_SHELL_ESCAPE = re.compile(
    r"I ran the following shell command:\n```sh\n(?>(.*?)\n```\n\nThis produced the following result:\n```\n)(.*)\n```",
    re.DOTALL,
)
_ESCAPED = re.compile(r"(?:[^\\`]|\\[\\`])*+")
_STEERED = re.compile(rf"{STEERING}(.*)\n</user_input>\nInternal instruction: ", re.DOTALL)
_COMPLETION = re.compile(r"<output> (\[Background command completed (?:(?!<output> \[Background).)*?) </output>")
_LOG_FILE = re.compile(r"background-(\d+)\.log\]")
_RECEIPT = re.compile(r"Command (?:moved to background \(|is running in background\. )PID: (\d+)")
_EXITED = re.compile(r"^- \[PID (\d+)\] EXITED: (?:(?!\n- \[PID ).)*` \(Exit Code: (\d+)\)", re.MULTILINE | re.DOTALL)
_REFUSED = re.compile(
    r"""\[Operation\ Cancelled\]\ Reason:\ User\ (?:denied\ execution|did\ not\ allow\ tool\ call)
    |Tool\ execution\ (?:blocked:|denied\ by\ policy|for\ "[^"\n]*"\ (?:denied\ by\ policy|requires\ user\ confirm))
    |Qwen\ Code\ requires\ permission\ to\ use\ """,
    re.VERBOSE,
)
_INTERRUPTED = (CANCELLED, "Command was cancelled by user", "Response was lost or interrupted.")
_TIMED_OUT = ("Command was automatically cancelled because it exceeded", "Command timed out after ")
_PLAN_REFUSED = ("Plan rejected. ", "User cancelled the plan approval dialog.")
_PLAN_FEEDBACK = re.compile(r"Plan rejected\. User feedback: (.*)\n\nThe plan is stored at: ", re.DOTALL)
_QUESTION_ARGUMENTS = "question|header|type|label|description|multiSelect|placeholder|wait_for_previous"


def revise_session(conversation: Conversation) -> None:
    revise(conversation, _GeminiRevision().expand)
    _restore_cancelled_turns(conversation.messages)


def correct_outcome(tool: ToolCall, text: str) -> None:
    """Tell a refusal or an interruption from a failure. The call's status doesn't, in Qwen Code either."""
    if "\nExit Code: " in text[-100:]:
        return  # The command ran, whatever it printed.
    if tool.outcome == "failed" and _REFUSED.match(text):
        tool.outcome = "declined"
    elif tool.outcome == "failed" and text.startswith(_INTERRUPTED):
        tool.outcome = interrupted_outcome(tool)
    elif tool.outcome == "unknown" and text.startswith(_TIMED_OUT):
        tool.outcome = "failed"


def question_values(call: Message, name: str) -> list[str]:
    """Return one field of each question that a call asks."""
    return [value for label, value in named_values(call.text, _QUESTION_ARGUMENTS) if label == name]


class _GeminiRevision:
    def __init__(self) -> None:
        self._running: dict[str, ToolCall] = {}  # By process id.

    def expand(self, message: Message, call: Message | None) -> list[Message]:
        if is_prompt(message):
            return self._expand_prompt(message)
        if message.kind == "text" and message.text in PLACEHOLDER_REPLIES:
            demote_to_notice(message, NOTICE)
        elif call and (tool := message.tool):
            correct_outcome(tool, message.text)
            self._follow_background(tool, call, message)
            return [message, *_typed_in_result(tool, call, message)]
        return [message]

    def _expand_prompt(self, prompt: Message) -> list[Message]:
        if escape := _SHELL_ESCAPE.fullmatch(prompt.text):
            return _as_shell_call(prompt, *escape.groups())
        if steered := _STEERED.match(prompt.text):
            return self._split_steering(prompt, steered[1])
        if prompt.text.startswith(AUTOMATIC_PROMPTS):
            demote_to_notice(prompt, NOTICE)
        return [prompt]

    def _split_steering(self, prompt: Message, text: str) -> list[Message]:
        """The app sends the notices that background commands have ended as if the user had typed them too."""
        notices = [
            Message("user", notice, prompt.time, f"{prompt.key}{EXTRACT_SEPARATOR}notice{number}", aside=prompt.aside)
            for number, notice in enumerate(_COMPLETION.findall(text))
        ]
        typed = _COMPLETION.sub("", text).strip()
        if notices and not typed:
            typed, notices[0] = notices[0].text, prompt
        rewrite(prompt, typed or prompt.text)
        for notice in notices:
            demote_to_notice(notice, NOTICE)
            if (log := _LOG_FILE.search(notice.text)) and (command := self._running.get(log[1])):
                # It says "successfully" whatever the exit code was.
                failed = notice.text.startswith("[Background command completed with error")
                attribute_to(command, notice, "failed" if failed else "unknown")
        return [*notices, prompt] if is_prompt(prompt) else notices

    def _follow_background(self, tool: ToolCall, call: Message, result: Message) -> None:
        if tool.command and (receipt := _RECEIPT.match(result.text)):
            self._running[receipt[1]] = tool
        elif tool.name == "read_background_output" and tool.outcome == "ok":
            pid = dict(named_values(call.text, r"\w+")).get("pid", "")
            if command := self._running.get(pid):
                attribute_to(command, result, "unknown")
        elif tool.name == "list_background_processes":
            for pid, exit_code in _EXITED.findall(result.text):
                if command := self._running.get(pid):
                    command.outcome = exit_outcome(exit_code)


def _typed_in_result(tool: ToolCall, call: Message, result: Message) -> list[Message]:
    if tool.name == "exit_plan_mode" and result.text.startswith(_PLAN_REFUSED):
        tool.outcome = "declined"
        feedback = _PLAN_FEEDBACK.match(result.text)
        return remark(result, feedback[1]) if feedback else []
    if tool.name != "ask_user":
        return []
    if result.text.startswith("User dismissed ask_user dialog"):
        tool.outcome = "declined"
    reply, questions = try_parse(result.text), question_values(call, "question")
    return answers(result, [(each, get_str(reply, "answers", str(index))) for index, each in enumerate(questions)])


def _as_shell_call(prompt: Message, command: str, output: str) -> list[Message]:
    """Turn the app's account of a command that the user ran into the typed line, a call and its result."""
    if _ESCAPED.fullmatch(command + output):  # Older versions escape nothing.
        command, output = (re.sub(r"\\([\\`])", r"\1", text) for text in (command, output))
    # The app states only an exit code that is not 0, and its other endings have no fixed form.
    failed = output.startswith(("Command exited with code ", "Command terminated by signal"))
    outcome: Outcome = "failed" if failed else "unknown"
    tool = ToolCall("run_shell_command", prompt.key, outcome, command)
    call = Message("assistant", command, prompt.time, prompt.key, "tool_call", prompt.aside, tool)
    result_key = f"{prompt.key}{EXTRACT_SEPARATOR}output"
    return [*shell_escape(call), call, Message("tool", output, call.time, result_key, "tool_result", call.aside, tool)]


def _restore_cancelled_turns(messages: list[Message]) -> None:
    """Bring back what the app rewound by itself after a cancelled call. The turn's earlier calls did take effect.

    A rewind by the user starts at a prompt, and this kind just after one.
    """
    own = (message for message in messages if message.aside != "subagent")
    for aside, run in groupby(own, key=lambda message: message.aside):
        turn = list(takewhile(lambda message: not _starts_turn(message), run)) if aside == "branch" else []
        if any(message.kind == "tool_result" and message.text.startswith(CANCELLED) for message in turn):
            for message in turn:
                message.aside = None


def _starts_turn(message: Message) -> bool:
    return is_prompt(message) and (EXTRACT_SEPARATOR not in message.key or message.text.startswith("!"))

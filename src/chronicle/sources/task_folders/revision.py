"""The last pass over a task or a Cline session: notices, answers, remarks, and what became of each call."""

import re
from collections.abc import Iterable

from chronicle.model import Conversation, Message, Outcome, ToolCall
from chronicle.sources.kit.dialogue import NOTICE, answers, demote_to_notice, remark
from chronicle.sources.kit.fields import get_str
from chronicle.sources.kit.jsonl import parse_embedded_dict
from chronicle.sources.kit.revision import is_prompt, named_values, own_title, revise
from chronicle.sources.kit.tools import interrupted_outcome

STILL_RUNNING = (
    "Command is still running",
    "The user chose to proceed while the command is",
    "The command was still starting or running after",
)

_DETACHED = "[Command is still running. Output will continue in "
_NOTICES = (
    "<hook_context source=",
    "[SYSTEM] This run is not complete until",
    "[SYSTEM] You still have team obligations.",
    "System-delivered teammate async run updates:",
)
_INTERRUPTED = (
    "Task was interrupted before this tool call could be completed.",
    "Tool execution was interrupted before completion.",
)
_DECLINED = re.compile(
    r"""The\ user\ denied\ this\ |User\ denied\ the\ tool\ execution
    |Tool\ "[^"\n]+"\ (?:was\ denied\ by\ user|is\ disabled\ by\ policy)
    |Tool\ execution\ was\ cancelled\ because\ the\ user\ sent
    |The\ user\ provided\ feedback\ instead\ of\ creating
    |(?:Changes\ were|Delete\ operation\ was)\ rejected\ by\ the\ user\.
    |(?:Skipping\ tool|Tool)\ .{0,500}due\ to\ user\ rejecting\ a\ previous\ tool\.
    |File:\ .*\nStatus:\ Denied\ by\ user
    |(?:The\ tool\ execution\ failed\ with\ the\ following\ error:\n<error>\n)?
        (?:Access\ to\ .*\ is\ blocked\ by\ the\ \.\w+ignore\ |Command\ execution\ blocked\ by\ CLINE_COMMAND_)""",
    re.VERBOSE,
)
_FAILED_EDIT = re.compile(r"(?:.*\n\n)?<error_details>\n|No file operations found in patch\.")
_FEEDBACK = "following feedback:\n<feedback>"
_ROW_KEY = re.compile(r"(?:^|/)text:\d")


def upgrade(conversation: Conversation) -> None:
    # The UI file has a row for each remark. Without that file, only the call's result has it.
    shown = {each.text.strip() for each in conversation.messages if is_prompt(each) and _ROW_KEY.search(each.key)}

    def expand(message: Message, call: Message | None) -> Iterable[Message]:
        tool = message.tool
        if is_prompt(message) and message.text.startswith(_NOTICES):
            demote_to_notice(message, NOTICE)
        if tool is None or message.kind != "tool_result":
            return [message]
        tool.outcome, typed = _read_result(tool, message.text)
        if call and tool.name == "ask_question" and tool.outcome == "ok" and not conversation.scripted:
            # With nobody at the terminal, Cline picks the first option itself.
            question = dict(named_values(call.text, "question|options")).get("question", "")
            return [message, *answers(message, [(question, message.text)])]
        return [message, *remark(message, "" if typed.strip() in shown else typed)]

    revise(conversation, expand)
    if not own_title(conversation.title.removesuffix(" (fork)"), conversation.messages):
        conversation.title = ""


def _read_result(tool: ToolCall, text: str) -> tuple[Outcome, str]:
    """Return the call's outcome, and any remark that the user typed. Newer versions put both in a line of JSON."""
    if not text.startswith(('{"status":', '{"error":')):
        return _outcome(tool, text), ""
    line, _, rest = text.partition("\n")
    verdict = parse_embedded_dict(line)
    status, error = verdict.get("status"), get_str(verdict, "error")
    is_review = verdict.keys() <= {"status", "feedback", "message"}  # An MCP tool's own JSON may have a status too.
    if (is_review and status == "denied") or (status == "error" and verdict.get("type") == "access_denied"):
        return "declined", get_str(verdict, "feedback")
    if is_review and status == "approved" and rest:
        rest = rest.lstrip()
        return "failed" if rest.startswith('{"status":"error"') else _outcome(tool, rest), get_str(verdict, "feedback")
    if _DECLINED.match(error):
        return "declined", error.partition(_FEEDBACK)[2].rpartition("</feedback>")[0]
    return tool.outcome, ""


def _outcome(tool: ToolCall, text: str) -> Outcome:
    if _DECLINED.match(text):
        return "declined"
    is_running = tool.command and (text.startswith(STILL_RUNNING) or _DETACHED in text[-500:])
    if text.startswith(_INTERRUPTED) or (is_running and tool.outcome == "ok"):
        return interrupted_outcome(tool)
    return "failed" if tool.writes and _FAILED_EDIT.match(text) else tool.outcome

"""Turns the records of a Droid session into messages. Their blocks are those of Anthropic's API."""

import re
from collections.abc import Iterator

from chronicle.model import Message, Outcome, ToolCall
from chronicle.sources.kit.dialogue import answers, notice, remark, run_by_user
from chronicle.sources.kit.fields import Record, block_text, get_dict, get_dicts, get_str, listed
from chronicle.sources.kit.jsonl import parse_embedded_dict, parse_if_json
from chronicle.sources.kit.tools import ToolCalls, exit_outcome, interrupted_outcome, tool_of
from chronicle.text.dates import parse_timestamp

_BOOKKEEPING_TYPES = ("session_start", "session_end", "todo_state", "agent_turn_outcome")
# This matches only at the start of a line, because users also write about it.
_REMINDER = re.compile(r"^(?:[ \t]*<system-reminder>.*?</system-reminder>)+", re.DOTALL | re.MULTILINE)
# Its tags are on lines of their own, unless it is all one line. A skill's text may mention them.
_EXPANSION = re.compile(r"\n*^<system-notification>([^\n]*|.*?\n)</system-notification>\n*", re.DOTALL | re.MULTILINE)
_COMMAND_NAME = re.compile(
    r'^<skill filePath="[^\n]*\n<name>(.+)</name>|\A\nCommand file: .*[/\\]([\w-]+)', re.MULTILINE
)
# The app's own commands have what the user typed in the middle of their instructions.
_BUILT_IN_COMMANDS = {
    "review": re.compile(
        r"(?s)\s*You are a senior staff software engineer and expert code reviewer\..*?\n\n---\n\n"
        r"(?:Review the code changes (?:against the base branch|introduced by commit) .* actionable findings\."
        r"|Review the current code changes \(staged, [^\n]* findings\.)?(.*)"
    ),
    "create-skill": re.compile(r"(?s)\s*# Skill Creation Task\n.*?\n## User Request\n(.*?)\n\n\*\*Before starting"),
}
_STOCK_TEXT = re.compile(r"Request (?:cancelled|interrupted) by user|Exec ended early: .*")
_FOLDER = re.compile(r"^% pwd\n(.+)", re.MULTILINE)
_BRANCH = re.compile(r"^% git rev-parse --abbrev-ref HEAD\n(?!HEAD$)(\S+)$", re.MULTILINE)
_TODO = re.compile(r"^[ \t]*(?:\d+[.)]|[-*])? *\[(\w+)\] *(.+)", re.MULTILINE)
_ANSWER = re.compile(
    r"^\d+\. \[question\] (.*?)\n\[answer\] (.*?)(?=\n+\d+\. \[question\] |\Z)", re.DOTALL | re.MULTILINE
)
_EXIT_CODE = re.compile(r"^\[Process exited with code (-?\d+)\]\s*\Z", re.MULTILINE)
_NEVER_RAN = re.compile(
    r"(?:Error: )?(?:Tool cancelled:|Tool blocked in|Tool execution (?:denied|blocked)|Exec ended early"
    r"|Plan not approved|This command is blocked|Tool \S+ is not permitted)"
)
_INTERRUPTED = re.compile(r"(?:Error: )?(?:Tool execution (?:cancelled|was interrupted)|Request interrupted by user)")


class SessionMessages:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.models: list[str] = []  # Of each reply.
        self.folder = self.branch = ""  # As the app told the model.
        self.has_content = False
        self._calls = ToolCalls()
        self._blocked: set[str] = set()  # The calls that a hook refused.

    def add(self, record: Record) -> None:
        kind, body = record.get("type"), get_dict(record, "message")
        time, key = parse_timestamp(record.get("timestamp")), get_str(record, "id")
        if kind == "compaction_state":
            # The other kind is the dialogue itself, written out for another provider's model.
            if record.get("summaryKind") != "provider_switch_serialization":
                self.messages.append(Message("assistant", get_str(record, "summaryText"), time, key, "summary"))
        elif body.get("hookEventName"):
            results = get_dicts(body, "hookResults")
            is_refusal = body.get("hookPreventedAction") or any(each.get("exitCode") == 2 for each in results)
            if is_refusal and body["hookEventName"] == "PreToolUse":
                self._blocked.add(get_str(body, "hookToolCallId"))
        elif kind not in _BOOKKEEPING_TYPES:
            self.has_content |= body.get("visibility") not in ("llm_only", "user_only")
            read = self._reply_messages if body.get("role") == "assistant" else self._user_messages
            self.messages += (each for each in read(body, time, key) if each.tool or each.text.strip())

    def _reply_messages(self, body: Record, time: float | None, key: str) -> Iterator[Message]:
        self.models += filter(None, [get_str(body, "modelId")])
        blocks = _blocks(body.get("content"))
        thinking = "\n\n".join(filter(None, (get_str(block, "thinking") for block in blocks)))
        thinking = (
            thinking or get_str(body, "chatCompletionReasoningContent") or get_str(body, "openaiReasoningSummary")
        )
        yield Message("assistant", thinking, time, key and f"{key}:thinking", "thinking")
        if not _STOCK_TEXT.fullmatch(text := block_text(blocks)):
            yield Message("assistant", text, time, key)
        for block in blocks:
            if block.get("type") == "tool_use":
                name, arguments = get_str(block, "name"), block.get("input")
                if name == "TodoWrite" and (todos := get_str(arguments, "todos")):
                    steps = [{"status": status, "text": text} for status, text in _TODO.findall(todos)]
                    arguments = {"todos": steps or parse_if_json(todos)}
                yield self._calls.call(name, arguments, get_str(block, "id"), time)

    def _user_messages(self, body: Record, time: float | None, key: str) -> Iterator[Message]:
        blocks = _blocks(body.get("content"))
        for block in blocks:
            if block.get("type") == "tool_result":
                yield from self._result_messages(block, time)
        whole = block_text(blocks)
        for reminder in _REMINDER.findall(whole):
            self.folder = self.folder or next(iter(_FOLDER.findall(reminder)), "")
            self.branch = next(iter(_BRANCH.findall(reminder)), self.branch)
        text = _REMINDER.sub("", whole).strip()
        if text.startswith("{") and (ran := parse_embedded_dict(text)).get("type") == "bash_result":
            output = f"{get_str(ran, 'stdout')}\n{get_str(ran, 'stderr')}".strip()
            yield from run_by_user("Execute", get_str(ran, "command"), output, ran.get("exitCode"), key, time)
        elif body.get("visibility") not in ("llm_only", "user_only"):
            yield Message("user", _typed_text(text), time, key)
        elif body["visibility"] == "llm_only" and "\ntask_id: " in text:  # A background subagent's report.
            yield notice(text, key, time)

    def _result_messages(self, block: Record, time: float | None) -> Iterator[Message]:
        text = _REMINDER.sub("", block_text(_blocks(block.get("content")))).rstrip()
        call_id = get_str(block, "tool_use_id")
        yield (result := self._calls.result(text, call_id, time))
        tool, is_error = tool_of(result), bool(block.get("is_error", text.startswith("Error:")))
        tool.outcome = "declined" if is_error and call_id in self._blocked else _outcome(tool, text, is_error)
        if tool.name == "AskUser":
            yield from answers(result, _ANSWER.findall(text))
        elif tool.name == "ExitSpecMode":
            yield from remark(result, get_str(parse_embedded_dict(text), "userComment"))


def _blocks(content: object) -> list[Record]:
    blocks = listed(content) or [content]
    return get_dicts([{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks])


def _typed_text(text: str) -> str:
    """A skill's arguments follow its text. A custom command is stored only as its expanded template."""
    if expansion := _EXPANSION.search(text):
        return _EXPANSION.sub(_as_command, text).strip() or expansion[1].strip()
    return "" if _STOCK_TEXT.fullmatch(text) else text


def _as_command(expansion: re.Match[str]) -> str:
    for command, instructions in _BUILT_IN_COMMANDS.items():
        if found := instructions.match(expansion[1]):
            return f" /{command} {found[1]}"
    name = _COMMAND_NAME.search(expansion[1])
    return f" /{name[1] or name[2]} " if name else " "


def _outcome(tool: ToolCall, text: str, is_error: bool) -> Outcome:
    if tool.command and (code := _EXIT_CODE.search(text)):
        return exit_outcome(code[1]) if is_error or code[1] != "141" else "ok"  # A closed pipe is no failure.
    if (is_error or not tool.command) and _NEVER_RAN.match(text):
        return "declined"
    if _INTERRUPTED.match(text):  # The app says the same of a call that the user refused.
        return interrupted_outcome(tool)
    if is_error or (tool.command and text.startswith("Command timed out after")):
        return "failed"
    return "unknown" if text.startswith(("Background process started", "__TOOL_RESULT_PENDING__")) else "ok"

"""The tool calls of pi, its forks and OpenClaw. Much of what a call did is only in its result's `details`."""

import re
from collections.abc import Iterator
from itertools import islice

from chronicle.model import Message, Outcome, ToolCall
from chronicle.sources.kit.dialogue import answers, notice, remark, shell_escape
from chronicle.sources.kit.fields import Record, dig, get_dict, get_dicts, get_str, listed
from chronicle.sources.kit.jsonl import parse_embedded_dict
from chronicle.sources.kit.labels import split_at_labels
from chronicle.sources.kit.tools import (
    ToolCalls,
    attribute_to,
    exit_outcome,
    format_plan,
    interrupted_outcome,
    name_script_after,
    tool_of,
)

_FAILURE = re.compile(
    r"(?:\A|\n)[(\[]?Command (?:exited with code -?[1-9]\d*|timed out[^\n]*|terminated without an exit code)[)\]]?\Z"
)
_INTERRUPTION = re.compile(
    r"(?:\A|\n)\[?Command aborted(?: by signal \w+)?\]?\Z"
    r"|\A\[Command cancelled\]|\A(?:This o|O)peration (?:was )?aborted"
)
_REFUSAL = re.compile(
    r"Tool execution was blocked|Tool call denied by user|Tool \S+ (?:is blocked by|requires approval)|Skipped due to "
    r"|(?:Tool (?:call )?(?:\S+ )?was n|N)ot executed|(?:Blocked|Declined|Denied) by |[Ee]xec denied|Plan mode: "
    r"|The user (?:rejected|declined|has specified a rule)|exec preflight: |elevated is not available"
)
_REMARK = re.compile(r"The user (?:rejected|declined) [^\n]*?(?:the following feedback|and said): (.+)", re.DOTALL)
_POLLED_EXIT_CODE = re.compile(r"status: \w+ exit_code: (-?\d+)")
_NOTICE_FRAME = re.compile(r"\A<system-notice>\n.*\n|</system-notice>\s*\Z")
_JOB_OUTCOMES: dict[str, Outcome] = {"completed": "ok", "failed": "failed"}
_LINE_NUMBER = re.compile(r"^([-+ ]) *\d+(?:#\w+)?[| ]", re.MULTILINE)
_SHELL_CELL = re.compile(r"\s*%%bash\b[^\n]*\n")
_DEVICE = "xd://"  # oh-my-pi calls its rarer tools, and those of MCP servers, by writing to such a path.
_LAST_CHARS = 200
_RECENT_CALLS = 50


def blocks_of(message: Record) -> list[Record]:
    text = get_str(message, "content")
    return [{"type": "text", "text": text}] if text else get_dicts(message, "content")


def text_of(message: Record) -> str:
    return "\n\n".join(filter(None, (get_str(block, "text") for block in blocks_of(message))))


class SessionCalls:
    """Builds the tool messages of one session."""

    def __init__(self) -> None:
        self.running: dict[str, ToolCall] = {}  # The commands that were left running, by the app's name for each.
        self.unwrapped: set[str] = set()  # The ids of the calls that went through a general tool.
        self._builder = ToolCalls()
        self._calls: dict[str, tuple[Message, Record]] = {}  # Each call, and its arguments.

    def call(self, block: Record, *, was_cut_off: bool = False) -> Message:
        """`was_cut_off` means that the reply was stopped or failed, in which case the app runs none of its calls."""
        name, arguments = _unwrap(get_str(block, "name"), block.get("arguments"))
        message = self._builder.call(name, arguments, get_str(block, "id"))
        tool = tool_of(message)
        self._calls[tool.call_id] = message, get_dict(arguments)
        if name != get_str(block, "name"):
            self.unwrapped.add(tool.call_id)
        if name == "ipython" and (cell := _SHELL_CELL.match(code := get_str(arguments, "code"))):
            tool.command = message.text = code[cell.end() :].strip()
        # The app's own notes and documents have paths such as `local://plan.md`.
        tool.reads, tool.writes = (
            tuple(each for each in paths if "://" not in each) for paths in (tool.reads, tool.writes)
        )
        if was_cut_off:
            tool.outcome = "declined"
        return message

    def results(self, record: Record) -> Iterator[Message]:
        """Yield the calls that the tool made, its result, and what the user said through it."""
        call_id = get_str(record, "toolCallId")
        if call_id in self.unwrapped:
            record = record | get_dict(record, "details", "result")
        text, details = text_of(record), get_dict(record, "details")
        result = self._builder.result(text, call_id)
        tool = tool_of(result)
        tool.name = tool.name or get_str(record, "toolName")
        tool.outcome = _outcome(tool, record, text)
        call, arguments = self._calls.get(call_id, (None, {}))
        yield from self._nested_calls(tool, record)
        if call:
            _describe_effects(call, details)
        if tool.command and (job := _started_job(details)):
            self.running[job], tool.outcome = tool, "unknown"
        elif not tool.command:
            self._follow_jobs(result, arguments, details)
        yield result
        if tool.outcome == "declined" and (said := _REMARK.match(text)):
            yield from remark(result, said[1])
        elif tool.outcome == "ok" and re.search("ask|question", tool.name, re.IGNORECASE):
            yield from answers(result, _answered_questions(arguments, details))

    def run_by_user(self, record: Record, key: str) -> Iterator[Message]:
        """Yield a shell command that the user typed after `!`, or in oh-my-pi Python after `$`."""
        if code := get_str(record, "code"):
            yield Message("user", f"${code}", key=key)
            yield self._builder.call("python", {"code": code}, key)
        elif command := get_str(record, "command"):
            call = self._builder.call("bash", {"command": command}, key)
            yield from (*shell_escape(call), call)
        outcome = "unknown" if record.get("cancelled") else exit_outcome(record.get("exitCode"))
        yield self._builder.result(get_str(record, "output"), key, outcome=outcome)

    def finished_jobs(self, news: str, details: Record, key: str) -> list[Message]:
        """Return the results in oh-my-pi's notice that background jobs have ended. It doesn't state a success."""
        text = _NOTICE_FRAME.sub("", news)
        jobs = [get_str(job, "jobId") for job in get_dicts(details, "jobs") or [details]]
        outputs = split_at_labels(text, [f"── Job {job} " for job in jobs]) if len(jobs) > 1 else [text]
        results = []
        for job, output in zip(jobs, outputs, strict=True):
            output = (output.partition("──\n")[2] if len(jobs) > 1 else output).strip()
            results.append(notice(output, f"{key}.{job}"))
            if command := self.running.get(job):
                has_ended = output.rpartition("\n")[2].startswith("Wall time: ")
                attribute_to(
                    command, results[-1], "failed" if _has_failed(output) else "ok" if has_ended else "unknown"
                )
        return results

    def _nested_calls(self, script: ToolCall, record: Record) -> Iterator[Message]:
        """Yield what a script did, as pi, Senpi and prime-agent record it. Most of the output is only the script's."""
        nested = get_dicts(record, "nestedCalls", "calls") or get_dicts(record, "details", "toolCalls")
        nested += [{"name": "edit", "args": diff, "ok": True} for diff in get_dicts(record, "details", "diffs")]
        for number, each in enumerate(nested):
            call_id, name = f"{script.call_id}/{number}", get_str(each, "name")
            call = self.call({"id": call_id, "name": name, "arguments": each.get("arguments") or each.get("args")})
            yield call
            self.name_script(script.call_id, tool_of(call).name)
            if each.get("status") != "unfinished":
                text = get_str(each, "error") or get_str(each, "resultPreview")
                is_error = each.get("status") != "ok" and not each.get("ok")
                yield self._builder.result(text, call_id, outcome=_outcome(tool_of(call), {"isError": is_error}, text))

    def name_script(self, call_id: str, nested_name: str) -> None:
        if call_id in self._calls:
            name_script_after(tool_of(self._calls[call_id][0]), nested_name)

    def has_sent(self, text: str) -> bool:
        """Whether the agent just sent this text to a channel, with OpenClaw's `message` tool."""
        recent = islice(reversed(self._calls.values()), _RECENT_CALLS)
        return any(tool_of(call).name == "message" and text in call.text for call, _ in recent)

    def _follow_jobs(self, result: Message, arguments: Record, details: Record) -> None:
        """Give background commands the output and outcomes that a poll found."""
        name = tool_of(result).name
        if name == "process" and arguments.get("action") in ("poll", "log"):
            code = None if details.get("status") == "running" else details.get("exitCode")
            polled = {get_str(arguments, "sessionId"): "failed" if details.get("timedOut") else exit_outcome(code)}
        elif name == "bash_output":
            status = _POLLED_EXIT_CODE.match(result.text)
            polled = {get_str(arguments, "bash_id"): exit_outcome(status and status[1])}
        else:
            jobs = get_dicts(details, "jobs")
            polled = {get_str(job, "id"): _JOB_OUTCOMES.get(get_str(job, "status"), "unknown") for job in jobs}
        for job, outcome in polled.items():
            if (command := self.running.get(job)) and len(polled) == 1:
                attribute_to(command, result, outcome)
            elif command and outcome != "unknown":
                command.outcome = outcome


def _unwrap(name: str, arguments: object) -> tuple[str, object]:
    """Return the tool that a call is really for, where it goes through a general one."""
    if name == "write" and (path := get_str(arguments, "path")).startswith(_DEVICE):
        content = get_str(arguments, "content")
        return path.removeprefix(_DEVICE), parse_embedded_dict(content) or content
    if name in ("mcp", "tool_call") and (inner := get_str(arguments, "tool") or get_str(arguments, "id")):
        return inner.rpartition(":")[2], dig(arguments, "args")
    return name, arguments


def _has_failed(output: str) -> bool:
    return bool(_FAILURE.search(output[-_LAST_CHARS:]))


def _outcome(tool: ToolCall, result: Record, text: str) -> Outcome:
    details = get_dict(result, "details")
    status = get_str(details, "status")
    if tool.command and isinstance(details.get("exitCode"), int):
        return exit_outcome(details["exitCode"])
    if status == "approval-pending":
        return "unknown"
    if tool.command and (details.get("timedOut") or _has_failed(text)):
        return "failed"
    if status in ("approval-unavailable", "blocked"):
        return "declined"
    if not (result.get("isError") or details.get("isError") or status in ("error", "failed")):
        return "ok"
    if _REFUSAL.match(get_str(details, "error") or text):
        return "declined"
    if status == "aborted" or _INTERRUPTION.search(text):
        return interrupted_outcome(tool)
    # An extension that blocks a command gives a reason of its own. A command that ran would state how it ended.
    is_blocked = tool.name == "bash" and result.get("details") == {} and "durationMs" not in result
    return "declined" if is_blocked else "failed"


def _started_job(details: Record) -> str:
    if dig(details, "async", "state") == "running":
        return get_str(details, "async", "jobId")
    if details.get("status") == "running" or details.get("background"):
        return get_str(details, "sessionId") or get_str(details, "bash_id")
    return ""


def _describe_effects(call: Message, details: Record) -> None:
    """Complete a call whose arguments don't show what it did: an edit by line numbers, or a change to a to-do list."""
    tool = tool_of(call)
    changes = get_dicts(details, "perFileResults") or [details]
    if len(tool.writes) == 1 and "diff" in details and not re.search(r"\n[-+]", call.text):
        changes = [{"path": tool.writes[0]} | each for each in changes]  # Earlier versions name it only in the call.
    changes = [each for each in changes if "://" not in (get_str(each, "path") or "://") and not each.get("isError")]
    if tool.name == "edit" and changes:
        tool.writes = tuple(dict.fromkeys(each["path"] for each in changes))
        diffs = [_LINE_NUMBER.sub(r"\1", get_str(each, "diff")) for each in changes]
        call.text = "\n".join(f"{each['path']}\n{diff}" for each, diff in zip(changes, diffs, strict=True))
    elif tool.name == "read" and dig(details, "meta", "source", "type") == "path":
        tool.reads = (get_str(details, "meta", "source", "value"),)  # The argument may end in a range of lines.
    elif "todo" in tool.name and "- [" not in call.text:
        steps = [step for phase in get_dicts(details, "phases") for step in get_dicts(phase, "tasks")]
        steps = [step | {"status": _step_status(step)} for step in steps or get_dicts(details, "todos")]
        call.text = f"{call.text}\n{format_plan(steps)}".strip()


def _step_status(step: Record) -> str:
    status = get_str(step, "status")
    return "cancelled" if status == "abandoned" else "done" if step.get("done") else status


def _answered_questions(arguments: Record, details: Record) -> Iterator[tuple[str, str]]:
    for each in get_dicts(details, "results") or [details]:  # oh-my-pi's `ask`, and the `question` of pi's examples.
        if not each.get("timedOut"):
            given = [*listed(each.get("selectedOptions")), *map(each.get, ("answer", "customInput", "note"))]
            yield get_str(each, "question"), _join(given)
    for question in get_dicts(arguments, "questions"):  # OpenClaw's `ask_user`, and a `questionnaire`.
        name = get_str(question, "id")
        given = [each.get("label") for each in get_dicts(details, "answers") if each.get("id") == name]
        given += listed(dig(details, "answers", "answers", name))
        yield get_str(question, "question") or get_str(question, "prompt"), _join(given)


def _join(given: list[object]) -> str:
    return "\n".join(each for each in given if isinstance(each, str) and each)

"""The plan or to-do list that a conversation ended with, whichever way its app keeps one."""

import re
from collections.abc import Iterable

from chronicle.model import Message, NumberedMessage

_PLANNING_TOOL = re.compile(r"todo|plan(?:_?mode)?$|^task_?(?:create|update)$", re.IGNORECASE)
_STEP = re.compile(r"^[ \t]*(?:\w+: )?(?:[-*] |\d+\. )?\[([ xX-])\] +(\S.*)$", re.MULTILINE)
_ARGUMENT = re.compile(r"^(\w+): (.*)$", re.MULTILINE)
_PROGRESS_ARGUMENT = "task_progress: "  # Cline adds its list to any call.
_IN_PROGRESS = " (in progress)"


def may_hold_plan(call: Message) -> bool:
    return bool(call.tool and _PLANNING_TOOL.search(call.tool.name)) or _PROGRESS_ARGUMENT in call.text


def latest_plan(messages: Iterable[NumberedMessage]) -> tuple[list[str], int]:
    """Its lines, and the turn at which it was last changed. A list in a reply counts only where no tool kept one."""
    steps: dict[str, str] = {}
    tasks: list[tuple[str, str]] = []
    kept: tuple[list[str], int] | None = None
    spoken: tuple[list[str], int] = ([], 0)
    for message in messages:
        tool = message.tool
        if message.is_dialogue and message.role == "assistant" and len(listed := _steps(message.text)) > 1:
            spoken = list(listed.values()), message.turn
        if (
            message.kind != "tool_call"
            or message.aside
            or not tool
            or tool.outcome == "failed"
            or not may_hold_plan(message)
        ):
            continue
        arguments = {name.casefold().replace("_", ""): value for name, value in _ARGUMENT.findall(message.text)}
        if tool.name.casefold().startswith("task"):
            _follow_task(tasks, arguments, created="create" in tool.name.casefold())
            kept = [_task_line(*task) for task in tasks if task[1] != "deleted"], message.turn
        elif listed := _steps(message.text.rpartition(_PROGRESS_ARGUMENT)[2]):
            steps = steps | listed if arguments.get("merge") == "True" else listed
            kept = list(steps.values()), message.turn
        elif "plan" in arguments:  # Prose, put up for approval.
            kept = [line for line in message.text.partition("plan: ")[2].split("\n") if line.strip()], message.turn
    return kept if kept and kept[0] else spoken


def _steps(text: str) -> dict[str, str]:
    found = _STEP.findall(text) if "[" in text else []
    return {
        step.removesuffix(_IN_PROGRESS): f"[{mark.lower()}] {step}"
        for mark, step in found
        if step != _IN_PROGRESS.strip()
    }


def _follow_task(tasks: list[tuple[str, str]], arguments: dict[str, str], created: bool) -> None:
    """Claude Code makes and updates tasks one call at a time, and numbers them from 1."""
    number = arguments.get("taskid", "")
    if created and "subject" in arguments:
        tasks.append((arguments["subject"], "pending"))
    elif number in map(str, range(1, len(tasks) + 1)):
        subject, status = tasks[int(number) - 1]
        tasks[int(number) - 1] = arguments.get("subject", subject), arguments.get("status", status)


def _task_line(subject: str, status: str) -> str:
    return f"[{'x' if status == 'completed' else ' '}] {subject}{_IN_PROGRESS if status == 'in_progress' else ''}"

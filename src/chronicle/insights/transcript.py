"""One conversation, read once for all the rules."""

import re
from collections import Counter

from msgspec import Struct

from chronicle.archive.reading import Archive
from chronicle.insights.prose import Statement, checklist, statements
from chronicle.model import ConversationInfo, Message, NumberedMessage
from chronicle.paths import absolute, is_under

_PLAN_TOOL = re.compile(r"todo|update_?plan|^Task(?:Create|Update)$", re.IGNORECASE)
_TASK_FIELD = re.compile(r"^(subject|taskId|status): (.+)", re.MULTILINE)


class Edit(Struct, frozen=True):
    path: str  # From the project's root, if it lies there.
    turn: int
    time: float | None


class Transcript(Struct, frozen=True):
    conversation: ConversationInfo
    dialogue: list[NumberedMessage]
    said: list[Statement]
    plan: list[Statement]  # The agent's own to-do list as it was left, each step where it first appeared.
    edits: list[Edit]


def read(archive: Archive, conversation: ConversationInfo, until: float | None = None) -> Transcript:
    """With `until`, the conversation as it stood at that time."""
    dialogue, plans, edits = [], [], []

    def wanted(message: Message) -> bool:
        if until is not None and (message.time or 0) >= until:
            return False
        return message.is_dialogue or _is_plan(message) or _is_edit(message)

    for entry in archive.messages(conversation, wanted=wanted):
        if entry.is_dialogue:
            dialogue.append(entry)
        elif _is_plan(entry):
            plans.append(entry)
        elif entry.tool:
            edits += [Edit(_from_root(path, conversation), entry.turn, entry.time) for path in entry.tool.writes]
    said = [statement for entry in dialogue for statement in statements(entry)]
    return Transcript(conversation, dialogue, said, _last_plan(plans) + _tasks(plans), edits)


def most_edited(edits: list[Edit]) -> list[str]:
    return [path for path, _ in Counter(edit.path for edit in edits).most_common()]


def _is_plan(message: Message) -> bool:
    tool = message.tool
    return message.kind == "tool_call" and not message.aside and bool(tool and _PLAN_TOOL.search(tool.name))


def _is_edit(message: Message) -> bool:
    tool = message.tool
    return message.kind == "tool_call" and bool(tool and tool.writes and tool.outcome != "failed")


def _from_root(path: str, conversation: ConversationInfo) -> str:
    whole, root = absolute(path, conversation.folder.path), conversation.folder.root
    return whole.removeprefix(root).lstrip("/") if is_under(whole, root) else whole


def _last_plan(calls: list[NumberedMessage]) -> list[Statement]:
    """Each call restates the whole list, so an open step that it leaves out was given up."""
    steps: dict[str, Statement] = {}
    for call in calls:
        listed = {step.text.removesuffix(" (in progress)"): step for step in checklist(call)}
        if listed and "merge: True" not in call.text:
            steps = {text: step for text, step in steps.items() if text in listed or step.marker == "done"}
        for text, step in listed.items():
            steps[text] = Statement(text, step.wording, steps.get(text, step).message, step.marker)
    return list(steps.values())


def _tasks(calls: list[NumberedMessage]) -> list[Statement]:
    """Claude Code's tasks are made one by one, and then named by their number."""
    tasks: dict[str, Statement] = {}
    for call in calls:
        name, fields = call.tool.name if call.tool else "", dict(_TASK_FIELD.findall(call.text))
        if name == "TaskCreate" and (subject := fields.get("subject")):
            tasks[str(len(tasks) + 1)] = Statement(subject, subject.lower(), call, "open")
        elif name == "TaskUpdate" and (task := tasks.get(fields.get("taskId", ""))) and "status" in fields:
            done, deleted = fields["status"] == "completed", fields["status"] == "deleted"
            tasks[fields["taskId"]] = Statement(
                task.text, task.wording, task.message, "done" if done else "dropped" if deleted else "open"
            )
    return list(tasks.values())

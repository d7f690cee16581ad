"""A task folder, read as a conversation."""

import hashlib
import os
import re
from pathlib import Path

from chronicle.model import Conversation, Message, Problem
from chronicle.sources.kit.fields import (
    Record,
    as_subagent,
    embedded,
    finish,
    latest,
    load,
    newest,
    objects,
    side_file,
    string,
)
from chronicle.sources.kit.source import ParseResults, SourceItem
from chronicle.sources.task_folders import ITEM_FILE, history, screen
from chronicle.sources.task_folders.weave import woven
from chronicle.text.dates import parse_timestamp

TASK_ID = re.compile(r"\d{13}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_LONG_AGO = 1.0
_FOLDER = re.compile(r"^# Current (?:Working|Workspace) Directory \((.+)\)(?: Files)?\r?$", re.MULTILINE)
_MODEL = re.compile(r"<model>([^<>]+)</model>")


def read(source: str, unit: SourceItem) -> ParseResults:
    rows, sent, problems = _records(unit)
    shown, told = screen.messages_in(rows), history.messages_in(sent, tagged=True)
    messages = woven(shown, told) if any(message.is_dialogue for message in shown) else told or shown
    folder = Path(unit.path).parent
    task = _task_id(folder, unit, messages)
    item = side_file(folder / ITEM_FILE) or _indexed(folder, task)
    parent = string(item, "rootTaskId") or string(item, "parentTaskId")
    if parent and os.path.isdir(folder.parent / parent):  # Without its parent, a subtask stands alone.
        conversation = Conversation(source=source, external_id=parent, messages=as_subagent(messages, task))
    else:
        conversation = Conversation(source=source, external_id=task, messages=messages)
        conversation.model = _model(rows, sent, item, folder)
        conversation.started = parse_timestamp(task) if task.isdigit() else None
        conversation.ended = unit.modified
        conversation.snapshot_time = _snapshot_time(rows, sent)
        conversation.rewound = any(screen.kind_of(row) == "deleted_api_reqs" for row in rows)
    conversation.folder = string(item, "cwdOnTaskInitialization") or string(item, "workspace")
    conversation.folder = conversation.folder or _in_environment(_FOLDER, sent or _requests(rows))
    return finish(unit.path, conversation, problems, expected=bool(rows or sent))


def _records(unit: SourceItem) -> tuple[list[Record], list[Record], list[Problem]]:
    """The screen's rows and the model's messages. Content tells them apart, since a copy may have any name."""
    rows: list[Record] = []
    sent: list[Record] = []
    problems: list[Problem] = []
    for path in filter(os.path.isfile, (unit.path, *unit.related[:1])):
        records, faults = load(path)
        (sent if any("role" in record for record in records) else rows).extend(records)
        problems += faults
    return rows, sent, problems


def _snapshot_time(rows: list[Record], sent: list[Record]) -> float:
    """A reading of one file, while the other is being written, counts as just older than a reading of both."""
    time = newest([*rows, *sent], "ts") or _LONG_AGO
    return time if rows and sent else time - 0.001


def _task_id(folder: Path, unit: SourceItem, messages: list[Message]) -> str:
    if TASK_ID.fullmatch(folder.name) or (unit.related and folder.parent.name == "tasks"):
        return folder.name
    if unit.related and (named := string(side_file(folder / ITEM_FILE), "id")):
        return named
    if messages and messages[0].time:
        return str(round(messages[0].time * 1000))
    return hashlib.sha256("\0".join(message.text for message in messages[:2]).encode()).hexdigest()[:32]


def _indexed(folder: Path, task: str) -> Record:
    """An index changes with every task, so it is no part of any unit's stamp."""
    items = objects(side_file(folder.parent.parent / "state/taskHistory.json"))
    items = items or objects(side_file(folder.parent / "_index.json"), "entries")
    return next((item for item in items if item.get("id") == task), {})


def _model(rows: list[Record], sent: list[Record], item: object, folder: Path) -> str:
    usage = objects(side_file(folder / "task_metadata.json"), "model_usage")
    named = latest(rows, "modelInfo", "modelId") or latest(usage, "model_id")
    return named or string(item, "modelId") or _in_environment(_MODEL, sent[::-1])


def _in_environment(pattern: re.Pattern[str], records: list[Record]) -> str:
    """The first match in the block of details that ends each request to the model."""
    for record in records:
        for block in history.blocks_of(record):
            if found := pattern.search(string(block, "text").partition("<environment_details>")[2]):
                return found[1]
    return ""


def _requests(rows: list[Record]) -> list[Record]:
    """The first request to the model, as the screen's file repeats it."""
    started = next((row for row in rows if screen.kind_of(row) == "api_req_started"), None)
    return [{"content": embedded(string(started, "text")).get("request")}]

"""Telling a task's files from others, and which of the three extensions wrote them."""

from pathlib import Path

from chronicle.sources.kit.fields import Record, head, opening, string
from chronicle.sources.kit.source import SourceItem, file_item
from chronicle.sources.task_folders import API_FILE, EARLY_UI_FILE, ITEM_FILE, UI_FILE, history, screen, task_unit
from chronicle.sources.task_folders.reader import TASK_ID

_OWNERS = {
    "saoudrizwan.claude-dev": "cline",
    ".cline": "cline",
    "rooveterinaryinc.roo-cline": "roo-code",
    ".vscode-mock": "roo-code",
    "kilocode.kilo-code": "kilo-code",
}
_TASK_FILES = (UI_FILE, EARLY_UI_FILE, API_FILE)
_HELPERS = (ITEM_FILE, "task_metadata.json", "context_history.json", "settings.json")


def claim(source: str, path: Path) -> list[SourceItem] | None:
    task = task_unit(str(path.parent)) if path.name in (*_TASK_FILES, *_HELPERS) else None
    if task and (present := [Path(each) for each in (task.path, task.related[0]) if Path(each).is_file()]):
        if not any(map(_is_transcript, present)) or _owner(present[0]) != source:
            return None
        return [task] if path == present[0] else []
    if _is_transcript(path):
        return [file_item(path)] if _owner(path) == source else None
    is_index = path.name in ("taskHistory.json", "_index.json") and _owner_by_place(path) == source
    return [] if is_index else None


def _is_transcript(path: Path) -> bool:
    records = opening(path, '"say"', "<task>", "<user_message>")
    return bool(records) and (("ts" in records[0] and bool(screen.kind_of(records[0]))) or _is_request(records[0]))


def _is_request(record: Record) -> bool:
    text = "".join(string(block, "text") for block in history.blocks_of(record))
    return text.lstrip().startswith(("<task>", "<user_message>")) and "<environment_details>" in text


def _owner_by_place(path: Path) -> str:
    return next((_OWNERS[part] for part in map(str.lower, reversed(path.parts)) if part in _OWNERS), "")


def _owner(path: Path) -> str:
    """The forks write the same files. Away from their folders, only small habits tell them apart."""
    if placed := _owner_by_place(path):
        return placed
    start, name = head(path), path.parent.name
    if '"conversationHistoryIndex"' in start or (name.isdigit() and TASK_ID.fullmatch(name)):
        return "cline"
    if any(sign in start for sign in ("usageMissing", "inferenceProvider", '"kiloCode"')):
        return "kilo-code"
    is_roo = TASK_ID.fullmatch(name) or path.with_name(ITEM_FILE).exists()
    return (
        "roo-code" if is_roo or any(sign in start for sign in ("apiProtocol", "<slug>", "<user_message>")) else "cline"
    )

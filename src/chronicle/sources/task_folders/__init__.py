"""The `tasks/<id>/` folders of Cline and its forks, Roo Code and Kilo Code."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from chronicle.sources.kit.discovery import entries, routes_to, stores, user_folders
from chronicle.sources.kit.source import ParseResults, SourceItem, file_item

UI_FILE = "ui_messages.json"
EARLY_UI_FILE = "claude_messages.json"
API_FILE = "api_conversation_history.json"
ITEM_FILE = "history_item.json"


class TaskFolders:
    """One extension's tasks. The four methods are those of a Source."""

    def __init__(self, source: str, extension: str, *, setting: str = "", routes: tuple[str, ...] = ()) -> None:
        """`setting` is the editor setting that moves the store; `routes` lead from a home folder to further stores."""
        self._source, self._extension, self._setting, self._routes = source, extension, setting, routes

    def folders(self) -> list[Path]:
        found = []
        for user in user_folders():
            storage = Path(user, "globalStorage", self._extension)
            found.append(storage / "tasks")
            if self._setting and os.path.isdir(storage) and (moved := _setting_in(user, self._setting)):
                found.append(Path(moved, "tasks"))
        return found + [Path.home() / route for route in self._routes]

    def find(self, folders: Sequence[Path]) -> Iterator[SourceItem]:
        for store in stores(folders, *self._routes, *routes_to(f"globalStorage/{self._extension}/tasks")):
            for task in entries(store):
                if (unit := task_unit(task.path)).size:
                    yield unit

    def read(self, unit: SourceItem) -> ParseResults:
        from chronicle.sources.task_folders.reader import read

        return read(self._source, unit)

    def claim(self, path: Path) -> list[SourceItem] | None:
        from chronicle.sources.task_folders.claims import claim

        return claim(self._source, path)


def task_unit(folder: str) -> SourceItem:
    ui_file, early = os.path.join(folder, UI_FILE), os.path.join(folder, EARLY_UI_FILE)
    if not os.path.exists(ui_file) and os.path.exists(early):
        ui_file = early
    return file_item(ui_file, [os.path.join(folder, API_FILE), os.path.join(folder, ITEM_FILE)])


def _setting_in(user: Path, name: str) -> str:
    """One string from an editor's settings, which are JSON with comments."""
    import json
    import re

    try:
        settings = (user / "settings.json").read_text("utf-8", "replace")
        found = re.search(rf'^(?!\s*//).*?"{re.escape(name)}"\s*:\s*("(?:[^"\\]|\\.)*")', settings, re.MULTILINE)
        return str(json.loads(found[1])) if found else ""
    except (OSError, ValueError):
        return ""

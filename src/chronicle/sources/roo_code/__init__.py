"""Roo Code: the editor extension and its CLI, which both write task folders."""

import os
from pathlib import Path

from chronicle.sources.kit.source import Source
from chronicle.sources.task_folders import TaskFolders

_TASKS = TaskFolders(
    "rooveterinaryinc.roo-cline",
    storage_setting="roo-cline.customStoragePath",
    extra_routes=(".vscode-mock/global-storage/tasks",),
)
_NIGHTLY_TASKS = TaskFolders("rooveterinaryinc.roo-code-nightly", storage_setting="roo-code-nightly.customStoragePath")


def _folders() -> list[Path]:
    return [*_TASKS.folders(), *filter(os.path.isdir, _NIGHTLY_TASKS.folders())]


SOURCE = Source(
    name="roo-code",
    label="Roo Code",
    version=2,
    folders=_folders,
    find=_TASKS.find,
    parser="chronicle.sources.roo_code.parser",
    resume=("roo", "--session-id", "{id}"),
)

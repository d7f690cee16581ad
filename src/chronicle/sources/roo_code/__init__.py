"""Roo Code: the editor extension and its CLI, which both write task folders."""

from chronicle.sources.kit.source import Source
from chronicle.sources.task_folders import TaskFolders

_TASKS = TaskFolders(
    "rooveterinaryinc.roo-cline",
    storage_setting="roo-cline.customStoragePath",
    extra_routes=(".vscode-mock/global-storage/tasks",),
)

SOURCE = Source(
    name="roo-code",
    label="Roo Code",
    version=1,
    folders=_TASKS.folders,
    find=_TASKS.find,
    parser="chronicle.sources.roo_code.parser",
    resume=("roo", "--session-id", "{id}"),
)

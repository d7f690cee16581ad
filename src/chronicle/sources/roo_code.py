"""Roo Code: the editor extension and its CLI."""

from chronicle.sources.kit.source import Source
from chronicle.sources.task_folders import TaskFolders

_TASKS = TaskFolders(
    "roo-code",
    "rooveterinaryinc.roo-cline",
    setting="roo-cline.customStoragePath",
    routes=(".vscode-mock/global-storage/tasks",),
)

SOURCE = Source(
    name="roo-code",
    label="Roo Code",
    version=1,
    folders=_TASKS.folders,
    find=_TASKS.find,
    read=_TASKS.read,
    claim=_TASKS.claim,
    resume=("roo", "--session-id", "{id}"),
)

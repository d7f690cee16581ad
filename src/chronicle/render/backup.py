"""The result of a backup, as text and JSON."""

from typing import Any

from chronicle.api.backup import BackupReport
from chronicle.render.text import pluralize


def backup_text(report: BackupReport) -> str:
    contents = f"{pluralize(report.conversations, 'conversation')} and {pluralize(report.files, 'file')}"
    return f"Backed up {contents} to {report.path} ({max(report.size / 1e6, 0.1):,.1f} MB)."


def backup_json(report: BackupReport) -> dict[str, Any]:
    return {"path": str(report.path), "conversations": report.conversations, "files": report.files, "size": report.size}

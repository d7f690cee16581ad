"""Telling a backup from any other zip."""

from pathlib import Path

MANIFEST = "chronicle-backup.json"


def is_backup(path: Path) -> bool:
    """Judged by the first member's name, so that a backup which was cut short is still known for one."""
    try:
        with path.open("rb") as file:
            head = file.read(30 + len(MANIFEST))
    except OSError:
        return False
    return head.startswith(b"PK\x03\x04") and head.endswith(MANIFEST.encode())

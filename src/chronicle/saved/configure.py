"""Changing mcp_config.json, the saved chats' settings, at an agent's request."""

from typing import Any

from chronicle.errors import ChronicleError, UnreadableError, UsageError
from chronicle.files import file_lock
from chronicle.saved import files
from chronicle.settings import Settings
from chronicle.sources.saved import config


def configure(settings: Settings, values: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Replace values in mcp_config.json. Returns the keys that were set, and why each other one was not."""
    accepted: dict[str, Any] = {}
    rejections = []
    for key, value in values.items():
        usable, reasons = config.validate({key: value}, settings.base)
        rejections += reasons
        if not reasons:
            accepted |= usable
    if not accepted:
        raise UsageError(f"Nothing was changed: {'; '.join(rejections)}. The settings are {', '.join(config.KEYS)}.")
    path = settings.base / config.FILE_NAME
    with file_lock(settings.lock_file("settings")):
        try:
            files.write_json(path, config.read_stored(settings.base) | accepted)
        except UnreadableError as error:
            raise ChronicleError(f"{path}: {error}") from error
    return list(accepted), rejections

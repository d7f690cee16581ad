"""Changing `mcp_config.json`."""

from typing import Any

from chronicle.errors import ChronicleError, UnreadableError, UsageError
from chronicle.files import locked
from chronicle.saved.chat_file import write_json
from chronicle.settings import Settings
from chronicle.sources.saved import config


def configure(settings: Settings, given: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Replace each value whole. Gives the keys that were set, and why each of the others was not."""
    values: dict[str, Any] = {}
    faults = []
    for key, value in given.items():
        usable, wrong = config.checked({key: value}, settings.base)
        faults += wrong
        values |= {} if wrong else usable
    if not values:
        raise UsageError(f"Nothing was changed: {'; '.join(faults)}. The settings are {', '.join(config.KEYS)}.")
    path = settings.base / config.FILE_NAME
    with locked(settings.lock_file("settings")):
        try:
            write_json(path, config.read_stored(settings.base) | values)
        except UnreadableError as error:
            raise ChronicleError(f"{path}: {error}") from error
    return list(values), faults

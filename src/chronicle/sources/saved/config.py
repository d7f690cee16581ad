"""`mcp_config.json`: the settings that an agent may change."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from chronicle.errors import UnreadableError
from chronicle.model import Problem
from chronicle.sources.kit.jsonl import decode_transcript

FILE_NAME = "mcp_config.json"
DEVICE_NAME = re.compile(r"(con|prn|aux|nul|(com|lpt)[0-9¹²³]|con(in|out)\$) *(\.|$)", re.IGNORECASE)  # On Windows.

_Count = Annotated[int, Meta(ge=1)]
_NOT_FOR_CHATS = ("exports", "knowledge", "locks")


class AgentConfig(Struct, frozen=True):
    auto_save_message_threshold: _Count = 20
    compression_days_threshold: _Count = 30
    summary_pruning_days_threshold: _Count = 14  # Accepted and unused: old chats are read whole.
    client_paths: dict[str, str] = {}
    transcripts_dirs: dict[str, str] = {}
    cursor_transcripts_dir: str = ""
    problems: tuple[Problem, ...] = ()


_TYPES = {field.name: field.type for field in msgspec.structs.fields(AgentConfig) if field.name != "problems"}
KEYS = tuple(_TYPES)


def load(base: Path) -> AgentConfig:
    """Whatever is damaged becomes a problem, and its default holds."""
    path = str(base / FILE_NAME)
    try:
        stored = read_stored(base)
    except UnreadableError as error:
        return AgentConfig(problems=(Problem(path, str(error)),))
    values, faults = checked({key: stored[key] for key in KEYS if stored.get(key) is not None}, base)
    return AgentConfig(**values, problems=tuple(Problem(path, f"{fault}. Mend the file.") for fault in faults))


def read_stored(base: Path) -> dict[str, Any]:
    try:
        stored = json.loads(decode_transcript((base / FILE_NAME).read_bytes()).strip() or "{}")
        return msgspec.convert(stored, dict[str, Any])
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise UnreadableError(f"Can't read these settings ({error}). Mend the file; it is left as it is.") from error


def checked(given: dict[str, Any], base: Path) -> tuple[dict[str, Any], list[str]]:
    """The values that can be used, and what is wrong with each of the others."""
    values, faults = {}, []
    for key, value in given.items():
        if key not in _TYPES:
            faults.append(f"{key[:50]!r} is not a setting")
            continue
        try:
            values[key] = msgspec.convert(value, _TYPES[key], strict=False)
        except ValueError as error:
            faults.append(f"{key} can't be {repr(value)[:80]} ({error})")
    paths = values.get("client_paths", {})
    for client in [client for client, path in paths.items() if not _suits_chats(base, path)]:
        faults.append(f"client_paths names {paths.pop(client)[:80]!r}, which is no chat folder inside the base folder")
    return values, faults


def folder_at(base: Path, path: str) -> Path:
    """Links that the person made are not followed here, so a chat folder may be one."""
    return Path(os.path.normpath(base / path.replace("\\", "/")))


def _suits_chats(base: Path, path: str) -> bool:
    folder, root = folder_at(base, path), folder_at(base, "")
    if not folder.is_relative_to(root) or not path.isprintable() or path.startswith("~"):
        return False
    parts = folder.relative_to(root).parts
    portable = not any(":" in part or DEVICE_NAME.match(part) for part in parts)
    return portable and not (parts and parts[0].lower() in _NOT_FOR_CHATS)

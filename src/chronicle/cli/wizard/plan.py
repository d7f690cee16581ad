"""What setup is going to do. Making a plan changes nothing."""

import os
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from msgspec import Struct

from chronicle.clients.registry import Client, find_client, known_clients
from chronicle.errors import ChronicleError, UsageError
from chronicle.ingest.imports import readings
from chronicle.maintenance.backup import can_unpack
from chronicle.model import Problem
from chronicle.settings import Settings

# The menu of chronicle-mcp-server 1.6.2, which scripts answer by number.
_OLD_MENU = (
    "cursor",
    "vscode",
    "trae",
    "claude",
    "windsurf",
    "claude-desktop",
    "chatgpt-desktop",
    "antigravity",
    "kiro",
)
_OLD_OTHER = "10"


class Plan(Struct):
    base: Path
    clients: list[Client] = []
    export: Path | None = None
    private_export: bool = False
    hooks: bool = False
    skill: bool = False
    failures: list[str] = []  # Answers that can't be followed. The rest of the plan still is.


def unattended(settings: Settings, hooks: bool, skill: bool) -> Plan:
    return Plan(settings.base, [client for client in known_clients() if client.detected], hooks=hooks, skill=skill)


def piped(settings: Settings, lines: Iterable[str], hooks: bool, skill: bool) -> Plan:
    """The answers that 1.6.2 reads: an export, a folder, app numbers, and the other app's name after number 10."""
    answers = (line.strip() for line in lines)
    export = next(answers, None)
    if export is None:
        raise UsageError("There is no terminal to ask questions on. Run `chronicle setup --yes` to accept them all.")
    folder, picks = next(answers, ""), next(answers, "")
    plan = Plan(typed_path(folder) if folder else settings.base, hooks=hooks, skill=skill)
    plan.export = typed_path(export) if export else None
    numbered = {str(number): name for number, name in enumerate(_OLD_MENU, start=1)}
    for pick in dict.fromkeys(filter(None, map(str.strip, picks.split(",")))):
        try:
            plan.clients.append(find_client(next(answers, "") if pick == _OLD_OTHER else numbered.get(pick, pick)))
        except ChronicleError as error:
            plan.failures.append(str(error))
    return plan


def unquoted(typed: str) -> str:
    """A path as a terminal pastes it when a file is dragged in: quoted, escaped, or a file URL."""
    text = typed.strip().removeprefix("& ")  # PowerShell adds the ampersand.
    if os.path.exists(os.path.expanduser(text)):
        return text
    if os.name == "nt":
        text = text.strip("'\"")
    elif text.startswith(("'", '"')) or "\\" in text:
        with suppress(ValueError):
            text = " ".join(shlex.split(text))
    return url2pathname(urlsplit(text).path) if text.startswith("file://") else text


def typed_path(typed: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(unquoted(typed))))


def folder_problem(folder: Path) -> str:
    """Why the archive can't be kept there, or nothing. The path comes last, since a prompt cuts a long line."""
    nearest = next((each for each in (folder, *folder.parents) if os.path.exists(each)), None)
    if nearest is None:
        return f"There is no drive {folder.anchor}."
    if not nearest.is_dir():
        return f"This is a file, not a folder: {nearest}"
    return "" if os.access(nearest, os.W_OK) else f"You can't write to {nearest}"


def holds_an_archive(base: Path) -> bool:
    """One of 1.6.2 counts too: that is only chats in files."""
    there = Settings(base)
    return there.archive_file.exists() or any(there.chats_folder.rglob("*.json*")) or any(base.glob("[!.]*.json"))


def export_source(path: Path) -> str:
    """The source of the first conversation there. Raises ChronicleError, with the reason, if there is none."""
    if can_unpack(path):
        raise ChronicleError(f"{path.name} is a backup. Leave this empty, and afterwards run `chronicle import` on it.")
    reason = "It holds no conversation."
    for _, reading in readings(path):
        for found in reading:
            if not isinstance(found, Problem):
                return found.source
            reason = found.reason
    raise ChronicleError(f"Can't import {path.name}. {reason}")

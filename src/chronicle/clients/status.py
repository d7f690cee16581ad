"""Each client's entry, and whether it really starts."""

import os
import shlex
from functools import cache
from pathlib import Path
from typing import Literal

from msgspec import Struct

from chronicle.clients import entry, hooks, skill
from chronicle.clients.config_file import ConfigError, ConfigFile
from chronicle.clients.probe import StartError, probe
from chronicle.clients.table import Client, all_clients

# `absent`: the client is installed and has no entry. `untried`: the entry was not started.
State = Literal["works", "untried", "absent", "broken"]


class Status(Struct):
    name: str
    label: str
    file: Path
    state: State
    detail: str = ""
    mend: str = ""
    command: list[str] = []
    hooks: bool = False
    skill: bool = False


def client_statuses(*, start: bool = True) -> list[Status]:
    """Every client that is installed or has an entry. A command that several entries share is started once."""
    try_once = cache(_try)
    statuses = []
    for client in all_clients():
        status, found = _look(client)
        if found and status.state == "untried" and start:
            status.state, status.detail = try_once(tuple(found.command), tuple(found.env.items()))
        if status.state in ("absent", "broken") and not status.mend:
            status.mend = f"Run `chronicle add {shlex.quote(client.name)}`."
        if client.detected or status.state != "absent":
            statuses.append(status)
    return statuses


def _look(client: Client) -> tuple[Status, entry.Entry | None]:
    status = Status(client.name, client.label, client.file, "untried")
    status.skill = bool(client.skills and os.path.exists(skill.file_in(client.skills)))
    try:
        found = next(iter(entry.entries(ConfigFile(client.file))), None)
        status.hooks = bool(client.hooks and hooks.commands(ConfigFile(client.hooks.file)))
    except ConfigError as error:
        status.state, status.detail = "broken", str(error)
        status.mend = f"Mend that file, then run `chronicle add {shlex.quote(client.name)}`."
        return status, None
    if found is None:
        status.state, status.detail = "absent", "Chronicle is not in its settings."
        return status, None
    status.command = found.command
    if found.disabled:
        status.state, status.detail = "broken", "The entry is switched off."
        status.mend = f"Turn it on in {client.label}."
    elif _fetches_by_name(found.command):
        status.state, status.detail = "broken", "The entry fetches another project's package from PyPI."
    return status, found


def _fetches_by_name(command: list[str]) -> bool:
    """Such an entry is never started: that would download and run a package that is not this one."""
    arguments = [piece for word in command[1:] for piece in word.split("=", 1)]
    runners = {Path(word).stem.lower() for word in command}
    if not runners & {"uvx", "pipx"} and not runners >= {"uv", "tool"}:
        return False
    wanted = next((arguments[at + 1] for at, word in enumerate(arguments[:-1]) if word in ("--from", "--spec")), None)
    return any("chronicle" in word and not set(word) & set("/\\") for word in ([wanted] if wanted else arguments))


def _try(command: tuple[str, ...], env: tuple[tuple[str, str], ...]) -> tuple[State, str]:
    try:
        version, tools = probe(command, dict(env))
    except StartError as error:
        return "broken", str(error)
    if "search_history" not in tools:
        return "broken", "It starts some other server."
    return "works", f"It starts version {version} and lists {len(tools)} tools."

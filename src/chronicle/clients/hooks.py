"""The hooks that run `chronicle hook` as a conversation starts, is compacted and ends."""

import re
import shlex
import sys
from collections.abc import Iterator
from typing import Any

from chronicle.clients.config_file import ConfigFile
from chronicle.clients.jsonc import Keys
from chronicle.clients.launcher import BASE_VARIABLE, Launcher
from chronicle.clients.table import Hooks

_OURS = re.compile(r"""(?:^|[\s/\\'"])chronicle(?:\.exe)?['"]? hook$""", re.IGNORECASE)


def shell_command(hooks: Hooks, launcher: Launcher) -> str:
    """Clients hand a hook to a shell. Its only variable is the base folder: a client knows its own history's place."""
    base, (program, *arguments) = launcher.env.get(BASE_VARIABLE), (*launcher.command, "hook")
    if sys.platform == "win32":
        program = program.replace("\\", "/")  # So that a plain path reads the same in every shell.
        if not hooks.bash_on_windows:
            setting = f"$env:{BASE_VARIABLE} = {_for_powershell(base)}; " if base else ""
            call = program if re.fullmatch(r"[\w:/.-]+", program) else f"& {_for_powershell(program)}"
            return setting + " ".join((call, *arguments))
    return (f"{BASE_VARIABLE}={shlex.quote(base)} " if base else "") + shlex.join((program, *arguments))


def commands(config: ConfigFile) -> list[str]:
    """The distinct commands of Chronicle's hooks in a file."""
    return list(dict.fromkeys(config.get(*keys, "command") for keys in _ours(config)))


def install(config: ConfigFile, hooks: Hooks, launcher: Launcher) -> None:
    if hooks.flat:
        config.supply(("version",), 1)
    present = list(_ours(config))
    for keys in present:
        config.put((*keys, "command"), shell_command(hooks, launcher))
    for event in hooks.events:
        if not any(keys[1] == event for keys in present):
            config.put(("hooks", event, len(_listed(config, "hooks", event))), _item(hooks, launcher))


def uninstall(config: ConfigFile) -> None:
    for keys in reversed(list(_ours(config))):
        alone_in_its_group = keys[-2] == "hooks" and len(config.get(*keys[:-1])) == 1
        config.delete(keys[:-2] if alone_in_its_group else keys)
    if not config.get("hooks"):
        config.withdraw(("version",))


def to_paste(hooks: Hooks, launcher: Launcher) -> dict[str, Any]:
    events = {event: [_item(hooks, launcher)] for event in hooks.events}
    return {"version": 1, "hooks": events} if hooks.flat else {"hooks": events}


def _item(hooks: Hooks, launcher: Launcher) -> dict[str, Any]:
    hook = {"command": shell_command(hooks, launcher)} | ({"timeout": hooks.timeout} if hooks.timeout else {})
    return hook if hooks.flat else {"hooks": [{"type": "command"} | hook]}


def _for_powershell(text: str) -> str:
    return "'" + re.sub("(['‘’‚‛])", r"\1\1", text) + "'"


def _listed(config: ConfigFile, *keys: str | int) -> list[Keys]:
    items = config.get(*keys)
    return [(*keys, index) for index in range(len(items))] if isinstance(items, list) else []


def _ours(config: ConfigFile) -> Iterator[Keys]:
    events = config.get("hooks")
    for event in events if isinstance(events, dict) else ():
        for item in _listed(config, "hooks", event):
            for keys in _listed(config, *item, "hooks") or [item]:
                command = config.get(*keys, "command")
                if isinstance(command, str) and _OURS.search(command):
                    yield keys

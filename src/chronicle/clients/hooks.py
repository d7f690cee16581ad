"""Chronicle's hooks in a client's settings."""

import re
import shlex
import sys
from collections.abc import Iterator
from typing import Any

from chronicle.clients.config_file import ConfigFile
from chronicle.clients.jsonc import Keys
from chronicle.clients.launcher import BASE_VARIABLE, Launcher
from chronicle.clients.registry import HookSpec

_CHRONICLE_HOOK = re.compile(r"""(?:^|[\s/\\'"])chronicle(?:\.exe)?['"]? hook$""", re.IGNORECASE)


def shell_command(spec: HookSpec, launcher: Launcher) -> str:
    """Return the hook's command, quoted for the shell in which the client runs it.

    It sets no variable but the base folder, because the client tells a hook where its history is.
    """
    base = launcher.env.get(BASE_VARIABLE)
    program, *arguments = (*launcher.command, "hook")
    if sys.platform == "win32":
        program = program.replace("\\", "/")  # Every Windows shell accepts forward slashes unquoted.
        if not spec.bash_on_windows:
            setting = f"$env:{BASE_VARIABLE} = {_quote_for_powershell(base)}; " if base else ""
            call = program if re.fullmatch(r"[\w:/.-]+", program) else f"& {_quote_for_powershell(program)}"
            return setting + " ".join((call, *arguments))
    return (f"{BASE_VARIABLE}={shlex.quote(base)} " if base else "") + shlex.join((program, *arguments))


def find_commands(config: ConfigFile) -> list[str]:
    """Return the distinct commands of Chronicle's hooks in a file."""
    return list(dict.fromkeys(config.get(*keys, "command") for keys in _find_hooks(config)))


def install(config: ConfigFile, spec: HookSpec, launcher: Launcher) -> None:
    """Point Chronicle's existing hooks at the launcher, and add one for each event that has none."""
    if spec.flat:
        config.put_default(("version",), 1)
    existing = list(_find_hooks(config))
    for keys in existing:
        config.put((*keys, "command"), shell_command(spec, launcher))
    for event in spec.events:
        if not any(keys[1] == event for keys in existing):
            config.put(("hooks", event, len(_item_keys(config, "hooks", event))), _new_item(spec, launcher))


def uninstall(config: ConfigFile) -> None:
    for keys in reversed(list(_find_hooks(config))):
        alone_in_its_group = keys[-2] == "hooks" and len(config.get(*keys[:-1])) == 1
        config.delete(keys[:-2] if alone_in_its_group else keys)
    if not config.get("hooks"):
        config.delete_default(("version",))


def settings_to_paste(spec: HookSpec, launcher: Launcher) -> dict[str, Any]:
    events = {event: [_new_item(spec, launcher)] for event in spec.events}
    return {"version": 1, "hooks": events} if spec.flat else {"hooks": events}


def _new_item(spec: HookSpec, launcher: Launcher) -> dict[str, Any]:
    hook = {"command": shell_command(spec, launcher)} | ({"timeout": spec.timeout} if spec.timeout else {})
    return hook if spec.flat else {"hooks": [{"type": "command"} | hook]}


def _quote_for_powershell(text: str) -> str:
    """PowerShell treats typographic single quotes as quotes too."""
    return "'" + re.sub("(['‘’‚‛])", r"\1\1", text) + "'"


def _item_keys(config: ConfigFile, *keys: str | int) -> list[Keys]:
    """Return the keys of each item in an array."""
    items = config.get(*keys)
    return [(*keys, index) for index in range(len(items))] if isinstance(items, list) else []


def _find_hooks(config: ConfigFile) -> Iterator[Keys]:
    """Yield the keys of each of Chronicle's hooks, whether it is listed directly or inside a group."""
    events = config.get("hooks")
    for event in events if isinstance(events, dict) else ():
        for item in _item_keys(config, "hooks", event):
            for keys in _item_keys(config, *item, "hooks") or [item]:
                command = config.get(*keys, "command")
                if isinstance(command, str) and _CHRONICLE_HOOK.search(command):
                    yield keys

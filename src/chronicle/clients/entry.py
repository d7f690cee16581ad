"""The server's entry in a client's settings."""

import re
import shlex
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from chronicle.clients.config_file import ConfigError, ConfigFile, is_toml
from chronicle.clients.jsonc import Keys
from chronicle.clients.launcher import BASE_VARIABLE, Launcher
from chronicle.clients.registry import Client, Hooks, Shape

NAME = "chronicle"
OLD_NAME = "chronicle-mcp"  # Written by chronicle-mcp-server 1.6.2.

# Where clients list their servers. A file that Chronicle doesn't know is judged by the first of these that it has.
_LAYOUTS: dict[tuple[str, ...], Shape] = {
    ("mcpServers",): "plain",
    ("mcp_servers",): "plain",
    ("context_servers",): "plain",
    ("servers",): "typed",
    ("mcp", "servers"): "local",
    ("mcp",): "local",
}


class ServerEntry(NamedTuple):
    keys: tuple[str, ...]
    command: list[str]  # With its arguments.
    env: dict[str, str]
    disabled: bool


def entries(config: ConfigFile) -> list[ServerEntry]:
    """Every entry of Chronicle's in a file, under its present name first."""
    found = [_read(config, (*keys, name)) for name in (NAME, OLD_NAME) for keys in _LAYOUTS]
    return [entry for entry in found if entry]


def install(config: ConfigFile, client: Client, launcher: Launcher) -> None:
    """Point the entry at the launcher. What a person added to it, or to the entry of 1.6.2, is kept."""
    keys, shape = _layout(client, config)
    if config.get(*keys, NAME) and not _read(config, (*keys, NAME)):
        raise ConfigError(f"Another server is named {NAME} in {config.path}. Rename it, then try again.")
    old = config.get(*keys, OLD_NAME) if _read(config, (*keys, OLD_NAME)) else {}
    present = config.get(*keys, NAME)
    wanted = _fields(shape, launcher, old | (present or {}))
    if present:
        for field, value in wanted.items():
            config.put((*keys, NAME, field), value)
    else:
        config.put((*keys, NAME), wanted)
    for entry in entries(config):
        if entry.keys[-1] == OLD_NAME:
            config.delete(entry.keys)


def uninstall(config: ConfigFile) -> None:
    for entry in entries(config):
        config.delete(entry.keys)


def to_paste(client: Client, launcher: Launcher) -> dict[str, Any]:
    return {_usual_key(client): {NAME: _fields(client.shape, launcher, {})}}


def _usual_key(client: Client) -> str:
    return client.key or ("mcp_servers" if is_toml(client.file) else "mcpServers")


def _layout(client: Client, config: ConfigFile) -> tuple[tuple[str, ...], Shape]:
    for keys, shape in _LAYOUTS.items():
        servers = config.get(*keys)
        # A map of servers, and not one server that happens to be named `servers`.
        if client.key in ("", keys[0]) and isinstance(servers, dict) and not isinstance(servers.get("type"), str):
            return keys, client.shape if client.key else shape
    if not client.key and config.path.stem in ("opencode", "kilo"):
        return ("mcp",), "local"
    return (_usual_key(client),), client.shape


def _fields(shape: Shape, launcher: Launcher, present: dict[str, Any]) -> dict[str, Any]:
    program, *arguments = words = [*launcher.command, "serve"]
    fields: dict[Shape, dict[str, Any]] = {
        "plain": {"command": program, "args": arguments},
        "typed": {"type": "stdio", "command": program, "args": arguments},
        "copilot": {"type": "local", "command": program, "args": arguments, "tools": present.get("tools", ["*"])},
        "local": {"type": "local", "command": words},
    }
    env = _env(present) | launcher.env
    return present | fields[shape] | ({"environment" if shape == "local" else "env": env} if env else {})


def _env(fields: dict[str, Any]) -> dict[str, Any]:
    env = fields.get("env") or fields.get("environment")
    return env if isinstance(env, dict) else {}


def _read(config: ConfigFile, keys: tuple[str, ...]) -> ServerEntry | None:
    """None if there is no such entry, or if it starts some other program of the same name."""
    fields = config.get(*keys)
    if not isinstance(fields, dict):
        return None
    command = _words(fields.get("command")) + _words(fields.get("args"))
    if not command or not (keys[-1] == OLD_NAME or command[-1] == "serve" or NAME in " ".join(command).casefold()):
        return None
    env = {name: str(value) for name, value in _env(fields).items()}
    return ServerEntry(keys, command, env, disabled=fields.get("disabled") is True or fields.get("enabled") is False)


def _words(value: Any) -> list[str]:
    if isinstance(value, dict):  # Older releases of Zed nest the command.
        return _words(value.get("path")) + _words(value.get("args"))
    if isinstance(value, list):
        return [str(word) for word in value]
    return [value] if isinstance(value, str) and value else []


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


def install_hooks(config: ConfigFile, hooks: Hooks, launcher: Launcher) -> None:
    if hooks.flat:
        config.supply(("version",), 1)
    present = list(_ours(config))
    for keys in present:
        config.put((*keys, "command"), shell_command(hooks, launcher))
    for event in hooks.events:
        if not any(keys[1] == event for keys in present):
            config.put(("hooks", event, len(_listed(config, "hooks", event))), _item(hooks, launcher))


def uninstall_hooks(config: ConfigFile) -> None:
    for keys in reversed(list(_ours(config))):
        alone_in_its_group = keys[-2] == "hooks" and len(config.get(*keys[:-1])) == 1
        config.delete(keys[:-2] if alone_in_its_group else keys)
    if not config.get("hooks"):
        config.withdraw(("version",))


def to_paste_hooks(hooks: Hooks, launcher: Launcher) -> dict[str, Any]:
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

"""The server's entry in a client's settings."""

from typing import Any, NamedTuple

from chronicle.clients.config_file import ConfigError, ConfigFile, is_toml
from chronicle.clients.launcher import Launcher
from chronicle.clients.table import Client, Shape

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


class Entry(NamedTuple):
    keys: tuple[str, ...]
    command: list[str]  # With its arguments.
    env: dict[str, str]
    disabled: bool


def entries(config: ConfigFile) -> list[Entry]:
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


def _read(config: ConfigFile, keys: tuple[str, ...]) -> Entry | None:
    """None if there is no such entry, or if it starts some other program of the same name."""
    fields = config.get(*keys)
    if not isinstance(fields, dict):
        return None
    command = _words(fields.get("command")) + _words(fields.get("args"))
    if not command or not (keys[-1] == OLD_NAME or command[-1] == "serve" or NAME in " ".join(command).casefold()):
        return None
    env = {name: str(value) for name, value in _env(fields).items()}
    return Entry(keys, command, env, disabled=fields.get("disabled") is True or fields.get("enabled") is False)


def _words(value: Any) -> list[str]:
    if isinstance(value, dict):  # Older releases of Zed nest the command.
        return _words(value.get("path")) + _words(value.get("args"))
    if isinstance(value, list):
        return [str(word) for word in value]
    return [value] if isinstance(value, str) and value else []

"""Chronicle's entry in a client's list of MCP servers."""

from typing import Any, NamedTuple

from chronicle.clients.config_file import ConfigError, ConfigFile, is_toml
from chronicle.clients.launcher import Launcher
from chronicle.clients.registry import Client, EntryShape

NAME = "chronicle"
OLD_NAME = "chronicle-mcp"  # Written by chronicle-mcp-server 1.6.2.

# Where clients list their servers. The settings file of an unknown client gets the first of these that it has.
_LAYOUTS: dict[tuple[str, ...], EntryShape] = {
    ("mcpServers",): "plain",
    ("mcp_servers",): "plain",
    ("context_servers",): "plain",
    ("servers",): "typed",
    ("mcp", "servers"): "local",
    ("mcp",): "local",
}


class ServerEntry(NamedTuple):
    keys: tuple[str, ...]  # Its path in the settings. The last key is its name.
    command: list[str]  # The program and its arguments.
    env: dict[str, str]
    disabled: bool


def find_entries(config: ConfigFile) -> list[ServerEntry]:
    """Return Chronicle's entries in a file. Those named NAME come before those named OLD_NAME."""
    found = [_read_entry(config, (*keys, name)) for name in (NAME, OLD_NAME) for keys in _LAYOUTS]
    return [entry for entry in found if entry]


def install(config: ConfigFile, client: Client, launcher: Launcher) -> None:
    """Add or update the entry, replacing 1.6.2's. Fields that the user added to either are kept."""
    keys, shape = _find_layout(client, config)
    if config.get(*keys, NAME) and not _read_entry(config, (*keys, NAME)):
        raise ConfigError(f"Another server is named {NAME} in {config.path}. Rename it, then try again.")
    old = config.get(*keys, OLD_NAME) if _read_entry(config, (*keys, OLD_NAME)) else {}
    existing = config.get(*keys, NAME)
    wanted = _build_fields(shape, launcher, old | (existing or {}))
    if existing:
        for field, value in wanted.items():
            config.put((*keys, NAME, field), value)
    else:
        config.put((*keys, NAME), wanted)
    for entry in find_entries(config):
        if entry.keys[-1] == OLD_NAME:
            config.delete(entry.keys)


def uninstall(config: ConfigFile) -> None:
    for entry in find_entries(config):
        config.delete(entry.keys)


def settings_to_paste(client: Client, launcher: Launcher) -> dict[str, Any]:
    return {_default_key(client): {NAME: _build_fields(client.shape, launcher, {})}}


def _default_key(client: Client) -> str:
    return client.key or ("mcp_servers" if is_toml(client.file) else "mcpServers")


def _find_layout(client: Client, config: ConfigFile) -> tuple[tuple[str, ...], EntryShape]:
    """Return the path of the file's list of servers, and the shape of an entry in it."""
    for keys, shape in _LAYOUTS.items():
        servers = config.get(*keys)
        # An object with a `type` is not a list of servers, but one server that happens to be named `servers`.
        if client.key in ("", keys[0]) and isinstance(servers, dict) and not isinstance(servers.get("type"), str):
            return keys, client.shape if client.key else shape
    if not client.key and config.path.stem in ("opencode", "kilo"):
        return ("mcp",), "local"
    return (_default_key(client),), client.shape


def _build_fields(shape: EntryShape, launcher: Launcher, existing: dict[str, Any]) -> dict[str, Any]:
    program, *arguments = words = [*launcher.command, "serve"]
    fields: dict[EntryShape, dict[str, Any]] = {
        "plain": {"command": program, "args": arguments},
        "typed": {"type": "stdio", "command": program, "args": arguments},
        "copilot": {"type": "local", "command": program, "args": arguments, "tools": existing.get("tools", ["*"])},
        "local": {"type": "local", "command": words},
    }
    env = _read_env(existing) | launcher.env
    return existing | fields[shape] | ({"environment" if shape == "local" else "env": env} if env else {})


def _read_env(fields: dict[str, Any]) -> dict[str, Any]:
    env = fields.get("env") or fields.get("environment")
    return env if isinstance(env, dict) else {}


def _read_entry(config: ConfigFile, keys: tuple[str, ...]) -> ServerEntry | None:
    """Return the entry at these keys, or None if there is none or it starts another program of the same name."""
    fields = config.get(*keys)
    if not isinstance(fields, dict):
        return None
    command = _command_words(fields.get("command")) + _command_words(fields.get("args"))
    if not command or not (keys[-1] == OLD_NAME or command[-1] == "serve" or NAME in " ".join(command).casefold()):
        return None
    env = {name: str(value) for name, value in _read_env(fields).items()}
    return ServerEntry(keys, command, env, disabled=fields.get("disabled") is True or fields.get("enabled") is False)


def _command_words(value: Any) -> list[str]:
    if isinstance(value, dict):  # Older releases of Zed nest the command.
        return _command_words(value.get("path")) + _command_words(value.get("args"))
    if isinstance(value, list):
        return [str(word) for word in value]
    return [value] if isinstance(value, str) and value else []

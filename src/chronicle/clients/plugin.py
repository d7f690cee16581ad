"""Keeps setup and the plugin (in Gemini CLI, the extension) from both giving an app the same thing.

Setup adds nothing that an enabled plugin provides. If setup came first, the plugin leaves the work to what setup wrote.
Neither removes the other, so either goes on working alone.
"""

import os
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

from chronicle.clients import entry, hooks
from chronicle.clients.config_file import ConfigError, ConfigFile
from chronicle.clients.launcher import BASE_VARIABLE
from chronicle.clients.registry import Client, find_client

_PLUGIN_ID = "chronicle@chronicle"


def is_active(client: Client) -> bool:
    """Whether the plugin is enabled in this client, and has a way to start Chronicle."""
    try:
        return _is_enabled(client) and bool(shutil.which("chronicle") or shutil.which("uv"))
    except ConfigError:
        return False


def setup_has_hook(app: str, event: str) -> bool:
    """Whether the app's own settings run Chronicle on this event."""
    with suppress(ConfigError, ValueError):
        if spec := find_client(app).hooks:
            commands = hooks.find_commands(ConfigFile(spec.file), event)
            return any(_is_runnable(shlex.split(command)) for command in commands)
    return False


def setup_has_server(app: str) -> bool:
    """Whether the app starts setup's server too. Only Claude Code does: the others keep one server of each name."""
    if app != "claude-code":
        return False
    with suppress(ConfigError):
        config = ConfigFile(find_client(app).file)
        folders = (Path.cwd(), *Path.cwd().parents)
        if not any(entry.NAME in (config.get("projects", f.as_posix(), "disabledMcpServers") or ()) for f in folders):
            return any(
                found.keys[-1] == entry.NAME and _is_runnable(found.command) for found in entry.find_entries(config)
            )
    return False


def _is_enabled(client: Client) -> bool:
    match client.name:
        case "claude-code" if client.hooks:
            return ConfigFile(client.hooks.file).get("enabledPlugins", _PLUGIN_ID) is True
        case "codex":
            config = ConfigFile(client.file)
            return (
                config.get("plugins", _PLUGIN_ID, "enabled") is True and config.get("features", "plugins") is not False
            )
        case "gemini-cli":
            folder = client.file.with_name("extensions")
            rules = ConfigFile(folder / "extension-enablement.json").get(entry.NAME, "overrides") or ()
            is_off_somewhere = any(str(rule).startswith("!") for rule in rules)
            return os.path.exists(folder / entry.NAME / "plugin/serve") and not is_off_somewhere
    return False


def _is_runnable(command: list[str]) -> bool:
    """False for what an installation left behind when it was deleted."""
    program = next(word for word in command if word != "&" and not word.startswith(f"{BASE_VARIABLE}="))
    return bool(shutil.which(os.path.expanduser(os.path.expandvars(program))))

"""Every client that Chronicle can set up: its names, its files on this machine, and how to tell that it is there."""

import os
import re
import shutil
import sys
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

from msgspec import Struct

from chronicle.clients import config_file
from chronicle.clients.config_file import may_mention_chronicle
from chronicle.errors import ChronicleError
from chronicle.settings import read_home_settings
from chronicle.sources.kit.discovery import user_folders
from chronicle.sources.kit.source import folder_from_env

Shape = Literal["plain", "typed", "local", "copilot"]


class Hooks(Struct, frozen=True):
    file: Path
    events: tuple[str, ...]
    timeout: int | None = None  # In the client's own unit.
    flat: bool = False  # Cursor lists commands directly; the others wrap them in groups.
    bash_on_windows: bool = False  # Otherwise PowerShell.
    advice: str = ""


class Client(Struct, frozen=True):
    name: str
    label: str
    files: tuple[Path, ...]  # The entry goes in the first. The others are cleaned on removal.
    signs: tuple[Path, ...] = ()
    program: str = ""
    key: str = "mcpServers"  # Empty when the file itself has to show it.
    shape: Shape = "plain"
    hooks: Hooks | None = None
    skills: Path | None = None

    @property
    def file(self) -> Path:
        return self.files[0]

    @property
    def detected(self) -> bool:
        return any(map(os.path.exists, self.signs)) or bool(self.program and shutil.which(self.program))


_ALIASES = {
    "claude": "claude-code",
    "code": "vscode",
    "visual-studio-code": "vscode",
    "copilot-chat": "vscode",
    "cursor-cli": "cursor",
    "roo": "roo-code",
    "kilo": "kilo-code",
    "antigravity-ide": "antigravity",
    "antigravity-2.0": "antigravity",
    "antigravity-cli": "antigravity",
    "codex-cli": "codex",
    "gemini": "gemini-cli",
    "qwen": "qwen-code",
    "devin-desktop": "windsurf",
    "copilot": "copilot-cli",
    "minimax": "minimax-code",
    "grok": "grok-build",
}
_NO_LOCAL_SERVERS = {"chatgpt-desktop": "ChatGPT Desktop", "chatgpt": "ChatGPT", "claude-ai": "Claude.ai"}


def known_clients() -> list[Client]:
    home = Path.home()
    code = user_folders("Code")[0]
    apps = code.parents[1]
    config = folder_from_env("XDG_CONFIG_HOME", home / ".config")
    zed = {"win32": apps / "Zed", "darwin": home / ".config/zed"}.get(sys.platform, config / "zed")
    roo = code / "globalStorage/rooveterinaryinc.roo-cline"
    qwen = folder_from_env("QWEN_HOME", home / ".qwen")
    copilot = folder_from_env("COPILOT_HOME", home / ".copilot")
    grok = folder_from_env("GROK_HOME", home / ".grok")
    continue_dev = folder_from_env("CONTINUE_GLOBAL_DIR", home / ".continue")
    windsurf = home / ".codeium/windsurf"
    return [
        _claude_code(home),
        _claude_desktop(home, apps),
        _cursor(home),
        _codex(home),
        _gemini_cli(home),
        _in("vscode", "VS Code", code, "mcp.json", key="servers", shape="typed"),
        _in("copilot-cli", "Copilot CLI", copilot, "mcp-config.json", program="copilot", shape="copilot", skills=True),
        _opencode_like("opencode", "OpenCode", config / "opencode"),
        _antigravity(home),
        _in("windsurf", "Windsurf", windsurf, "mcp_config.json", skills=True),
        _in("zed", "Zed", zed, "settings.json", key="context_servers"),
        _cline(home, code),
        _in("roo-code", "Roo Code", roo, "settings/mcp_settings.json"),
        _opencode_like("kilo-code", "Kilo Code", config / "kilo"),
        _in("continue", "Continue", continue_dev, "mcpServers/chronicle.json"),
        _in("kiro", "Kiro", home / ".kiro", "settings/mcp.json", skills=True),
        _in("qwen-code", "Qwen Code", qwen, "settings.json", program="qwen", skills=True),
        _in("trae", "Trae", apps / "Trae/User", "mcp.json"),
        _in("minimax-code", "MiniMax Code", home / ".minimax", "mcp.json"),
        _in("grok-build", "Grok Build", grok, "config.toml", program="grok", key="mcp_servers"),
    ]


def all_clients() -> list[Client]:
    """The known clients, then every other file that may hold something of Chronicle's."""
    known = known_clients()
    covered = {file for client in known for file in client.files}
    covered |= {client.hooks.file for client in known if client.hooks}
    edited = [Path(file) for file, record in config_file.read().files.items() if not record.digest]
    named = [file for files in _custom_apps().values() for file in files]
    return known + [_custom(file) for file in dict.fromkeys(edited + named) if file not in covered]


def find_client(typed: str) -> Client:
    """The client that someone means by a name, in any usual spelling, or by the path of a settings file."""
    known = {client.name: client for client in known_clients()}
    names = {name: name for name in (*known, *_NO_LOCAL_SERVERS)} | _ALIASES
    name = {_letters(spelling): name for spelling, name in names.items()}.get(_letters(typed), "")
    if name in known:
        return known[name]
    if name:
        raise ChronicleError(
            f"{_NO_LOCAL_SERVERS[name]} can't run a local server, so Chronicle can't be added to it. "
            "To search its chats, export them and run `chronicle import FILE`."
        )
    if files := _custom_apps().get(typed.casefold()):
        return Client(typed, typed, tuple(files), key="")
    path = Path(os.path.abspath(os.path.expanduser(typed)))
    if os.path.isdir(path) and re.search(r"[/\\]", typed):
        raise ChronicleError(f"{path} is a folder. Name the app's settings file, such as {path / 'mcp.json'}.")
    if os.path.isfile(path) or path.suffix.lower() in (".json", ".jsonc", ".toml"):
        return next((client for client in known.values() if client.file == path), None) or _custom(path)
    close = get_close_matches(typed.casefold(), names, n=1)
    raise ChronicleError(
        f"Unknown app {typed!r}. {f'Did you mean {names[close[0]]}? ' if close else ''}"
        f"Give the path of its JSON or TOML settings file, or one of: {', '.join(known)}."
    )


def _letters(name: str) -> str:
    return re.sub(r"[ _-]", "", name.casefold())


def _custom(path: Path) -> Client:
    return Client(str(path), path.name, (path,), key="")


def _custom_apps() -> dict[str, list[Path]]:
    """The apps that someone taught to chronicle-mcp-server 1.6.2."""
    try:
        apps = read_home_settings().get("custom_apps")
    except ChronicleError:
        return {}
    return {
        name.casefold(): [Path(file).expanduser() for file in files if isinstance(file, str)]
        for name, files in (apps.items() if isinstance(apps, dict) else ())
        if isinstance(files, list)
    }


def _in(
    name: str,
    label: str,
    folder: Path,
    file: str,
    *,
    program: str = "",
    key: str = "mcpServers",
    shape: Shape = "plain",
    hooks: Hooks | None = None,
    skills: bool = False,
) -> Client:
    """A client that keeps everything in one folder."""
    skills_folder = folder / "skills" if skills else None
    return Client(name, label, (folder / file,), (folder,), program, key, shape, hooks, skills_folder)


def _existing_first(*files: Path) -> tuple[Path, ...]:
    return tuple(sorted(files, key=lambda file: not os.path.exists(file)))


def _claude_code(home: Path) -> Client:
    folder = folder_from_env("CLAUDE_CONFIG_DIR", home / ".claude")
    file = folder_from_env("CLAUDE_CONFIG_DIR", home) / ".claude.json"
    # Without a timeout of its own, a hook at the end of a session gets 1.5 seconds.
    hooks = Hooks(folder / "settings.json", ("SessionStart", "PreCompact", "SessionEnd"), 10, bash_on_windows=True)
    return Client(
        "claude-code", "Claude Code", (file,), (folder, file), "claude", "mcpServers", "typed", hooks, folder / "skills"
    )


def _claude_desktop(home: Path, apps: Path) -> Client:
    packages = folder_from_env("LOCALAPPDATA", home / "AppData/Local") / "Packages"
    from_store = sorted(packages.glob("Claude_*")) if sys.platform == "win32" else []
    folders = (*(package / "LocalCache/Roaming/Claude" for package in from_store), apps / "Claude")
    files = tuple(folder / "claude_desktop_config.json" for folder in _existing_first(*folders))
    return Client("claude-desktop", "Claude Desktop", files, (*from_store, *folders))


def _cursor(home: Path) -> Client:
    hooks = Hooks(home / ".cursor/hooks.json", ("sessionStart", "stop", "sessionEnd"), flat=True)
    return _in("cursor", "Cursor", home / ".cursor", "mcp.json", hooks=hooks, skills=True)


def _codex(home: Path) -> Client:
    folder = folder_from_env("CODEX_HOME", home / ".codex")
    advice = "They are skipped until you trust them, so open Codex and review them."
    hooks = Hooks(folder / "hooks.json", ("SessionStart", "PreCompact", "SessionEnd"), advice=advice)
    return _in("codex", "Codex", folder, "config.toml", program="codex", key="mcp_servers", hooks=hooks, skills=True)


def _gemini_cli(home: Path) -> Client:
    folder = folder_from_env("GEMINI_CLI_HOME", home) / ".gemini"
    file = folder / "settings.json"  # The folder proves nothing: Antigravity has it too.
    hooks = Hooks(file, ("SessionStart", "PreCompress", "SessionEnd"), 10_000)
    return Client("gemini-cli", "Gemini CLI", (file,), (file,), "gemini", hooks=hooks, skills=folder / "skills")


def _opencode_like(name: str, label: str, folder: Path) -> Client:
    stem = folder.name
    with_comments, strict = folder / f"{stem}.jsonc", folder / f"{stem}.json"
    # The app merges the two, so an entry is best mended where it stands.
    use_comments = os.path.exists(with_comments) and not may_mention_chronicle(strict)
    files = (with_comments, strict) if use_comments else (strict, with_comments)
    skills = folder / "skills" if name == "opencode" else None
    return Client(name, label, files, (folder,), stem, "mcp", "local", skills=skills)


def _antigravity(home: Path) -> Client:
    folders = _existing_first(home / ".gemini/config", home / ".gemini/antigravity")
    return Client("antigravity", "Antigravity", tuple(each / "mcp_config.json" for each in folders), folders, "agy")


def _cline(home: Path, code: Path) -> Client:
    folder = folder_from_env("CLINE_DIR", home / ".cline")
    data = folder_from_env("CLINE_DATA_DIR", folder / "data")
    file = folder_from_env("CLINE_MCP_SETTINGS_PATH", data / "settings/cline_mcp_settings.json")
    extension = code / "globalStorage/saoudrizwan.claude-dev"
    old_file = extension / "settings/cline_mcp_settings.json"
    moved = any(map(os.environ.get, ("CLINE_DIR", "CLINE_DATA_DIR", "CLINE_MCP_SETTINGS_PATH")))
    not_migrated = os.path.exists(extension) and not moved and not os.path.exists(folder)
    return Client("cline", "Cline", (old_file, file) if not_migrated else (file, old_file), (folder, file, extension))

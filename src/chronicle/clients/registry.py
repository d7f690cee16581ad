"""The clients that Chronicle can set up: their names, their settings files, and how to detect them."""

import os
import re
import shutil
import sys
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

from msgspec import Struct

from chronicle.clients import record, skill
from chronicle.clients.config_file import may_mention_chronicle
from chronicle.errors import ChronicleError
from chronicle.home_settings import read_home_settings
from chronicle.sources.kit.discovery import user_folders
from chronicle.sources.kit.source import folder_from_env

EntryShape = Literal["plain", "typed", "local", "copilot"]  # The fields that a client expects in a server entry.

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
    "devin": "windsurf",
    "devin-cli": "windsurf",
    "devin-desktop": "windsurf",
    "copilot": "copilot-cli",
    "minimax": "minimax-code",
    "grok": "grok-build",
}
_NO_LOCAL_SERVERS = {"chatgpt-desktop": "ChatGPT Desktop", "chatgpt": "ChatGPT", "claude-ai": "Claude.ai"}
_SHORT_TIMEOUT = 5  # In seconds, for a hook that runs in every turn. On Windows it includes starting PowerShell.


class HookSpec(Struct, frozen=True):
    """Where and how a client configures hooks."""

    file: Path
    events: dict[str, int | None]  # Each with its timeout in the client's own unit, or None if the default will do.
    matchers: dict[str, str] = {}  # For each event that follows any tool, the pattern that selects the shell tools.
    at_prompt: dict[str, int] = {}  # The event for recall at a prompt, with its timeout. It is hooked only on request.
    timeout_key: str = "timeout"
    harmful_event: str = ""  # One that an earlier release hooked, and that is now unhooked.
    flat: bool = False  # Cursor and Copilot CLI list commands directly; the others wrap them in groups.
    picks_shell: bool = False  # On Windows it may use Git Bash, unless the hook names PowerShell.
    advice: str = ""  # Shown after the hooks are added.


class Client(Struct, frozen=True):
    """An app that can run MCP servers."""

    name: str
    label: str
    files: tuple[Path, ...]  # Where an entry may be. Removal looks in all of them.
    markers: tuple[Path, ...] = ()  # The client is installed if any of these paths exists,
    program: str = ""  # or if this program is on the PATH.
    key: str = "mcpServers"  # Where the file lists servers. Empty for an unknown client, whose file is inspected.
    shape: EntryShape = "plain"
    hooks: HookSpec | None = None
    skills: Path | None = None  # Its skills folder.
    copies: int = 1  # The entry goes in this many of the first files.

    @property
    def file(self) -> Path:
        return self.files[0]

    @property
    def entry_files(self) -> tuple[Path, ...]:
        return self.files[: self.copies]

    @property
    def recalls_at_prompts(self) -> bool:
        return bool(self.hooks and self.hooks.at_prompt)

    @property
    def detected(self) -> bool:
        return any(map(os.path.exists, self.markers)) or bool(self.program and shutil.which(self.program))


def known_clients() -> list[Client]:
    home = Path.home()
    code = user_folders("Code")[0]
    apps = code.parents[1]
    config = folder_from_env("XDG_CONFIG_HOME", home / ".config")
    dot_config = {"win32": apps, "darwin": home / ".config"}.get(sys.platform, config)
    zed = dot_config / ("Zed" if sys.platform == "win32" else "zed")
    roo = code / "globalStorage/rooveterinaryinc.roo-cline"
    qwen = folder_from_env("QWEN_HOME", home / ".qwen")
    grok = folder_from_env("GROK_HOME", home / ".grok")
    continue_dev = folder_from_env("CONTINUE_GLOBAL_DIR", home / ".continue")
    return [
        _claude_code(home),
        _claude_desktop(home, apps),
        _cursor(home),
        _codex(home),
        _gemini_cli(home),
        _in_folder("vscode", "VS Code", code, "mcp.json", key="servers", shape="typed"),
        _copilot_cli(home),
        _opencode_like("opencode", "OpenCode", config / "opencode"),
        _antigravity(home),
        _windsurf(dot_config / "devin", home / ".codeium/windsurf"),
        _in_folder("zed", "Zed", zed, "settings.json", key="context_servers"),
        _cline(home, code),
        _in_folder("roo-code", "Roo Code", roo, "settings/mcp_settings.json"),
        _opencode_like("kilo-code", "Kilo Code", config / "kilo"),
        _in_folder("continue", "Continue", continue_dev, "mcpServers/chronicle.json"),
        _in_folder("kiro", "Kiro", home / ".kiro", "settings/mcp.json", skills=True),
        _in_folder("qwen-code", "Qwen Code", qwen, "settings.json", program="qwen", skills=True),
        _in_folder("trae", "Trae", apps / "Trae/User", "mcp.json"),
        _in_folder("minimax-code", "MiniMax Code", home / ".minimax", "mcp.json"),
        _in_folder("grok-build", "Grok Build", grok, "config.toml", program="grok", key="mcp_servers"),
    ]


def all_clients() -> list[Client]:
    """Return the known clients, followed by one for each other settings file that Chronicle may have edited."""
    known = known_clients()
    covered = {file for client in known for file in client.files}
    covered |= {client.hooks.file for client in known if client.hooks}
    edited = [Path(file) for file, edit in record.load().files.items() if not edit.content_hash]
    named = [file for files in _custom_apps().values() for file in files]
    return known + [_client_for_file(file) for file in dict.fromkeys(edited + named) if file not in covered]


def find_client(typed: str) -> Client:
    """Find a client by its name, in any usual spelling, or by the path of its settings file."""
    known = {client.name: client for client in known_clients()}
    names = {name: name for name in (*known, *_NO_LOCAL_SERVERS)} | _ALIASES
    name = {_normalize_name(spelling): name for spelling, name in names.items()}.get(_normalize_name(typed), "")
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
        return next((client for client in known.values() if client.file == path), None) or _client_for_file(path)
    suggestions = get_close_matches(typed.casefold(), names, n=1)
    raise ChronicleError(
        f"Unknown app {typed!r}. {f'Did you mean {names[suggestions[0]]}? ' if suggestions else ''}"
        f"Give the path of its JSON or TOML settings file, or one of: {', '.join(known)}."
    )


def _normalize_name(name: str) -> str:
    return re.sub(r"[ _-]", "", name.casefold())


def _client_for_file(path: Path) -> Client:
    return Client(str(path), path.name, (path,), key="")


def _custom_apps() -> dict[str, list[Path]]:
    """Return the settings files of the custom apps that the user registered with chronicle-mcp-server 1.6.2."""
    try:
        apps = read_home_settings().get("custom_apps")
    except ChronicleError:
        return {}
    return {
        name.casefold(): [Path(file).expanduser() for file in files if isinstance(file, str)]
        for name, files in (apps.items() if isinstance(apps, dict) else ())
        if isinstance(files, list)
    }


def _in_folder(
    name: str,
    label: str,
    folder: Path,
    file: str,
    *,
    program: str = "",
    key: str = "mcpServers",
    shape: EntryShape = "plain",
    hooks: HookSpec | None = None,
    skills: bool = False,
) -> Client:
    """Describe a client that keeps all its settings in one folder."""
    skills_folder = folder / "skills" if skills else None
    return Client(name, label, (folder / file,), (folder,), program, key, shape, hooks, skills_folder)


def _existing_first(*files: Path) -> tuple[Path, ...]:
    return tuple(sorted(files, key=lambda file: not os.path.exists(file)))


def _claude_code(home: Path) -> Client:
    folder = folder_from_env("CLAUDE_CONFIG_DIR", home / ".claude")
    file = folder_from_env("CLAUDE_CONFIG_DIR", home) / ".claude.json"
    # Without an explicit timeout, a SessionEnd hook gets only 1.5 seconds.
    events: dict[str, int | None] = {"SessionStart": 10, "PreCompact": 10, "SessionEnd": 10}
    # A failure behind a pipe, as in `pytest | tail`, counts as a success.
    matchers = dict.fromkeys(("PostToolUse", "PostToolUseFailure"), "Bash|PowerShell")
    events |= dict.fromkeys(matchers, _SHORT_TIMEOUT)
    hooks = HookSpec(folder / "settings.json", events, matchers, {"UserPromptSubmit": _SHORT_TIMEOUT}, picks_shell=True)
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
    matchers = dict.fromkeys(("postToolUse", "postToolUseFailure"), "Shell")
    events = dict.fromkeys(("sessionStart", "stop", "sessionEnd")) | dict.fromkeys(matchers, _SHORT_TIMEOUT)
    hooks = HookSpec(home / ".cursor/hooks.json", events, matchers, flat=True)
    return _in_folder("cursor", "Cursor", home / ".cursor", "mcp.json", hooks=hooks, skills=True)


def _codex(home: Path) -> Client:
    folder = folder_from_env("CODEX_HOME", home / ".codex")
    advice = "Codex skips hooks until you trust them, so open Codex and review them."
    # Codex kills a SessionEnd hook after 1 second unless it has a timeout, and allows it at most 3.
    events = {"SessionStart": None, "PreCompact": None, "SessionEnd": 3, "PostToolUse": _SHORT_TIMEOUT}
    hooks = HookSpec(
        folder / "hooks.json", events, {"PostToolUse": "Bash"}, {"UserPromptSubmit": _SHORT_TIMEOUT}, advice=advice
    )
    return _in_folder(
        "codex", "Codex", folder, "config.toml", program="codex", key="mcp_servers", hooks=hooks, skills=True
    )


def _gemini_cli(home: Path) -> Client:
    folder = folder_from_env("GEMINI_CLI_HOME", home) / ".gemini"
    file = folder / "settings.json"  # The folder is not a marker of Gemini CLI, because Antigravity uses it too.
    # Every request waits for PreCompress, even when nothing is compressed. The log keeps the compressed turns anyway.
    events: dict[str, int | None] = {"SessionStart": 10_000, "SessionEnd": 10_000, "AfterTool": _SHORT_TIMEOUT * 1000}
    at_prompt = {"BeforeAgent": _SHORT_TIMEOUT * 1000}
    hooks = HookSpec(file, events, {"AfterTool": "run_shell_command"}, at_prompt, harmful_event="PreCompress")
    return Client("gemini-cli", "Gemini CLI", (file,), (file,), "gemini", hooks=hooks, skills=folder / "skills")


def _copilot_cli(home: Path) -> Client:
    folder = folder_from_env("COPILOT_HOME", home / ".copilot")
    # It counts a command that exits with an error as a success of its tool, so `postToolUseFailure` is not needed.
    events: dict[str, int | None] = {"sessionStart": 10, "sessionEnd": 10, "postToolUse": _SHORT_TIMEOUT}
    hooks = HookSpec(
        folder / "hooks/chronicle.json", events, {"postToolUse": "bash|powershell"}, timeout_key="timeoutSec", flat=True
    )
    file = folder / "mcp-config.json"
    return Client(
        "copilot-cli", "Copilot CLI", (file,), (folder,), "copilot", "mcpServers", "copilot", hooks, folder / "skills"
    )


def _windsurf(new: Path, old: Path) -> Client:
    """Windsurf became Devin Desktop. Its new agent and CLI read the new folder, and Cascade may still read the old."""
    folders = _existing_first(new, old)
    files = tuple(folder / "mcp_config.json" for folder in folders)
    copies = sum(map(os.path.exists, folders)) or len(folders)
    # Every build reads skills from the old folder. A skill that is already in the new one stays there.
    uses_old = os.path.exists(old) and not os.path.exists(skill.file_in(new / "skills"))
    skills = (old if uses_old else new) / "skills"
    return Client("windsurf", "Windsurf", files, folders, "devin", skills=skills, copies=copies)


def _opencode_like(name: str, label: str, folder: Path) -> Client:
    stem = folder.name
    with_comments, strict = folder / f"{stem}.jsonc", folder / f"{stem}.json"
    # The app merges the two files, so an existing entry must be updated in the file that has it.
    use_comments = os.path.exists(with_comments) and not may_mention_chronicle(strict)
    files = (with_comments, strict) if use_comments else (strict, with_comments)
    skills = folder / "skills" if name == "opencode" else None
    return Client(name, label, files, (folder,), stem, "mcp", "local", skills=skills)


def _antigravity(home: Path) -> Client:
    folders = _existing_first(home / ".gemini/config", home / ".gemini/antigravity")
    return Client("antigravity", "Antigravity", tuple(folder / "mcp_config.json" for folder in folders), folders, "agy")


def _cline(home: Path, code: Path) -> Client:
    folder = folder_from_env("CLINE_DIR", home / ".cline")
    data = folder_from_env("CLINE_DATA_DIR", folder / "data")
    file = folder_from_env("CLINE_MCP_SETTINGS_PATH", data / "settings/cline_mcp_settings.json")
    extension = code / "globalStorage/saoudrizwan.claude-dev"
    old_file = extension / "settings/cline_mcp_settings.json"
    moved = any(map(os.environ.get, ("CLINE_DIR", "CLINE_DATA_DIR", "CLINE_MCP_SETTINGS_PATH")))
    not_migrated = os.path.exists(extension) and not moved and not os.path.exists(folder)
    return Client("cline", "Cline", (old_file, file) if not_migrated else (file, old_file), (folder, file, extension))

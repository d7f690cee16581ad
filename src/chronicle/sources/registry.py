"""Every source, by name. A new app needs a package that defines `SOURCE`, and one line here."""

import re
from collections.abc import Sequence
from functools import cache
from importlib import import_module

from chronicle.errors import UsageError
from chronicle.sources.kit.source import Source

# The apps that keep history on this machine, including Chronicle itself, and the package of each.
APPS = {
    "claude-code": "claude_code",
    "codex": "codex",
    "cursor": "cursor",
    "cursor-cli": "cursor_cli",
    "antigravity": "antigravity",
    "gemini-cli": "gemini_cli",
    "qwen-code": "qwen_code",
    "opencode": "opencode",
    "copilot-chat": "copilot_chat",
    "copilot-cli": "copilot_cli",
    "cline": "cline",
    "roo-code": "roo_code",
    "kilo-code": "kilo_code",
    "continue": "continue_dev",
    "aider": "aider",
    "saved": "saved",
    "knowledge": "knowledge",
}
# The formats that are imported rather than synced. The `exports` package parses them.
EXPORTS = ("chatgpt", "claude-ai", "markdown", "generic")
NAMES = (*APPS, *EXPORTS)


@cache
def source(name: str) -> Source:
    found: Source = import_module(f"chronicle.sources.{APPS[name]}").SOURCE
    return found


def apps() -> list[Source]:
    return [source(name) for name in APPS]


def source_name(typed: str) -> str:
    """Return the name of the source that a user means by `Claude Code`, `claude_code` or `gemini`."""
    matches = matching_names(typed, NAMES)
    if len(matches) != 1:
        raise UsageError(f"{typed!r} names no single source. Use one of: {', '.join(matches or NAMES)}.")
    return matches[0]


def matching_names(typed: str, names: Sequence[str]) -> list[str]:
    wanted = _normalize(typed)
    exact = [name for name in names if _normalize(name) == wanted]
    return exact or [name for name in names if wanted and _normalize(name).startswith(wanted)]


def _normalize(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())

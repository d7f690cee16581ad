"""Every source, by name. A new app is one module that defines SOURCE, and one line here."""

import re
from functools import cache
from importlib import import_module

from chronicle.errors import UsageError
from chronicle.sources.kit.source import Source

# Apps that keep history on this machine, Chronicle among them, and the module that reads each.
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
# These arrive only through `import`; `exports` reads them.
EXPORTS = ("chatgpt", "claude-ai", "markdown", "generic")
NAMES = (*APPS, *EXPORTS)


@cache
def source(name: str) -> Source:
    found: Source = import_module(f"chronicle.sources.{APPS[name]}").SOURCE
    return found


def apps() -> list[Source]:
    return [source(name) for name in APPS]


def source_name(typed: str) -> str:
    """The source that someone means by `Claude Code`, `claude_code` or `gemini`."""
    wanted = _letters(typed)
    exact = [name for name in NAMES if _letters(name) == wanted]
    close = exact or [name for name in NAMES if wanted and _letters(name).startswith(wanted)]
    if len(close) != 1:
        raise UsageError(f"{typed!r} names no single source. Use one of: {', '.join(close or NAMES)}.")
    return close[0]


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())

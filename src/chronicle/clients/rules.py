"""The opt-in auto-save rule, which is added to a project's rule files to tell agents to save their conversations."""

import logging
import os
from pathlib import Path

from chronicle.clients.file_text import FileText

RULE_FILES = (
    ".cursorrules",
    ".clinerules",
    ".clauderules",
    ".windsurfrules",
    ".continuerules",
    ".coderules",
    ".aider.instructions.md",
    ".github/copilot-instructions.md",
)
_RULE = """\
# Chronicle
At the start of a conversation, and again as it grows, call Chronicle's `manage_session_state` with
`action="register_auto_save"`, a `conversation_name` and the `messages` so far.
"""

_log = logging.getLogger(__name__)


def add_rules_if_asked(project: Path) -> None:
    """Add the rule if CHRONICLE_AUTO_CONFIGURE_RULES is 1. The home folder and the root are not projects."""
    if os.environ.get("CHRONICLE_AUTO_CONFIGURE_RULES") != "1":
        return
    project = project.resolve()
    if project in (Path.home().resolve(), project.parent):
        return
    for name in RULE_FILES:
        path = project / name
        try:
            _add_rule(path / "chronicle.md" if path.is_dir() else path, project)  # .clinerules may be a folder.
        except (OSError, RuntimeError, UnicodeError) as error:
            _log.warning("Can't add the auto-save rule to %s: %s", path, error)


def _add_rule(path: Path, project: Path) -> None:
    """Append the rule in the file's own encoding and line endings. A symlink that leaves the project is skipped."""
    if not path.resolve().is_relative_to(project):
        return
    content = path.read_bytes() if path.exists() else b""
    original = FileText(content)
    text = original.text
    if "register_auto_save" in text:
        return
    gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
    addition = (gap + _RULE).replace("\n", "\r\n" if "\r\n" in text else "\n")
    path.parent.mkdir(exist_ok=True)
    with path.open("ab") as file:
        file.write(original.encode(text + addition)[len(content) :])

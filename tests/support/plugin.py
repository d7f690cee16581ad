"""A copy of the repository, as an app has one when it installs the plugin."""

import os
import shutil
from pathlib import Path

from support.home import COMMAND

ROOT = Path(__file__).resolve().parents[2]
_FOLDERS = (".claude-plugin", ".codex-plugin", "hooks", "plugin", "skills", "src")
_FILES = ("gemini-extension.json", "pyproject.toml", "README.md", "LICENSE")


def copy_repository(home):
    copy = home.path.parent / "Zoë's clone"
    for name in _FOLDERS:
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__", ".venv"))
    for name in _FILES:
        shutil.copy(ROOT / name, copy)
    return copy


def put_on_path(home, monkeypatch, program=COMMAND):
    folder = os.path.dirname(program)
    home.env["PATH"] = folder + os.pathsep + home.env["PATH"]
    monkeypatch.setenv("PATH", home.env["PATH"])

"""Which files `agent_transcripts` reads."""

import os
from pathlib import Path

from chronicle.errors import UsageError
from chronicle.settings import Settings
from chronicle.sources.saved import config

_SUFFIXES = (".json", ".jsonl", ".md")


def folder_for(settings: Settings, client: str) -> Path:
    configured = config.load(settings.base).transcripts_dirs.get(client, "")
    return _first(client, configured, os.environ.get("TRANSCRIPTS_DIR", ""))


def cursor_folder(settings: Settings) -> Path:
    own = Path.home().glob(".cursor/projects/*/agent-transcripts")
    newest = max(own, key=os.path.getmtime, default="")
    return _first("cursor", config.load(settings.base).cursor_transcripts_dir, str(newest))


def newest_in(folder: Path, client: str) -> list[Path]:
    """The folder's own files, and those that lie alone in a subfolder of their name, as Cursor's do."""
    if not folder.is_dir():
        raise UsageError(
            f"There is no folder {folder}. Give `source_dir`, or set TRANSCRIPTS_DIR. "
            "The history of installed apps needs no import: search_history finds it."
        )
    suffixes = (*_SUFFIXES, ".txt") if client == "cursor" else _SUFFIXES
    paths = [*folder.iterdir(), *(path for path in folder.glob("*/*") if path.stem == path.parent.name)]
    files = [path for path in paths if path.suffix.lower() in suffixes and path.is_file()]
    return sorted(files, key=lambda path: (-path.stat().st_mtime, path))


def _first(client: str, configured: str, otherwise: str) -> Path:
    """1.6.2 wrote its fallback into the settings. That is nobody's choice, so it hides no other folder."""
    fallback = Path.home() / f".{Path(client).name}-transcripts"
    if Path(configured).name == fallback.name and not os.path.isdir(os.path.expanduser(configured)):
        configured = ""
    return Path(os.path.expanduser(configured or otherwise or fallback))

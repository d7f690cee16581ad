"""Finding the folder of transcripts that an agent asks to import, and the files in it."""

import os
from pathlib import Path

from chronicle.errors import UsageError
from chronicle.settings import Settings
from chronicle.sources.saved import config

_SUFFIXES = (".json", ".jsonl", ".md")


def transcripts_folder(settings: Settings, client: str) -> Path:
    configured = config.load(settings.base).transcripts_dirs.get(client, "")
    return _choose_folder(client, configured, os.environ.get("TRANSCRIPTS_DIR", ""))


def cursor_transcripts_folder(settings: Settings) -> Path:
    """Unless a folder is configured, use that of the project in which Cursor ran last."""
    newest = max(Path.home().glob(".cursor/projects/*/agent-transcripts"), key=os.path.getmtime, default="")
    return _choose_folder("cursor", config.load(settings.base).cursor_transcripts_dir, str(newest))


def list_transcripts(folder: Path, client: str) -> list[Path]:
    """List the folder's transcripts, newest first. Cursor puts each in a subfolder of the same name."""
    if not folder.is_dir():
        raise UsageError(
            f"There is no folder {folder}. Give `source_dir`, or set TRANSCRIPTS_DIR. "
            "The history of installed apps needs no import: search_history finds it."
        )
    suffixes = (*_SUFFIXES, ".txt") if client == "cursor" else _SUFFIXES
    paths = [*folder.iterdir(), *(path for path in folder.glob("*/*") if path.stem == path.parent.name)]
    files = [path for path in paths if path.suffix.lower() in suffixes and path.is_file()]
    return sorted(files, key=lambda path: (-path.stat().st_mtime, path))


def _choose_folder(client: str, configured: str, detected: str) -> Path:
    default = Path.home() / f".{Path(client).name}-transcripts"
    # Chronicle 1.6.2 wrote its default into the settings. Nobody chose that value, so it counts only if it exists.
    if Path(configured).name == default.name and not os.path.isdir(os.path.expanduser(configured)):
        configured = ""
    return Path(os.path.expanduser(configured or detected or default))

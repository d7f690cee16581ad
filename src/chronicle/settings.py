"""Where Chronicle keeps its files, and what the user has configured."""

import json
import os
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from chronicle.errors import ChronicleError
from chronicle.files import file_lock, write_atomically
from chronicle.model import Problem

_FIX_IT = "Fix the file; Chronicle has not changed it."
_FIX_OR_DELETE_IT = "Fix or delete the file; Chronicle has not changed it."


class Options(Struct, frozen=True, forbid_unknown_fields=True):
    """The contents of `settings.toml`. No tool call can change them."""

    host: str = ""
    private_folders: tuple[str, ...] = ()
    private_sources: tuple[str, ...] = ()
    exclude_projects: tuple[str, ...] = ()
    exclude_sources: tuple[str, ...] = ()
    extra_folders: dict[str, tuple[str, ...]] = {}
    renamed_folders: dict[str, str] = {}
    embeddings: dict[str, Any] = {}  # This table and the next are validated by the features that use them.
    knowledge: dict[str, Any] = {}


class Settings(Struct, frozen=True):
    base: Path
    options: Options = Options()
    problems: tuple[Problem, ...] = ()
    # The text of a damaged settings.toml. Any privacy rule or exclusion that it mentions fails closed.
    unreadable_options: str = ""
    demo: bool = False  # The archive has the demo history, and no app is synced.

    @property
    def archive_file(self) -> Path:
        return self.base / "chronicle.db"

    @property
    def options_file(self) -> Path:
        return self.base / "settings.toml"

    @property
    def chats_folder(self) -> Path:
        return self.base / "chats"

    @property
    def host(self) -> str:
        return self.options.host or _machine_name()

    def lock_file(self, purpose: str) -> Path:
        return self.base / "locks" / purpose

    def reloaded(self) -> "Settings":
        return self if self.demo else load(self.base)


def home_settings_file() -> Path:
    """Return the file that says where the base folder is, and that records Chronicle's edits to clients' settings."""
    return Path.home() / ".chronicle_settings.json"


def load(base: Path | None = None) -> Settings:
    """Read the settings. A damaged file is reported in `problems`, and is never overwritten."""
    problems = []
    if base is None:
        try:
            configured = os.environ.get("CHRONICLE_BASE_DIR", "").strip() or read_home_settings().get("chats_folder")
        except ChronicleError as error:
            configured = None
            problems.append(Problem(str(home_settings_file()), str(error)))
        base = (
            Path(configured if isinstance(configured, str) and configured else "~/.chronicle").expanduser().absolute()
        )
    path, text = Settings(base).options_file, ""
    try:
        text = _read_text(path)
        return Settings(base, _parse_options(text), tuple(problems))
    except (OSError, ValueError) as error:
        problems.append(Problem(str(path), f"Can't read these settings ({error}). {_FIX_IT}"))
        # A file that can't even be opened may contain any setting, so assume that it mentions them all.
        return Settings(base, Options(), tuple(problems), text or " ".join(Options.__struct_fields__))


def read_home_settings() -> dict[str, Any]:
    path = home_settings_file()
    try:
        stored = json.loads(_read_text(path).strip() or "{}")
    except (OSError, ValueError) as error:
        raise ChronicleError(f"Can't read {path} ({error}). {_FIX_OR_DELETE_IT}") from error
    if not isinstance(stored, dict):
        raise ChronicleError(f"{path} must contain a JSON object. {_FIX_OR_DELETE_IT}")
    return stored


def update_home_settings(**changes: object) -> None:
    """Set keys of the home settings file. A value of None removes its key, and an empty file is deleted."""
    path = home_settings_file()
    stored = read_home_settings() | changes
    kept = {key: value for key, value in stored.items() if value is not None or key not in changes}
    if kept or path.is_symlink():
        write_atomically(path, f"{json.dumps(kept, indent=2, ensure_ascii=False)}\n".encode())
    else:
        path.unlink(missing_ok=True)


def update_options(settings: Settings, **changes: object) -> Settings:
    """Set top-level keys of `settings.toml`, keeping the user's comments, and return the new settings."""
    import tomlkit

    path = settings.options_file
    with file_lock(settings.lock_file("settings")):
        try:
            document = tomlkit.parse(_read_text(path))
            document.update(changes)
            text = tomlkit.dumps(document)
            _parse_options(text)
        except (OSError, ValueError) as error:
            raise ChronicleError(f"Can't update {path} ({error}). {_FIX_IT}") from error
        write_atomically(path, text.encode())
    return settings.reloaded()


def remember_host(settings: Settings) -> None:
    """Store this machine's name the first time, because a laptop's host name changes with the network."""
    if not settings.options.host and not settings.unreadable_options:
        update_options(settings, host=settings.host)


def _parse_options(text: str) -> Options:
    if not text:
        return Options()
    import tomllib

    return msgspec.convert(tomllib.loads(text), Options)


def _read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return ""
    # Every command reads these files, so chardet would be too slow. A guess could also misread a private folder's name.
    return data.decode(json.detect_encoding(data))


def _machine_name() -> str:
    import socket

    return socket.gethostname().partition(".")[0] or "localhost"

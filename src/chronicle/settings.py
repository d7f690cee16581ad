"""Where Chronicle keeps its files, and what the user has configured."""

import os
import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from chronicle.errors import ArchiveError, ChronicleError
from chronicle.files import file_lock, read_settings_text, write_atomically
from chronicle.home_settings import (
    FIX_IT,
    BaseFolders,
    default_base,
    home_settings_file,
    known_rules,
    read_base_folders,
    set_known_rules,
)
from chronicle.model import Problem
from chronicle.rules import RULE_KEYS, Rules, find_faults

LOCK_WAIT_SECONDS = 120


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
    problems: tuple[Problem, ...] = ()  # While there is any, the rules are in doubt, and agents get no history.
    unknown_options: bool = False  # A problem kept `options` from being read, so it has only the defaults.
    unknown_exclusions: bool = False  # A problem may hide an exclusion, so nothing new is archived.
    is_base_missing: bool = False  # The archive is somewhere else, so no other may be started in its place.
    follows_choice: bool = False  # The base folder is whichever the home settings name at the time.
    demo: bool = False  # The archive has the demo history, and no app is synced.
    lock_wait: float = LOCK_WAIT_SECONDS  # How long to wait for another process that is writing to the archive.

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

    def require_base(self) -> None:
        if self.is_base_missing:
            raise ArchiveError(self.problems[0].reason)

    def lock_file(self, purpose: str) -> Path:
        self.require_base()
        return self.base / "locks" / purpose

    def reloaded(self) -> "Settings":
        return self if self.demo else load(None if self.follows_choice else self.base)


def load(base: Path | None = None) -> Settings:
    """Read the settings. What is damaged or missing is reported in `problems`, and is never replaced."""
    if base is None and (variable := os.environ.get("CHRONICLE_BASE_DIR", "").strip()):
        base = Path(variable).expanduser().absolute()
    try:
        home = read_base_folders()
    except ChronicleError as error:
        if base is not None:
            return _load_options(base, {})
        # The file may name another base folder, with other rules.
        unsure = _without_options(default_base(), home_settings_file(), str(error))
        return replace(unsure, is_base_missing=not unsure.archive_file.exists(), follows_choice=True)
    return replace(_load_base(base or home.chosen, home), follows_choice=base is None)


def _load_base(base: Path, home: BaseFolders) -> Settings:
    rules = home.rules_in.get(str(base), {})
    if base != default_base() or base.is_symlink():
        # An unplugged drive may leave an empty folder at its mount point.
        is_empty = rules and not any(map(os.path.exists, (Settings(base).archive_file, Settings(base).options_file)))
        if is_empty or (base == home.chosen and not base.is_dir()):
            remedy = "Connect its drive, or run `chronicle --chats-folder DIR` to start a new archive."
            missing = _without_options(base, base, f"The base folder {base} is missing. {remedy}")
            return replace(missing, is_base_missing=True)
    return _load_options(base, rules)


def _load_options(base: Path, rules: Rules) -> Settings:
    """`rules` are those that the file had when it was last read."""
    path, text = Settings(base).options_file, None
    try:
        text = read_settings_text(path)
        options, faults = _parse_options(text)
    except (OSError, ValueError) as error:
        mentions = None if text is None else " ".join([text, *rules])
        cause = re.sub(r"`[^`]*[/\\][^`]*`", "that is a path", str(error))  # Agents are told too.
        return _without_options(base, path, f"Can't read these settings ({cause}). {FIX_IT}", mentions)
    if rules and not text.strip():
        return _without_options(base, path, _missing_file_message(path, rules), " ".join(rules))
    problems = tuple(Problem(str(path), reason) for _, reason in faults)
    return Settings(base, options, problems, unknown_exclusions=any("exclude" in key.lower() for key, _ in faults))


def _without_options(base: Path, culprit: Path, reason: str, mentions: str | None = None) -> Settings:
    """`mentions` is what is known of the settings. Without it, they may have any rule."""
    may_exclude = mentions is None or "exclude" in mentions.lower()
    return Settings(
        base, problems=(Problem(str(culprit), reason),), unknown_options=True, unknown_exclusions=may_exclude
    )


def _missing_file_message(path: Path, rules: Rules) -> str:
    remedy = "Put it back, or write `private_folders = []` there to go on without them."
    return f"{path.name} in {path.parent} is missing or empty, and it had {' and '.join(rules)}. {remedy}"


def rules_of(options: Options) -> Rules:
    return {key: rules for key in RULE_KEYS if (rules := getattr(options, key))}


def remember_rules(settings: Settings) -> None:
    """Keep a copy of the rules outside the base folder, so that losing settings.toml doesn't lift them."""
    if not settings.problems and not settings.demo:
        set_known_rules(settings.base, rules_of(settings.options))


def update_options(settings: Settings, **changes: object) -> Settings:
    """Set top-level keys of `settings.toml`, keeping the user's comments, and return the new settings."""
    import tomlkit

    path = settings.options_file
    with file_lock(settings.lock_file("settings")):
        try:
            document, rules = tomlkit.parse(before := read_settings_text(path)), known_rules(settings.base)
            if not before.strip() and rules.keys() - changes.keys():
                raise ChronicleError(_missing_file_message(path, rules))  # A new file would lift those rules.
            document.update(changes)
            text = tomlkit.dumps(document)
            _parse_options(text)
        except (OSError, ValueError) as error:
            raise ChronicleError(f"Can't update {path} ({error}). {FIX_IT}") from error
        write_atomically(path, text.encode())
    updated = settings.reloaded()
    remember_rules(updated)
    return updated


def remember_host(settings: Settings) -> None:
    """Store this machine's name the first time, because a laptop's host name changes with the network."""
    if not settings.options.host and not settings.problems:
        update_options(settings, host=settings.host)


def _parse_options(text: str) -> tuple[Options, list[tuple[str, str]]]:
    if not text:
        return Options(), []
    import tomllib

    document = tomllib.loads(text)
    return msgspec.convert(document, Options), list(find_faults(document))


def _machine_name() -> str:
    import socket

    return socket.gethostname().partition(".")[0] or "localhost"

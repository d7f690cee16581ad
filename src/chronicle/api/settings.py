"""Choose the base folder, and the folders and sources that are private. Each change also updates `ctx.settings`."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from chronicle.api.context import Context
from chronicle.archive.privacy import is_same_folder, set_folder_private, set_source_private
from chronicle.archive.projects import absolute_folder
from chronicle.errors import ChronicleError, UsageError
from chronicle.files import make_private_folder
from chronicle.home_settings import known_rules, read_base_folders, update_home_settings
from chronicle.ingest.sync import prepare_privacy
from chronicle.maintenance import location
from chronicle.paths import spellings
from chronicle.rules import RULE_KEYS, folder_fault
from chronicle.settings import Settings, load, rules_of, update_options
from chronicle.sources.registry import NAMES, source_name

__all__ = ["PrivateTarget", "choose_base_folder", "list_private", "parse_private_targets", "set_private"]


class PrivateTarget(Struct, frozen=True):
    """A folder or a source whose history can be hidden from agents."""

    kind: Literal["folder", "source"]
    name: str  # The folder's path, or the source's name.


def choose_base_folder(ctx: Context, typed: str) -> Path:
    """Keep the archive in this folder from now on, and return its full path. The rules move, and the archive stays."""
    if not typed.strip():
        raise UsageError("--chats-folder needs a folder, such as ~/.chronicle.")
    previous, folder = ctx.settings, Path(typed).expanduser().resolve()
    if folder.exists() and not folder.is_dir():
        raise ChronicleError(f"{folder} is a file. Name a folder.")
    # With CHRONICLE_BASE_DIR set, servers that don't inherit it have been using another folder.
    earlier = {
        each.base: each for each in (load(read_base_folders().chosen), previous) if each.base.resolve() != folder
    }
    make_private_folder(folder)
    for settings in earlier.values():
        _carry_rules(ctx, settings, load(folder))
    update_home_settings(chats_folder=str(folder))
    ctx.settings = load()
    if os.environ.get("CHRONICLE_BASE_DIR"):
        ctx.note("CHRONICLE_BASE_DIR overrides this choice for as long as it is set.")
    elif previous.base.resolve() != folder and (previous.archive_file.exists() or previous.chats_folder.exists()):
        ctx.note(f"The earlier archive stays in {previous.base}. `chronicle import` that folder to bring it along.")
    for problem in ctx.settings.problems:
        ctx.note(f"Agents get no history for now. {problem}")
    if risk := location.unsafe_location(folder):
        ctx.note(f"{folder}: {risk} {location.REMEDY}")
    return folder


def _carry_rules(ctx: Context, old: Settings, new: Settings) -> None:
    """Add the old base folder's private folders, private sources and exclusions to the new one's."""
    if old.problems and old.options_file.exists():
        raise ChronicleError(f"The rules can't be carried to {new.base}. {old.problems[0]}")
    carried = known_rules(old.base) if old.problems else rules_of(old.options)
    if old.problems and not carried:
        ctx.note(f"No privacy rule or exclusion was carried along, because {old.options_file} is missing.")
    rules = {key: (*getattr(new.options, key), *added) for key, added in carried.items() if key in RULE_KEYS}
    if rules:
        # A private folder is private under its other names too.
        renamed = (
            {"renamed_folders": names} if (names := old.options.renamed_folders | new.options.renamed_folders) else {}
        )
        update_options(new, **{key: list(dict.fromkeys(values)) for key, values in rules.items()}, **renamed)
        ctx.note(f"Carried along: {', '.join(rules)}.")


def list_private(ctx: Context) -> list[PrivateTarget]:
    """Return the private folders and then the private sources, as they are written in the settings."""
    _require_readable_options(ctx)
    folders = [PrivateTarget("folder", folder) for folder in ctx.settings.options.private_folders]
    return folders + [PrivateTarget("source", source) for source in ctx.settings.options.private_sources]


def parse_private_targets(ctx: Context, names: Iterable[str]) -> list[PrivateTarget]:
    """Decide whether each name is a folder or a source. An ambiguous one is refused: a wrong guess hides nothing."""
    _require_readable_options(ctx)
    return [_parse_target(ctx, name) for name in names]


def set_private(ctx: Context, target: PrivateTarget, private: bool = True) -> None:
    if target.kind == "source":
        ctx.settings = set_source_private(ctx.settings, target.name, private)
        return
    path = target.name
    if not private and not any(is_same_folder(each, path) for each in ctx.settings.options.private_folders):
        raise ChronicleError(f"{path} is not among the private folders. `chronicle private` lists them.")
    if private and (fault := folder_fault(path)):
        raise UsageError(f"{path} {fault}. Name each folder, or the one that they are all in.")
    if private and any(map(os.path.isfile, spellings(path))):
        raise UsageError(f"{path} is a file. Name the project's folder, or the source that it was imported as.")
    if private and not any(map(os.path.isdir, spellings(path))):
        ctx.note(f"{path} doesn't exist, so check the spelling. Any history from that path is still hidden.")
    ctx.settings = set_folder_private(ctx.settings, path, private)
    with suppress(ChronicleError):  # The folder is private all the same.
        prepare_privacy(ctx.settings)


def _require_readable_options(ctx: Context) -> None:
    for problem in ctx.settings.problems:
        if ctx.settings.unknown_options:
            raise ChronicleError(str(problem))
        ctx.note(str(problem))


def _parse_target(ctx: Context, typed: str) -> PrivateTarget:
    if typed in ctx.settings.options.private_folders and folder_fault(typed):
        return PrivateTarget("folder", typed)  # So that it can be undone.
    if typed.startswith((".", "~")) or "/" in typed or "\\" in typed:
        return _folder_target(typed)
    is_folder = os.path.isdir(typed)
    try:
        source = source_name(typed)
    except UsageError:
        if is_folder:
            return _folder_target(typed)
        raise UsageError(
            f"{typed!r} is neither a folder here nor a source. Give a path, or one of: {', '.join(NAMES)}."
        ) from None
    if is_folder and typed != source:
        raise UsageError(f"{typed!r} may be a folder or a source. Write ./{typed} or {source}.")
    if is_folder:
        ctx.note(f"{typed} is taken to mean the source. For the folder, write ./{typed}.")
    return PrivateTarget("source", source)


def _folder_target(typed: str) -> PrivateTarget:
    return PrivateTarget("folder", absolute_folder(typed))

import os

import click

from chronicle.archive.privacy import set_folder_private, set_source_private
from chronicle.archive.projects import expanded
from chronicle.cli.options import json_option
from chronicle.cli.output import print_json, print_note, print_result
from chronicle.errors import ChronicleError, UsageError
from chronicle.paths import canonical
from chronicle.settings import Settings
from chronicle.sources.registry import NAMES, source_name


@click.command("private")
@click.argument("targets", metavar="[PATH-OR-SOURCE]...", nargs=-1)
@click.option("--undo", is_flag=True, help="Make it visible to all agents again.")
@json_option
@click.pass_obj
def private_command(settings: Settings, targets: tuple[str, ...], undo: bool, as_json: bool) -> None:
    """Keep a folder's or a source's history from agents.

    A private folder is visible only to agents that work under it, and a private source only to you. With no
    argument, list what is private. An agent that has a shell can still run `chronicle` as you do.
    """
    if settings.unreadable_options:
        raise ChronicleError(f"{settings.options_file} can't be read. Run `chronicle doctor`, and mend that file.")
    if undo and not targets:
        raise UsageError("--undo needs a folder or source. `chronicle private` lists them.")
    tell = print_note if as_json else print_result
    for typed, source in [(typed, _source_meant(typed)) for typed in targets]:
        settings, outcome = _set_source(settings, source, undo) if source else _set_folder(settings, typed, undo)
        tell(outcome)
    folders, sources = settings.options.private_folders, settings.options.private_sources
    if as_json:
        print_json({"folders": folders, "sources": sources})
    elif not targets:
        for line in (*(f"folder\t{each}" for each in folders), *(f"source\t{each}" for each in sources)):
            print_result(line)
        if not folders and not sources:
            print_note("Nothing is private. Name a folder or a source, as in `chronicle private ~/work/client`.")


def _source_meant(typed: str) -> str | None:
    """None for a folder. A guess would leave the other meaning exposed, so a doubtful name is refused."""
    if typed.startswith((".", "~")) or "/" in typed or "\\" in typed:
        return None
    is_folder = os.path.isdir(typed)
    try:
        source = source_name(typed)
    except UsageError:
        if is_folder:
            return None
        raise UsageError(
            f"{typed!r} is neither a folder here nor a source. Give a path, or one of: {', '.join(NAMES)}."
        ) from None
    if is_folder and typed != source:
        raise UsageError(f"{typed!r} may be a folder or a source. Write ./{typed} or {source}.")
    if is_folder:
        print_note(f"Taking {typed} for the source. For the folder, write ./{typed}.")
    return source


def _set_source(settings: Settings, source: str, undo: bool) -> tuple[Settings, str]:
    outcome = f"The source {source} is {'not private' if undo else 'private: no agent sees it'}."
    return set_source_private(settings, source, not undo), outcome


def _set_folder(settings: Settings, typed: str, undo: bool) -> tuple[Settings, str]:
    path = canonical(os.path.abspath(os.path.expanduser(typed)))
    if undo and path not in map(expanded, settings.options.private_folders):
        raise ChronicleError(f"{path} is not among the private folders. `chronicle private` lists them.")
    if not undo and os.path.isfile(path):
        raise UsageError(f"{path} is a file. Name the project's folder, or the source that it was imported as.")
    if not undo and not os.path.isdir(path):
        print_note(f"{path} doesn't exist now. The rule holds for any history from there; check the spelling.")
    outcome = (
        f"{path} is {'off the private list' if undo else 'private: only agents that work under it see its history'}."
    )
    return set_folder_private(settings, typed, not undo), outcome

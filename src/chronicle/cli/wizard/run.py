"""Carrying out a plan. One step's failure stops no other."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chronicle.archive.privacy import Viewer, set_source_private
from chronicle.archive.reading import open_archive
from chronicle.archive.statistics import statistics
from chronicle.cli.client_changes import any_failed, print_failure
from chronicle.cli.options import choose_base_folder
from chronicle.cli.output import print_note, print_problems, progress_bar
from chronicle.cli.wizard import look
from chronicle.cli.wizard.plan import Plan, export_source
from chronicle.clients import install
from chronicle.clients.install import ClientChange
from chronicle.clients.launcher import prepare_launcher
from chronicle.errors import ChronicleError
from chronicle.ingest.imports import import_paths
from chronicle.ingest.sync import sync
from chronicle.render.text import pluralize
from chronicle.settings import Settings, load
from chronicle.sources.registry import EXPORTS


def carry_out(plan: Plan, settings: Settings) -> bool:
    """Whether all of it succeeded. The demo changes nothing outside its temporary archive."""
    if plan.base != settings.base and not settings.demo:
        choose_base_folder(str(plan.base))
        settings = load()
    failures, changes = list(plan.failures), []
    notes = ["This is the demo, so no app's settings were really changed."] if settings.demo else []
    with _noting(failures):
        changes = _add_to_clients(plan, settings)
    if plan.export:
        with _noting(failures):
            settings = _import(plan.export, plan.private_export, settings, notes)
    with progress_bar("Indexing") as progress:
        problems = sync(settings, progress).problems
    if problems:
        notes.append(f"{pluralize(len(problems), 'problem')} came up in reading your history; see `chronicle doctor`.")

    for failure in failures:
        print_note(f"Error: {failure}")
    ok = not failures and not any_failed(changes)
    with open_archive(settings, Viewer("agent", str(Path.home()))) as archive:  # Suggest what an agent can find.
        titles = [conversation.title for conversation in archive.conversations(limit=20) if not conversation.scripted]
    with open_archive(settings, Viewer("person")) as archive:
        look.dashboard(settings.base, statistics(archive), changes, notes, titles, ok)
    return ok


@contextmanager
def _noting(failures: list[str]) -> Iterator[None]:
    try:
        yield
    except ChronicleError as error:
        failures.append(str(error))


def _add_to_clients(plan: Plan, settings: Settings) -> list[ClientChange]:
    changes = []
    for client in plan.clients:
        launcher = prepare_launcher(settings.base, dry_run=settings.demo)
        changes += install.add(client, launcher, with_hooks=plan.hooks, with_skill=plan.skill, dry_run=settings.demo)
    for change in changes:
        if change.outcome == "failed":
            print_failure(change)
    return changes


def _import(export: Path, private: bool, settings: Settings, notes: list[str]) -> Settings:
    source = export_source(export)
    if private:  # First, so that no running agent sees the chats even for a moment.
        settings = set_source_private(settings, source)
    with progress_bar("Importing") as progress:
        result = import_paths(settings, [export], progress=progress)
    print_problems([*result.problems, *result.refused])
    if private:
        hidden = dict.fromkeys([source, *(name for name in result.sources if name in EXPORTS)])
        for name in hidden:
            settings = set_source_private(settings, name)
        notes.append(f"Hidden from agents: {', '.join(map(look.source_label, hidden))}. See `chronicle private`.")
    return settings

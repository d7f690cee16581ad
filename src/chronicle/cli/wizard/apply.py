"""Apply a setup plan. A step that fails is reported, and the other steps still run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from chronicle.api import conversations, ingest
from chronicle.api.audit import audit
from chronicle.api.context import Context, Viewer
from chronicle.api.settings import choose_base_folder
from chronicle.cli.client_changes import any_failed, print_failure
from chronicle.cli.output import print_note, print_problems, print_result
from chronicle.cli.wizard.panels import print_risks, print_summary
from chronicle.cli.wizard.plan import SetupPlan
from chronicle.clients import install
from chronicle.clients.install import ClientChange
from chronicle.clients.launcher import prepare_launcher
from chronicle.errors import ChronicleError
from chronicle.render.text import pluralize
from chronicle.settings import Settings

_RECENT_CONVERSATIONS = 20


def apply_plan(ctx: Context, plan: SetupPlan) -> bool:
    """Return whether every step succeeded. The demo changes nothing outside its temporary archive."""
    if plan.base != ctx.settings.base and not ctx.settings.demo:
        print_result(f"Chronicle now keeps its archive in {choose_base_folder(ctx, str(plan.base))}.")
    failures, changes = list(plan.failures), []
    notes = ["This is the demo, so no app's settings were really changed."] if ctx.settings.demo else []
    with _collect_error(failures):
        changes = _add_to_clients(ctx.settings, plan)
    if plan.export:
        with _collect_error(failures):
            if hidden := _import_export(ctx, plan.export, plan.private_export):
                labels = ", ".join(map(conversations.source_label, hidden))
                notes.append(f"Hidden from agents: {labels}. See `chronicle private`.")
    if problems := ingest.sync(ctx, embed=False).problems:
        notes.append(f"Reading your history ran into {pluralize(len(problems), 'problem')}. Run `chronicle doctor`.")

    for failure in failures:
        print_note(f"Error: {failure}")
    ok = not failures and not any_failed(changes)
    totals = conversations.statistics(ctx)
    print_summary(ctx.settings.base, totals, changes, notes, _recent_titles(ctx.settings), ok)
    if totals.conversations:
        with suppress(KeyboardInterrupt):  # It reads the whole history, and the setup is complete without it.
            print_risks(audit(ctx))
    return ok


@contextmanager
def _collect_error(failures: list[str]) -> Iterator[None]:
    try:
        yield
    except ChronicleError as error:
        failures.append(str(error))


def _add_to_clients(settings: Settings, plan: SetupPlan) -> list[ClientChange]:
    changes = []
    for client in plan.clients:
        launcher = prepare_launcher(settings.base, dry_run=settings.demo)
        changes += install.add(
            client,
            launcher,
            with_hooks=plan.hooks,
            with_skill=plan.skill,
            prompt_recall=plan.prompt_recall,
            dry_run=settings.demo,
        )
    for change in changes:
        if change.outcome == "failed":
            print_failure(change)
    return changes


def _import_export(ctx: Context, export: Path, private: bool) -> list[str]:
    """Import the export, and return the names of the sources that were made private."""
    report, private_sources = ingest.import_export(ctx, export, private=private)
    print_problems([*report.problems, *report.refused])
    return private_sources


def _recent_titles(settings: Settings) -> list[str]:
    """List titles as an agent sees them, so that the suggested question is one that an agent can answer."""
    as_agent = Context(settings, Viewer("agent", str(Path.home())))
    recent = conversations.list_conversations(as_agent, limit=_RECENT_CONVERSATIONS).conversations
    return [conversation.title for conversation in recent if not conversation.scripted]

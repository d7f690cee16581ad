"""`chronicle knowledge` and its subcommands."""

import json
from typing import Any

import click

from chronicle.api import notes
from chronicle.api.context import Context
from chronicle.cli.options import json_option, no_sync_option, with_context
from chronicle.cli.output import print_json, print_note, print_result
from chronicle.errors import UsageError
from chronicle.render.json import list_json
from chronicle.render.notes import NO_NOTES, list_text, notes_text, plan_json, plan_text, status_json, status_text
from chronicle.render.text import MAX_BYTES, page_of

_project_option = click.option(
    "--project", default="", help='Choose the project by path, remote or part of a name. "*" means every project.'
)


@click.group("knowledge", invoke_without_command=True)
@click.pass_context
def knowledge_command(click_context: click.Context) -> None:
    """Have a model write lasting notes on your conversations.

    Nothing is sent to a model until you run `configure` and then `build`.
    """
    if click_context.invoked_subcommand is None:
        click_context.invoke(list_notes)


@knowledge_command.command("configure")
@click.option("--url", help="Use this OpenAI-compatible endpoint, such as http://localhost:8080/v1.")
@click.option("--codex", is_flag=True, help="Use the Codex CLI instead of an endpoint.")
@click.option("--model", help="Use the model with this name.")
@click.option("--key-variable", metavar="NAME", help="Read the API key from this environment variable.")
@click.option("--key-file", type=click.Path(), help="Read the API key from this file.")
@click.option("--extra", metavar="JSON", help="Add these fields to each request.")
@click.option("--batch-chars", type=int, help="Send this many characters of dialogue in one request.")
@click.option("--concurrency", type=int, help="Run this many requests at once.")
@click.option("--timeout", type=float, help="Wait this many seconds for each reply.")
@click.option("--off", is_flag=True, help="Stop sending conversations. Existing notes stay.")
@with_context
def configure(ctx: Context, /, codex: bool, off: bool, **options: Any) -> None:
    """Choose the model that conversations are sent to."""
    if off:
        notes.disable(ctx)
        print_result("Knowledge notes are off.")
        return
    changes = {name: value for name, value in options.items() if value is not None}
    if codex != ("url" in changes):
        changes = {"backend": "codex" if codex else "openai"} | changes
    elif codex or not notes.notes_enabled(ctx.settings):
        raise UsageError("Give either --url with --model, or --codex.")
    if "extra" in changes:
        changes["extra"] = _parse_extra(changes["extra"])
    destination = notes.configure(ctx, changes)
    print_result(f"`chronicle knowledge build` will send masked dialogue that is not private to {destination}.")


@knowledge_command.command("build")
@_project_option
@click.option("--dry-run", is_flag=True, help="Show what would be sent, and where, without sending it.")
@json_option
@no_sync_option
@with_context
def build(ctx: Context, project: str, dry_run: bool, as_json: bool) -> None:
    """Write notes on a project's new dialogue.

    The default project is the one in the current folder.
    """
    if dry_run:
        plan = notes.plan(ctx, project)
        if as_json:
            print_json(plan_json(plan))
        else:
            print_result(plan_text(plan))
        return
    status = notes.build(ctx, project)
    _print_status(status, as_json)
    if status.failures:
        raise click.exceptions.Exit(1)


@knowledge_command.command("status")
@json_option
@with_context
def show_status(ctx: Context, as_json: bool) -> None:
    """Show the progress of the running or last build."""
    _print_status(notes.status(ctx), as_json)


@knowledge_command.command("cancel")
@with_context
def cancel(ctx: Context) -> None:
    """Stop the running build. Finished work is kept."""
    print_result("The job is stopping." if notes.cancel(ctx) else "No job is running.")


@knowledge_command.command("list")
@_project_option
@json_option
@no_sync_option
@with_context
def list_notes(ctx: Context, project: str, as_json: bool) -> None:
    """List a project's notes."""
    found = notes.list_notes(ctx, project)
    if as_json:
        print_json(list_json(found, len(found)))
    elif found:
        print_result(list_text(found))
    else:
        remedy = "Run `chronicle knowledge build`." if notes.notes_enabled(ctx.settings) else notes.HOW_TO_CONFIGURE
        print_note(f"{NO_NOTES} {remedy}")


@knowledge_command.command("read")
@click.argument("name", metavar="[ID]", default="")
@_project_option
@click.option("--page", type=click.IntRange(1), default=1, help="The page to print, if the notes are long.")
@no_sync_option
@with_context
def read(ctx: Context, name: str, project: str, page: int) -> None:
    """Print a project's notes.

    With an ID, print only that note, or the notes on that conversation.
    """
    text, pages = page_of(notes_text(notes.read(ctx, project, name).notes), page, MAX_BYTES)
    if text:
        print_result(text)
    else:
        print_note(NO_NOTES)
    if page < pages:
        print_note(f"Page {page} of {pages}. For the next, add --page {page + 1}.")


def _parse_extra(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise UsageError(f'--extra is not valid JSON ({error}). Give an object such as {{"seed": 1}}.') from error


def _print_status(status: notes.JobStatus, as_json: bool) -> None:
    if as_json:
        print_json(status_json(status))
    elif status.state == "finished" and not status.total:
        print_result('This project has no new dialogue to write notes on. Name another with --project, or "*" for all.')
    else:
        print_result(status_text(status))

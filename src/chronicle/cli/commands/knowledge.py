import json
import os
from typing import Any

import click
import msgspec

from chronicle.archive.filters import Filters
from chronicle.archive.select import narrowed
from chronicle.cli.options import json_option, no_sync_option, reading, sync_first
from chronicle.cli.output import print_json, print_note, print_result, progress_bar
from chronicle.errors import UsageError
from chronicle.notes import config, distill
from chronicle.notes import job as status
from chronicle.notes import store as notes
from chronicle.render import notes as words
from chronicle.render.json import list_json
from chronicle.render.text import MAX_BYTES, page_of
from chronicle.settings import Settings, update_options
from chronicle.text.dates import iso

project_option = click.option("--project", default="", help='A path, a remote or part of a name; "*" is all.')


@click.group("knowledge", invoke_without_command=True)
@click.pass_context
def knowledge_command(ctx: click.Context) -> None:
    """Have a model distil conversations into lasting notes. Off until configured."""
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_notes)


@knowledge_command.command("configure")
@click.option("--url", help="An OpenAI-compatible endpoint, such as http://localhost:8080/v1.")
@click.option("--codex", is_flag=True, help="Use the Codex CLI instead.")
@click.option("--model", help="The model's name.")
@click.option("--key-variable", metavar="NAME", help="The environment variable that holds the key.")
@click.option("--key-file", type=click.Path(), help="A file that holds the key.")
@click.option("--extra", metavar="JSON", help="More fields for each request.")
@click.option("--batch-chars", type=int, help="Characters of dialogue in one request.")
@click.option("--concurrency", type=int, help="Requests at once.")
@click.option("--timeout", type=float, help="Seconds to wait for one reply.")
@click.option("--off", is_flag=True, help="Turn it off. The notes stay.")
@click.pass_obj
def configure(settings: Settings, /, codex: bool, off: bool, **options: Any) -> None:
    """Choose where conversations are sent."""
    if off:
        update_options(settings, knowledge={})
        print_result("Knowledge notes are off.")
        return
    given = {name: value for name, value in options.items() if value is not None}
    if (codex and "url" in given) or not (codex or "url" in given or config.notes_enabled(settings)):
        raise UsageError("Give either --url with --model, or --codex.")
    # A new back end starts afresh, so that one provider's key is never sent to another.
    table = {"backend": "codex"} if codex else {"backend": "openai"} if "url" in given else settings.options.knowledge
    try:
        given |= {"extra": json.loads(given["extra"])} if "extra" in given else {}
        given |= {"key_file": os.path.abspath(os.path.expanduser(given["key_file"]))} if "key_file" in given else {}
        chosen = config.checked(table | given)
    except ValueError as error:
        raise UsageError(f"Can't use these options: {error}.") from error
    update_options(settings, knowledge=table | given)
    print_result(f"`chronicle knowledge build` will send masked dialogue that is not private to {chosen.destination}.")


@knowledge_command.command("build")
@project_option
@click.option("--dry-run", is_flag=True, help="Show what would be sent, and where, and send nothing.")
@json_option
@no_sync_option
@click.pass_obj
def build(settings: Settings, project: str, dry_run: bool, as_json: bool, no_sync: bool) -> None:
    """Distil what is new in a project, by default this one."""
    chosen = config.load(settings)
    sync_first(settings, no_sync, complete=True)
    project = _project(settings, project)
    if dry_run:
        _show_plan(chosen, distill.pending(settings, project, os.getcwd(), chosen.batch_chars), as_json)
        return
    from chronicle.notes.job import Build

    job = Build(settings, project, os.getcwd())
    print_note(f"Sending to {chosen.destination}.")
    with progress_bar("Distilling") as progress:
        result = job.run(progress)
    _show_status(result, as_json)
    if result.failures:
        raise click.exceptions.Exit(1)


def _project(settings: Settings, typed: str) -> str:
    """Sending every project must be asked for: it is never the default, wherever the person stands."""
    return "" if typed == "*" or (settings.demo and not typed) else typed or os.getcwd()


def _show_plan(chosen: config.NotesConfig, pending: list[distill.NoteBatch], as_json: bool) -> None:
    texts = [(batch, distill.request_text(batch)) for batch in pending]
    if as_json:
        planned = [
            {"conversation": batch.conversation.id, "messages": batch.span, "text": text} for batch, text in texts
        ]
        print_json({"destination": chosen.destination, "instructions": distill.INSTRUCTIONS, "batches": planned})
        return
    size = sum(len(text) for _, text in texts)
    print_result(f"Would send {len(texts)} batches, {size:,} characters in all, to {chosen.destination}.")
    for batch, text in texts:
        print_result(f"\n--- {batch.conversation.id}, {batch.span}\n{text}")


def _show_status(found: status.JobStatus, as_json: bool) -> None:
    if as_json:
        print_json(msgspec.to_builtins(found) | {"updated": iso(found.updated)})
    elif found.state == "finished" and not found.total:
        print_result('Nothing new to distil in this project. Name another with --project, or "*" for all.')
    else:
        print_result(words.status_text(found))


@knowledge_command.command("status")
@json_option
@click.pass_obj
def show_status(settings: Settings, as_json: bool) -> None:
    """Say how far the running or last job came."""
    _show_status(status.current(settings), as_json)


@knowledge_command.command("cancel")
@click.pass_obj
def cancel(settings: Settings) -> None:
    """Stop the running job. Finished work is kept."""
    print_result("The job is stopping." if status.cancel(settings) else "No job is running.")


@knowledge_command.command("list")
@project_option
@json_option
@no_sync_option
@click.pass_obj
def list_notes(settings: Settings, project: str, as_json: bool, no_sync: bool) -> None:
    """List the notes."""
    with reading(settings, no_sync) as archive:
        found = notes.notes(archive, narrowed(archive, Filters(project=project)).project)
    if as_json:
        print_json(list_json(found, len(found)))
    elif found:
        print_result(words.list_text(found))
    else:
        mend = "Run `chronicle knowledge build`." if config.notes_enabled(settings) else config.HOW_TO_CONFIGURE
        print_note(f"{words.NO_NOTES} {mend}")


@knowledge_command.command("read")
@click.argument("name", metavar="[ID]", default="")
@project_option
@click.option("--page", type=click.IntRange(1), default=1, help="Which page.")
@no_sync_option
@click.pass_obj
def read(settings: Settings, name: str, project: str, page: int, no_sync: bool) -> None:
    """Print one note, those on one conversation, or all of a project's."""
    with reading(settings, no_sync) as archive:
        project = narrowed(archive, Filters(project=project)).project
        found = notes.notes_named(archive, name) if name else notes.notes(archive, project)
        text, pages = page_of(words.notes_text(archive, found), page, MAX_BYTES)
    (print_result if found else print_note)(text or words.NO_NOTES)
    if page < pages:
        print_note(f"Page {page} of {pages}. For the next: --page {page + 1}")

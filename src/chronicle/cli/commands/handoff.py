import click

from chronicle.archive.filters import Filters
from chronicle.archive.naming import latest, resolve
from chronicle.cli.options import filter_options, json_option, no_sync_option, reading
from chronicle.cli.output import note, report_problems, say, say_json
from chronicle.handoff import resume
from chronicle.handoff.digest import digest
from chronicle.handoff.receipts import Ledger
from chronicle.render.handoff import digest_json, digest_text, status_json, status_text
from chronicle.render.json import chat_json
from chronicle.settings import Settings


@click.command("handoff")
@click.argument("chat_id", metavar="[ID]", required=False)
@filter_options(without=("role",))
@json_option
@no_sync_option
@click.pass_obj
def handoff_command(settings: Settings, chat_id: str | None, filters: Filters, as_json: bool, no_sync: bool) -> None:
    """Show this project's open receipts, and where its latest conversation stopped.

    With an ID, show where that conversation stopped.
    """
    with reading(settings, no_sync) as archive:
        if chat_id is not None:
            named = digest(archive, resolve(archive, chat_id, filters))
            if as_json:
                say_json(digest_json(named))
            else:
                say(digest_text(named, for_person=True))
            return
        status = Ledger(archive).status(filters.project)
        chat = latest(archive, filters)
        found = digest(archive, chat) if chat else None
    if as_json:
        say_json(status_json(status, chat) | {"digest": found and digest_json(found)})
        return
    report_problems(status.problems)
    if blocks := [*filter(None, [status_text(status), digest_text(found, for_person=True) if found else ""])]:
        say("\n\n".join(blocks))
    else:
        note(status.unknown or f"There is no open receipt and no conversation in {status.worktree.root}.")


@click.command("resume")
@click.argument("chat_id", metavar="ID", default="latest")
@json_option
@no_sync_option
@click.pass_obj
def resume_command(settings: Settings, chat_id: str, as_json: bool, no_sync: bool) -> None:
    """Print the command that reopens a conversation in its own app.

    If the app can't, print a digest to paste into any agent.
    """
    with reading(settings, no_sync) as archive:
        chat = resolve(archive, chat_id)
        line = resume.resume_command(chat) if resume.can_resume(chat) else None
        found = None if line else digest(archive, chat)
    if as_json:
        say_json(chat_json(chat) | {"command": line, "digest": found and digest_json(found)})
    elif line:
        say(line)
    elif found:
        note(f"{chat.source} can't reopen this conversation. To carry on, give any agent this digest.")
        say(digest_text(found, for_person=True))

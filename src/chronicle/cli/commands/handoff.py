import click

from chronicle.archive.filters import Filters
from chronicle.archive.naming import latest, resolve
from chronicle.cli.options import filter_options, json_option, no_sync_option, reading
from chronicle.cli.output import print_json, print_note, print_problems, print_result
from chronicle.handoff import resume
from chronicle.handoff.digest import digest
from chronicle.handoff.receipts import ReceiptLog
from chronicle.render.handoff import digest_json, digest_text, status_json, status_text
from chronicle.render.json import info_json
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
                print_json(digest_json(named))
            else:
                print_result(digest_text(named, for_person=True))
            return
        status = ReceiptLog(archive).status(filters.project)
        conversation = latest(archive, filters)
        found = digest(archive, conversation) if conversation else None
    if as_json:
        print_json(status_json(status, conversation) | {"digest": found and digest_json(found)})
        return
    print_problems(status.problems)
    if blocks := [*filter(None, [status_text(status), digest_text(found, for_person=True) if found else ""])]:
        print_result("\n\n".join(blocks))
    else:
        print_note(status.unknown or f"There is no open receipt and no conversation in {status.worktree.root}.")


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
        conversation = resolve(archive, chat_id)
        line = resume.resume_command(conversation) if resume.can_resume(conversation) else None
        found = None if line else digest(archive, conversation)
    if as_json:
        print_json(info_json(conversation) | {"command": line, "digest": found and digest_json(found)})
    elif line:
        print_result(line)
    elif found:
        print_note(f"{conversation.source} can't reopen this conversation. To carry on, give any agent this digest.")
        print_result(digest_text(found, for_person=True))

import click

from chronicle.archive.filters import Filters
from chronicle.archive.naming import latest, resolve
from chronicle.cli.output import note, report_problems, say, say_json
from chronicle.cli.session import filter_options, json_option, no_sync_option, reading
from chronicle.handoff.digest import digest
from chronicle.handoff.receipts import Ledger
from chronicle.render.digest import digest_json, digest_text
from chronicle.render.receipts import status_json, status_text
from chronicle.settings import Settings


@click.command("handoff")
@click.argument("chat_id", metavar="[ID]", required=False)
@filter_options(without=("role",))
@json_option
@no_sync_option
@click.pass_obj
def command(settings: Settings, chat_id: str | None, filters: Filters, as_json: bool, no_sync: bool) -> None:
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

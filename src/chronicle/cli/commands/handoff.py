"""`handoff`."""

import click

from chronicle.api import handoff
from chronicle.api.context import Context, Filters
from chronicle.cli.options import filter_options, json_option, no_sync_option, with_context
from chronicle.cli.output import print_json, print_note, print_problems, print_result
from chronicle.render.digest import digest_json, digest_text
from chronicle.render.handoff import status_json, status_text


@click.command("handoff")
@click.argument("name", metavar="[ID]", required=False)
@filter_options(without=("role",))
@json_option
@no_sync_option
@with_context
def handoff_command(ctx: Context, name: str | None, filters: Filters, as_json: bool) -> None:
    """Show where work on this project stopped.

    This prints the project's open handoff receipts and a digest of its latest conversation. With an ID, it prints
    the digest of that conversation.
    """
    if name is None:
        _show_project(ctx, filters, as_json)
    elif as_json:
        print_json(digest_json(handoff.digest(ctx, name, filters=filters)))
    else:
        print_result(digest_text(handoff.digest(ctx, name, filters=filters), for_person=True))


def _show_project(ctx: Context, filters: Filters, as_json: bool) -> None:
    with ctx.snapshot():
        status = handoff.status(ctx, filters=filters)
        digest = handoff.digest(ctx, status.latest.id) if status.latest else None
    if as_json:
        print_json(status_json(status) | {"digest": digest and digest_json(digest)})
        return
    print_problems(status.problems)
    blocks = [status_text(status), digest_text(digest, for_person=True) if digest else ""]
    if any(blocks):
        print_result("\n\n".join(filter(None, blocks)))
    else:
        print_note(status.not_found or f"There is no open receipt and no conversation in {status.worktree.root}.")

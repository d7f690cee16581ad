"""`resume`."""

import click

from chronicle.api import handoff
from chronicle.api.context import Context
from chronicle.cli.options import json_option, no_sync_option, with_context
from chronicle.cli.output import print_json, print_note, print_result
from chronicle.errors import UsageError
from chronicle.render.digest import digest_json, digest_text
from chronicle.render.json import info_json


@click.command("resume")
@click.argument("name", metavar="ID", default="latest")
@click.option("--run", is_flag=True, help="Run the command instead of printing it.")
@json_option
@no_sync_option
@with_context
def resume_command(ctx: Context, name: str, run: bool, as_json: bool) -> None:
    """Print the command that reopens a conversation.

    If the conversation's app can't reopen it, print a digest to paste into any agent.
    """
    if run and as_json:
        raise UsageError("--run can't be combined with --json. Use one or the other.")
    resumption = handoff.resume(ctx, name)
    conversation, launch, digest = resumption.conversation, resumption.launch, resumption.digest
    if as_json:
        command = launch and launch.command
        print_json(info_json(conversation) | {"command": command, "digest": digest and digest_json(digest)})
    elif launch and run:
        raise click.exceptions.Exit(handoff.run(launch))
    elif launch:
        print_result(launch.command)
    elif digest:
        print_note(
            f"{conversation.source} can't reopen this conversation. To continue it, give this digest to any agent."
        )
        print_result(digest_text(digest, for_person=True))
        if run:
            raise click.exceptions.Exit(1)

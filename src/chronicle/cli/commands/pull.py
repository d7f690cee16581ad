import os
import shlex

import click

from chronicle.cli.output import note, progress_bar
from chronicle.cli.session import json_option, sync_first
from chronicle.errors import UsageError
from chronicle.settings import Settings


@click.command("pull")
@click.argument("host", metavar="SSH-HOST")
@click.option("--ssh", default="ssh", metavar="COMMAND", help='How to run ssh, such as "ssh -p 2222".')
@click.option("--remote-command", metavar="COMMAND", help="How to run Chronicle there, if it is not on the PATH.")
@json_option
@click.option("--no-sync", is_flag=True, help="Don't look for new history first, on either machine.")
@click.pass_obj
def command(settings: Settings, host: str, ssh: str, remote_command: str | None, as_json: bool, no_sync: bool) -> None:
    """Take another machine's new history over ssh.

    Chronicle must be installed there. Secrets are masked, and its private history stays there.
    """
    from chronicle.cli.transfers import finish
    from chronicle.exchange.pulling import USUAL_COMMANDS, pull

    words, commands = _words(ssh), [remote_command] if remote_command else USUAL_COMMANDS
    sync_first(settings, no_sync, complete=True)
    with progress_bar("Pulling") as progress:
        transfer = pull(settings, host, note, ssh=words, commands=commands, no_sync=no_sync, progress=progress)
    finish(transfer, "Took", as_json)


def _words(ssh: str) -> list[str]:
    try:
        words = shlex.split(ssh.replace("\\", "\\\\") if os.name == "nt" else ssh)
    except ValueError as error:
        raise UsageError(f'Can\'t read --ssh ({error}). Give a command such as "ssh -p 2222".') from error
    return words or ["ssh"]

import sys

import click

from chronicle.cli.session import no_sync_option, sync_first
from chronicle.errors import UsageError
from chronicle.settings import Settings


@click.command("send", hidden=True)
@no_sync_option
@click.pass_obj
def command(settings: Settings, no_sync: bool) -> None:
    """Answer another machine's `chronicle pull`, on stdin and stdout."""
    from chronicle.exchange.pulling import send

    if sys.stdout.isatty():
        raise UsageError("`chronicle pull` runs this over ssh. Run that on the machine that should get the history.")
    sync_first(settings, no_sync, complete=True)
    send(settings, sys.stdin.buffer, sys.stdout.buffer)

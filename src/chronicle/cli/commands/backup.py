"""`chronicle backup`."""

from pathlib import Path

import click

from chronicle.api import backup as api
from chronicle.api.context import Context
from chronicle.cli.options import json_option, no_sync_option, with_context
from chronicle.cli.output import print_json, print_note, print_result
from chronicle.render import backup as render


@click.command("backup")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@json_option
@no_sync_option
@with_context
def backup_command(ctx: Context, file: Path, as_json: bool) -> None:
    """Back up everything to one zip file.

    It contains the archive, saved chats, receipts, notes and settings. Servers can keep running meanwhile.
    `chronicle import FILE` restores it, here or on another machine.
    """
    report = api.back_up(ctx, file)
    if as_json:
        print_json(render.backup_json(report))
    else:
        print_result(render.backup_text(report))
        print_note("It contains unmasked secrets and is not encrypted, so keep it safe.")

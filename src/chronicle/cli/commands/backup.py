from pathlib import Path

import click
from msgspec.structs import asdict

from chronicle.cli.output import note, say, say_json
from chronicle.cli.session import json_option, no_sync_option, sync_first
from chronicle.render.labels import counted
from chronicle.settings import Settings
from chronicle.upkeep.backup import back_up


@click.command("backup")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@json_option
@no_sync_option
@click.pass_obj
def command(settings: Settings, file: Path, as_json: bool, no_sync: bool) -> None:
    """Copy the archive, saved chats, receipts, notes and settings into one zip.

    Servers may keep running. `chronicle import FILE` restores it, here or on another machine.
    """
    sync_first(settings, no_sync, complete=True)
    written = back_up(settings, file.expanduser().absolute())
    if as_json:
        say_json(asdict(written) | {"path": str(written.path)})
        return
    contents = f"{counted(written.conversations, 'conversation')} and {counted(written.files, 'file')}"
    say(f"Backed up {contents} to {written.path} ({max(written.size / 1e6, 0.1):,.1f} MB).")
    note("It holds secrets unmasked and is not encrypted, so keep it safe.")

"""How `push` and `pull` end."""

import os
import shlex
import sys

import click

from chronicle.cli.options import json_option, no_sync_option, sync_first
from chronicle.cli.output import configure_logging, print_json, print_note, print_problems, print_result, progress_bar
from chronicle.errors import UsageError
from chronicle.remote.send import Transfer
from chronicle.settings import Settings


@click.command("push")
@click.argument("url")
@click.option("--allow-http", is_flag=True, help="Send unencrypted to another machine, as inside a VPN.")
@json_option
@no_sync_option
@click.pass_obj
def push_command(settings: Settings, url: str, allow_http: bool, as_json: bool, no_sync: bool) -> None:
    """Send a hub the history that it lacks.

    It needs the hub's token in CHRONICLE_TOKEN. Secrets are masked, and private history stays here.
    """
    from chronicle.remote import protocol, push

    address, token = push.hub_address(url, allow_http), protocol.from_environment()
    sync_first(settings, no_sync, complete=True)
    with progress_bar("Pushing") as progress:
        transfer = push.push(settings, address, token, progress)
    finish(transfer, "Sent", as_json)


@click.command("pull")
@click.argument("host", metavar="SSH-HOST")
@click.option("--ssh", default="ssh", metavar="COMMAND", help='How to run ssh, such as "ssh -p 2222".')
@click.option("--remote-command", metavar="COMMAND", help="How to run Chronicle there, if it is not on the PATH.")
@json_option
@click.option("--no-sync", is_flag=True, help="Don't look for new history first, on either machine.")
@click.pass_obj
def pull_command(
    settings: Settings, host: str, ssh: str, remote_command: str | None, as_json: bool, no_sync: bool
) -> None:
    """Take another machine's new history over ssh.

    Chronicle must be installed there. Secrets are masked, and its private history stays there.
    """
    from chronicle.remote.pull import USUAL_COMMANDS, pull

    words, commands = _words(ssh), [remote_command] if remote_command else USUAL_COMMANDS
    sync_first(settings, no_sync, complete=True)
    with progress_bar("Pulling") as progress:
        transfer = pull(settings, host, print_note, ssh=words, commands=commands, no_sync=no_sync, progress=progress)
    finish(transfer, "Took", as_json)


def _words(ssh: str) -> list[str]:
    try:
        words = shlex.split(ssh.replace("\\", "\\\\") if os.name == "nt" else ssh)
    except ValueError as error:
        raise UsageError(f'Can\'t read --ssh ({error}). Give a command such as "ssh -p 2222".') from error
    return words or ["ssh"]


@click.command("send", hidden=True)
@no_sync_option
@click.pass_obj
def send_command(settings: Settings, no_sync: bool) -> None:
    """Answer another machine's `chronicle pull`, on stdin and stdout."""
    from chronicle.remote.pull import send

    if sys.stdout.isatty():
        raise UsageError("`chronicle pull` runs this over ssh. Run that on the machine that should get the history.")
    sync_first(settings, no_sync, complete=True)
    send(settings, sys.stdin.buffer, sys.stdout.buffer)


@click.command("hub")
@click.option("--bind", default="127.0.0.1", show_default=True, metavar="ADDR", help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8750, show_default=True, help="0 picks a free one.")
@click.pass_obj
def hub_command(settings: Settings, bind: str, port: int) -> None:
    """Keep several machines' history, and serve it.

    It takes pushes, and serves the web page and the reading tools (at /mcp) to whoever has CHRONICLE_TOKEN.
    """
    from chronicle.remote import protocol

    token = protocol.from_environment()
    if not bind.strip():  # An unset shell variable must not open every interface.
        raise click.BadParameter("give an address, such as 127.0.0.1", param_hint="--bind")
    configure_logging()
    print_problems(settings.problems)

    from chronicle.hub import create_app
    from chronicle.remote.push import is_loopback
    from chronicle.web.app import serve

    def started(url: str) -> None:
        if not is_loopback(bind):
            print_note("The hub speaks plain HTTP. Keep it behind a TLS proxy, or inside a VPN.")

    serve(create_app(settings, token), port, bind=bind, then=started)


def finish(transfer: Transfer, verb: str, as_json: bool) -> None:
    """Exit 1 if something that the receiver lacks could not be sent."""
    own_name, given_name = transfer.offered.sender.name, transfer.wanted.host
    if given_name != own_name and transfer.sent:
        print_note(
            f"Another machine is already called {own_name}, so this history is filed under {given_name}. "
            'To name it yourself, set `host = "NAME"` in settings.toml on the machine that it comes from.'
        )
    if as_json:
        print_json(transfer.as_json())
    else:
        print_problems(transfer.problems)
        print_result(_summary(transfer, verb))
    if transfer.problems:
        click.get_current_context().exit(1)


def _summary(transfer: Transfer, verb: str) -> str:
    total = len(transfer.offered.offers)
    offered = f"{total:,} conversation{'' if total == 1 else 's'} from {transfer.wanted.host}"
    if not transfer.sent:
        return f"Nothing new among {offered}."
    size = f"{transfer.size / 1e6:,.1f} MB" if transfer.size >= 1e6 else f"{transfer.size / 1e3:.1f} KB"
    return f"{verb} {transfer.sent:,} of {offered} ({size}): {transfer.added:,} added, {transfer.updated:,} updated."

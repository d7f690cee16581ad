import click

from chronicle.cli.output import progress_bar
from chronicle.cli.session import json_option, no_sync_option, sync_first
from chronicle.settings import Settings


@click.command("push")
@click.argument("url")
@click.option("--allow-http", is_flag=True, help="Send unencrypted to another machine, as inside a VPN.")
@json_option
@no_sync_option
@click.pass_obj
def command(settings: Settings, url: str, allow_http: bool, as_json: bool, no_sync: bool) -> None:
    """Send a hub the history that it lacks.

    It needs the hub's token in CHRONICLE_TOKEN. Secrets are masked, and private history stays here.
    """
    from chronicle.cli.transfers import finish
    from chronicle.exchange import pushing, tokens

    address, token = pushing.hub_address(url, allow_http), tokens.from_environment()
    sync_first(settings, no_sync, complete=True)
    with progress_bar("Pushing") as progress:
        transfer = pushing.push(settings, address, token, progress)
    finish(transfer, "Sent", as_json)

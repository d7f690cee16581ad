"""`chronicle serve`."""

from pathlib import Path

import click

from chronicle.cli.logs import configure_logging
from chronicle.clients.rules import add_rules_if_asked
from chronicle.settings import Settings


@click.command("serve")
@click.pass_obj
def serve_command(settings: Settings) -> None:
    """Run the MCP server on stdin and stdout."""
    configure_logging()
    if not settings.demo:
        add_rules_if_asked(Path())
    from chronicle.server.app import serve_stdio  # `--help` loads this module, and needs no MCP SDK.

    serve_stdio(settings)

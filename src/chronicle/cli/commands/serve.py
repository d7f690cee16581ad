"""`chronicle serve`."""

import os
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
    from chronicle.server.app import serve_nothing, serve_stdio  # `--help` loads this module, and needs no MCP SDK.

    if app := os.environ.pop("CHRONICLE_PLUGIN", ""):  # An agent that the server starts must not inherit it.
        from chronicle.clients.plugin import setup_has_server

        if setup_has_server(app):
            serve_nothing()
            return
    if not settings.demo:
        add_rules_if_asked(Path())
    serve_stdio(settings)

import click

from chronicle.cli.logs import configure_logging
from chronicle.settings import Settings


@click.command("serve")
@click.pass_obj
def command(settings: Settings) -> None:
    """Run the MCP server on stdin and stdout."""
    configure_logging()
    from chronicle.server.app import serve_stdio

    serve_stdio(settings)

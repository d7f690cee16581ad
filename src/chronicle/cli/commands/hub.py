import click

from chronicle.cli.logs import configure_logging
from chronicle.cli.output import note, report_problems
from chronicle.settings import Settings


@click.command("hub")
@click.option("--bind", default="127.0.0.1", show_default=True, metavar="ADDR", help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8750, show_default=True, help="0 picks a free one.")
@click.pass_obj
def command(settings: Settings, bind: str, port: int) -> None:
    """Keep several machines' history, and serve it.

    It takes pushes, and serves the web page and the reading tools (at /mcp) to whoever has CHRONICLE_TOKEN.
    """
    from chronicle.exchange import tokens

    token = tokens.from_environment()
    if not bind.strip():  # An unset shell variable must not open every interface.
        raise click.BadParameter("give an address, such as 127.0.0.1", param_hint="--bind")
    configure_logging()
    report_problems(settings.problems)

    from chronicle.exchange.pushing import is_loopback
    from chronicle.hub.app import create_app
    from chronicle.web.serving import serve

    def started(url: str) -> None:
        if not is_loopback(bind):
            note("The hub speaks plain HTTP. Keep it behind a TLS proxy, or inside a VPN.")

    serve(create_app(settings, token), port, bind=bind, then=started)

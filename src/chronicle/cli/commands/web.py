import os
import secrets
import threading

import click

from chronicle.api.background import BackgroundSync
from chronicle.archive.privacy import Viewer
from chronicle.cli.options import no_sync_option
from chronicle.cli.output import configure_logging, print_note, print_problems
from chronicle.settings import Settings


@click.command("web")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, or with 0, any free one.")
@click.option("--no-open", is_flag=True, help="Print the link, but open no browser.")
@no_sync_option
@click.pass_obj
def web_command(settings: Settings, port: int, no_open: bool, no_sync: bool) -> None:
    """Search and read your history in a browser.

    It listens on this machine alone, and answers only to the link that it prints.
    """
    from chronicle.web.app import create_app, serve

    configure_logging()
    print_problems(settings.problems)
    token, sync = secrets.token_urlsafe(32), None if no_sync else BackgroundSync(settings)

    def started(url: str) -> None:
        print_note("Press Ctrl+C to stop.")
        if sync:
            sync.start()
        if not no_open:
            import webbrowser

            # Some browsers don't return until they are closed.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    app = create_app(settings, token, viewer=Viewer("person", os.getcwd()), sync=sync)
    try:
        serve(app, port, token=token, then=started)
    finally:
        if sync:
            sync.stop()

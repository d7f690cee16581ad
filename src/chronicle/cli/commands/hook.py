"""`hook`, which clients run on their events. `cli/main.py` runs its usual forms without Click."""

import click

from chronicle.hooks.run import run_hook
from chronicle.settings import Settings


@click.command("hook", context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@click.option("--base-dir", metavar="DIR", help="Use this base folder, as CHRONICLE_BASE_DIR would.")
@click.pass_obj
def hook_command(settings: Settings, base_dir: str | None) -> None:
    """Handle a client's hook event.

    Clients run this command with the event on stdin, once `chronicle setup` has installed it. When a conversation
    starts, it tells the agent where work stopped. When a command fails with an error that was fixed before, it gives
    the agent that fix. At a prompt, if you chose that, it names the earlier work that the prompt is about. Before a
    compaction and when the conversation ends, it archives the conversation. It always exits with status 0.
    """
    run_hook(base_dir, settings if settings.demo else None)

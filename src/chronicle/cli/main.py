"""The entry points. Every start passes through here, so it imports as little as it can."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from chronicle import __version__, settings
from chronicle.errors import ChronicleError, UsageError, describe_error

# Each command's module in `commands/`, which is imported only when the command runs.
_MODULES = {
    "search": "search",
    "grep": "search",
    "list": "conversations",
    "show": "conversations",
    "export": "conversations",
    "stats": "conversations",
    "tag": "conversations",
    "fix": "recall",
    "commands": "recall",
    "blame": "recall",
    "handoff": "handoff",
    "resume": "handoff",
    "insights": "insights",
    "summary": "insights",
    "sync": "ingest",
    "import": "ingest",
    "split": "ingest",
    "prune": "maintenance",
    "backup": "maintenance",
    "doctor": "maintenance",
    "push": "remote",
    "pull": "remote",
    "send": "remote",
    "hub": "remote",
    "add": "clients",
    "remove": "clients",
    "private": "private",
    "web": "web",
    "hook": "hook",
    "serve": "serve",
    "setup": "setup",
    "embed": "embed",
    "knowledge": "knowledge",
}


def _load(name: str) -> click.Command:
    command: click.Command = getattr(import_module(f"chronicle.cli.commands.{_MODULES[name]}"), f"{name}_command")
    return command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in _MODULES else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly, as `| head` expects.
        except (ChronicleError, OSError) as error:
            from chronicle.cli.output import print_note

            print_note(f"Error: {describe_error(error)}")
            ctx.exit(2 if isinstance(error, UsageError) else 1)


@click.group(cls=_Commands, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="chronicle-mcp-server %(version)s")
@click.option("--demo", is_flag=True, help="Use a made-up history in a temporary archive.")
@click.option("--chats-folder", metavar="DIR", help="Keep the archive in this folder from now on, and exit.")
@click.pass_context
def chronicle(ctx: click.Context, demo: bool, chats_folder: str | None) -> None:
    """Private, offline memory for AI coding agents.

    With no command: the set-up wizard on a terminal, and the MCP server otherwise.
    """
    if chats_folder is not None:
        from chronicle.cli.options import choose_base_folder

        choose_base_folder(chats_folder)
        ctx.exit()
    if demo:
        from chronicle.cli.options import demo_settings

        ctx.obj = ctx.with_resource(demo_settings())
    else:
        ctx.obj = settings.load()
    if ctx.invoked_subcommand is None:
        name = "setup" if sys.stdin and sys.stdin.isatty() else "serve"
        command = _load(name)
        with command.make_context(name, [], ctx) as inner:
            command.invoke(inner)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    # At its usual threshold, the collector takes a good part of the time that importing and syncing do.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)  # Nor need it walk every object once more on the way out.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start a thread for every core.
    # Without the last, Windows would expand a query such as `retr*` into file names.
    chronicle(prog_name="chronicle", windows_expand_args=False)


def serve() -> None:
    """`chronicle-mcp-server` always serves, whatever its arguments."""
    sys.argv[1:] = ["serve"]
    main()

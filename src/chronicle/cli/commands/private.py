"""`chronicle private`."""

import click

from chronicle.api.context import Context
from chronicle.api.settings import PrivateTarget, list_private, parse_private_targets, set_private
from chronicle.cli.options import json_option, with_context
from chronicle.cli.output import print_json, print_note, print_result
from chronicle.errors import UsageError


@click.command("private")
@click.argument("names", metavar="[PATH-OR-SOURCE]...", nargs=-1)
@click.option("--undo", is_flag=True, help="Make it visible to all agents again.")
@json_option
@with_context
def private_command(ctx: Context, names: tuple[str, ...], undo: bool, as_json: bool) -> None:
    """Hide a folder's or a source's history from agents.

    A private folder is visible only to agents that work under it, and a private source only to you. With no
    argument, list what is private. An agent that has a shell can still run `chronicle` and see what you see.
    """
    targets = parse_private_targets(ctx, names)
    if undo and not targets:
        raise UsageError("--undo needs a folder or source. `chronicle private` lists them.")
    for target in targets:
        set_private(ctx, target, private=not undo)
        (print_note if as_json else print_result)(_describe_change(target, undo))

    private = list_private(ctx)
    if as_json:
        folders = [target.name for target in private if target.kind == "folder"]
        sources = [target.name for target in private if target.kind == "source"]
        print_json({"folders": folders, "sources": sources})
    elif not targets:
        for target in private:
            print_result(f"{target.kind}\t{target.name}")
        if not private:
            print_note("Nothing is private. Name a folder or a source, as in `chronicle private ~/work/client`.")


def _describe_change(target: PrivateTarget, undo: bool) -> str:
    if target.kind == "source":
        return f"The source {target.name} is {'not private' if undo else 'private: no agent sees it'}."
    if undo:
        return f"{target.name} is off the private list."  # It may still be inside another private folder.
    return f"{target.name} is private: only agents that work under it see its history."

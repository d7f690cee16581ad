"""`chronicle prune`."""

import sys

import click
from click.core import ParameterSource

from chronicle.api import prune as api
from chronicle.api.context import Context, Filters
from chronicle.cli.options import filter_options, json_option, no_sync_option, typed_text, with_context
from chronicle.cli.output import print_json, print_note, print_result
from chronicle.errors import ChronicleError, UsageError
from chronicle.render import prune as render


@click.command("prune")
@click.argument("names", metavar="[ID]...", nargs=-1)
@click.option("--id", "more_names", metavar="ID", multiple=True, help="The same as an ID argument.")
@click.option("--match", metavar="TEXT", help="Exact text in any letter case, even a secret. `-` reads it from stdin.")
@click.option("--only-messages", is_flag=True, help="Delete only the messages that contain the --match text.")
@filter_options(without=("role",))
@click.option("--dry-run", is_flag=True, help="Show what would be deleted, without deleting it.")
@click.option("-y", "--yes", is_flag=True, help="Don't ask for confirmation.")
@json_option
@no_sync_option
@with_context
def prune_command(
    ctx: Context,
    names: tuple[str, ...],
    more_names: tuple[str, ...],
    match: str | None,
    only_messages: bool,
    filters: Filters,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Delete conversations for good.

    A conversation must meet all the conditions that you give. With --since or --until, all of it must be within
    the range. A conversation without times is dated by when it was archived.
    """
    _refuse_empty_options()
    text = None if match is None else _read_match_text(match)
    plan = api.plan_prune(ctx, names + more_names, filters=filters, match=text, only_messages=only_messages)
    (print_note if as_json else print_result)(render.prune_plan_text(plan.targets, only_messages))
    if not dry_run:
        if plan.targets and not yes:
            _confirm_deletion()
        api.prune(ctx, plan)
    if as_json:
        print_json(render.prune_json(plan.targets, dry_run))
    elif plan.targets:
        print_result("Dry run: nothing was deleted." if dry_run else "Deleted. No sync will restore this history.")


def _refuse_empty_options() -> None:
    """An empty filter selects everything, so an unset shell variable would widen what is deleted."""
    click_context = click.get_current_context()
    for name, value in click_context.params.items():
        was_given = click_context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        if was_given and isinstance(value, str) and not value.strip():
            raise UsageError(f"--{name} is empty. Give it a value, or leave it out.")


def _read_match_text(option: str) -> str:
    """`-` means stdin or a prompt, which keeps a secret out of the shell's history."""
    if option == "-" and sys.stdin.isatty():
        return str(click.prompt("Text to match", hide_input=True, err=True))
    return typed_text((option,)).strip("\r\n")


def _confirm_deletion() -> None:
    if not sys.stdin.isatty():
        raise ChronicleError("Nothing was deleted, because there is no terminal to confirm on. Add --yes to delete.")
    if not click.confirm("Delete for good?", err=True):
        raise ChronicleError("Nothing was deleted.")

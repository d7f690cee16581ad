"""`fix`, `commands` and `blame`."""

import click

from chronicle.api import recall
from chronicle.api.context import Context, Filters
from chronicle.cli.options import filter_options, json_option, limit_option, no_sync_option, typed_text, with_context
from chronicle.cli.output import print_json, print_result
from chronicle.render.answer import budget_for, for_person
from chronicle.render.recall import blame_answer, blame_json, commands_answer, commands_json, fixes_answer, fixes_json


class _FixCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """No option's name has a space, so `--- FAIL: TestTotal` is the error."""
        errors = [each for each in args if each.startswith("-") and " " in each.partition("=")[0]]
        if errors and "--" not in args:
            args = [*(each for each in args if each not in errors), "--", *errors]
        return super().parse_args(ctx, args)


@click.command("fix", cls=_FixCommand)
@click.argument("words", metavar="ERROR", nargs=-1, required=True)
@filter_options()
@limit_option(recall.DEFAULT_FIXES)
@json_option
@no_sync_option
@with_context
def fix_command(ctx: Context, words: tuple[str, ...], filters: Filters, limit: int, as_json: bool) -> None:
    """Show what fixed an error before.

    ERROR is the error's message or the command's whole output. Use - to read it from stdin, as in
    `make 2>&1 | chronicle fix -`.
    """
    fixes = recall.fixes(ctx, typed_text(words), filters=filters, limit=limit)
    if as_json:
        print_json(fixes_json(fixes))
    else:
        print_result(for_person(fixes_answer(fixes), budget_for(limit)))


@click.command("commands")
@click.argument("words", metavar="[QUERY]", nargs=-1)
@filter_options(without=("role",))
@limit_option(10)
@json_option
@no_sync_option
@with_context
def commands_command(ctx: Context, words: tuple[str, ...], filters: Filters, limit: int, as_json: bool) -> None:
    """List the commands that worked for a tool or task.

    Without a QUERY, list the commands that were run in the current project.
    """
    commands = recall.commands(ctx, typed_text(words), filters=filters, limit=limit)
    if as_json:
        print_json(commands_json(commands))
    else:
        print_result(for_person(commands_answer(commands), budget_for(limit)))


@click.command("blame")
@click.argument("words", metavar="TARGET", nargs=-1, required=True)
@filter_options(without=("role", "file"))
@limit_option(10)
@json_option
@no_sync_option
@with_context
def blame_command(ctx: Context, words: tuple[str, ...], filters: Filters, limit: int, as_json: bool) -> None:
    """Show the conversations behind a file, line or commit.

    TARGET is PATH for those that changed or read a file, or PATH:LINE for those that wrote a line. For those that made
    or wrote a commit or pull request, give its hash, its URL, or its number as in '#123'.
    """
    blame = recall.blame(ctx, typed_text(words), filters=filters, limit=limit)
    if as_json:
        print_json(blame_json(blame))
    else:
        print_result(for_person(blame_answer(blame), budget_for(limit)))

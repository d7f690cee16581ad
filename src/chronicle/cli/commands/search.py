"""`search` and `grep`."""

from typing import get_args

import click

from chronicle.api import search as api
from chronicle.api.context import Context, Filters
from chronicle.api.conversations import searched_folders
from chronicle.api.search import Method, SearchResults, Sort
from chronicle.cli.options import filter_options, json_option, limit_option, no_sync_option, typed_text, with_context
from chronicle.cli.output import print_json, print_note
from chronicle.cli.views import show_hits
from chronicle.errors import UsageError
from chronicle.limits import REGEX_SECONDS
from chronicle.render.json import results_json
from chronicle.render.search import empty_archive_text


@click.command("search")
@click.argument("query", nargs=-1)
@click.option(
    "--method",
    type=click.Choice(get_args(Method), case_sensitive=False),
    default="semantic",
    help="Rank by relevance (semantic, the default), require exact strings (keyword), list by date (date_range), "
    "find conversations like the one that QUERY names (related), or match a regular expression (grep).",
)
@click.option(
    "--sort",
    type=click.Choice(get_args(Sort), case_sensitive=False),
    default="best",
    help="Show the best or the newest matches first.",
)
@filter_options()
@limit_option(10)
@json_option
@no_sync_option
@with_context
def search_command(
    ctx: Context, query: tuple[str, ...], method: Method, sort: Sort, filters: Filters, limit: int, as_json: bool
) -> None:
    """Find the conversations that best match a query.

    Write QUERY in plain words. A "quoted phrase" must occur. If QUERY is -, it is read from stdin.
    """
    if not query and filters.since is None and filters.until is None:
        raise UsageError(
            'Give a query, as in: chronicle search "webhook retries". For dates alone, give --since or --until.'
        )
    # The shell has already split several arguments, and kept each quoted string together.
    keywords = query if method == "keyword" and len(query) > 1 else ()
    results = api.search(
        ctx, typed_text(query), method=method, keywords=keywords, filters=filters, limit=limit, sort=sort
    )
    _show_results(ctx, results, as_json)


@click.command("grep")
@click.argument("patterns", nargs=-1)
@click.option(
    "--any", "any_of", multiple=True, metavar="PATTERN", help="Require at least one of these. Can be repeated."
)
@click.option("-C", "--context", type=click.IntRange(0), default=0, help="Show this many lines around each match.")
@click.option("-s", "--case-sensitive", is_flag=True, help="Match letter case exactly.")
@click.option("--id", "name", help="Search only this conversation.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=REGEX_SECONDS,
    show_default=True,
    help="Stop scanning after this many seconds.",
)
@filter_options()
@limit_option(50)
@json_option
@no_sync_option
@with_context
def grep_command(
    ctx: Context,
    patterns: tuple[str, ...],
    any_of: tuple[str, ...],
    context: int,
    case_sensitive: bool,
    name: str | None,
    timeout: float,
    filters: Filters,
    limit: int,
    as_json: bool,
) -> None:
    """Find conversations by regular expression, newest first.

    A conversation must match all of the PATTERNS.
    """
    if name is not None:
        filters = api.within(ctx, name, filters)
    results = api.grep(
        ctx, patterns, any_of, filters=filters, limit=limit, context=context, match_case=case_sensitive, timeout=timeout
    )
    _show_results(ctx, results, as_json)


def _show_results(ctx: Context, results: SearchResults, as_json: bool) -> None:
    if as_json:
        print_json(results_json(results))
    else:
        show_hits(results)
    if not results.hits and (explanation := empty_archive_text(searched_folders(ctx))):
        print_note(explanation)
    elif not as_json:
        for line in [*([] if results.hits else ["No conversation matches."]), *results.notes]:
            print_note(line)

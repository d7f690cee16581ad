import click
from msgspec.structs import replace

from chronicle.archive.filters import Filters
from chronicle.archive.naming import resolve
from chronicle.cli.options import filter_options, json_option, limit_option, no_sync_option, reading, typed_text
from chronicle.cli.views import show_results
from chronicle.errors import UsageError
from chronicle.limits import REGEX_SECONDS
from chronicle.recall.revisits import mark_revisited
from chronicle.search import ranked, scan
from chronicle.search.query import exact_strings
from chronicle.search.scan import grep
from chronicle.settings import Settings

_METHODS = ["semantic", "keyword", "date_range", "related", "grep"]


@click.command("search")
@click.argument("query", nargs=-1)
@click.option(
    "--method",
    type=click.Choice(_METHODS, case_sensitive=False),
    default="semantic",
    help="Ranked (the default); all exact strings; by date alone; like the conversation QUERY; or a pattern.",
)
@click.option(
    "--sort", type=click.Choice(["best", "newest"], case_sensitive=False), default="best", help="Order of hits."
)
@filter_options()
@limit_option(10)
@json_option
@no_sync_option
@click.pass_obj
def search_command(
    settings: Settings,
    query: tuple[str, ...],
    method: str,
    sort: str,
    filters: Filters,
    limit: int,
    as_json: bool,
    no_sync: bool,
) -> None:
    """Find the conversations that best match QUERY.

    Use plain words. A "quoted phrase" must occur, and a QUERY of - is read from stdin.
    """
    text = typed_text(query)
    if not query and filters.since is None and filters.until is None:
        raise UsageError(
            'Give a query, as in: chronicle search "webhook retries". For dates alone, give --since or --until.'
        )
    with reading(settings, no_sync) as archive:
        if not query:
            results = scan.date_range(archive, filters, limit)
        elif method == "keyword":
            results = scan.keyword(archive, query if len(query) > 1 else exact_strings(text), filters, limit)
        elif method == "related":
            results = ranked.related(archive, resolve(archive, text), filters, limit, sort == "newest")
        elif method == "grep":
            results = scan.grep(archive, [text], (), filters, limit)
        else:
            results = mark_revisited(archive, ranked.search(archive, text, filters, limit, sort == "newest"))
        show_results(archive, results, as_json)


@click.command("grep")
@click.argument("patterns", nargs=-1)
@click.option("--any", "any_of", multiple=True, metavar="PATTERN", help="At least one of these must match. Repeatable.")
@click.option("-C", "--context", type=click.IntRange(0), default=0, help="Lines to show around each match.")
@click.option("-s", "--case-sensitive", is_flag=True, help="Tell capitals from small letters.")
@click.option("--id", "chat_id", help="Stay in this conversation.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=REGEX_SECONDS,
    show_default=True,
    help="Seconds to scan for.",
)
@filter_options()
@limit_option(50)
@json_option
@no_sync_option
@click.pass_obj
def grep_command(
    settings: Settings,
    patterns: tuple[str, ...],
    any_of: tuple[str, ...],
    context: int,
    case_sensitive: bool,
    chat_id: str | None,
    timeout: float,
    filters: Filters,
    limit: int,
    as_json: bool,
    no_sync: bool,
) -> None:
    """Find the conversations that match every regular expression, newest first."""
    with reading(settings, no_sync) as archive:
        if chat_id is not None:
            filters = replace(filters, ids=(resolve(archive, chat_id).id,))
        results = grep(
            archive, patterns, any_of, filters, limit, context=context, match_case=case_sensitive, seconds=timeout
        )
        show_results(archive, results, as_json)

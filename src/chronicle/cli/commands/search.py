import click

from chronicle.archive.filters import Filters
from chronicle.archive.naming import resolve
from chronicle.cli.session import filter_options, json_option, limit_option, no_sync_option, reading, typed_text
from chronicle.cli.views import show_results
from chronicle.errors import UsageError
from chronicle.insights.work.revisits import mark_revisited
from chronicle.search import dated, ranked, scanning
from chronicle.search.query import exact_strings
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
def command(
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
            results = dated.date_range(archive, filters, limit)
        elif method == "keyword":
            results = scanning.keyword(archive, query if len(query) > 1 else exact_strings(text), filters, limit)
        elif method == "related":
            results = ranked.related(archive, resolve(archive, text), filters, limit, sort == "newest")
        elif method == "grep":
            results = scanning.grep(archive, [text], (), filters, limit)
        else:
            results = mark_revisited(archive, ranked.search(archive, text, filters, limit, sort == "newest"))
        show_results(archive, results, as_json)

import click
from msgspec.structs import replace

from chronicle.archive.filters import Filters
from chronicle.archive.naming import resolve
from chronicle.cli.session import filter_options, json_option, limit_option, no_sync_option, reading
from chronicle.cli.views import show_results
from chronicle.limits import REGEX_SECONDS
from chronicle.search.scanning import grep
from chronicle.settings import Settings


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
def command(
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

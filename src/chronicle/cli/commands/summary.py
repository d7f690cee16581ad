import click

from chronicle.archive.filters import Filters
from chronicle.cli.output import say, say_json
from chronicle.cli.session import filter_options, json_option, no_sync_option, reading
from chronicle.render.week import week_json, week_text, weekly_report
from chronicle.settings import Settings


@click.command("summary")
@click.argument("week", nargs=-1)
@filter_options(without=("role", "since", "until"))
@json_option
@no_sync_option
@click.pass_obj
def command(settings: Settings, week: tuple[str, ...], filters: Filters, as_json: bool, no_sync: bool) -> None:
    """Sum up a week's work, as Markdown for a status report.

    WEEK is this one, unless you give `last`, `3 weeks ago`, `2026-W12` or any day in it.
    """
    with reading(settings, no_sync) as archive:
        report = weekly_report(archive, filters, " ".join(week))
    if as_json:
        say_json(week_json(report))
    else:
        say(week_text(report))

import click

from chronicle.archive.filters import Filters
from chronicle.archive.statistics import Statistics, Total, statistics
from chronicle.cli.output import ACCENT, console, note, on_terminal, report_problems, say, say_json
from chronicle.cli.session import filter_options, json_option, no_sync_option, reading
from chronicle.cli.views import table
from chronicle.render.labels import counted
from chronicle.render.records import statistics_json
from chronicle.render.results import where_it_looked
from chronicle.settings import Settings
from chronicle.text.dates import local_day
from chronicle.text.inert import printable

_BAR_WIDTH = 30


@click.command("stats")
@filter_options(without=("role",))
@json_option
@no_sync_option
@click.pass_obj
def command(settings: Settings, filters: Filters, as_json: bool, no_sync: bool) -> None:
    """Show activity over time, and totals per project and source."""
    with reading(settings, no_sync) as archive:
        found, places = statistics(archive, filters), where_it_looked(archive)
    if as_json:
        say_json(statistics_json(found))
        return
    say(_headline(found))
    hosts = found.hosts if len(found.hosts) > 1 else []
    sections = {found.period.title(): found.activity, "Project": found.projects, "Source": found.sources, "Host": hosts}
    for heading, totals in sections.items():
        if totals:
            _show_totals(heading, totals)
    report_problems(problem for problem in found.problems if problem not in settings.problems)
    if places:
        note(places)


def _headline(found: Statistics) -> str:
    span = f", {local_day(found.first)} to {local_day(found.last)}" if found.first else ""
    totals = f"{counted(found.conversations, 'conversation')}, {counted(found.messages, 'message')}{span}."
    problems = f" {counted(len(found.problems), 'problem')}." if found.problems else ""
    return f"{totals} Archive: {found.archive_bytes / 1e6:,.1f} MB.{problems}"


def _show_totals(heading: str, totals: list[Total]) -> None:
    if not on_terminal():
        rows = (f"{total.name}\t{total.conversations}\t{total.messages}" for total in totals)
        say("\n".join(["", f"{heading}\tConversations\tMessages", *rows]))
        return
    made = table(heading, "Conversations", "Messages", "", right=["Conversations", "Messages"])
    made.columns[0].min_width, made.columns[-1].style = 16, ACCENT
    most = max(total.messages for total in totals)
    for total in totals:
        bar = "▇" * -(-_BAR_WIDTH * total.messages // most)
        made.add_row(printable(total.name), f"{total.conversations:,}", f"{total.messages:,}", bar)
    console().print()
    console().print(made)

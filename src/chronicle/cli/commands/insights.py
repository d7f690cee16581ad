import click

from chronicle.archive.filters import Filters
from chronicle.archive.naming import resolve
from chronicle.archive.select import MAX_CONVERSATIONS, narrowed, select
from chronicle.cli.options import Command, filter_options, json_option, limit_option, no_sync_option, reading
from chronicle.cli.output import print_json, print_note, print_result
from chronicle.insights.reports import compactions, compare, gather_brief
from chronicle.insights.todos import todos_of
from chronicle.insights.topics import MOST_TOPICS, topic_index
from chronicle.render import insights
from chronicle.render import insights as records
from chronicle.render.insights import DEFAULT_TITLE, brief_text
from chronicle.render.week import week_json, week_text, weekly_report
from chronicle.settings import Settings

_ids_argument = click.argument("ids", nargs=-1, metavar="[ID]...")
_filters = filter_options(without=("role",))


def _common(function: Command) -> Command:
    return json_option(no_sync_option(click.pass_obj(function)))


@click.group("insights")
def insights_command() -> None:
    """To-dos, topics, comparisons, briefs and compactions.

    With no ID, todos, brief and compactions cover the project that you stand in. --project '*' is all of them.
    """


@insights_command.command("todos")
@_ids_argument
@_filters
@limit_option(MAX_CONVERSATIONS)
@_common
def _todos(
    settings: Settings, ids: tuple[str, ...], filters: Filters, limit: int, as_json: bool, no_sync: bool
) -> None:
    """List the open and done to-dos of the newest conversations."""
    with reading(settings, no_sync) as archive:
        selection = select(archive, filters, ids, limit)
        found = todos_of(archive, selection.conversations)
    if as_json:
        print_json(records.todos_json(found, selection))
    elif found:
        print_result(insights.todos_text(found, selection))
    else:
        print_note(insights.nothing("action items", selection))


@insights_command.command("topics")
@_filters
@limit_option(MOST_TOPICS)
@_common
def _topics(settings: Settings, filters: Filters, limit: int, as_json: bool, no_sync: bool) -> None:
    """List what your conversations are about."""
    with reading(settings, no_sync) as archive:
        index = topic_index(archive, filters, limit)
        if as_json:
            print_json(records.topics_json(archive, index))
        elif index.topics:
            print_result(insights.topics_text(index))
            print_note(
                f"{len(index.untagged):,} of {index.total:,} have none. `chronicle list --topic NAME` lists a topic's."
            )
        else:
            print_note("No topics.")


@insights_command.command("compare")
@click.argument("ids", nargs=2, metavar="ID ID")
@_common
def _compare(settings: Settings, ids: tuple[str, str], as_json: bool, no_sync: bool) -> None:
    """Show what two conversations share, and what sets each apart."""
    with reading(settings, no_sync) as archive:
        comparison = compare(archive, resolve(archive, ids[0]), resolve(archive, ids[1]))
    if as_json:
        print_json(records.comparison_json(comparison))
    else:
        print_result(insights.comparison_text(comparison))


@insights_command.command("brief")
@_ids_argument
@click.option("--title", default=DEFAULT_TITLE, show_default=True, help="The heading.")
@_filters
@limit_option(MAX_CONVERSATIONS)
@_common
def _brief(
    settings: Settings, ids: tuple[str, ...], title: str, filters: Filters, limit: int, as_json: bool, no_sync: bool
) -> None:
    """Print what was asked, decided, changed and left open."""
    with reading(settings, no_sync) as archive:
        brief = gather_brief(archive, select(archive, filters, ids, limit))
    if as_json:
        print_json(records.brief_json(brief))
    elif brief.accounts:
        print_result(brief_text(brief, title))
    else:
        print_note(insights.nothing("brief", brief.selection))


@insights_command.command("compactions")
@_ids_argument
@_filters
@limit_option(5)
@_common
def _compactions(
    settings: Settings, ids: tuple[str, ...], filters: Filters, limit: int, as_json: bool, no_sync: bool
) -> None:
    """Print what agents wrote when their context was compacted."""
    with reading(settings, no_sync) as archive:
        filters = narrowed(archive, filters, ids)
        found = compactions(archive, filters)
    if as_json:
        print_json(records.compactions_json(found[:limit], len(found)))
    elif found:
        print_result(insights.compactions_text(found[:limit]))
        if len(found) > limit:
            print_note(f"{limit} of {len(found):,} summaries. Use -n for more.")
    else:
        print_note(insights.no_compactions(filters))


@click.command("summary")
@click.argument("week", nargs=-1)
@filter_options(without=("role", "since", "until"))
@json_option
@no_sync_option
@click.pass_obj
def summary_command(settings: Settings, week: tuple[str, ...], filters: Filters, as_json: bool, no_sync: bool) -> None:
    """Sum up a week's work, as Markdown for a status report.

    WEEK is this one, unless you give `last`, `3 weeks ago`, `2026-W12` or any day in it.
    """
    with reading(settings, no_sync) as archive:
        report = weekly_report(archive, filters, " ".join(week))
    if as_json:
        print_json(week_json(report))
    else:
        print_result(week_text(report))

import click

from chronicle.cli.output import note, progress_bar, report_problems, say, say_json
from chronicle.errors import ChronicleError
from chronicle.search.meaning.choice import is_on
from chronicle.settings import Settings
from chronicle.sync.engine import sync


@click.command("sync")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.pass_obj
def command(settings: Settings, as_json: bool) -> None:
    """Archive what is new in the installed apps."""
    with progress_bar("Indexing") as progress:
        report = sync(settings, progress)
    _embed_what_is_new(settings)
    if as_json:
        say_json(report.as_json())
        return
    report_problems(report.problems)
    say(report.summary())
    if not report.seen:
        _explain_if_empty(settings)


def _embed_what_is_new(settings: Settings) -> None:
    try:
        if is_on(settings):
            from chronicle.search.meaning.building import embed_missing

            with progress_bar("Embedding") as progress:
                embed_missing(settings, progress)
    except ChronicleError as error:
        note(str(error))  # The history itself is safe.


def _explain_if_empty(settings: Settings) -> None:
    from chronicle.cli.session import reading
    from chronicle.render.results import where_it_looked

    with reading(settings, no_sync=True) as archive:
        if places := where_it_looked(archive):
            note(places)

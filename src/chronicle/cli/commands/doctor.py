"""`chronicle doctor`."""

import click

from chronicle import __version__
from chronicle.api import doctor as api
from chronicle.api.context import Context
from chronicle.cli.options import json_option, no_sync_option, with_context
from chronicle.cli.output import print_json, print_note
from chronicle.render import doctor as render
from chronicle.text.encoding import strip_control_chars

_VERDICT_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


@click.command("doctor")
@click.option("--repair", is_flag=True, help="Rebuild the search index, and salvage a damaged archive.")
@json_option
@no_sync_option
@with_context
def doctor_command(ctx: Context, repair: bool, as_json: bool) -> None:
    """Check the archive, settings, sources and clients.

    The exit code is 1 if something doesn't work. A history file that can't be read is only a warning.
    """
    salvage = None
    if repair:
        salvage = api.repair(ctx)
        print_note(render.repair_text(salvage))
    diagnosis = api.diagnose(ctx, sync=not click.get_current_context().params["no_sync"])
    if as_json:
        print_json(render.diagnosis_json(diagnosis, salvage))
    else:
        _print_diagnosis(diagnosis)
    if not diagnosis.is_healthy:
        raise click.exceptions.Exit(1)


def _print_diagnosis(diagnosis: api.Diagnosis) -> None:
    click.echo(f"Chronicle {__version__}")
    for heading, lines in render.diagnosis_sections(diagnosis).items():
        click.echo(f"\n{click.style(heading, bold=True)}")
        for verdict, text in lines:
            label = click.style(f"{verdict:<8}", fg=_VERDICT_COLOURS.get(verdict))
            click.echo(f"  {label}{strip_control_chars(text)}")
    click.echo(f"\n{render.diagnosis_summary(diagnosis)}")

from pathlib import Path

import click
import msgspec

from chronicle import __version__
from chronicle.cli.checkup import salvage_text, show_diagnosis
from chronicle.cli.output import note, progress_bar, say_json
from chronicle.cli.session import json_option, no_sync_option
from chronicle.settings import Settings
from chronicle.text.dates import iso
from chronicle.upkeep.doctor import Diagnosis, diagnose
from chronicle.upkeep.repair import Salvage, repair


@click.command("doctor")
@click.option("--repair", "mend", is_flag=True, help="Rebuild the index, and salvage a damaged archive.")
@json_option
@no_sync_option
@click.pass_obj
def command(settings: Settings, mend: bool, as_json: bool, no_sync: bool) -> None:
    """Check the archive, the sources and each client's entry.

    Exits 1 if something doesn't work. A file that can't be read is only a warning.
    """
    salvage = None
    if mend:
        with progress_bar("Salvaging") as progress:
            salvage = repair(settings, progress)
        note(salvage_text(salvage) if salvage else "Rebuilt the search index.")
        settings = settings.reloaded()
    with progress_bar("Indexing") as progress:
        diagnosis = diagnose(settings, not no_sync, progress)
    if as_json:
        say_json(_as_json(settings, diagnosis, salvage))
    else:
        show_diagnosis(settings, diagnosis)
    if not diagnosis.is_healthy:
        raise click.exceptions.Exit(1)


def _as_json(settings: Settings, diagnosis: Diagnosis, salvage: Salvage | None) -> object:
    record = {"version": __version__, "healthy": diagnosis.is_healthy, "archive": settings.archive_file}
    record |= msgspec.structs.asdict(diagnosis) | {"salvage": salvage}
    record["sources"] = [msgspec.structs.asdict(each) | {"last": iso(each.last)} for each in diagnosis.sources]
    return msgspec.to_builtins(record, enc_hook=Path.__str__)

"""Checking the installation, and repairing the archive."""

from chronicle.api.context import Context
from chronicle.maintenance import doctor
from chronicle.maintenance import repair as repairer
from chronicle.maintenance.doctor import Diagnosis
from chronicle.maintenance.repair import SalvageReport

__all__ = ["Diagnosis", "SalvageReport", "diagnose", "repair"]


def diagnose(ctx: Context, *, sync: bool = True) -> Diagnosis:
    """Check the archive, settings, sources and clients.

    This bypasses the context's sync policy: a damaged archive must not be written to, and a failed sync is a finding.
    """
    with ctx.progress("Indexing") as progress:
        return doctor.diagnose(ctx.settings, sync, progress)


def repair(ctx: Context) -> SalvageReport | None:
    """Rebuild the search index and return None. If more than the index is damaged, salvage the archive instead."""
    with ctx.progress("Salvaging") as progress:
        report = repairer.repair(ctx.settings, progress)
    ctx.settings = ctx.settings.reloaded()  # Salvaging may have made a folder private.
    return report

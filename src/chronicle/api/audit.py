"""What is at risk: secrets in the history, and conversations that their apps delete."""

from msgspec.structs import replace

from chronicle.api.context import NO_FILTERS, Context, Filters
from chronicle.archive.reading import open_archive
from chronicle.maintenance import audit as auditing
from chronicle.maintenance.audit import Audit, AuditedConversation, Expiry, SecretUse
from chronicle.maintenance.retention import RetentionRule

__all__ = ["Audit", "AuditedConversation", "Expiry", "RetentionRule", "SecretUse", "audit"]


def audit(ctx: Context, filters: Filters = NO_FILTERS) -> Audit:
    """Read every selected conversation, and the apps' files and settings. The result has no secret's value."""
    ctx.sync_for_reading()
    with open_archive(ctx.settings, replace(ctx.viewer, raw=True)) as archive, ctx.progress("Auditing") as progress:
        return auditing.audit(archive, filters, progress)

"""Putting a file that was just written into the archive, without waiting for a sync."""

from pathlib import Path

from chronicle.archive import deleting
from chronicle.archive.database import connect, transaction
from chronicle.archive.write import store
from chronicle.ingest.pipeline import Job, catch_errors, is_excluded, with_local_host
from chronicle.model import Conversation
from chronicle.saved.files import label_of
from chronicle.settings import Settings
from chronicle.sources.saved.layout import unit_of


def archive_file(settings: Settings, path: Path, *, on_purpose: bool = True) -> list[str]:
    """Gives the ids of its conversations. `on_purpose` lets one in again that was deleted."""
    if "exclude" in settings.unreadable_options or "saved" in settings.options.exclude_sources:
        return []
    job = Job("saved", unit_of(path, label_of(settings, path.parent)))
    found = [each for each in catch_errors(job.read(), str(path)) if isinstance(each, Conversation)]
    ids = []
    with connect(settings) as db, transaction(db):
        for conversation in found:
            if is_excluded(conversation, settings):
                continue
            if on_purpose:
                deleting.lift_tombstone(db, conversation.id)
            write = store(db, with_local_host(conversation, settings), job.origin, settings.options.renamed_folders)
            if write.effect != "deleted":
                ids.append(write.id)
    return ids

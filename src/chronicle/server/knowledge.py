"""The `knowledge` operation. It can start a job, but never choose or turn on a back end."""

from typing import Literal

from chronicle.archive.reading import Archive
from chronicle.notes import config, job, store
from chronicle.render import notes as words
from chronicle.render.text import escape_history, paginate

Action = Literal["read", "list", "start", "status", "cancel"]


def run(archive: Archive, action: Action, project: str, name: str, page: int) -> str:
    settings, folder = archive.settings, archive.viewer.folder
    project = "" if project == "*" else project or folder
    if action == "start":
        from chronicle.notes.job import Build

        build = Build(settings, project, folder)
        build.start()
        return f'Started: masked dialogue goes to {build.config.destination}. Watch it with action="status".'
    if action == "cancel":
        return "The job is stopping; finished work is kept." if job.cancel(settings) else "No job is running."
    off = "" if config.notes_enabled(settings) else f"\n{config.HOW_TO_CONFIGURE}"
    if action == "status":
        return escape_history(words.status_text(job.current(settings))) + off
    notes = store.notes_named(archive, name) if name else store.notes(archive, project)
    if not notes:
        return words.NO_NOTES + (off or ' Build them with action="start".')
    return paginate(words.list_text(notes) if action == "list" else words.notes_text(archive, notes), page)

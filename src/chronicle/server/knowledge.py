"""The `knowledge` operation. It can start a job, but never choose or turn on a back end."""

from typing import Literal

from chronicle.archive.reading import Archive
from chronicle.knowledge import config, reading, status
from chronicle.render import budget
from chronicle.render import knowledge as words

Action = Literal["read", "list", "start", "status", "cancel"]


def run(archive: Archive, action: Action, project: str, name: str, page: int) -> str:
    settings, folder = archive.settings, archive.viewer.folder
    project = "" if project == "*" else project or folder
    if action == "start":
        from chronicle.knowledge.job import Build

        build = Build(settings, project, folder)
        build.start()
        return f'Started: masked dialogue goes to {build.config.destination}. Watch it with action="status".'
    if action == "cancel":
        return "The job is stopping; finished work is kept." if status.cancel(settings) else "No job is running."
    off = "" if config.is_on(settings) else f"\n{config.HOW_TO_CONFIGURE}"
    if action == "status":
        return budget.inert(words.status_text(status.current(settings))) + off
    notes = reading.notes_named(archive, name) if name else reading.notes(archive, project)
    if not notes:
        return words.NO_NOTES + (off or ' Build them with action="start".')
    return budget.paged(words.list_text(notes) if action == "list" else words.notes_text(archive, notes), page)

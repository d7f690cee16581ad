"""The `knowledge` operation of `compile_project_insights`. An agent can start a job, but never choose a backend."""

from typing import Literal

from chronicle.api import notes
from chronicle.render.notes import NO_NOTES, list_text, notes_text, status_text
from chronicle.render.text import escape_history, paginate
from chronicle.server.tool import Call

Action = Literal["read", "list", "start", "status", "cancel"]


def run(call: Call, action: Action, project: str, name: str, page: int) -> str:
    if action == "start":
        return f'Started: masked dialogue goes to {notes.start(call, project)}. Watch it with action="status".'
    if action == "cancel":
        return "The job is stopping; finished work is kept." if notes.cancel(call) else "No job is running."
    how_to_enable = "" if notes.notes_enabled(call.settings) else f"\n{notes.HOW_TO_CONFIGURE}"
    if action == "status":
        return escape_history(status_text(notes.status(call))) + how_to_enable
    if action == "list":
        text = list_text(notes.list_notes(call, project, name))
    else:
        text = notes_text(notes.read(call, project, name).notes)
    if not text:
        return NO_NOTES + (how_to_enable or ' Build them with action="start".')
    return paginate(text, page)

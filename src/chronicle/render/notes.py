"""Knowledge notes and their job, in words."""

from collections.abc import Sequence

from chronicle.archive.reading import Archive
from chronicle.model import ConversationInfo
from chronicle.notes.job import JobStatus
from chronicle.notes.store import text_of
from chronicle.render.text import conversation_line

NO_NOTES = "There are no model-written notes for this project yet."

_SHOWN_FAILURES = 10


def status_text(status: JobStatus) -> str:
    if status.state == "idle":
        return "No knowledge job has run."
    lines = [
        f"{status.state.capitalize()}: {status.done} of {status.total} batches done, {len(status.failures)} failed."
    ]
    lines += [f"  {each.conversation}, {each.messages}: {each.reason}" for each in status.failures[:_SHOWN_FAILURES]]
    if status.state != "running" and status.done < status.total:
        lines.append("Finished work is kept. The next build takes up the rest.")
    return "\n".join(lines)


def list_text(notes: Sequence[ConversationInfo]) -> str:
    return "\n".join(conversation_line(note, 110) for note in notes)


def notes_text(archive: Archive, notes: Sequence[ConversationInfo]) -> str:
    return "\n\n".join(text_of(archive, note) for note in notes)

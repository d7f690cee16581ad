"""Knowledge notes, and the job that writes them, as text and JSON."""

from collections.abc import Sequence
from typing import Any

from chronicle.model import ConversationInfo
from chronicle.notes.distill import BuildPlan
from chronicle.notes.job import JobStatus
from chronicle.notes.store import Note
from chronicle.render.text import conversation_line
from chronicle.text.dates import iso

NO_NOTES = "There are no model-written notes for this project yet."

_MAX_FAILURES = 10
_TITLE_CHARS = 110


def list_text(notes: Sequence[ConversationInfo]) -> str:
    return "\n".join(conversation_line(note, _TITLE_CHARS) for note in notes)


def notes_text(notes: Sequence[Note]) -> str:
    return "\n\n".join(f"# {note.conversation.title}\n\n{note.text}" for note in notes)


def plan_text(plan: BuildPlan) -> str:
    size = sum(len(batch.prompt) for batch in plan.batches)
    summary = f"Would send {len(plan.batches)} batches, {size:,} characters in all, to {plan.destination}."
    batches = (f"--- {batch.conversation.id}, {batch.span}\n{batch.prompt}" for batch in plan.batches)
    return "\n\n".join([summary, *batches])


def plan_json(plan: BuildPlan) -> dict[str, Any]:
    return {
        "destination": plan.destination,
        "instructions": plan.instructions,
        "batches": [
            {"conversation": batch.conversation.id, "messages": batch.span, "text": batch.prompt}
            for batch in plan.batches
        ],
    }


def status_text(status: JobStatus) -> str:
    if status.state == "idle":
        return "No knowledge job has run."
    lines = [
        f"{status.state.capitalize()}: {status.done} of {status.total} batches done, {len(status.failures)} failed."
    ]
    for failure in status.failures[:_MAX_FAILURES]:
        lines.append(f"  {failure.conversation}, {failure.messages}: {failure.reason}")
    if status.state != "running" and status.done < status.total:
        lines.append("Finished work is kept. The next build continues with the rest.")
    return "\n".join(lines)


def status_json(status: JobStatus) -> dict[str, Any]:
    return {
        "state": status.state,
        "total": status.total,
        "done": status.done,
        "failures": [
            {"conversation": failure.conversation, "messages": failure.messages, "reason": failure.reason}
            for failure in status.failures
        ],
        "updated": iso(status.updated),
    }

"""Fixes, commands and blame as JSON. Keys may be added, never changed."""

from chronicle.archive.reading import Chat, Entry
from chronicle.insights.work.blame import Blame, Visit
from chronicle.insights.work.commands import Commands, Invocation
from chronicle.insights.work.edits import Edit, from_root
from chronicle.insights.work.fixes import Episode, Fixes, Run
from chronicle.render.records import Json, chat_json
from chronicle.text.dates import iso
from chronicle.text.splitter import shorten

_SAID_CHARS = 1000
_CHANGED_LINES = 20


def _said(entry: Entry | None) -> Json | None:
    return {"message": entry.number, "text": shorten(entry.text, _SAID_CHARS)} if entry else None


def _step(chat: Chat, step: Edit | Run) -> Json:
    place = {"message": step.entry.number, "time": iso(step.entry.time)}
    if isinstance(step, Run):
        return place | {"kind": "retry" if step.is_retry else "run", "command": step.command, "outcome": step.outcome}
    return place | {
        "kind": "edit",
        "path": from_root(chat, step.path),
        "outcome": step.entry.tool and step.entry.tool.outcome,
        "removed": step.removed[:_CHANGED_LINES],
        "added": step.added[:_CHANGED_LINES],
    }


def _episode(episode: Episode) -> Json:
    seen = episode.sighting
    return chat_json(seen.chat) | {
        "message": seen.entry.number,
        "error": seen.line,
        "command": (seen.entry.tool and seen.entry.tool.command) or None,
        "verdict": episode.verdict,
        "steps": [_step(seen.chat, step) for step in episode.trail],
        "conclusion": _said(episode.conclusion),
    }


def fixes_json(found: Fixes) -> Json:
    return {"looked_for": found.sought, "hits": [_episode(each) for each in found.episodes], "total": found.seen_in}


def _invocation(use: Invocation) -> Json:
    return {
        "command": use.command,
        "folder": use.folder or None,
        "outcome": use.standing,
        "count": use.outcomes.total(),
        "succeeded": use.outcomes["ok"],
        "failed": use.outcomes["failed"],
        "last_used": iso(use.time),
        "last_outcome": use.last_outcome,
        "matched": use.fit.name.lower(),
        "id": use.chat.id,
        "message": use.entry.number,
    }


def commands_json(found: Commands) -> Json:
    """Those that failed stand apart, so that no script takes one for the way."""
    return {
        "commands": [_invocation(each) for each in found.found if each.standing != "failed"],
        "failed": [_invocation(each) for each in found.found if each.standing == "failed"],
        "total": found.total,
        "partial": found.partial,
    }


def _visit(visit: Visit) -> Json:
    return chat_json(visit.chat) | {
        "changed": bool(visit.edits),
        "message": visit.entry.number,
        "requests": [_said(each) for each in visit.requests],
        "edits": [_step(visit.chat, edit) for edit in visit.edits],
        "conclusion": _said(visit.account),
    }


def blame_json(found: Blame) -> Json:
    return {
        "path": found.path,
        "line": found.line,
        "line_text": found.line_text or None,
        "finding": found.finding,
        "hits": [_visit(each) for each in found.visits],
        "changed_by": found.changed_by,
        "read_by": found.read_by,
        "candidates": found.candidates,
    }

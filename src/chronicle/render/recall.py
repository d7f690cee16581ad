"""Fixes, commands and blame as agents and people read them."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec import Struct

from chronicle.activity.edits import FileEdit, from_root
from chronicle.model import ConversationInfo, NumberedMessage, Outcome
from chronicle.recall.blame import Blame, FileHistory
from chronicle.recall.commands import Commands, Fit, Invocation
from chronicle.recall.fixes import FixAttempt, Fixes, Run
from chronicle.render.json import Json, info_json
from chronicle.render.text import (
    MAX_BYTES,
    SEARCH_BYTES,
    byte_size,
    clip,
    clip_middle,
    conversation_line,
    escape_history,
    one_line,
    pluralize,
    quote_history,
)
from chronicle.text.dates import iso, local_day
from chronicle.text.splitter import shorten

_FRAME_BYTES = 260  # The frame, the count of what was left out and the way to read on.
_ONWARD = "Read on: get_chat_logs(chat_id, start_msg=[number])."
_VERDICTS = {
    "came_back": "The command passed, but this error came back later in that conversation.",
    "still_failed": "Never seen to pass: its last run had this error still.",
    "other_error": "Never seen to pass: this error went, but the command failed in another way.",
    "unconfirmed": "Never seen to pass: it ran again without this error, but how it ended was not recorded.",
    "not_retried": "Never seen to pass: what failed was not run again there.",
    "no_command": "No command showed this error, so none is known to have passed.",
}
_COUNTED: dict[Outcome, str] = {"ok": "worked", "failed": "failed", "unknown": "ran"}
_HEADINGS = {"ok": "Worked:", "unknown": "Outcome unknown:", "failed": "Failed, and never seen to work:"}

Block = Callable[[int], str]
"""One item of an answer at a level of detail, from 3 down to 1."""


class Answer(Struct, frozen=True):
    opening: str
    blocks: Sequence[Block] = ()


def room_for(count: int) -> int:
    """Whoever asks for more than ten items wants a longer answer."""
    return MAX_BYTES if count > 10 else SEARCH_BYTES


def for_agent(answer: Answer, most: int = SEARCH_BYTES) -> str:
    opening, body, closing = _fitted(answer, most, "\n")
    return "\n".join(filter(None, [opening, body and quote_history(body), closing, body and _ONWARD]))


def for_person(answer: Answer, most: int = SEARCH_BYTES) -> str:
    return "\n\n".join(filter(None, _fitted(answer, most, "\n\n")))


def _fitted(answer: Answer, most: int, gap: str) -> tuple[str, str, str]:
    """The later items lose detail first, then the first does, and only then are any left out."""
    opening = escape_history(answer.opening)
    room = most - _FRAME_BYTES - byte_size(opening)
    for first, others in ((3, 3), (3, 2), (3, 1), (2, 1)):
        blocks = [escape_history(block(others if place else first)) for place, block in enumerate(answer.blocks)]
        if byte_size(gap.join(blocks)) <= room:
            break
    while len(blocks) > 1 and byte_size(gap.join(blocks)) > room:
        blocks.pop()
    left_out = len(answer.blocks) - len(blocks)
    return opening, clip(gap.join(blocks), room), f"{left_out} more did not fit." if left_out else ""


def _line(message: NumberedMessage, label: str, text: str, most: int) -> str:
    return f"  [{message.number}] {label}: {one_line(text, most)}"


def _account(message: NumberedMessage | None, label: str, most: int) -> list[str]:
    return [f"  [{message.number}] {label}: {clip_middle(' '.join(message.text.split()), most)}"] if message else []


def _change(edit: FileEdit, most: int) -> list[str]:
    """At most so many lines that it added, after half as many that it removed."""
    removed, added = edit.removed[: (most + 1) // 2], edit.added[:most]
    lines = [f"      {sign} {one_line(line, 130)}" for sign, side in (("-", removed), ("+", added)) for line in side]
    rest = len(edit.removed) + len(edit.added) - len(lines)
    return [*lines, f"      … {pluralize(rest, 'more line')}"] if lines and rest else lines


def _edited(edit: FileEdit) -> str:
    return "edited" if edit.message.tool and edit.message.tool.outcome == "ok" else "edited (unconfirmed)"


def fixes_answer(found: Fixes) -> Answer:
    if not found.episodes:
        sought = "".join(f"\n  {one_line(line, 200)}" for line in found.sought)
        where = " in the conversations that the filters select" if found.filtered else ""
        return Answer(
            f"This error was never seen{where}. Looked in command output and prompts, ignoring paths and numbers, for:"
            f"{sought}\nAn ordinary search may find talk of it."
        )
    passed = any(each.verdict in ("passed", "came_back") for each in found.episodes)
    shown = f"; showing {len(found.episodes)}" if found.seen_in > len(found.episodes) else ""
    opening = (
        f"Seen in {pluralize(found.seen_in, 'conversation')}{'' if passed else ', but never seen to pass'}{shown}."
    )
    return Answer(opening, [partial(_episode, each, len(found.sought)) for each in found.episodes])


def _episode(episode: FixAttempt, sought: int, detail: int) -> str:
    seen = episode.sighting
    tool, lines = seen.message.tool, [conversation_line(seen.conversation)]
    if tool:
        lines.append(_line(seen.message, "error from", tool.command or tool.name, 70 * detail))
        lines.append(f"      {one_line(seen.line, 80 * detail)}")
    else:
        lines.append(_line(seen.message, "the user reported", seen.line, 80 * detail))
    if seen.matched < sought:
        lines.append(f"      (has {seen.matched} of the {sought} errors that you gave)")
    # What came just before the last run is the likeliest mend.
    trail = episode.trail[-3 * detail :]
    if skipped := len(episode.trail) - len(trail):
        lines.append(
            f"  … {pluralize(skipped, 'step')} from [{episode.trail[0].message.number}]{_files(episode, skipped)}"
        )
    edit_count = sum(isinstance(step, FileEdit) for step in trail)
    for step in trail:
        if isinstance(step, FileEdit):
            lines.append(_line(step.message, _edited(step), from_root(seen.conversation, step.path), 120))
            lines += _change(step, min(4, 4 * (detail - 1) // edit_count))
        else:
            lines.append(_line(step.message, _run_label(step), step.command, 70 * detail))
    lines += _account(episode.conclusion, "the agent said", 170 * detail)
    if episode.verdict != "passed":
        lines.append(f"  {_VERDICTS[episode.verdict]}")
    return "\n".join(lines)


def _files(episode: FixAttempt, count: int) -> str:
    paths = (
        from_root(episode.sighting.conversation, step.path)
        for step in episode.trail[:count]
        if isinstance(step, FileEdit)
    )
    listed = ", ".join(dict.fromkeys(paths))
    return listed and f", which edited {one_line(listed, 160)}"


def _run_label(run: Run) -> str:
    if not run.is_retry:
        return "ran (ok)" if run.outcome == "ok" else "ran (outcome unknown)"
    if run.outcome == "failed":
        return "same error from" if run.same_error else "this error gone, but another from"
    return "then passed" if run.outcome == "ok" else "ran again (outcome unknown)"


def commands_answer(found: Commands) -> Answer:
    about = f' for "{one_line(found.query, 100)}"' if found.query else ""
    where = f" in {one_line(found.project, 200)}" if found.project else ""
    if not found.found:
        return Answer(f"No command was found{about}{where}. Try the program's name, or fewer words.")
    shown = f"; showing {len(found.found)}" if found.total > len(found.found) else ""
    opening = f"{pluralize(found.total, 'command')}{about}{where}{shown}."
    if all(each.fit == Fit.TASK for each in found.found if each.standing == "ok") and found.found[0].standing == "ok":
        opening += " None that worked has those words: these were run after a message that does."
    if found.found[0].standing != "ok":
        opening += " None was seen to work."
    if found.partial:
        opening += " Counts cover only the newest history."
    above = [None, *(each.standing for each in found.found)]
    blocks = [partial(_invocation, each, each.standing != above[at]) for at, each in enumerate(found.found)]
    return Answer(opening, blocks)


def _invocation(use: Invocation, is_first: bool, detail: int) -> str:
    counts = ", ".join(f"{name} {count}×" for outcome, name in _COUNTED.items() if (count := use.outcomes[outcome]))
    if use.standing == "ok" and use.last_outcome == "failed":
        counts += " (its latest run failed)"
    last = f"last {'worked ' if use.standing == 'ok' and len(use.outcomes) > 1 else ''}{local_day(use.time)}"
    details = [
        _folder(use.conversation, use.folder),
        counts,
        use.time and last,
        f"{use.conversation.id} [{use.message.number}]",
    ]
    command = clip(use.command, 160 * detail).replace("\n", "\n    ")
    heading = [_HEADINGS[use.standing]] if is_first else []
    return "\n".join([*heading, f"  $ {command}", f"    {' · '.join(str(each) for each in details if each)}"])


def _folder(conversation: ConversationInfo, folder: str) -> str:
    return (
        folder
        and f"in {clip_middle(folder, 100)}{f' on {one_line(conversation.host, 30)}' if conversation.folder.host else ''}"
    )


def blame_answer(found: Blame) -> Answer:
    path = clip_middle(found.path, 300)
    if found.finding == "ambiguous":
        listed = "".join(f"\n  {clip_middle(each, 200)}" for each in found.candidates[:10])
        return Answer(f"{path} could be any of {len(found.candidates)} files. Give more of its path:{listed}")
    place = f"{path}:{found.line}"
    text = f"`{one_line(found.line_text, 200)}`" if found.line_text else "a blank line"
    tally = (
        f"changed in {pluralize(found.changed_by, 'conversation')}"
        if found.changed_by
        else "never changed by an agent's edit"
    )
    tally += f", and only read in {pluralize(found.read_by, 'conversation')}" if found.read_by else ""
    tally += f"; showing {len(found.visits)}" if len(found.visits) < found.changed_by + found.read_by else ""
    openings = {
        "file": f"{path} was {tally}.",
        "line": f"{place} is {text}. It was written in:",
        "line_unmatched": f"{place} is {text}, which no recorded edit wrote: a person or a command may have. "
        f"The file was {tally}.",
        "unreadable": f"{path} can't be read here, so line {found.line} can't be matched. The file was {tally}.",
        "past_the_end": f"{path} has {pluralize(found.line_count, 'line')}, so line {found.line} is past its end.",
        "outside": f"No conversation read or changed {path}, which lies outside every known project.",
        "untouched": f"No conversation read or changed {path}, in any checkout of its project. "
        "For a file of another project, give its whole path or name the project.",
    }
    return Answer(openings[found.finding], [partial(_visit, each, found.finding == "line") for each in found.visits])


def _visit(visit: FileHistory, is_of_line: bool, detail: int) -> str:
    asked = visit.requests[-detail:]
    lines = [
        conversation_line(visit.conversation),
        *(_line(each, "asked", each.text, 60 + 80 * detail // len(asked)) for each in asked),
    ]
    if not visit.edits:
        return "\n".join([*lines, f"  [{visit.message.number}] only read it"])
    added, removed = sum(len(edit.added) for edit in visit.edits), sum(len(edit.removed) for edit in visit.edits)
    times = f" {len(visit.edits)} times" if len(visit.edits) > 1 else ""
    extent = f": +{added} -{removed} lines" if added or removed else ""
    lines.append(f"  [{visit.message.number}] {_edited(visit.edits[-1])}{times}{extent}")
    if is_of_line:
        lines += [f"      - {one_line(each, 130)}" for each in visit.edits[0].removed[:detail]]
    if detail > 1:
        lines += _account(visit.account, "the agent said", 100 * detail)
    return "\n".join(lines)


_SAID_CHARS = 1000
_CHANGED_LINES = 20


def _said(message: NumberedMessage | None) -> Json | None:
    return {"message": message.number, "text": shorten(message.text, _SAID_CHARS)} if message else None


def _step(conversation: ConversationInfo, step: FileEdit | Run) -> Json:
    place = {"message": step.message.number, "time": iso(step.message.time)}
    if isinstance(step, Run):
        return place | {"kind": "retry" if step.is_retry else "run", "command": step.command, "outcome": step.outcome}
    return place | {
        "kind": "edit",
        "path": from_root(conversation, step.path),
        "outcome": step.message.tool and step.message.tool.outcome,
        "removed": step.removed[:_CHANGED_LINES],
        "added": step.added[:_CHANGED_LINES],
    }


def _episode_work_records(episode: FixAttempt) -> Json:
    seen = episode.sighting
    return info_json(seen.conversation) | {
        "message": seen.message.number,
        "error": seen.line,
        "command": (seen.message.tool and seen.message.tool.command) or None,
        "verdict": episode.verdict,
        "steps": [_step(seen.conversation, step) for step in episode.trail],
        "conclusion": _said(episode.conclusion),
    }


def fixes_json(found: Fixes) -> Json:
    return {
        "looked_for": found.sought,
        "hits": [_episode_work_records(each) for each in found.episodes],
        "total": found.seen_in,
    }


def _invocation_work_records(use: Invocation) -> Json:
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
        "id": use.conversation.id,
        "message": use.message.number,
    }


def commands_json(found: Commands) -> Json:
    """Those that failed stand apart, so that no script takes one for the way."""
    return {
        "commands": [_invocation_work_records(each) for each in found.found if each.standing != "failed"],
        "failed": [_invocation_work_records(each) for each in found.found if each.standing == "failed"],
        "total": found.total,
        "partial": found.partial,
    }


def _visit_work_records(visit: FileHistory) -> Json:
    return info_json(visit.conversation) | {
        "changed": bool(visit.edits),
        "message": visit.message.number,
        "requests": [_said(each) for each in visit.requests],
        "edits": [_step(visit.conversation, edit) for edit in visit.edits],
        "conclusion": _said(visit.account),
    }


def blame_json(found: Blame) -> Json:
    return {
        "path": found.path,
        "line": found.line,
        "line_text": found.line_text or None,
        "finding": found.finding,
        "hits": [_visit_work_records(each) for each in found.visits],
        "changed_by": found.changed_by,
        "read_by": found.read_by,
        "candidates": found.candidates,
    }

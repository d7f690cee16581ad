"""Fixes, commands and blame, as text and as JSON. `detail` is a level from 1 to 3: see `Answer`."""

from functools import partial

from chronicle.activity.edits import FileEdit, relative_path
from chronicle.model import ConversationInfo, NumberedMessage, Outcome
from chronicle.recall.blame import Blame, FileHistory
from chronicle.recall.commands import CommandList, CommandUsage, Relevance
from chronicle.recall.fixes import FixAttempt, Fixes, FixStep, FollowUpRun
from chronicle.render.answer import Answer
from chronicle.render.json import Json, info_json
from chronicle.render.text import clip, clip_middle, conversation_line, one_line, pluralize
from chronicle.text.dates import iso, local_day
from chronicle.text.splitter import shorten

_MAX_JSON_QUOTE_CHARS = 1000
_MAX_JSON_DIFF_LINES = 20
_VERDICTS = {
    "came_back": "The command passed, but this error came back later in that conversation.",
    "still_failed": "Never seen to pass: the last run still had this error.",
    "other_error": "Never seen to pass: this error went away, but the command failed in another way.",
    "unconfirmed": "Never seen to pass: the command ran again without this error, but its outcome is unknown.",
    "not_retried": "Never seen to pass: the failed command was not run again.",
    "no_command": "No command showed this error, so none is known to have passed.",
}
_OUTCOME_VERBS: dict[Outcome, str] = {"ok": "worked", "failed": "failed", "unknown": "ran"}
_OUTCOME_HEADINGS = {"ok": "Worked:", "unknown": "Outcome unknown:", "failed": "Failed, and never seen to work:"}


def fixes_answer(fixes: Fixes) -> Answer:
    if not fixes.attempts:
        looked_for = "".join(f"\n  {one_line(line, 200)}" for line in fixes.looked_for)
        where = " in the conversations that the filters select" if fixes.filtered else ""
        return Answer(
            f"This error was never seen{where}. Command output and prompts were searched for these lines, ignoring "
            f"paths and numbers:{looked_for}\nAn ordinary search may find a discussion of it."
        )
    passed = any(attempt.verdict in ("passed", "came_back") for attempt in fixes.attempts)
    opening = f"Seen in {pluralize(fixes.total, 'conversation')}{'' if passed else ', but never seen to pass'}"
    return Answer(
        f"{opening}{_showing(len(fixes.attempts), fixes.total)}.",
        [partial(_attempt_text, attempt, len(fixes.looked_for)) for attempt in fixes.attempts],
    )


def commands_answer(found: CommandList) -> Answer:
    about = f' for "{one_line(found.query, 100)}"' if found.query else ""
    where = f" in {one_line(found.project, 200)}" if found.project else ""
    if not found.commands:
        return Answer(f"No command was found{about}{where}. Try the program's name, or fewer words.")
    opening = f"{pluralize(found.total, 'command')}{about}{where}{_showing(len(found.commands), found.total)}."
    worked = [usage for usage in found.commands if usage.outcome == "ok"]
    if not worked:
        opening += " None was seen to work."
    elif all(usage.relevance == Relevance.TASK for usage in worked):
        opening += " No command that worked has those words. These were run after a message that does."
    if found.partial:
        opening += " Counts cover only the newest history."
    previous = [None, *(usage.outcome for usage in found.commands)]
    return Answer(
        opening,
        [partial(_usage_text, usage, usage.outcome != previous[index]) for index, usage in enumerate(found.commands)],
    )


def blame_answer(blame: Blame) -> Answer:
    path = clip_middle(blame.path, 300)
    if blame.finding == "ambiguous":
        listed = "".join(f"\n  {clip_middle(candidate, 200)}" for candidate in blame.candidates[:10])
        return Answer(f"{path} could be any of {len(blame.candidates)} files. Give more of its path:{listed}")
    text = f"`{one_line(blame.line_text, 200)}`" if blame.line_text else "a blank line"
    counts = "never changed by an agent's edit"
    if blame.changed_by:
        counts = f"changed in {pluralize(blame.changed_by, 'conversation')}"
    if blame.read_by:
        counts += f", and only read in {pluralize(blame.read_by, 'conversation')}"
    counts += _showing(len(blame.histories), blame.changed_by + blame.read_by)
    openings = {
        "file": f"{path} was {counts}.",
        "line": f"{path}:{blame.line} is {text}. It was written in:",
        "line_unmatched": f"{path}:{blame.line} is {text}, which no recorded edit wrote: a person or a command may "
        f"have. The file was {counts}.",
        "unreadable": f"{path} can't be read here, so line {blame.line} can't be matched. The file was {counts}.",
        "past_the_end": f"{path} has {pluralize(blame.line_count, 'line')}, so line {blame.line} is past its end.",
        "outside": f"No conversation read or changed {path}, which is outside every known project.",
        "untouched": f"No conversation read or changed {path}, in any checkout of its project. "
        "For a file of another project, give its full path or name the project.",
    }
    items = [partial(_history_text, history, blame.finding == "line") for history in blame.histories]
    return Answer(openings[blame.finding], items)


def fixes_json(fixes: Fixes) -> Json:
    return {"looked_for": fixes.looked_for, "hits": list(map(_attempt_json, fixes.attempts)), "total": fixes.total}


def commands_json(found: CommandList) -> Json:
    """Commands that never worked have their own list, so that a script can't mistake one for a working command."""
    return {
        "commands": [_usage_json(usage) for usage in found.commands if usage.outcome != "failed"],
        "failed": [_usage_json(usage) for usage in found.commands if usage.outcome == "failed"],
        "total": found.total,
        "partial": found.partial,
    }


def blame_json(blame: Blame) -> Json:
    return {
        "path": blame.path,
        "line": blame.line,
        "line_text": blame.line_text or None,
        "finding": blame.finding,
        "hits": list(map(_history_json, blame.histories)),
        "changed_by": blame.changed_by,
        "read_by": blame.read_by,
        "candidates": blame.candidates,
    }


def _attempt_text(attempt: FixAttempt, error_count: int, detail: int) -> str:
    match = attempt.match
    root, lines = match.conversation.folder.root, [conversation_line(match.conversation)]
    if tool := match.message.tool:
        lines.append(_message_line(match.message, "error from", tool.command or tool.name, 70 * detail))
        lines.append(f"      {one_line(match.line, 80 * detail)}")
    else:
        lines.append(_message_line(match.message, "the user reported", match.line, 80 * detail))
    if match.matched_count < error_count:
        lines.append(f"      (matches {match.matched_count} of the {error_count} errors that you gave)")
    # The steps just before the last run are the most likely to be the fix.
    skipped, shown = attempt.steps[: -3 * detail], attempt.steps[-3 * detail :]
    if skipped:
        lines.append(_skipped_line(skipped, root))
    edit_count = sum(isinstance(step, FileEdit) for step in shown)
    for step in shown:
        if isinstance(step, FileEdit):
            lines.append(_message_line(step.message, _edit_label(step), relative_path(step.path, root), 120))
            lines += _diff_lines(step, min(4, 4 * (detail - 1) // edit_count))
        else:
            lines.append(_message_line(step.message, _run_label(step), step.command, 70 * detail))
    if attempt.conclusion:
        lines.append(_conclusion_line(attempt.conclusion, 170 * detail))
    if attempt.verdict != "passed":
        lines.append(f"  {_VERDICTS[attempt.verdict]}")
    return "\n".join(lines)


def _skipped_line(steps: list[FixStep], root: str) -> str:
    paths = ", ".join(dict.fromkeys(relative_path(step.path, root) for step in steps if isinstance(step, FileEdit)))
    edited = f", which edited {one_line(paths, 160)}" if paths else ""
    return f"  … {pluralize(len(steps), 'step')} from [{steps[0].message.number}]{edited}"


def _diff_lines(edit: FileEdit, limit: int) -> list[str]:
    """Up to `limit` added lines, after half as many removed lines."""
    removed, added = edit.removed[: (limit + 1) // 2], edit.added[:limit]
    lines = [f"      {sign} {one_line(line, 130)}" for sign, side in (("-", removed), ("+", added)) for line in side]
    omitted = len(edit.removed) + len(edit.added) - len(lines)
    return [*lines, f"      … {pluralize(omitted, 'more line')}"] if lines and omitted else lines


def _run_label(run: FollowUpRun) -> str:
    if not run.is_retry:
        return "ran (ok)" if run.outcome == "ok" else "ran (outcome unknown)"
    if run.outcome == "failed":
        return "same error from" if run.same_error else "a different error from"
    return "then passed" if run.outcome == "ok" else "ran again (outcome unknown)"


def _usage_text(usage: CommandUsage, with_heading: bool, detail: int) -> str:
    counts = ", ".join(f"{verb} {n}×" for outcome, verb in _OUTCOME_VERBS.items() if (n := usage.outcomes[outcome]))
    if usage.outcome == "ok" and usage.last_outcome == "failed":
        counts += " (its latest run failed)"
    host = f" on {one_line(usage.conversation.host, 30)}" if usage.conversation.folder.host else ""
    last = "last worked" if usage.outcome == "ok" and len(usage.outcomes) > 1 else "last"
    facts = [
        f"in {clip_middle(usage.folder, 100)}{host}" if usage.folder else "",
        counts,
        f"{last} {local_day(usage.time)}" if usage.time else "",
        f"{usage.conversation.id} [{usage.message.number}]",
    ]
    command = clip(usage.command, 160 * detail).replace("\n", "\n    ")
    heading = [_OUTCOME_HEADINGS[usage.outcome]] if with_heading else []
    return "\n".join([*heading, f"  $ {command}", f"    {' · '.join(filter(None, facts))}"])


def _history_text(history: FileHistory, show_replaced_lines: bool, detail: int) -> str:
    requests, edits = history.requests[-detail:], history.edits
    lines = [conversation_line(history.conversation)]
    lines += [_message_line(request, "asked", request.text, 60 + 80 * detail // len(requests)) for request in requests]
    if not edits:
        return "\n".join([*lines, f"  [{history.message.number}] only read it"])
    added, removed = sum(len(edit.added) for edit in edits), sum(len(edit.removed) for edit in edits)
    times = f" {len(edits)} times" if len(edits) > 1 else ""
    extent = f": +{added} -{removed} lines" if added or removed else ""
    lines.append(f"  [{history.message.number}] {_edit_label(edits[-1])}{times}{extent}")
    if show_replaced_lines:
        lines += [f"      - {one_line(line, 130)}" for line in edits[0].removed[:detail]]
    if history.conclusion and detail > 1:
        lines.append(_conclusion_line(history.conclusion, 100 * detail))
    return "\n".join(lines)


def _showing(shown: int, total: int) -> str:
    return f"; showing {shown}" if shown < total else ""


def _message_line(message: NumberedMessage, label: str, text: str, budget: int) -> str:
    return f"  [{message.number}] {label}: {one_line(text, budget)}"


def _conclusion_line(message: NumberedMessage, budget: int) -> str:
    return f"  [{message.number}] the agent said: {clip_middle(' '.join(message.text.split()), budget)}"


def _edit_label(edit: FileEdit) -> str:
    return "edited" if edit.outcome == "ok" else "edited (unconfirmed)"


def _attempt_json(attempt: FixAttempt) -> Json:
    match = attempt.match
    return info_json(match.conversation) | {
        "message": match.message.number,
        "error": match.line,
        "command": (match.message.tool and match.message.tool.command) or None,
        "verdict": attempt.verdict,
        "steps": [_step_json(match.conversation, step) for step in attempt.steps],
        "conclusion": _quote_json(attempt.conclusion),
    }


def _usage_json(usage: CommandUsage) -> Json:
    return {
        "command": usage.command,
        "folder": usage.folder or None,
        "outcome": usage.outcome,
        "count": usage.outcomes.total(),
        "succeeded": usage.outcomes["ok"],
        "failed": usage.outcomes["failed"],
        "last_used": iso(usage.time),
        "last_outcome": usage.last_outcome,
        "matched": usage.relevance.name.lower(),
        "id": usage.conversation.id,
        "message": usage.message.number,
    }


def _history_json(history: FileHistory) -> Json:
    return info_json(history.conversation) | {
        "changed": bool(history.edits),
        "message": history.message.number,
        "requests": list(map(_quote_json, history.requests)),
        "edits": [_step_json(history.conversation, edit) for edit in history.edits],
        "conclusion": _quote_json(history.conclusion),
    }


def _step_json(conversation: ConversationInfo, step: FixStep) -> Json:
    common = {"message": step.message.number, "time": iso(step.message.time)}
    if isinstance(step, FollowUpRun):
        return common | {"kind": "retry" if step.is_retry else "run", "command": step.command, "outcome": step.outcome}
    return common | {
        "kind": "edit",
        "path": relative_path(step.path, conversation.folder.root),
        "outcome": step.outcome,
        "removed": step.removed[:_MAX_JSON_DIFF_LINES],
        "added": step.added[:_MAX_JSON_DIFF_LINES],
    }


def _quote_json(message: NumberedMessage | None) -> Json | None:
    return {"message": message.number, "text": shorten(message.text, _MAX_JSON_QUOTE_CHARS)} if message else None

"""What fixed an error, as text and as JSON."""

from functools import partial

from chronicle.activity.edits import FileEdit, relative_path
from chronicle.model import ConversationInfo
from chronicle.paths import basename
from chronicle.recall.bearing import EditExcerpt
from chronicle.recall.fixes import Fixes
from chronicle.recall.remedies import FixStep, FollowUpRun
from chronicle.recall.tracing import FixAttempt
from chronicle.render.answer import Answer
from chronicle.render.json import Json, info_json
from chronicle.render.recall.parts import edit_json, edit_label, message_line, showing
from chronicle.render.text import clip_middle, conversation_line, one_line, pluralize
from chronicle.text.dates import iso

_VERDICTS = {
    "came_back": "The command passed, but this error came back later in that conversation.",
    "passed_unchanged": "No fix is recorded: it passed with nothing changed, so it is flaky or was fixed elsewhere.",
    "reworded": "The failed command was never seen to pass, but this other form of it worked.",
    "still_failed": "Never seen to pass: the last run still had this error.",
    "other_error": "Never seen to pass: this error went away, but the command failed in another way.",
    "unconfirmed": "Never seen to pass: the command ran again, but its output does not show that this error was gone.",
    "not_retried": "Never seen to pass: the failed command was not run after this.",
    "no_command": "No command showed this error, so none is known to have passed.",
}
_DECIDING_LABELS = {
    "reworded": "then worked",
    "still_failed": "same error from",
    "other_error": "a different error from",
    "unconfirmed": "ran again",
}
_PASSING = ("passed", "came_back", "passed_unchanged", "reworded")


def fixes_answer(fixes: Fixes) -> Answer:
    where = " in the conversations that the filters select" if fixes.filtered else ""
    if not fixes.attempts:
        looked_for = "".join(f"\n  {one_line(line, 200)}" for line in fixes.looked_for)
        return Answer(
            f"This error was never seen{where}, nor one like it. Command output and prompts were searched for these "
            f"lines, ignoring paths and numbers:{looked_for}\nAn ordinary search may find a discussion of it."
        )
    exact = [attempt for attempt in fixes.attempts if not attempt.match.is_near]
    opening = f"This very error was never seen{where}."
    if exact:
        remark = "" if any(attempt.verdict in _PASSING for attempt in exact) else ", but never seen to pass"
        opening = f"Seen in {pluralize(fixes.total, 'conversation')}{remark}{showing(len(exact), fixes.total)}."
    if near := len(fixes.attempts) - len(exact):
        count = f"{pluralize(fixes.near_total, 'conversation')}{showing(near, fixes.near_total)}"
        opening += f" Near matches, of the same kind but about other names, are in {count}. Their cause may differ."
    return Answer(opening, [partial(_attempt_text, attempt, len(fixes.looked_for)) for attempt in fixes.attempts])


def fixes_json(fixes: Fixes) -> Json:
    return {
        "looked_for": fixes.looked_for,
        "hits": list(map(_attempt_json, fixes.attempts)),
        "total": fixes.total,
        "near_total": fixes.near_total,
    }


def _attempt_text(attempt: FixAttempt, error_count: int, detail: int) -> str:
    match = attempt.match
    root, lines = match.conversation.folder.root, [conversation_line(match.conversation)]
    near = "a similar " if match.is_near else ""
    if tool := match.message.tool:
        lines.append(message_line(match.message, f"{near}error from", tool.command or tool.name, 70 * detail))
    else:
        lines.append(f"  [{match.message.number}] the user reported {near or 'this '}error")
    lines += [f"      {clip_middle(site.line, 80 * detail)}" for site in match.sites[:detail]]
    if len(match.sites) < error_count:
        lines.append(f"      (matches {len(match.sites)} of the {error_count} errors that you gave)")
    shown = attempt.changes[: 2 * detail]
    for step in shown:
        lines += _step_lines(step, root, detail, min(5, (4 + 5 * (detail - 1)) // len(shown)))
    if others := [*attempt.changes[len(shown) :], *attempt.left_out]:
        lines.append(_left_out_line(others, "other change" if shown else "change"))
    if attempt.deciding_run:
        lines += _step_lines(
            attempt.deciding_run, root, detail, 0, _DECIDING_LABELS.get(attempt.verdict, "then passed")
        )
    if attempt.remark:
        lines.append(message_line(attempt.remark.message, "the agent said", attempt.remark.text, 150 * detail))
    if attempt.replaced_by:
        lines += _step_lines(attempt.replaced_by, root, detail, detail - 1, "later changed again")
    if attempt.verdict != "passed":
        lines.append(f"  {_VERDICTS[attempt.verdict]}")
    elif not attempt.is_certain:
        lines.append("  Nothing ties a change to this error, so which of them fixed it is unknown.")
    return "\n".join(lines)


def _step_lines(step: FixStep, root: str, detail: int, diff_lines: int, label: str = "") -> list[str]:
    if isinstance(step, FollowUpRun):
        label = label or ("ran (ok)" if step.outcome == "ok" else "ran")
        where = [f"      in {clip_middle(step.folder, 100)}"] if step.folder else []
        return [message_line(step.message, label, step.command, 70 * detail), *where]
    heading = message_line(step.message, label or edit_label(step), relative_path(step.path, root), 120)
    return [heading, *_diff_lines(step, diff_lines, 60 + 50 * detail)]


def _left_out_line(steps: list[FixStep], noun: str) -> str:
    names = ", ".join(dict.fromkeys(basename(step.path) for step in steps if isinstance(step, FileEdit)))
    edited = f", in {one_line(names, 120)}" if names else ""
    return f"  … {pluralize(len(steps), noun)} from [{steps[0].message.number}] not shown{edited}"


def _diff_lines(edit: FileEdit, limit: int, width: int) -> list[str]:
    """Up to `limit` added lines, after half as many removed lines."""
    removed, added = edit.removed[: (limit + 1) // 2], edit.added[:limit]
    lines = [
        f"      {sign} {clip_middle(line, width)}" for sign, side in (("-", removed), ("+", added)) for line in side
    ]
    omitted = len(edit.removed) + len(edit.added) - len(lines)
    if lines and not omitted and isinstance(edit, EditExcerpt):
        lines += [f"        {clip_middle(line, width)}" for line in edit.context]
    return [*lines, f"      … {pluralize(omitted, 'more line')}"] if lines and omitted else lines


def _attempt_json(attempt: FixAttempt) -> Json:
    match, remark = attempt.match, attempt.remark
    steps = [*attempt.changes, *([attempt.deciding_run] if attempt.deciding_run else [])]
    return info_json(match.conversation) | {
        "message": match.message.number,
        "error": match.sites[0].line,
        "near": match.is_near,
        "command": (match.message.tool and match.message.tool.command) or None,
        "verdict": attempt.verdict,
        "certain": attempt.is_certain,
        "steps": [_step_json(match.conversation, step) for step in steps],
        "steps_left_out": len(attempt.left_out),
        "replaced_by": attempt.replaced_by and edit_json(match.conversation, attempt.replaced_by),
        "conclusion": remark and {"message": remark.message.number, "text": remark.text[:1000]},
    }


def _step_json(conversation: ConversationInfo, step: FixStep) -> Json:
    if isinstance(step, FileEdit):
        return edit_json(conversation, step)
    return {
        "message": step.message.number,
        "time": iso(step.message.time),
        "kind": "retry" if step.is_retry else "run",
        "command": step.command,
        "folder": step.folder or None,
        "outcome": step.outcome,
    }

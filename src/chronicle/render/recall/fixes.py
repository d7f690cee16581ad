"""What fixed an error, as text and as JSON."""

from functools import partial

from chronicle.activity.edits import FileEdit, relative_path
from chronicle.model import ConversationInfo
from chronicle.recall.fixes import FixAttempt, Fixes, FixStep, FollowUpRun
from chronicle.render.answer import Answer
from chronicle.render.json import Json, info_json
from chronicle.render.recall.parts import conclusion_line, edit_json, edit_label, message_line, quote_json, showing
from chronicle.render.text import conversation_line, one_line, pluralize
from chronicle.text.dates import iso

_VERDICTS = {
    "came_back": "The command passed, but this error came back later in that conversation.",
    "still_failed": "Never seen to pass: the last run still had this error.",
    "other_error": "Never seen to pass: this error went away, but the command failed in another way.",
    "unconfirmed": "Never seen to pass: the command ran again without this error, but its outcome is unknown.",
    "not_retried": "Never seen to pass: the failed command was not run again.",
    "no_command": "No command showed this error, so none is known to have passed.",
}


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
        f"{opening}{showing(len(fixes.attempts), fixes.total)}.",
        [partial(_attempt_text, attempt, len(fixes.looked_for)) for attempt in fixes.attempts],
    )


def fixes_json(fixes: Fixes) -> Json:
    return {"looked_for": fixes.looked_for, "hits": list(map(_attempt_json, fixes.attempts)), "total": fixes.total}


def _attempt_text(attempt: FixAttempt, error_count: int, detail: int) -> str:
    match = attempt.match
    root, lines = match.conversation.folder.root, [conversation_line(match.conversation)]
    if tool := match.message.tool:
        lines.append(message_line(match.message, "error from", tool.command or tool.name, 70 * detail))
        lines.append(f"      {one_line(match.line, 80 * detail)}")
    else:
        lines.append(message_line(match.message, "the user reported", match.line, 80 * detail))
    if match.matched_count < error_count:
        lines.append(f"      (matches {match.matched_count} of the {error_count} errors that you gave)")
    # The steps just before the last run are the most likely to be the fix.
    skipped, shown = attempt.steps[: -3 * detail], attempt.steps[-3 * detail :]
    if skipped:
        lines.append(_skipped_line(skipped, root))
    edit_count = sum(isinstance(step, FileEdit) for step in shown)
    for step in shown:
        if isinstance(step, FileEdit):
            lines.append(message_line(step.message, edit_label(step), relative_path(step.path, root), 120))
            lines += _diff_lines(step, min(4, 4 * (detail - 1) // edit_count))
        else:
            lines.append(message_line(step.message, _run_label(step), step.command, 70 * detail))
    if attempt.conclusion:
        lines.append(conclusion_line(attempt.conclusion, 170 * detail))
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


def _attempt_json(attempt: FixAttempt) -> Json:
    match = attempt.match
    return info_json(match.conversation) | {
        "message": match.message.number,
        "error": match.line,
        "command": (match.message.tool and match.message.tool.command) or None,
        "verdict": attempt.verdict,
        "steps": [_step_json(match.conversation, step) for step in attempt.steps],
        "conclusion": quote_json(attempt.conclusion),
    }


def _step_json(conversation: ConversationInfo, step: FixStep) -> Json:
    if isinstance(step, FileEdit):
        return edit_json(conversation, step)
    return {
        "message": step.message.number,
        "time": iso(step.message.time),
        "kind": "retry" if step.is_retry else "run",
        "command": step.command,
        "outcome": step.outcome,
    }

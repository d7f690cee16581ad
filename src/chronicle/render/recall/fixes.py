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
    "reworded": "The command was not seen to pass as it was, but this similar one worked.",
    "gone": "This similar command got past the error. Its exit status is not recorded.",
    "test_removed": "The failed test was removed, renamed or skipped, so it was never seen to pass as it was.",
    "given_up": "Not resolved: the operation was aborted.",
    "still_failed": "Unconfirmed: the last rerun that was recognized still had this error.",
    "other_error": "This error went away, but that run failed for another reason.",
    "unconfirmed": "Unconfirmed: the command ran again, but its output does not show that this error was gone.",
    "not_retried": "Unconfirmed: no rerun of the failed command was recognized.",
    "no_command": "Unconfirmed: no command showed this error, so none is known to have passed.",
}
_DECIDING_LABELS = {
    "reworded": "then worked",
    "gone": "then ran without this error",
    "test_removed": "then ran without that test",
    "given_up": "then gave up",
    "still_failed": "same error from",
    "other_error": "then ran without this error",
    "unconfirmed": "ran again",
}
_ERROR_WENT_AWAY = ("passed", "came_back", "passed_unchanged", "reworded", "gone", "other_error")


def fixes_answer(fixes: Fixes) -> Answer:
    where = " in the conversations that the filters select" if fixes.filtered else ""
    if not fixes.looked_for:
        return Answer(
            "This names no error: at most it says that something failed. Give the error's own message or the failed "
            "test's name, which is usually further up, or the command's output with nothing cut."
        )
    never = "never seen" if fixes.is_complete else "not seen in the newest output that has its words"
    if not fixes.attempts:
        looked_for = "".join(f"\n  {one_line(line, 200)}" for line in fixes.looked_for)
        return Answer(
            f"This error was {never}{where}, nor one like it. Command output and prompts were searched for these "
            f"lines, ignoring paths and numbers:{looked_for}\nAn ordinary search may find a discussion of it."
        )
    exact = [attempt for attempt in fixes.attempts if not attempt.match.is_near]
    opening = f"This very error was {never}{where}."
    if exact:
        remark = "" if any(attempt.verdict in _ERROR_WENT_AWAY for attempt in exact) else ", with no confirmed fix"
        count = ("" if fixes.is_complete else "at least ") + pluralize(fixes.total, "conversation")
        opening = f"Seen in {count}{remark}{showing(len(exact), fixes.total)}."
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
        "weak": not fixes.looked_for,
    }


def _error_lines(attempt: FixAttempt, error_count: int, detail: int) -> list[str]:
    match = attempt.match
    near = "a similar " if match.is_near else ""
    if tool := match.message.tool:
        lines = [message_line(match.message, f"{near}error from", tool.command or tool.name, 70 * detail)]
    else:
        lines = [f"  [{match.message.number}] the user reported {near or 'this '}error"]
    sites = match.sites[: len(match.sites) - attempt.unexplained]
    lines += [f"      {clip_middle(site.line, 80 * detail)}" for site in sites[: 2 * detail - 1]]
    if attempt.unexplained:
        first = clip_middle(match.sites[len(sites)].line, 60 * detail)
        lines.append(f"      (no change is tied to {pluralize(attempt.unexplained, 'other error')}, such as {first})")
    if len(match.sites) < error_count:
        lines.append(f"      (matches {len(match.sites)} of the {error_count} errors that you gave)")
    return lines


def _attempt_text(attempt: FixAttempt, error_count: int, detail: int) -> str:
    conversation, tool = attempt.match.conversation, attempt.match.message.tool
    root, lines = (
        conversation.folder.root,
        [conversation_line(conversation), *_error_lines(attempt, error_count, detail)],
    )
    shown = attempt.changes[: 2 * detail]
    for step in shown:
        lines += _step_lines(step, root, detail, min(5, (4 + 5 * (detail - 1)) // len(shown)))
    if attempt.next_run:
        lines += _step_lines(attempt.next_run, root, detail, 0, "went on with")
    if others := [*attempt.changes[len(shown) :], *attempt.left_out]:
        lines.append(_left_out_line(others, "other change" if shown else "change"))
    if attempt.deciding_run:
        lines += _step_lines(
            attempt.deciding_run, root, detail, 0, _DECIDING_LABELS.get(attempt.verdict, "then passed")
        )
        if attempt.verdict in ("reworded", "gone") and tool and len(attempt.deciding_run.command) > 70 * detail:
            lines += _changed_words(tool.command, attempt.deciding_run.command, 70 * detail)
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
    is_whole_file = isinstance(step, EditExcerpt) and not (step.added or step.removed)
    path = relative_path(step.path, root) + (" (written whole)" if is_whole_file else "")
    heading = message_line(step.message, label or edit_label(step), path, 120)
    return [heading, *_diff_lines(step, diff_lines, 60 + 50 * detail)]


def _changed_words(before: str, after: str, width: int) -> list[str]:
    """A long command is cut short, perhaps before the part that was put right."""
    sides = (("-", before.split(), set(after.split())), ("+", after.split(), set(before.split())))
    own = {sign: " ".join(word for word in words if word not in other) for sign, words, other in sides}
    return [f"      {sign} {one_line(text, width)}" for sign, text in own.items() if text]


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
        "next_run": attempt.next_run and _step_json(match.conversation, attempt.next_run),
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

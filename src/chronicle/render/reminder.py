"""What an agent is told, unasked, when a command fails with an error that was fixed before."""

from chronicle.activity.shell import split_command
from chronicle.recall.known_fixes import KnownFix, KnownStep, Reminder
from chronicle.render.text import allocate, clip_middle, one_line, quote_history
from chronicle.text.dates import local_day
from chronicle.text.encoding import byte_size

_MAX_BYTES = 850
_MIN_REMARK_BYTES = 100  # The agent's words get only the room that the fix leaves.
_MAX_CHANGES = 2
_MAX_DIFF_LINES = 5  # Of all the edits together.

_Line = tuple[str, str, float]  # A label, its text, and the text's weight when there is not room for all.


def reminder_text(reminder: Reminder) -> str:
    name, fix = reminder.conversation_id, reminder.fix
    where = "" if reminder.is_here else " of another project"
    frame = (
        f"Chronicle: this error was fixed on {local_day(fix.time)}, in conversation {name}{where}.\n{{}}\n"
        f'The cause may differ now. To read more: get_chat_logs(chat_id="{name}", start_msg={max(1, fix.turn)})'
    )
    lines = [(label, " ".join(text.split()), weight) for label, text, weight in _lines(fix)]
    budget = _MAX_BYTES - byte_size(frame + quote_history("\n".join(label for label, _, _ in lines)))
    budget -= min(budget // 3, sum(text.count('"') + text.count("\\") for _, text, _ in lines))  # JSON doubles these.
    shares = allocate([byte_size(text) for _, text, _ in lines], [weight for _, _, weight in lines], budget)
    quoted = [label + clip_middle(text, share) for (label, text, _), share in zip(lines, shares, strict=True)]
    if fix.remark and (left := budget - sum(shares)) >= min(_MIN_REMARK_BYTES, byte_size(fix.remark) + 20):
        quoted.append(one_line(f"the agent said: {fix.remark}", left - 1))
    return frame.format(quote_history("\n".join(quoted)))


def _lines(fix: KnownFix) -> list[_Line]:
    site = fix.site
    error = site.file_name + site.line.removeprefix(site.file) if site.line.startswith(f"{site.file}:") else site.line
    lines: list[_Line] = [("error: ", error, 2)]
    shown = fix.changes[:_MAX_CHANGES]
    for step in shown:
        lines += _command_lines("ran", step, 4) if step.command else _edit_lines(step, _MAX_DIFF_LINES // len(shown))
    if len(fix.changes) > len(shown):
        lines.append(("(and more)", "", 1))
    if shown:
        lines += _command_lines("then passed", fix.passed, 1)
    else:
        lines += [("failed: ", split_command(fix.command).command, 2), *_command_lines("worked", fix.passed, 4)]
    return lines


def _command_lines(label: str, step: KnownStep, weight: float) -> list[_Line]:
    return [(f"{label}: ", step.command, weight), *([("  in ", step.path, 1)] if step.path else [])]


def _edit_lines(edit: KnownStep, limit: int) -> list[_Line]:
    removed = edit.removed[: max(1, limit - len(edit.added))]
    added = edit.added[: limit - len(removed)]
    is_cut = len(removed) + len(added) < len(edit.removed) + len(edit.added)
    return [
        ("edited ", edit.path, 3),
        *(("  - ", line, 1.5) for line in removed),
        *(("  + ", line, 3) for line in added),
        *([("  …", "", 1)] if is_cut else []),
    ]

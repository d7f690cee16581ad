"""The commands that were run, as text and as JSON."""

from functools import partial

from chronicle.model import Outcome
from chronicle.recall.commands import CommandList, CommandUsage, Relevance
from chronicle.render.answer import Answer
from chronicle.render.json import Json
from chronicle.render.recall.parts import showing
from chronicle.render.text import clip, clip_middle, one_line, pluralize
from chronicle.text.dates import iso, local_day

_OUTCOME_VERBS: dict[Outcome, str] = {"ok": "worked", "failed": "failed", "unknown": "outcome unknown"}
_OUTCOME_HEADINGS = {"ok": "Worked:", "unknown": "Outcome unknown:", "failed": "Failed, and never seen to work:"}


def commands_answer(found: CommandList) -> Answer:
    about = f' for "{one_line(found.query, 100)}"' if found.query else ""
    where = f" in {one_line(found.project, 200)}" if found.project else ""
    if not found.commands:
        return Answer(f"No command was found{about}{where}. Try the program's name, or fewer words.")
    runs = f"run {pluralize(found.run_count, 'time')} in {pluralize(found.conversation_count, 'conversation')}"
    opening = f"{pluralize(found.total, 'command')}{about}{where}, {runs}{showing(len(found.commands), found.total)}."
    worked = [usage for usage in found.commands if usage.outcome == "ok"]
    if not worked:
        opening += " None was seen to work."
    elif all(usage.relevance == Relevance.TASK for usage in worked):
        opening += " No command that worked has those words. These were run after a message that does."
    previous = [None, *(usage.outcome for usage in found.commands)]
    return Answer(
        opening,
        [partial(_usage_text, usage, usage.outcome != previous[index]) for index, usage in enumerate(found.commands)],
    )


def commands_json(found: CommandList) -> Json:
    """Commands that never worked have their own list, so that a script can't mistake one for a working command."""
    return {
        "commands": [_usage_json(usage) for usage in found.commands if usage.outcome != "failed"],
        "failed": [_usage_json(usage) for usage in found.commands if usage.outcome == "failed"],
        "total": found.total,
        "partial": False,  # Earlier releases counted only the newest history.
        "runs": found.run_count,
        "conversations": found.conversation_count,
    }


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

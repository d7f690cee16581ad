"""A conversation's digest in a few kilobytes. Each section gets a share of the budget, so none crowds another out."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from chronicle.handoff.digest import Digest, DigestCommand
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.render.json import Json, info_json, message_json, neighbours_json
from chronicle.render.text import (
    allocate,
    byte_size,
    clip,
    clip_middle,
    conversation_line,
    escape_history,
    fold_code,
    message_label,
    one_line,
    pluralize,
    quote_history,
    thread_lines,
)
from chronicle.text.dates import local_minute

DIGEST_BYTES = 4000

_UNLIMITED = 100_000
_MIN_STEP_BYTES = 50
_ENDINGS = {
    "answer": "",
    "request": "\nIts last prompt has no answer.",
    "tool_call": "\nIt stopped in the middle of its work.",
}
_OUTCOMES = {"ok": "ok", "failed": "FAILED", "declined": "declined", "unknown": "outcome unknown"}
# Claude Code wraps a compaction summary in instructions, which were meant for the agent in that conversation.
_SUMMARY_WRAPPER = re.compile(
    r"\AThis session is being continued from[^\n]*?(?:\n|below:|conversation\.(?= ))"
    r"|^(?:If you need specific details from before compaction|(?:Please c|C)ontinue the conversation from where).*",
    re.MULTILINE,
)


class _DigestSection(NamedTuple):
    heading: str
    weight: float
    render: Callable[[int], str]  # Takes a budget in bytes.


def digest_text(digest: Digest, budget: int = DIGEST_BYTES, for_person: bool = False) -> str:
    conversation = digest.conversation
    read_more = (
        f"chronicle show {conversation.id} --all"
        if for_person
        else f'get_chat_logs(chat_id="{conversation.id}", query=… or start_msg=N)'
    )
    thread = "".join(f"\n{one_line(line, 200)}" for line in thread_lines(digest.neighbours))
    header = _header(conversation) + thread + _ENDINGS[digest.ends_with]
    footer = f"Files may have changed since. For more: {read_more}"
    sizes = {section: size for section in _sections(digest) if (size := byte_size(section.render(_UNLIMITED)))}
    budget -= byte_size(f"{header}\n{quote_history('')}\n{footer}")
    budget -= sum(byte_size(section.heading) + 3 for section in sizes)
    shares = allocate(list(sizes.values()), [section.weight for section in sizes], budget)
    body = "\n\n".join(f"{each.heading}\n{each.render(share)}" for each, share in zip(sizes, shares, strict=True))
    return f"{header}\n{quote_history(body)}\n{footer}"


def digest_json(digest: Digest) -> Json:
    return info_json(digest.conversation) | {
        **neighbours_json(digest.neighbours),
        "goal": digest.goal and message_json(digest.goal),
        "summary": digest.summary and message_json(digest.summary),
        "requests": [message_json(message) for message in digest.requests],
        "plan": digest.plan,
        "files_edited": digest.files,
        "edited_after_last_command": digest.unchecked_files,
        "commands": [_command_json(command) for command in digest.commands],
        "final_turns": [message_json(message) for message in digest.final_turns],
        "ends_with": digest.ends_with,
    }


def _command_json(run: DigestCommand) -> Json:
    return {
        "turn": run.turn,
        "command": run.command,
        "folder": run.folder,
        "outcome": run.outcome,
        "said": run.key_lines,
    }


def _header(conversation: ConversationInfo) -> str:
    details = [
        pluralize(conversation.message_count, "message"),
        f"last at {local_minute(conversation.ended)}" if conversation.ended else "",
        conversation.folder.path and f"in {one_line(conversation.folder.path, 150)}",
        conversation.branch and f"on branch {one_line(conversation.branch, 60)}",
    ]
    return f"{one_line(conversation_line(conversation), 250)}\n{', '.join(filter(None, details))}"


def _sections(digest: Digest) -> list[_DigestSection]:
    summary_turn = digest.summary.turn if digest.summary else 0
    summary = _condense(_SUMMARY_WRAPPER.sub("", digest.summary.text)) if digest.summary else ""
    return [
        _DigestSection("Goal:", 3, partial(_messages_text, [digest.goal] if digest.goal else [])),
        _DigestSection(
            f"Summary at the last compaction, after message {summary_turn}:", 4, partial(clip_middle, summary)
        ),
        _DigestSection("Later requests:", 1.5, partial(_messages_text, digest.requests)),
        _DigestSection(f"Plan, as of message {digest.plan_turn}:", 3, partial(_plan_text, digest.plan)),
        _DigestSection("Files edited, latest first:", 2, partial(_files_text, digest)),
        _DigestSection("Last commands:", 3, partial(_commands_text, digest.commands)),
        _DigestSection("Final turns:", 5, partial(_messages_text, digest.final_turns)),
    ]


def _messages_text(messages: Sequence[NumberedMessage], budget: int) -> str:
    lines = [f"{message_label(message)} {_condense(message.text)}" for message in messages]
    weights = [3 if message is messages[-1] else 2 if message.role == "user" else 1 for message in messages]
    return _fit_lines(lines, weights, budget, clip_middle)


def _plan_text(steps: Sequence[str], budget: int) -> str:
    """The whole plan if it fits, and otherwise its first open steps with a count of the rest."""
    if byte_size(whole := escape_history("\n".join(steps))) <= budget:
        return whole
    open_steps = [step for step in steps if not step.startswith("[x]")]
    shown = open_steps[: max(1, budget // _MIN_STEP_BYTES - 1)]
    omitted = {"done": len(steps) - len(open_steps), "more": len(open_steps) - len(shown)}
    counts = ", ".join(f"{count} {label}" for label, count in omitted.items() if count)
    lines = [*shown, f"(and {counts})"] if counts else shown
    return _fit_lines(lines, [1] * len(lines), budget, clip)


def _files_text(digest: Digest, budget: int) -> str:
    count = len(digest.unchecked_files)
    which = "all of these" if count == len(digest.files) > 1 else "the first" + (f" {count}" if count > 1 else "")
    warning = f"\nNo build or test command is recorded after the last edit to {which}." if count else ""
    budget -= byte_size(warning)
    paths = [one_line(path, 200) for path in digest.files]
    if byte_size(whole := ", ".join(paths)) <= budget:
        return whole + warning
    shown = []
    for path in paths:
        budget -= byte_size(path) + 2
        if budget < byte_size(" and 10,000 more"):
            break
        shown.append(path)
    return f"{', '.join(shown)} and {len(paths) - len(shown):,} more{warning}".lstrip()


def _commands_text(runs: Sequence[DigestCommand], budget: int) -> str:
    lines = []
    for run in runs:
        folder = f" (in {one_line(run.folder, 60)})" if run.folder else ""
        output = " | ".join(one_line(line, 100 if run.outcome == "ok" else 200) for line in run.key_lines)
        lines.append(f"{_OUTCOMES[run.outcome]}: $ {one_line(run.command, 200)}{folder}" + (output and f"\n  {output}"))
    weights = [1 + (run.outcome == "failed") + (run is runs[-1]) for run in runs]
    return _fit_lines(lines, weights, budget, clip)


def _condense(text: str) -> str:
    """Fold long code blocks and drop blank lines."""
    return escape_history("\n".join(line.rstrip() for line in fold_code(text).split("\n") if line.strip()))


def _fit_lines(lines: Sequence[str], weights: Sequence[float], budget: int, cut: Callable[[str, int], str]) -> str:
    """Divide the budget among the lines by weight, and cut each line to its share."""
    shares = allocate([byte_size(escape_history(line)) for line in lines], weights, budget - len(lines) + 1)
    return "\n".join(map(cut, lines, shares))

"""A conversation's digest in a few kilobytes. Every section has its share, so none crowds another out."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import msgspec

from chronicle.archive.reading import Chat, Entry
from chronicle.handoff.digest import Digest, Run
from chronicle.render.budget import inert, quoted, size
from chronicle.render.clipping import both_ends, clipped, one_line, shares
from chronicle.render.folding import fold_code
from chronicle.render.labels import chat_line, counted, entry_label
from chronicle.render.records import Json, chat_json, entry_json
from chronicle.text.dates import local_minute

DIGEST_BYTES = 4000

_UNLIMITED = 100_000
_LEAST_STEP_BYTES = 50
_ENDINGS = {"answer": "", "request": "\nIts last prompt has no answer.", "tool_call": "\nIt stopped in mid-work."}
# What Claude Code wraps a summary in was meant for the agent of that time.
_SUMMARY_WRAPPING = re.compile(
    r"\AThis session is being continued from[^\n]*?(?:\n|below:|conversation\.(?= ))"
    r"|^(?:If you need specific details from before compaction|(?:Please c|C)ontinue the conversation from where).*",
    re.MULTILINE,
)
_OUTCOMES = {"ok": "ok", "failed": "FAILED", "unknown": "outcome not recorded"}


class _Section(NamedTuple):
    heading: str
    weight: float
    text: Callable[[int], str]  # In at most so many bytes.


def digest_text(digest: Digest, most: int = DIGEST_BYTES, for_person: bool = False) -> str:
    chat = digest.chat
    onward = (
        f"chronicle show {chat.id} --all"
        if for_person
        else f'get_chat_logs(chat_id="{chat.id}", query=… or start_msg=N)'
    )
    header, footer = _header(chat) + _ENDINGS[digest.ends_with], f"Files may have changed since. For more: {onward}"
    sections = [(each, need) for each in _sections(digest) if (need := size(each.text(_UNLIMITED)))]
    room = most - size(f"{header}\n{quoted('')}\n{footer}") - sum(size(each.heading) + 3 for each, _ in sections)
    given = shares([need for _, need in sections], [each.weight for each, _ in sections], room)
    body = "\n\n".join(f"{each.heading}\n{each.text(share)}" for (each, _), share in zip(sections, given, strict=True))
    return f"{header}\n{quoted(body)}\n{footer}"


def _header(chat: Chat) -> str:
    details = [
        counted(chat.message_count, "message"),
        f"last at {local_minute(chat.ended)}" if chat.ended else "",
        chat.folder.path and f"in {one_line(chat.folder.path, 150)}",
        chat.branch and f"on branch {one_line(chat.branch, 60)}",
    ]
    return f"{one_line(chat_line(chat), 250)}\n{', '.join(filter(None, details))}"


def _sections(digest: Digest) -> list[_Section]:
    summary = digest.summary
    return [
        _Section("Goal:", 3, partial(_messages, [digest.goal] if digest.goal else [])),
        _Section(
            f"Summary at the last compaction, after message {summary.turn if summary else 0}:",
            4,
            partial(both_ends, _compact(_SUMMARY_WRAPPING.sub("", summary.text)) if summary else ""),
        ),
        _Section("Later requests:", 1.5, partial(_messages, digest.requests)),
        _Section(f"Plan, as of message {digest.plan_turn}:", 3, partial(_plan, digest.plan)),
        _Section("Files edited, latest first:", 2, partial(_files, digest)),
        _Section("Last commands:", 3, partial(_commands, digest.commands)),
        _Section("Final turns:", 5, partial(_messages, digest.final_turns)),
    ]


def _compact(text: str) -> str:
    return inert("\n".join(line.rstrip() for line in fold_code(text).split("\n") if line.strip()))


def _fitted(lines: Sequence[str], weights: Sequence[float], most: int, cut: Callable[[str, int], str]) -> str:
    given = shares([size(inert(line)) for line in lines], weights, most - len(lines) + 1)
    return "\n".join(map(cut, lines, given))


def _messages(entries: Sequence[Entry], most: int) -> str:
    lines = [f"{entry_label(entry)} {_compact(entry.text)}" for entry in entries]
    weights = [3 if entry is entries[-1] else 2 if entry.role == "user" else 1 for entry in entries]
    return _fitted(lines, weights, most, both_ends)


def _plan(steps: Sequence[str], most: int) -> str:
    """Where it is too long, what is done gives way to what is not."""
    if size(whole := inert("\n".join(steps))) <= most:
        return whole
    open_steps = [step for step in steps if not step.startswith("[x]")]
    shown = open_steps[: max(1, most // _LEAST_STEP_BYTES - 1)]
    left_out = {"done": len(steps) - len(open_steps), "more": len(open_steps) - len(shown)}
    counts = ", ".join(f"{count} {what}" for what, count in left_out.items() if count)
    lines = [*shown, *([f"(and {counts})"] if counts else [])]
    return _fitted(lines, [1] * len(lines), most, clipped)


def _files(digest: Digest, most: int) -> str:
    count = len(digest.unchecked)
    which = "all of these" if count == len(digest.files) > 1 else "the first" + (f" {count}" if count > 1 else "")
    remark = f"\nNo build or test command is recorded after the last edit to {which}." if count else ""
    names, room = [], most - size(remark)
    paths = [one_line(path, 200) for path in digest.files]
    if size(whole := ", ".join(paths)) <= room:
        return whole + remark
    for path in paths:
        room -= size(path) + 2
        if room < size(" and 10,000 more"):
            break
        names.append(path)
    return f"{', '.join(names)} and {len(paths) - len(names):,} more{remark}".lstrip()


def _commands(runs: Sequence[Run], most: int) -> str:
    lines = []
    for run in runs:
        place = f" (in {one_line(run.folder, 60)})" if run.folder else ""
        said = " | ".join(one_line(line, 100 if run.outcome == "ok" else 200) for line in run.said)
        lines.append(f"{_OUTCOMES[run.outcome]}: $ {one_line(run.command, 200)}{place}" + (said and f"\n  {said}"))
    weights = [1 + (run.outcome == "failed") + (run is runs[-1]) for run in runs]
    return _fitted(lines, weights, most, clipped)


def digest_json(digest: Digest) -> Json:
    return chat_json(digest.chat) | {
        "goal": digest.goal and entry_json(digest.goal),
        "summary": digest.summary and entry_json(digest.summary),
        "requests": [entry_json(entry) for entry in digest.requests],
        "plan": digest.plan,
        "files_edited": digest.files,
        "edited_after_last_command": digest.unchecked,
        "commands": msgspec.to_builtins(digest.commands),
        "final_turns": [entry_json(entry) for entry in digest.final_turns],
        "ends_with": digest.ends_with,
    }

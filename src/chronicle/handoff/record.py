"""The last of what one conversation asked, planned and ran, uncut. Only a digest's JSON gives it."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from chronicle.activity.edits import edited_paths, relative_path
from chronicle.activity.plans import plan
from chronicle.handoff.checks import DigestCommand, describe_command, last_commands
from chronicle.model import NumberedMessage
from chronicle.paths import canonical
from chronicle.progress.work import Exchange, Work

_MAX_FINAL_TURNS = 4
_MAX_REQUESTS = 4
# Narrower than what a title skips: "don't push" has no subject, but the next agent must know it.
_SMALL_TALK = re.compile(
    r"\W*(?:(?:hi|hello|hey|there|thanks|thank you|ok|okay|yes|yeah|sure|please|go on|go ahead|carry on|continue"
    r"|keep going|do it|sounds good|looks good|good morning|/clear|/compact|/exit|/model\b.*)\b\W*)*",
    re.IGNORECASE,
)

Ending = Literal["answer", "request", "tool_call"]


class ConversationRecord(Struct, frozen=True, kw_only=True):
    first_request: NumberedMessage | None
    requests: list[NumberedMessage]  # The last few between the first and the final turns.
    summary: NumberedMessage | None  # Of the last compaction.
    plan: list[str]
    files: list[str]  # From the conversation's folder, the most recently edited first.
    unchecked_files: list[str]  # Those that were edited after the last command.
    commands: list[DigestCommand]
    final_turns: list[NumberedMessage]
    ends_with: Ending


def record_of(work: Work) -> ConversationRecord:
    prompts = [each.prompt for each in work.exchanges if each.prompt]
    requests = [each for each in prompts if not _SMALL_TALK.fullmatch(each.text[:80])]
    first = next(iter(requests or prompts), None)
    final_turns = [each for each in _final_turns(work, requests[1:]) if each is not first]
    calls, edited_at = last_commands(work), _last_edit_positions(work)
    return ConversationRecord(
        first_request=first,
        requests=[each for each in requests[1:] if each not in final_turns][-_MAX_REQUESTS:],
        summary=last_summary(work),
        plan=plan(work.messages).lines,
        files=list(edited_at),
        unchecked_files=[path for path, at in edited_at.items() if calls and at > calls[-1].position],
        commands=[describe_command(work, call) for call in calls],
        final_turns=final_turns,
        ends_with=ending(work.last_exchange),
    )


def last_summary(work: Work) -> NumberedMessage | None:
    return next((each for each in reversed(work.messages) if each.kind == "summary"), None)


def ending(last: Exchange | None) -> Ending:
    if last is None or not any(step.kind != "summary" for step in last.steps):
        return "request"
    return "answer" if last.reply else "tool_call"


def _final_turns(work: Work, requests: Sequence[NumberedMessage]) -> list[NumberedMessage]:
    """The last few messages, always including the last request, however many replies followed it."""
    last = [message for message in work.messages if message.is_dialogue][-_MAX_FINAL_TURNS:]
    return [requests[-1], *last[1:]] if requests and requests[-1] not in last else last


def _last_edit_positions(work: Work) -> dict[str, int]:
    """Unlike in `Work.last_edits`, these paths start at the conversation's folder, as the JSON's always have."""
    folder = canonical(work.conversation.folder.path)
    calls = dict.fromkeys(call.position for call in work.last_edits.values())
    positions = dict[str, int]()
    for call in (each for each in reversed(work.messages) if each.position in calls):
        for path in edited_paths(call, folder):
            positions.setdefault(relative_path(path, folder), call.position)
    return positions

"""Choosing what a written transcript has of a conversation, so that it fits a model's context with room to work."""

import string
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from chronicle.archive.filters import Filters
from chronicle.archive.reading import Archive
from chronicle.model import CONTINUES_KEY, ConversationInfo, Message
from chronicle.sources.kit.written import PastCall

_TOTAL_TOKENS = 100_000  # Half of the smallest context window of Claude Code's and Codex's models.
_DIALOGUE_TOKENS = 85_000
_LONG_MESSAGE_BYTES = 40_000  # Only if the dialogue doesn't fit.
_ARGUMENT_BYTES = 1000
_OUTPUT_BYTES = 2000
_TOKENS_PER_RECORD = 20
_DIGITS_AND_CAPITALS = (string.digits + string.ascii_uppercase).encode()
_MAX_CALLS = 200
_GAP = "\n[… shortened by Chronicle …]\n"


class ShortenedCopy(Struct, frozen=True):
    steps: list[Message | PastCall]
    left_out: int  # How many of the dialogue's first messages.


def copy_of(archive: Archive, conversation: ConversationInfo) -> ShortenedCopy:
    """Take the latest of the dialogue, and fill the room that is left with the latest tool calls."""
    steps = _steps(archive, conversation, set())
    dialogue = {at: step for at, step in enumerate(steps) if isinstance(step, Message)}
    if sum(map(_size, dialogue.values())) > _DIALOGUE_TOKENS:
        dialogue = {at: replace(each, text=_shortened(each.text, _LONG_MESSAGE_BYTES)) for at, each in dialogue.items()}
    kept = _last_that_fit({**dialogue}, _DIALOGUE_TOKENS)
    start = 0
    if len(kept) < len(dialogue):  # Start with a prompt, unless one turn fills it all.
        start = min((at for at in kept if dialogue[at].role == "user"), default=min(kept))
        kept = {at: each for at, each in kept.items() if at >= start}
    left_out = len(dialogue) - len(kept)
    calls = {at: step for at, step in enumerate(steps) if at >= start and isinstance(step, PastCall)}
    kept |= _last_that_fit({**calls}, _TOTAL_TOKENS - sum(map(_size, kept.values())))
    return ShortenedCopy([kept[at] for at in sorted(kept)], left_out)


def _steps(archive: Archive, conversation: ConversationInfo, seen: set[str]) -> list[Message | PastCall]:
    """Its dialogue and latest calls, after those of the conversation that it was continued from."""
    seen.add(conversation.id)
    calls = _latest_calls(archive, conversation)
    own: dict[int, Message | PastCall] = {**calls}
    earlier: list[Message | PastCall] = []
    for message in archive.dialogue(conversation):
        own[message.position] = message
        if message.turn == 1 and message.key.startswith(CONTINUES_KEY):
            earlier = list(_steps_before(archive, message, seen))
            if earlier:
                del own[message.position]
    return earlier + [own[position] for position in sorted(own)]


def _steps_before(archive: Archive, notice: Message, seen: set[str]) -> Iterator[Message | PastCall]:
    for original in archive.conversations(Filters(ids=(notice.key.removeprefix(CONTINUES_KEY),))):
        if original.id not in seen:
            steps = _steps(archive, original, seen)
            yield from (step for step in steps if not (step.time and notice.time) or step.time <= notice.time)


def _latest_calls(archive: Archive, conversation: ConversationInfo) -> dict[int, PastCall]:
    """By position. Masking tool output is slow, so only these calls' results are read."""
    found = archive.messages(conversation, wanted=lambda each: each.kind == "tool_call" and not each.aside)
    calls = {each.position: (each, each.tool) for each in list(found)[-_MAX_CALLS:] if each.tool}
    if not calls:
        return {}
    ids = {tool.call_id for _, tool in calls.values()}
    outputs: dict[int, list[str]] = {position: [] for position in calls}
    latest: dict[str, int] = {}  # Some apps give no ids, or use them again.
    for message in archive.messages(
        conversation,
        calls[min(calls)][0].turn,
        tool_output=True,
        wanted=lambda each: each.tool and each.tool.call_id in ids and not each.aside,
    ):
        call_id = message.tool.call_id if message.tool else ""
        if message.position in calls:
            latest[call_id] = message.position
        elif message.kind == "tool_result" and call_id in latest:
            outputs[latest[call_id]].append(message.text)
    return {
        position: PastCall(
            tool.name,
            _shortened(call.text, _ARGUMENT_BYTES),
            _shortened("\n".join(outputs[position]).strip(), _OUTPUT_BYTES) or "[No output was recorded]",
            tool.had_no_effect,
            call.time,
        )
        for position, (call, tool) in calls.items()
    }


def _last_that_fit(steps: dict[int, Message | PastCall], room: int) -> dict[int, Message | PastCall]:
    kept = {}
    for at, step in reversed(steps.items()):
        room -= _size(step)
        if room < 0:
            break
        kept[at] = step
    return kept


def _size(step: Message | PastCall) -> int:
    if isinstance(step, PastCall):
        return _estimate_tokens(step.tool + step.arguments + step.output) + 2 * _TOKENS_PER_RECORD
    return _estimate_tokens(step.text) + _TOKENS_PER_RECORD


def _estimate_tokens(text: str) -> int:
    """English and code take up to a token for three bytes. Numbers, hashes, Base64 and other scripts take more."""
    data = text.encode()
    dense = len(data) - len(data.translate(None, _DIGITS_AND_CAPITALS))
    beyond_ascii = len(data) - len(text)
    return (len(data) + 2 * dense + beyond_ascii) // 3


def _shortened(text: str, max_bytes: int) -> str:
    data, half = text.encode(), max_bytes // 2
    if len(data) <= max_bytes:
        return text
    return data[:half].decode(errors="ignore") + _GAP + data[-half:].decode(errors="ignore")

"""What Chronicle itself writes into an app's history, and how to tell that from the work that follows.

A written transcript is an opening that the user doesn't see, a shortened *copy* of a conversation, and an *end mark*
that names the conversation. Apps fork and rewrite their files, and keep only the fields that they know, so the mark is
text. An app that has no writer gets only the opening, as its first prompt.
"""

import re
from datetime import UTC, datetime

from msgspec import Struct

from chronicle.model import CONTINUES_KEY, COPY_KEY, EXTRACT_SEPARATOR, Conversation, Message, ToolCall
from chronicle.sources.kit.dialogue import NOTICE
from chronicle.sources.kit.fields import UUID
from chronicle.sources.kit.segments import IndivisibleError, Segment

# The archive has a call's arguments only as text. Under the real tool's name, they would teach the model a wrong form.
PAST_TOOL = "earlier_tool_call"
OPENING_START = "[Chronicle] This continues conversation "
END_MARK_START = "[Chronicle] The turns above were copied from conversation "

_OPENING_END = "[End of Chronicle's digest]"
_OPENING = re.compile(rf"{re.escape(OPENING_START)}(\w{{12}}).*{re.escape(_OPENING_END)}\s*(.*)", re.DOTALL)
_END_MARK = re.compile(rf"{re.escape(END_MARK_START)}(\w{{12}}) at (\S+Z)\.")
_RANDOM_KEY = re.compile(rf"[A-Za-z0-9]{{20}}|{UUID.pattern}")
_END_KEY = "~end of copy"
_ONLY_A_COPY = "[Restored by Chronicle. Of what came before that, the file has only the dialogue, or its end.]"


class PastCall(Struct, frozen=True):
    """A tool call with its result, since an API rejects either one alone."""

    tool: str
    arguments: str
    output: str
    has_failed: bool
    time: float | None


class TranscriptDraft(Struct, frozen=True, kw_only=True):
    """What an app's writer turns into records."""

    session_id: str
    original: str  # The id of the conversation that it copies.
    folder: str
    branch: str
    title: str
    time: float  # When it is written.
    opening: str
    steps: list[Message | PastCall]

    @property
    def end_mark(self) -> str:
        return f"{END_MARK_START}{self.original} at {self.timestamp()}."

    def timestamp(self, step: Message | PastCall | None = None) -> str:
        moment = datetime.fromtimestamp((step and step.time) or self.time, UTC)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def opening_text(original: str, explanation: str, digest: str) -> str:
    return f"{OPENING_START}{original}. {explanation}\n\n{digest}\n{_OPENING_END}"


def without_opening(prompt: Message) -> list[Message]:
    """Replace an opening by a notice, since the user didn't write it. What they typed after it stays."""
    match = _OPENING.match(prompt.text)
    if not match or prompt.role != "user":
        return [prompt]
    notice, prompt.text = _notice(match[1], prompt.time), match[2]
    return [notice, prompt] if prompt.text else [notice]


def end_mark(text: str, time: float | None) -> list[Message]:
    """Return the message by which `separate_copy` finds the end of a copy, if the text is such a mark."""
    return [Message("assistant", text, time, _END_KEY)] if _END_MARK.fullmatch(text) else []


def separate_copy(conversation: Conversation, segment: Segment) -> None:
    """Set apart the copy that a written transcript starts with.

    In another conversation than the original, a notice replaces it. In the original, its dialogue stays under keys of
    its own, for an archive that has nothing better: see `archive/restored.py`.
    """
    messages = conversation.messages
    end = next((at for at, message in enumerate(messages) if message.key == _END_KEY), None)
    if end is None:
        return
    if not segment.is_whole:
        raise IndivisibleError
    copy, mark, later = messages[:end], messages[end], messages[end + 1 :]
    original, written_at = _END_MARK.findall(mark.text)[0]
    for message in later:
        # A key that is derived or counted may be that of an original message too.
        origin, separator, extract = (message.key or message.derive_key()).partition(EXTRACT_SEPARATOR)
        if message.aside != "subagent" and not _RANDOM_KEY.search(origin):
            message.key = f"{origin}@{written_at}{separator}{extract}"
    # A subagent's run is placed where it started, even if it was resumed later.
    resumed = [each for each in copy if each.aside == "subagent" and (each.time or 0) > (mark.time or 0)]
    if original == conversation.id:
        kept = [each for each in copy if each.kind == "text" and each.aside != "subagent"]
        for number, message in enumerate(kept):
            message.key = f"{COPY_KEY}{number}@{written_at}"
        kept.insert(0, Message("tool", _ONLY_A_COPY, mark.time, COPY_KEY, "tool_result", tool=ToolCall(NOTICE)))
    else:
        kept = [_notice(original, mark.time)]
    conversation.messages = [*kept, *resumed, *later]


def _notice(original: str, time: float | None) -> Message:
    """It is dialogue, so that the conversation is listed in its thread from the start."""
    return Message("assistant", f"Continues conversation {original}", time, f"{CONTINUES_KEY}{original}")

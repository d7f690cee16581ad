"""Quoting one message of a digest in a number of bytes, without cutting a sentence."""

import re

from msgspec.structs import replace

from chronicle.handoff.quoting import Quotation
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.render.text import escape_history, fold_code, one_line
from chronicle.text.encoding import byte_size
from chronicle.text.excerpts import GAP, opening, sentences
from chronicle.text.outline import outline

_CLOSING_BYTES = 400
_CLOSING_LINES = 6
_MIN_CLIPPED_BYTES = 40
_MAX_SENTENCE_BYTES = 1200
_MAX_ABOUT_CHARS = 350
_OFFERS = re.compile(r"\W*(?:would you like|(?:do you )?want me|should I|shall I)\b", re.IGNORECASE)


class Quoter:
    def __init__(self, conversation: ConversationInfo) -> None:
        self._conversation = conversation  # Its messages are labelled without an id.

    def quote(self, quotation: Quotation | None, limit: int, budget: int) -> str:
        """Keep to the limit unless little of the text then fits, and to the budget in any case."""
        if quotation is None:
            return ""
        label = self.speaker(quotation)
        room = budget - byte_size(label)
        for size in (limit, limit * 3 // 2, 2 * limit, 3 * limit, room):
            shown = _excerpt(quotation, min(size, room))
            if byte_size(shown) >= limit // 3 or size >= room:
                break
        if not shown and room >= _MIN_CLIPPED_BYTES and not _excerpt(quotation, _MAX_SENTENCE_BYTES):
            shown = one_line(quotation.text, min(limit, room))  # It has no sentences, as a pasted log hasn't.
        return label + shown if shown else ""

    def quote_with_closing(self, reply: Quotation, budget: int) -> str:
        """If a reply must be shortened, it keeps the question that it ends with, and that question's options."""
        whole = self.quote(reply, budget, budget)
        end = closing(reply.text) if GAP in whole else ""
        if all(line in whole for line in end.split("\n")):
            return whole
        start = replace(reply, text=reply.text.rpartition(end.partition("\n")[0])[0])
        shorter = self.quote(start, budget, budget - byte_size(end) - 1)
        return f"{shorter}\n{end}" if shorter else whole

    def speaker(self, quotation: Quotation) -> str:
        message = quotation.message
        speakers = {"text": "U" if message.role == "user" else "A", "summary": "Summary"}
        speaker = speakers.get(message.kind, "Agreed" if quotation.is_plan else "Plan")
        about = f" ({escape_history(quotation.about)})" if 0 < len(quotation.about) < _MAX_ABOUT_CHARS else ""
        return f"{self.label(quotation.conversation, message)} {speaker}{about}: "

    def label(self, conversation: ConversationInfo, message: NumberedMessage) -> str:
        is_own = conversation.id == self._conversation.id
        return f"[{message.number}]" if is_own else f"[{conversation.id} {message.number}]"


def _excerpt(quotation: Quotation, max_bytes: int) -> str:
    """The agent's writing has a structure to go by. A prompt says what it wants first."""
    text = "\n".join(filter(None, map(str.rstrip, escape_history(quotation.text).split("\n"))))
    if byte_size(text) <= max_bytes:
        return text
    is_outlined = quotation.message.role != "user" and quotation.message.kind != "summary" and not quotation.is_plan
    return (outline if is_outlined else opening)(fold_code(text), max_bytes)


def closing(reply: str) -> str:
    """The end of a reply, if that is prose. A conclusion or a question comes there."""
    lines = [line.strip() for line in escape_history(fold_code(reply)).split("\n") if line.strip()]
    # A question may be followed by its options or a last comment.
    asked = [at for at, line in enumerate(lines) if line.rstrip("*").endswith(("?", "？")) or _OFFERS.match(line)]
    for at in asked[-_CLOSING_LINES:]:
        if at >= len(lines) - _CLOSING_LINES and byte_size(rest := "\n".join(lines[at:])) <= _CLOSING_BYTES:
            return rest
    line = lines[-1] if lines else ""
    if not (line.lstrip("*")[:1].isalpha() and line.rstrip("*").endswith((".", "?", "!", "。", "？"))):
        return ""
    return next((each for each in (line, sentences(line)[-1]) if byte_size(each) <= _CLOSING_BYTES), "")

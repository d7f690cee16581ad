"""One conversation as text: a range of its messages, its best messages for a query, its outline, or all as Markdown."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from msgspec import Struct

from chronicle.model import AnnotationChange, ConversationInfo, NumberedMessage, ThreadNeighbours
from chronicle.render.text import (
    DEFAULT_BYTES,
    HISTORY_CLOSE,
    byte_size,
    conversation_line,
    escape_history,
    fold_code,
    message_label,
    paginate,
    pluralize,
    quote_history,
    thread_lines,
)
from chronicle.text.dates import iso, local_minute
from chronicle.text.encoding import strip_control_chars
from chronicle.text.splitter import shorten, split_into_parts
from chronicle.text.titles import derive_title

Match = tuple[NumberedMessage, int]
"""A message that matches a query, and the offset of its best sentence."""

_MARGIN_BYTES = 900  # For the header, frame and footer.
_QUERY_BYTES = 4200
_MAX_MATCHES = 8
_LONG_MATCHES = 2  # This many of the best are shown at full length, and the others cut to _SHORT_MATCH_CHARS.
_SHORT_MATCH_CHARS = 500
_NEIGHBOUR_CHARS = 300
_SUMMARY_CHARS = 300
_CHANGE_CHARS = 200
_READ_WHOLE = "To read a whole message: {}start_msg=N, end_msg=N, summarize_code=false, max_msg_len=0."
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>&]|(?<!\w)_|_(?!\w)")
_FENCE = re.compile(r"^ {0,3}(`{3,}(?!.*`)|~{3,})(.*)", re.MULTILINE)


class MessageStyle(Struct, frozen=True):
    fold_code: bool = True
    max_chars: int = 1000  # 0 is no limit.


def range_text(
    conversation: ConversationInfo,
    neighbours: ThreadNeighbours,
    messages: Iterable[NumberedMessage],
    style: MessageStyle,
    available: range,
    max_bytes: int,
    page: int,
    paging: bool,
) -> str:
    """With `paging`, spread all of the messages over pages. Without, show the whole turns that fit.

    `available` is the turns of the whole conversation, or of the part that is being read.
    """
    turns: dict[int, list[tuple[str, bool]]] = {}  # Each turn's lines, and whether each was shortened.
    heading = [conversation_line(conversation), *thread_lines(neighbours)]
    budget = max_bytes - _MARGIN_BYTES - byte_size("\n".join(heading[1:]))
    for message in messages:
        text = _styled_text(message, style)
        line, turn = _line(message, text), max(message.turn, 1)
        turns.setdefault(turn, []).append((line, text != message.text))
        budget -= byte_size(line) + 1
        if budget < 0 and not paging and len(turns) > 1:
            del turns[turn]
            break
    if not turns:
        return "No message in this range passes the filters."
    first, last = min(turns), max(turns)
    lines = [line for turn in turns.values() for line in turn]
    body = paginate("\n".join([*heading, *(line for line, _ in lines)]), page, max_bytes - 250)
    reply = [f"Messages {first}-{last} of {conversation.message_count}", body]
    if any(shortened for _, shortened in lines):
        # In a part, start_msg counts from the part's start, but the numbers shown are the whole conversation's.
        reply.append(_READ_WHOLE.format(f'chat_id="{conversation.id}", ' if available.start > 1 else ""))
    if last < available[-1] and body.endswith(HISTORY_CLOSE):
        reply.append(f"Continue with start_msg={last + 2 - available.start}.")
    return "\n".join(reply)


def query_text(
    conversation: ConversationInfo,
    messages: Sequence[NumberedMessage],
    matches: Sequence[Match],
    style: MessageStyle,
    max_bytes: int | None,
) -> str:
    """The best messages, each cut around its best sentence, and then as many of their neighbours as fit.

    With no `max_bytes`, the reply is short, and so are the lower matches and the neighbours.
    """
    if not matches:
        return f"None of the {conversation.message_count} messages of {conversation.id} matches. Read from start_msg=1."
    top = matches[:_MAX_MATCHES]
    short_chars = style.max_chars if max_bytes else min(style.max_chars, _SHORT_MATCH_CHARS)
    excerpts = [
        (message, _excerpt_around(message.text, offset, style.max_chars if rank < _LONG_MATCHES else short_chars))
        for rank, (message, offset) in enumerate(top)
    ]
    brief = MessageStyle(style.fold_code, style.max_chars if max_bytes else _NEIGHBOUR_CHARS)
    neighbours = [[(each, _styled_text(each, brief)) for each in _neighbours(messages, message)] for message, _ in top]
    by_priority = [
        *excerpts[:_LONG_MATCHES],
        *neighbours[0][:1],
        *excerpts[_LONG_MATCHES:],
        *(each for rank in (0, 1) for pair in neighbours for each in pair[rank : rank + 1]),
    ]
    chosen: dict[int, tuple[str, bool]] = {}  # By position: the line, and whether it was shortened.
    max_bytes = max_bytes or _QUERY_BYTES
    budget = max_bytes - _MARGIN_BYTES
    excerpt_at = {message.position: text for message, text in excerpts}
    for message, text in by_priority:
        text = excerpt_at.get(message.position, text)
        line = _line(message, text)
        if message.position not in chosen and (byte_size(line) < budget or not chosen):
            chosen[message.position] = line, text != message.text
            budget -= byte_size(line) + 1
    body = "\n".join(chosen[position][0] for position in sorted(chosen))
    if budget < 0:  # The best message alone is too long.
        message, offset = top[0]
        body = _line(message, _excerpt_around(message.text, offset, max_bytes // 5))
    numbers = ", ".join(str(message.number) for message, _ in matches[:12])
    reply = [
        f"Best of {conversation.message_count} messages, best first: {numbers}",
        quote_history(f"{conversation_line(conversation)}\n{body}"),
    ]
    if budget < 0 or any(shortened for _, shortened in chosen.values()):
        reply.append(_READ_WHOLE.format(""))
    return "\n".join(reply)


def with_neighbours(messages: Sequence[NumberedMessage], matches: Sequence[Match]) -> list[NumberedMessage]:
    """The best matches and the dialogue messages on either side of them, in order."""
    chosen = {
        message.position: message
        for match, _ in matches[:_MAX_MATCHES]
        for message in (match, *_neighbours(messages, match))
    }
    return [chosen[position] for position in sorted(chosen)]


def summary_text(
    conversation: ConversationInfo, neighbours: ThreadNeighbours, dialogue: Sequence[NumberedMessage], page: int = 1
) -> str:
    """The first prompt, the last reply and a line for each part."""
    prompts = [message for message in dialogue if message.role == "user"]
    replies = [message for message in dialogue if message.role == "assistant"]
    lines = [conversation_line(conversation, 200), *thread_lines(neighbours)]
    lines += [f"Summary: {conversation.summary}"] if conversation.summary else []
    lines += [f"First asked [{each.turn}]: {shorten(each.text, _SUMMARY_CHARS)}" for each in prompts[:1]]
    lines += [f"Last answer [{each.turn}]: {shorten(fold_code(each.text), _SUMMARY_CHARS)}" for each in replies[-1:]]
    parts = split_into_parts(dialogue)
    for number, part in enumerate(parts if len(parts) > 1 else [], start=1):
        first, last = dialogue[part[0]], dialogue[part[-1]]
        span = f"{first.turn}-{last.turn}, {local_minute(first.time)}"
        title = derive_title(dialogue[part.start : part.stop], 80)
        lines.append(f"{conversation.id}__part_{number} ({span}): {title}")
    header = f"{pluralize(conversation.message_count, 'message')} in {pluralize(len(parts), 'part')}\n"
    return header + paginate("\n".join(lines), page, DEFAULT_BYTES - byte_size(header))


def annotations_text(conversation: ConversationInfo, changes: Iterable[AnnotationChange]) -> str:
    annotations = conversation.annotations
    lines = [conversation_line(conversation), f"Tags: {', '.join(annotations.tags) or 'none'}"]
    lines += [f"Type: {annotations.type}"] if annotations.type else []
    return "\n".join([*lines, *map(_change_line, changes)])


def conversation_markdown(conversation: ConversationInfo, dialogue: Iterable[NumberedMessage]) -> str:
    details = {
        "Date": iso(conversation.started),
        "Source": conversation.source,
        "Project": conversation.folder.name,
        "Branch": conversation.branch,
        "Tags": ", ".join(conversation.annotations.tags),
    }
    blocks = [
        f"# {_escape_markdown(conversation.title)}",
        f"<!-- chronicle {conversation.id} -->",  # Lets a prune find this file.
        f"<!-- origin {conversation.source} {quote(conversation.external_id)} -->",  # Lets an import keep the id.
        "  \n".join(f"{name}: {_escape_markdown(value)}" for name, value in details.items() if value),
    ]
    for message in dialogue:
        blocks += [f"## {message.role.title()}", _close_code_fence(strip_control_chars(message.text))]
    return "\n\n".join(blocks) + "\n"


def _styled_text(message: NumberedMessage, style: MessageStyle) -> str:
    text = fold_code(message.text) if style.fold_code and message.kind == "text" else message.text
    return _excerpt(text, style.max_chars)


def _line(message: NumberedMessage, text: str) -> str:
    return escape_history(f"{message_label(message)} {text}")


def _excerpt(text: str, length: int, start: int = 0) -> str:
    """`length` characters from `start`, with counts of what is left out. A length of 0 is no limit."""
    if not length or len(text) <= length:
        return text
    start = min(start, len(text) - length)
    before = f"[{start:,} characters before] …" if start else ""
    rest = len(text) - start - length
    return before + text[start : start + length] + (f"… [{rest:,} more characters]" if rest else "")


def _excerpt_around(text: str, offset: int, length: int) -> str:
    """Code is not folded here, since it may be what matched."""
    return _excerpt(text, length, offset - length // 4 if offset > length // 2 else 0)


def _neighbours(messages: Sequence[NumberedMessage], message: NumberedMessage) -> list[NumberedMessage]:
    """The dialogue on either side, the more useful first: the reply to a prompt, or the prompt before a reply."""
    before = [each for each in messages if each.is_dialogue and each.position < message.position][-1:]
    after = [each for each in messages if each.is_dialogue and each.position > message.position][:1]
    return after + before if message.role == "user" else before + after


def _change_line(change: AnnotationChange) -> str:
    before, after = (
        f'"{shorten(value, _CHANGE_CHARS)}"' if value else "none" for value in (change.before, change.after)
    )
    note = f" ({shorten(change.note, _CHANGE_CHARS)})" if change.note else ""
    return f"{local_minute(change.time)}  {change.field}: {before} -> {after}{note}"


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(strip_control_chars(text).split()))


def _close_code_fence(text: str) -> str:
    """A code block that one message leaves open would swallow all of the later messages."""
    opened = ""
    for fence, rest in _FENCE.findall(text):
        if not opened:
            opened = fence
        elif fence.startswith(opened) and not rest.strip():
            opened = ""
    return f"{text}\n{opened}" if opened else text

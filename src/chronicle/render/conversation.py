"""One conversation as an agent reads it: a range, the best messages for a query, or its outline."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from msgspec import Struct

from chronicle.archive.reading import Archive
from chronicle.model import AnnotationChange, ConversationInfo, NumberedMessage
from chronicle.render.json import Json, info_json
from chronicle.render.text import (
    DEFAULT_BYTES,
    HISTORY_CLOSE,
    byte_size,
    conversation_line,
    cut,
    escape_history,
    fold_code,
    message_label,
    paginate,
    pluralize,
    quote_history,
)
from chronicle.text.dates import iso, local_minute
from chronicle.text.encoding import strip_control_chars
from chronicle.text.splitter import shorten, split_into_parts

_MARGIN_BYTES = 900  # For the header, frame and footer.
_QUERY_BYTES = 4200
_BEST_MESSAGES = 8
_LONG_MATCHES = 2
_LOWER_MATCH_CHARS = 500
_NEIGHBOUR_CHARS = 300
_SUMMARY_CHARS = 300


class Style(Struct, frozen=True):
    fold_code: bool = True
    message_chars: int = 1000  # 0 is no limit.


def _shown(message: NumberedMessage, style: Style) -> str:
    text = fold_code(message.text) if style.fold_code and message.kind == "text" else message.text
    return cut(text, style.message_chars)


def _line(message: NumberedMessage, text: str) -> str:
    return escape_history(f"{message_label(message)} {text}")


def _whole_hint(shortened: bool) -> list[str]:
    return ["For a message whole: start_msg=N, end_msg=N, summarize_code=false, max_msg_len=0."] if shortened else []


def range_text(
    conversation: ConversationInfo,
    messages: Iterable[NumberedMessage],
    style: Style,
    available: range,
    most: int,
    page: int,
    paging: bool,
) -> str:
    """With `paging`, all the entries are given over pages. Without, as many whole turns as fit, then where to go on.

    `available` is the turns of the whole conversation, or of the part that is being read.
    """
    turns: dict[int, list[tuple[str, bool]]] = {}
    room = most - _MARGIN_BYTES
    for message in messages:
        text = _shown(message, style)
        line, turn = _line(message, text), max(message.turn, 1)
        turns.setdefault(turn, []).append((line, text != message.text))
        room -= byte_size(line) + 1
        if room < 0 and not paging and len(turns) > 1:
            del turns[turn]
            break
    if not turns:
        return "No message in this range passes the filters."
    first, last = min(turns), max(turns)
    lines = [each for turn in turns.values() for each in turn]
    header = f"Messages {first}-{last} of {conversation.message_count}"
    body = paginate("\n".join([conversation_line(conversation), *(line for line, _ in lines)]), page, most - 250)
    onward = (
        [f"Go on with start_msg={last + 2 - available.start}."]
        if last < available[-1] and body.endswith(HISTORY_CLOSE)
        else []
    )
    hint = _whole_hint(any(shortened for _, shortened in lines))
    # In a part, start_msg counts from the part's start, but the numbers shown are the conversation's.
    hint = [line.replace(": ", f': chat_id="{conversation.id}", ') for line in hint] if available.start > 1 else hint
    return "\n".join([header, body, *hint, *onward])


def with_neighbours(
    messages: Sequence[NumberedMessage], best: Sequence[tuple[NumberedMessage, int]]
) -> list[NumberedMessage]:
    chosen = {
        each.position: each
        for message, _ in best[:_BEST_MESSAGES]
        for each in (message, *_neighbours(messages, message))
    }
    return [chosen[position] for position in sorted(chosen)]


def _neighbours(messages: Sequence[NumberedMessage], message: NumberedMessage) -> list[NumberedMessage]:
    """The answer to a prompt comes first, and the prompt of an answer."""
    before = [each for each in messages if each.is_dialogue and each.position < message.position][-1:]
    after = [each for each in messages if each.is_dialogue and each.position > message.position][:1]
    return after + before if message.role == "user" else before + after


def query_text(
    conversation: ConversationInfo,
    messages: Sequence[NumberedMessage],
    best: Sequence[tuple[NumberedMessage, int]],
    style: Style,
    most: int | None,
) -> str:
    """The best messages, each around its best sentence, then their neighbours while there is room."""
    if not best:
        return f"None of the {conversation.message_count} messages of {conversation.id} matches. Read from start_msg=1."
    top = best[:_BEST_MESSAGES]
    lower_chars = style.message_chars if most else min(style.message_chars, _LOWER_MATCH_CHARS)
    matches = [
        (message, _stretch(message.text, start, style.message_chars if rank < _LONG_MATCHES else lower_chars))
        for rank, (message, start) in enumerate(top)
    ]
    brief = Style(style.fold_code, style.message_chars if most else _NEIGHBOUR_CHARS)
    around = [[(each, _shown(each, brief)) for each in _neighbours(messages, message)] for message, _ in top]
    wanted = [
        *matches[:_LONG_MATCHES],
        *around[0][:1],
        *matches[_LONG_MATCHES:],
        *(each for rank in (0, 1) for near in around for each in near[rank : rank + 1]),
    ]
    chosen: dict[int, tuple[str, bool]] = {}
    room = (most or _QUERY_BYTES) - _MARGIN_BYTES
    texts = {message.position: text for message, text in matches}
    for message, text in wanted:
        text = texts.get(message.position, text)
        line = _line(message, text)
        if message.position not in chosen and (byte_size(line) < room or not chosen):
            chosen[message.position], room = (line, text != message.text), room - byte_size(line) - 1
    numbers = ", ".join(str(message.number) for message, _ in best[:12])
    header = f"Best of {conversation.message_count} messages, best first: {numbers}"
    body = "\n".join(chosen[position][0] for position in sorted(chosen))
    if room < 0:  # The best message alone is too long.
        message, start = top[0]
        body = _line(message, _stretch(message.text, start, (most or _QUERY_BYTES) // 5))
    return "\n".join(
        [
            header,
            quote_history(f"{conversation_line(conversation)}\n{body}"),
            *_whole_hint(room < 0 or any(short for _, short in chosen.values())),
        ]
    )


def _stretch(text: str, sentence: int, length: int) -> str:
    """Code is left unfolded here, since it may be what matched."""
    return cut(text, length, sentence - length // 4 if sentence > length // 2 else 0)


def metadata_json(archive: Archive, conversation: ConversationInfo) -> Json:
    names = [name for name in archive.names(conversation) if ".json" in name]
    touched = archive.touched(conversation)
    return info_json(conversation) | {
        "title": shorten(conversation.title, 500),
        "repository": conversation.folder.remote or conversation.folder.main or None,
        "parts": len(split_into_parts(archive.dialogue(conversation))),
        "files_changed": [path[-120:] for path, changed in touched.items() if changed][:30],
        "changes": [
            {"time": iso(each.time), "field": each.field, "note": shorten(each.note, 200)}
            | {"before": shorten(each.before, 200), "after": shorten(each.after, 200)}
            for each in conversation.annotations.changes[-5:]
        ],
        # These five are what 1.6.2 gave.
        "file_name": names[0] if names else conversation.id,
        "file_size_bytes": conversation.size,
        "last_modified": iso(conversation.ended or conversation.stored_at),
        "saved_at": iso(conversation.ended if conversation.source == "saved" else conversation.stored_at),
        "client": conversation.label or conversation.source,
    }


def summary_text(conversation: ConversationInfo, dialogue: Sequence[NumberedMessage], page: int = 1) -> str:
    asked = [message for message in dialogue if message.role == "user"][:1]
    answered = [message for message in dialogue if message.role == "assistant"][-1:]
    lines = [
        conversation_line(conversation, 200),
        *([f"Summary: {conversation.summary}"] if conversation.summary else []),
    ]
    lines += [f"First asked [{message.turn}]: {shorten(message.text, _SUMMARY_CHARS)}" for message in asked]
    lines += [
        f"Last answer [{message.turn}]: {shorten(fold_code(message.text), _SUMMARY_CHARS)}" for message in answered
    ]
    outline = split_into_parts(dialogue)
    for number, part in enumerate(outline if len(outline) > 1 else [], start=1):
        first, last = dialogue[part[0]], dialogue[part[-1]]
        span = f"{first.turn}-{last.turn}, {local_minute(first.time)}"
        lines.append(f"{conversation.id}__part_{number} ({span}): {shorten(first.text, 80)}")
    header = f"{pluralize(conversation.message_count, 'message')} in {pluralize(len(outline), 'part')}\n"
    return header + paginate("\n".join(lines), page, DEFAULT_BYTES - byte_size(header))


_MARKUP = re.compile(r"[\\`*\[\]<>&]|(?<!\w)_|_(?!\w)")
_FENCE = re.compile(r"^ {0,3}(`{3,}(?!.*`)|~{3,})(.*)", re.MULTILINE)


def conversation_markdown(conversation: ConversationInfo, dialogue: Iterable[NumberedMessage]) -> str:
    facts = {
        "Date": iso(conversation.started),
        "Source": conversation.source,
        "Project": conversation.folder.name,
        "Branch": conversation.branch,
        "Tags": ", ".join(conversation.annotations.tags),
    }
    blocks = [
        f"# {_literal(conversation.title)}",
        f"<!-- chronicle {conversation.id} -->",  # How a prune knows this file.
        f"<!-- origin {conversation.source} {quote(conversation.external_id)} -->",  # How an import knows the conversation.
        "  \n".join(f"{name}: {_literal(value)}" for name, value in facts.items() if value),
    ]
    for message in dialogue:
        blocks += [f"## {message.role.title()}", _closed(strip_control_chars(message.text))]
    return "\n\n".join(blocks) + "\n"


def _literal(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(strip_control_chars(text).split()))


def _closed(text: str) -> str:
    """Code that a message leaves open would swallow all that follow."""
    opened = ""
    for mark, rest in _FENCE.findall(text):
        if not opened:
            opened = mark
        elif mark.startswith(opened) and not rest.strip():
            opened = ""
    return f"{text}\n{opened}" if opened else text


_VALUE_CHARS = 200


def annotations_text(conversation: ConversationInfo, changes: Iterable[AnnotationChange]) -> str:
    own = conversation.annotations
    lines = [
        conversation_line(conversation),
        f"Tags: {', '.join(own.tags) or 'none'}",
        *([f"Type: {own.type}"] if own.type else []),
    ]
    return "\n".join([*lines, *map(_change_line, changes)])


def annotations_json(conversation: ConversationInfo) -> Json:
    changes = [
        {"time": iso(each.time), "field": each.field, "before": each.before, "after": each.after, "note": each.note}
        for each in conversation.annotations.changes
    ]
    return info_json(conversation) | {"changes": changes}


def _change_line(change: AnnotationChange) -> str:
    before, after = (
        f'"{shorten(value, _VALUE_CHARS)}"' if value else "none" for value in (change.before, change.after)
    )
    note = f" ({shorten(change.note, _VALUE_CHARS)})" if change.note else ""
    return f"{local_minute(change.time)}  {change.field}: {before} -> {after}{note}"

"""One conversation as an agent reads it: a range, the best messages for a query, or its outline."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from msgspec import Struct

from chronicle.archive.reading import Archive
from chronicle.model import Change, Chat, Entry
from chronicle.render.json import Json, chat_json
from chronicle.render.text import (
    CLOSING,
    DEFAULT_BYTES,
    chat_line,
    counted,
    cut,
    entry_label,
    fold_code,
    inert,
    paged,
    quoted,
    size,
)
from chronicle.text.dates import iso, local_minute
from chronicle.text.encoding import printable
from chronicle.text.splitter import parts, shorten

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


def _shown(entry: Entry, style: Style) -> str:
    text = fold_code(entry.text) if style.fold_code and entry.kind == "text" else entry.text
    return cut(text, style.message_chars)


def _line(entry: Entry, text: str) -> str:
    return inert(f"{entry_label(entry)} {text}")


def _whole_hint(shortened: bool) -> list[str]:
    return ["For a message whole: start_msg=N, end_msg=N, summarize_code=false, max_msg_len=0."] if shortened else []


def range_text(
    chat: Chat, entries: Iterable[Entry], style: Style, available: range, most: int, page: int, paging: bool
) -> str:
    """With `paging`, all the entries are given over pages. Without, as many whole turns as fit, then where to go on.

    `available` is the turns of the whole conversation, or of the part that is being read.
    """
    turns: dict[int, list[tuple[str, bool]]] = {}
    room = most - _MARGIN_BYTES
    for entry in entries:
        text = _shown(entry, style)
        line, turn = _line(entry, text), max(entry.turn, 1)
        turns.setdefault(turn, []).append((line, text != entry.text))
        room -= size(line) + 1
        if room < 0 and not paging and len(turns) > 1:
            del turns[turn]
            break
    if not turns:
        return "No message in this range passes the filters."
    first, last = min(turns), max(turns)
    lines = [each for turn in turns.values() for each in turn]
    header = f"Messages {first}-{last} of {chat.message_count}"
    body = paged("\n".join([chat_line(chat), *(line for line, _ in lines)]), page, most - 250)
    onward = (
        [f"Go on with start_msg={last + 2 - available.start}."]
        if last < available[-1] and body.endswith(CLOSING)
        else []
    )
    hint = _whole_hint(any(shortened for _, shortened in lines))
    # In a part, start_msg counts from the part's start, but the numbers shown are the conversation's.
    hint = [line.replace(": ", f': chat_id="{chat.id}", ') for line in hint] if available.start > 1 else hint
    return "\n".join([header, body, *hint, *onward])


def with_neighbours(entries: Sequence[Entry], best: Sequence[tuple[Entry, int]]) -> list[Entry]:
    chosen = {
        each.position: each for entry, _ in best[:_BEST_MESSAGES] for each in (entry, *_neighbours(entries, entry))
    }
    return [chosen[position] for position in sorted(chosen)]


def _neighbours(entries: Sequence[Entry], entry: Entry) -> list[Entry]:
    """The answer to a prompt comes first, and the prompt of an answer."""
    before = [each for each in entries if each.is_dialogue and each.position < entry.position][-1:]
    after = [each for each in entries if each.is_dialogue and each.position > entry.position][:1]
    return after + before if entry.role == "user" else before + after


def query_text(
    chat: Chat, entries: Sequence[Entry], best: Sequence[tuple[Entry, int]], style: Style, most: int | None
) -> str:
    """The best messages, each around its best sentence, then their neighbours while there is room."""
    if not best:
        return f"None of the {chat.message_count} messages of {chat.id} matches. Read from start_msg=1."
    top = best[:_BEST_MESSAGES]
    lower_chars = style.message_chars if most else min(style.message_chars, _LOWER_MATCH_CHARS)
    matches = [
        (entry, _stretch(entry.text, start, style.message_chars if rank < _LONG_MATCHES else lower_chars))
        for rank, (entry, start) in enumerate(top)
    ]
    brief = Style(style.fold_code, style.message_chars if most else _NEIGHBOUR_CHARS)
    around = [[(each, _shown(each, brief)) for each in _neighbours(entries, entry)] for entry, _ in top]
    wanted = [
        *matches[:_LONG_MATCHES],
        *around[0][:1],
        *matches[_LONG_MATCHES:],
        *(each for rank in (0, 1) for near in around for each in near[rank : rank + 1]),
    ]
    chosen: dict[int, tuple[str, bool]] = {}
    room = (most or _QUERY_BYTES) - _MARGIN_BYTES
    texts = {entry.position: text for entry, text in matches}
    for entry, text in wanted:
        text = texts.get(entry.position, text)
        line = _line(entry, text)
        if entry.position not in chosen and (size(line) < room or not chosen):
            chosen[entry.position], room = (line, text != entry.text), room - size(line) - 1
    numbers = ", ".join(str(entry.number) for entry, _ in best[:12])
    header = f"Best of {chat.message_count} messages, best first: {numbers}"
    body = "\n".join(chosen[position][0] for position in sorted(chosen))
    if room < 0:  # The best message alone is too long.
        entry, start = top[0]
        body = _line(entry, _stretch(entry.text, start, (most or _QUERY_BYTES) // 5))
    return "\n".join(
        [
            header,
            quoted(f"{chat_line(chat)}\n{body}"),
            *_whole_hint(room < 0 or any(short for _, short in chosen.values())),
        ]
    )


def _stretch(text: str, sentence: int, length: int) -> str:
    """Code is left unfolded here, since it may be what matched."""
    return cut(text, length, sentence - length // 4 if sentence > length // 2 else 0)


def metadata_json(archive: Archive, chat: Chat) -> Json:
    names = [name for name in archive.names(chat) if ".json" in name]
    touched = archive.touched(chat)
    return chat_json(chat) | {
        "title": shorten(chat.title, 500),
        "repository": chat.folder.remote or chat.folder.main or None,
        "parts": len(parts(archive.dialogue(chat))),
        "files_changed": [path[-120:] for path, changed in touched.items() if changed][:30],
        "changes": [
            {"time": iso(each.time), "field": each.field, "note": shorten(each.note, 200)}
            | {"before": shorten(each.before, 200), "after": shorten(each.after, 200)}
            for each in chat.annotations.changes[-5:]
        ],
        # These five are what 1.6.2 gave.
        "file_name": names[0] if names else chat.id,
        "file_size_bytes": chat.size,
        "last_modified": iso(chat.ended or chat.stored_at),
        "saved_at": iso(chat.ended if chat.source == "saved" else chat.stored_at),
        "client": chat.label or chat.source,
    }


def summary_text(chat: Chat, dialogue: Sequence[Entry], page: int = 1) -> str:
    asked = [entry for entry in dialogue if entry.role == "user"][:1]
    answered = [entry for entry in dialogue if entry.role == "assistant"][-1:]
    lines = [chat_line(chat, 200), *([f"Summary: {chat.summary}"] if chat.summary else [])]
    lines += [f"First asked [{entry.turn}]: {shorten(entry.text, _SUMMARY_CHARS)}" for entry in asked]
    lines += [f"Last answer [{entry.turn}]: {shorten(fold_code(entry.text), _SUMMARY_CHARS)}" for entry in answered]
    outline = parts(dialogue)
    for number, part in enumerate(outline if len(outline) > 1 else [], start=1):
        first, last = dialogue[part[0]], dialogue[part[-1]]
        span = f"{first.turn}-{last.turn}, {local_minute(first.time)}"
        lines.append(f"{chat.id}__part_{number} ({span}): {shorten(first.text, 80)}")
    header = f"{counted(chat.message_count, 'message')} in {counted(len(outline), 'part')}\n"
    return header + paged("\n".join(lines), page, DEFAULT_BYTES - size(header))


_MARKUP = re.compile(r"[\\`*\[\]<>&]|(?<!\w)_|_(?!\w)")
_FENCE = re.compile(r"^ {0,3}(`{3,}(?!.*`)|~{3,})(.*)", re.MULTILINE)


def conversation_markdown(chat: Chat, dialogue: Iterable[Entry]) -> str:
    facts = {
        "Date": iso(chat.started),
        "Source": chat.source,
        "Project": chat.folder.name,
        "Branch": chat.branch,
        "Tags": ", ".join(chat.annotations.tags),
    }
    blocks = [
        f"# {_literal(chat.title)}",
        f"<!-- chronicle {chat.id} -->",  # How a prune knows this file.
        f"<!-- origin {chat.source} {quote(chat.external_id)} -->",  # How an import knows the conversation.
        "  \n".join(f"{name}: {_literal(value)}" for name, value in facts.items() if value),
    ]
    for entry in dialogue:
        blocks += [f"## {entry.role.title()}", _closed(printable(entry.text))]
    return "\n\n".join(blocks) + "\n"


def _literal(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split()))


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


def annotations_text(chat: Chat, changes: Iterable[Change]) -> str:
    own = chat.annotations
    lines = [chat_line(chat), f"Tags: {', '.join(own.tags) or 'none'}", *([f"Type: {own.type}"] if own.type else [])]
    return "\n".join([*lines, *map(_change_line, changes)])


def annotations_json(chat: Chat) -> Json:
    changes = [
        {"time": iso(each.time), "field": each.field, "before": each.before, "after": each.after, "note": each.note}
        for each in chat.annotations.changes
    ]
    return chat_json(chat) | {"changes": changes}


def _change_line(change: Change) -> str:
    before, after = (
        f'"{shorten(value, _VALUE_CHARS)}"' if value else "none" for value in (change.before, change.after)
    )
    note = f" ({shorten(change.note, _VALUE_CHARS)})" if change.note else ""
    return f"{local_minute(change.time)}  {change.field}: {before} -> {after}{note}"

"""What a tombstone can stand for, short of a whole conversation."""

import hashlib
from bisect import bisect_right
from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from chronicle.model import Annotations, Aside, Conversation, Message
from chronicle.text.encoding import fingerprint, replace_surrogates
from chronicle.text.masking import REDACTED

# The details that can be deleted, each with its tombstone's key.
DETAILS = {name: f"~detail:{name}" for name in ("title", "summary", "branch")}


def content_key(message: Message) -> str:
    """Another store of the same conversation may give this message another key, but not another content."""
    tool = message.tool
    return "~content:" + fingerprint(message.text, *((tool.command, *tool.reads, *tool.writes) if tool else ()))[:12]


def without(conversation: Conversation, keys: Collection[str]) -> Conversation:
    kept = [each for each in conversation.messages if each.key not in keys and content_key(each) not in keys]
    return replace(conversation, messages=kept, **{name: "" for name, key in DETAILS.items() if key in keys})


Record = TypeVar("Record", bound=Struct)


def with_originals(copy: Conversation, other: Conversation) -> Conversation:
    """It stays marked as masked only while a message or detail of it still is."""
    if not copy.masked:
        return copy
    others = {each.key: each for each in other.messages}
    messages = [_message(each, others.get(each.key)) for each in copy.messages]
    mended = _restored(copy, other, "title", "summary", "branch")
    texts = [mended.title, mended.summary, mended.branch, *(each.text for each in messages)]
    texts += [each.tool.command for each in messages if each.tool]
    return replace(mended, messages=messages, masked=any(REDACTED in text for text in texts))


def _message(message: Message, other: Message | None) -> Message:
    if other is None or other == message:
        return message
    mended = _restored(message, other, "text")
    if message.tool and other.tool:
        mended.tool = _restored(message.tool, other.tool, "command", "reads", "writes")
    return mended


def _restored(record: Record, other: Record, *names: str) -> Record:
    return replace(record, **{name: _original(getattr(record, name), getattr(other, name)) for name in names})


def _original(masked: Any, other: Any) -> Any:
    if isinstance(masked, tuple):
        return tuple(map(_original, masked, other)) if len(masked) == len(other) else masked
    return other if _stands_for(masked, other) else masked


def _stands_for(masked: str, text: str) -> bool:
    """Judged by what is left of the text, not by masking it: the other machine may know other kinds of secret."""
    start, *rest = masked.split(REDACTED)
    if not rest or not text.startswith(start) or text.count(REDACTED) > len(rest):
        return False
    *middle, end = (piece.lstrip("\n") for piece in rest)  # A secret of several lines leaves its line ends.
    place = len(start)
    for piece in middle:
        if (place := text.find(piece, place)) < 0:
            return False
        place += len(piece)
    return text.endswith(end, place)


DERIVED = "~"  # Starts a key that no app gave.

_LATEST_TIME = 3e10  # Windows can't print later ones.
_DETAILS = ("title", "folder", "remote", "branch", "model", "label", "summary", "started", "ended", "snapshot_time")


def normalize(conversation: Conversation) -> Conversation:
    """Fit to store: no empty messages, broken characters or impossible times, and a unique key on each message."""
    messages = []
    seen: dict[str, int] = {}
    for message in conversation.messages:
        text = message.text = replace_surrogates(message.text)
        if message.tool is None and (not text or text.isspace()):
            continue
        if message.time is not None and not 0 < message.time < _LATEST_TIME:
            message.time = None
        key = replace_surrogates(message.key) or _derived_key(message)
        repeat = seen[key] = seen.get(key, 0) + 1
        message.key = key if repeat == 1 else f"{key}#{repeat}"
        messages.append(message)
    mended: dict[str, object] = {"messages": messages, "names": tuple(map(replace_surrogates, conversation.names))}
    for name in ("external_id", "host", *_DETAILS):
        value = getattr(conversation, name)
        if isinstance(value, str):
            mended[name] = replace_surrogates(value).replace("\0", "")
        elif value is not None and not 0 < value < _LATEST_TIME:
            mended[name] = None
    return replace(conversation, **mended)


def _derived_key(message: Message) -> str:
    content = f"{message.role} {message.kind} {message.aside == 'subagent'} {message.text}"
    return DERIVED + hashlib.sha256(content.encode()).hexdigest()[:12]


def merged(stored: Conversation, fresh: Conversation, same_origin: bool, reread: bool) -> tuple[Conversation, bool]:
    """The conversation to keep, and whether the fresh reading's file counts as its origin from now on.

    `reread` means that a new version of the reader has read the very file that gave `stored`.
    """
    stored, fresh = with_originals(stored, fresh), with_originals(fresh, stored)
    leads = bool(_main_line(fresh)) and (reread or not _is_behind(stored, fresh, same_origin))
    if not leads:
        # A subagent's work may lie in a file of its own, which comes and grows apart from its parent's.
        messages = _with_subagents([*stored.messages, *_sequel(stored, fresh)], fresh.messages)
    elif not _main_line(stored):
        messages = _with_subagents(fresh.messages, stored.messages)
    elif reread and not fresh.partial:
        messages = _reread(stored, fresh)
    else:
        messages = _rewritten(stored, fresh)
    first, second = (fresh, stored) if leads else (stored, fresh)
    details = {name: getattr(first, name) or getattr(second, name) for name in _DETAILS}
    details["names"] = tuple(sorted({*stored.names, *fresh.names}))
    details["annotations"] = _merged_annotations(stored.annotations, fresh.annotations)
    if first.host and not second.host:
        details |= {"host": "", "folder": second.folder or first.folder}  # This machine has it too.
    is_first_file_here = bool(stored.host and not fresh.host and _main_line(fresh))
    kept = replace(first, messages=messages, masked=stored.masked or fresh.masked, **details)
    return kept, leads or is_first_file_here


def _is_behind(stored: Conversation, fresh: Conversation, same_origin: bool) -> bool:
    old, new = _main_line(stored), _main_line(fresh)
    if not old:
        return False
    if stored.snapshot_time and fresh.snapshot_time and stored.snapshot_time != fresh.snapshot_time:
        return fresh.snapshot_time < stored.snapshot_time
    if stored.host != fresh.host or (fresh.host and not same_origin):
        # Copies from two machines. In a tie this machine's own leads, or else the one that came first.
        return _reach(new) <= _reach(old) if fresh.host else _reach(new) < _reach(old)
    if fresh.masked and not stored.masked and not same_origin and _reach(new) <= _reach(old):
        return True  # An export of it, come back.
    if fresh.rewound or fresh.partial:
        return False
    return _is_cut_short(old, new) or (not same_origin and _fullness(new) < _fullness(old))


def _main_line(conversation: Conversation) -> list[Message]:
    return [each for each in conversation.messages if each.aside is None or each.aside == "branch"]


def _reach(messages: Sequence[Message]) -> tuple[float, ...]:
    """When it ends; and for equal times, or none, how far it has come."""
    return max(each.time or 0 for each in messages), *_fullness(messages), len(messages[-1].text)


def _fullness(messages: Sequence[Message]) -> tuple[int, int]:
    return sum(each.role == "user" and each.kind == "text" for each in messages), len(messages)


def _content(message: Message) -> tuple[str, str, str]:
    return message.role, message.kind, message.text


def _is_same(old: Message, new: Message) -> bool:
    return _content(old) == _content(new) or (old.key == new.key and old.kind != "text")


def _continues(whole: Message, start: Message) -> bool:
    return whole.role == start.role and whole.kind == start.kind and whole.text.startswith(start.text)


def _is_cut_short(old: Sequence[Message], new: Sequence[Message]) -> bool:
    """Whether the new reading is the start of the old one, as that of a half-written file is."""
    for line in (old, [each for each in old if each.aside is None]):
        if len(new) <= len(line):
            last, whole = new[-1], line[len(new) - 1]
            shorter = len(new) < len(line) or len(last.text) < len(whole.text)
            if shorter and (_is_same(whole, last) or _continues(whole, last)) and all(map(_is_same, line, new[:-1])):
                return True
    return False


def _sequel(stored: Conversation, fresh: Conversation) -> list[Message]:
    """A poorer copy may still go on past the end of the fuller one."""
    old, new = _main_line(stored), _main_line(fresh)
    end = max((each.time or 0 for each in old), default=0)
    later = [each for each in new if end and (each.time or 0) > end]
    if not later or (fresh.snapshot_time or 0) < (stored.snapshot_time or 0):
        return []
    known = {mark for each in stored.messages for mark in (each.key, _content(each))}
    return [each for each in later if each.key not in known and _content(each) not in known]


def _reread(stored: Conversation, fresh: Conversation) -> list[Message]:
    """The new reading, with what it can no longer get from the app's files: asides, and output that was trimmed."""
    output = {each.key: each.text for each in stored.messages if each.kind == "tool_result"}
    messages = [
        replace(each, text=output[each.key]) if len(output.get(each.key, "")) > len(each.text) else each
        for each in fresh.messages
    ]
    keys = {each.key for each in messages}
    return _woven(messages, [each for each in stored.messages if each.aside or each.key in keys])


def _rewritten(stored: Conversation, fresh: Conversation) -> list[Message]:
    """The fresh messages, with those that the source no longer has kept among them as asides."""
    if fresh.messages[: len(stored.messages)] == stored.messages:
        return fresh.messages  # The usual case: it only grew.
    current = {each.key: each for each in fresh.messages}
    lost_as: Aside = "branch" if fresh.rewound else "superseded"
    earlier = []
    for old in stored.messages:
        new = current.get(old.key)
        earlier.append(old if new or old.aside or fresh.partial else replace(old, aside=lost_as))
        if new is None or new == old:
            continue
        if new.kind == "tool_result" and len(new.text) < len(old.text):
            current[old.key] = replace(new, text=old.text)  # Apps trim old output, and delete the files that held it.
        elif not new.text.startswith(old.text):
            earlier.append(replace(old, key=f"{_derived_key(old)}'", aside="superseded"))
    return _woven(list(current.values()), earlier)


def _woven(messages: Sequence[Message], earlier: Sequence[Message]) -> list[Message]:
    """Put each earlier message that `messages` lacks after the one that it followed."""
    present, known = {each.key for each in messages}, {each.key for each in earlier}
    arrivals = [each for each in messages if each.key not in known]
    # Another store, or a rewritten file, may hold the same message under another key.
    rekeyed: dict[tuple[str, str, str], list[str]] = {}
    for each in reversed(arrivals):
        rekeyed.setdefault(_content(each), []).append(each.key)
    following: dict[str, list[Message]] = {}
    anchor = ""
    for old in {each.key: each for each in earlier}.values():
        if old.key in present:
            anchor = old.key
        elif rekeyed.get(_content(old)):
            anchor = rekeyed[_content(old)].pop()
        elif old is not earlier[-1] or not any(_continues(each, old) for each in arrivals):
            following.setdefault(anchor, []).append(old)
    return [*following.get("", ()), *(each for new in messages for each in (new, *following.get(new.key, ())))]


def _with_subagents(messages: Sequence[Message], others: Sequence[Message]) -> list[Message]:
    """Add the subagents' messages among `others`, each before the first turn that came after it."""
    arrivals = {each.key: each for each in others if each.aside == "subagent"}
    result = []
    for old in messages:
        new = arrivals.pop(old.key, old)
        result.append(new if new.tool and new.tool.outcome != "unknown" and new.text == old.text else old)
    clock = list(accumulate((each.time or 0 if each.is_dialogue else 0 for each in result), max))
    before: dict[int, list[Message]] = {}
    for each in arrivals.values():
        before.setdefault(bisect_right(clock, each.time) if each.time else len(result), []).append(each)
    woven = [each for place, old in enumerate(result) for each in (*before.get(place, ()), old)]
    return woven + before.get(len(result), [])


def _merged_annotations(stored: Annotations, fresh: Annotations) -> Annotations:
    """The side that was edited last wins, and the record of changes is that of both."""
    if fresh == Annotations():
        return stored
    latest = max((fresh, stored), key=lambda each: each.changes[-1].time if each.changes else 0)
    changes = sorted(dict.fromkeys((*stored.changes, *fresh.changes)), key=lambda change: change.time)
    return replace(latest, changes=tuple(changes))

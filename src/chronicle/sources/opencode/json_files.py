"""OpenCode's first store, with one JSON file for each session, message and part. Also what `opencode export` prints."""

import os
from collections.abc import Container, Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from chronicle.sources.kit.builder import ConversationBuilder, families
from chronicle.sources.kit.discovery import entries, files_in
from chronicle.sources.kit.fields import Record, dig, head, inner, objects, side_file, string
from chronicle.sources.kit.source import ParseResults, SourceItem, file_item
from chronicle.text.dates import parse_timestamp

PART = "json"
_ACTIVE_SESSIONS = 8


def find(storage: Path, skipping: Container[str] = ()) -> Iterator[SourceItem]:
    """One unit for each session with its subagents, whose files are the hints."""
    projects = entries(os.path.join(storage, "session"))
    files = {_stem(path): path for project in projects for path in files_in(project.path, ".json")}
    files = {session: path for session, path in files.items() if session not in skipping}
    active = sorted(files.values(), key=lambda path: file_item(path).modified)[-_ACTIVE_SESSIONS:]
    for path, subagents in _families(files.values()).items():
        yield _unit(storage, path, subagents, active)


def _families(paths: Iterable[str]) -> dict[str, list[str]]:
    files = {_stem(path): path for path in paths}
    return families({path: files.get(string(side_file(path), "parentID"), "") for path in files.values()})


@lru_cache(maxsize=1)
def _families_in(project: SourceItem) -> dict[str, list[str]]:
    return _families(files_in(project.path, ".json"))


def _unit(storage: Path, path: str, subagents: list[str], active: Container[str]) -> SourceItem:
    watched = [*subagents]
    for session in (path, *subagents):
        watched.append(messages := os.path.join(storage, "message", _stem(session)))
        # A folder's time shows new files. Those that are rewritten in place belong to work in progress.
        for message in files_in(messages, ".json") if session in active else ():
            watched += message, *files_in(os.path.join(storage, "part", _stem(message)), ".json")
    whole = file_item(path, watched)
    stamp = f"{len(watched)}:{whole.size}:{whole.modified}"
    return SourceItem(path, stamp, whole.modified, whole.size, PART, hints=tuple(subagents))


def claim(path: Path) -> list[SourceItem] | None:
    storage = next((each for each in path.parents[:3] if _is_storage(each)), None)
    if storage and path.parent.parent != storage / "session":
        return []
    start = head(path).lstrip()
    if not start.startswith("{") or '"ses_' not in start:
        return None
    record = inner(side_file(path))
    if "messages" in record and string(record, "info", "id").startswith("ses_"):
        return [file_item(path, part=PART)]
    if not storage or not string(record, "id").startswith("ses_"):
        return None
    subagents = _families_in(file_item(path.parent)).get(str(path))
    return [] if subagents is None else [_unit(storage, str(path), subagents, [str(path), *subagents])]


def read(unit: SourceItem, source: str) -> ParseResults:
    draft = _session(unit.path, source)
    for path in unit.hints:
        draft.add_subagent(_session(path, source))
    return draft.reading()


def _is_storage(folder: Path) -> bool:
    return all((folder / name).is_dir() for name in ("session", "message", "part"))


def _stem(path: str) -> str:
    return os.path.basename(path).removesuffix(".json")


def _session(path: str, source: str) -> ConversationBuilder:
    from chronicle.sources.opencode.session import fill

    draft = ConversationBuilder(path, source, _stem(path))
    session = _load(path, draft)
    if exported := inner(session, "info"):
        draft.conversation.external_id = string(exported, "id")
        listed = objects(session, "messages")
        return fill(draft, exported, (_exported_message(each) for each in listed))
    storage = Path(path).parents[2]
    messages = []
    for file in files_in(os.path.join(storage, "message", _stem(path)), ".json"):
        parts = [_load(each, draft) for each in files_in(os.path.join(storage, "part", _stem(file)), ".json")]
        messages.append(_load(file, draft) | {"parts": list(filter(None, parts))})
    messages.sort(key=lambda message: parse_timestamp(dig(message, "time", "created")) or 0)
    return fill(draft, session, messages)


def _exported_message(message: Record) -> Record:
    if "info" in message:
        return inner(message, "info") | {"parts": message.get("parts")}
    return message | {"role": message.get("type")}


def _load(path: str, draft: ConversationBuilder) -> Record:
    name = os.path.basename(path)
    try:
        return draft.record(Path(path).read_bytes(), name)
    except OSError as error:
        draft.report(f"{name}: {error.strerror}")
        return {}

"""Which files `agent_transcripts` reads."""

import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from chronicle.archive import projects
from chronicle.archive.database import Database, connect, is_backup
from chronicle.archive.privacy import Hidden, Viewer, hidden_from
from chronicle.archive.reading import Archive, open_archive
from chronicle.archive.write import Origin, load
from chronicle.errors import UnreadableError, UsageError
from chronicle.ingest import discover
from chronicle.ingest.exclusions import is_excluded, require_readable_exclusions
from chronicle.ingest.imports import readings
from chronicle.ingest.pipeline import SAVE, SYNC, Pipeline
from chronicle.model import Conversation, Message, Problem
from chronicle.saved import files
from chronicle.saved.files import Item, is_private, may_see, visible_files
from chronicle.saved.save import is_within, save
from chronicle.settings import Settings
from chronicle.sources import exports, registry
from chronicle.sources.exports.identity import DERIVED
from chronicle.sources.kit.source import ParseResults
from chronicle.sources.saved import config
from chronicle.sources.saved.layout import DEFAULT
from chronicle.text.dates import iso

_SUFFIXES = (".json", ".jsonl", ".md")


def folder_for(settings: Settings, client: str) -> Path:
    configured = config.load(settings.base).transcripts_dirs.get(client, "")
    return _first(client, configured, os.environ.get("TRANSCRIPTS_DIR", ""))


def cursor_folder(settings: Settings) -> Path:
    own = Path.home().glob(".cursor/projects/*/agent-transcripts")
    newest = max(own, key=os.path.getmtime, default="")
    return _first("cursor", config.load(settings.base).cursor_transcripts_dir, str(newest))


def newest_in(folder: Path, client: str) -> list[Path]:
    """The folder's own files, and those that lie alone in a subfolder of their name, as Cursor's do."""
    if not folder.is_dir():
        raise UsageError(
            f"There is no folder {folder}. Give `source_dir`, or set TRANSCRIPTS_DIR. "
            "The history of installed apps needs no import: search_history finds it."
        )
    suffixes = (*_SUFFIXES, ".txt") if client == "cursor" else _SUFFIXES
    paths = [*folder.iterdir(), *(path for path in folder.glob("*/*") if path.stem == path.parent.name)]
    files = [path for path in paths if path.suffix.lower() in suffixes and path.is_file()]
    return sorted(files, key=lambda path: (-path.stat().st_mtime, path))


def _first(client: str, configured: str, otherwise: str) -> Path:
    """1.6.2 wrote its fallback into the settings. That is nobody's choice, so it hides no other folder."""
    fallback = Path.home() / f".{Path(client).name}-transcripts"
    if Path(configured).name == fallback.name and not os.path.isdir(os.path.expanduser(configured)):
        configured = ""
    return Path(os.path.expanduser(configured or otherwise or fallback))


_PRIVATE = "It is private, so an agent can't import it. The user can, with `chronicle import`."


class Arrival(Struct):
    """What one file or payload brought."""

    name: str = ""  # The file name that selects it, where it is one conversation.
    ids: list[str] = []
    messages: int = 0
    changed: bool = False
    problems: list[Problem] = []


def import_content(settings: Settings, viewer: Viewer, payload: Any, title: str, client: str) -> Arrival:
    """Plain dialogue becomes a saved chat. Anything richer goes straight to the archive, under its own ids."""
    try:
        found = list(exports.read_value(payload, "payload"))
    except UnreadableError as error:
        raise UnreadableError(f"`payload`: {error}.") from error
    conversations = [each for each in found if isinstance(each, Conversation)]
    untitled = time.strftime("imported_chat_%H%M%S")
    plain = [each for each in conversations if each.source in ("generic", "markdown")]
    for each in plain:
        each.folder = each.folder or viewer.folder
    if len(conversations) > 1 or not plain or not all(each.is_dialogue for each in plain[0].messages):
        return _bring(settings, viewer, [(Origin(), found)], client, title=title, stem=untitled)
    chat = plain[0]
    name = title or chat.title or untitled
    saved = save(settings, viewer, name, list(map(_item, chat.messages)), client, "imported_at", chat.summary)
    problems = [each for each in found if isinstance(each, Problem)]
    return Arrival(
        saved.path.name, [saved.id] if saved.id else [], saved.message_count, saved.outcome != "kept", problems
    )


def import_path(settings: Settings, viewer: Viewer, path: Path, title: str, client: str) -> Arrival:
    return _bring(settings, viewer, _permitted(settings, viewer, path), client, title=title, stem=path.stem)


def import_transcript(settings: Settings, viewer: Viewer, path: Path, client: str) -> Arrival:
    """As a sync would: a conversation that was deleted stays out."""
    found = _permitted(settings, viewer, path)
    return _bring(settings, viewer, found, client, stem=f"{client}_{path.stem[:40]}", syncing=True)


def is_withheld(settings: Settings, viewer: Viewer, path: Path) -> bool:
    """Whether the path lies among what is private. Read as a plain log, it would lose the marks that hide it."""
    hidden = hidden_from(viewer, settings)
    if hidden == Hidden():
        return False
    real = Path(os.path.realpath(path))
    apps = [registry.source(name) for name in hidden.sources if name in registry.APPS]
    roots = [settings.base, *(folder for app in apps for folder in discover.folders_of(app, settings))]
    in_private_folder = any(hidden.covers(projects.inspect(str(each))) for each in (path, real))
    return in_private_folder or any(real.is_relative_to(os.path.realpath(root)) for root in roots)


def _permitted(settings: Settings, viewer: Viewer, path: Path) -> Iterator[tuple[Origin, ParseResults]]:
    if is_withheld(settings, viewer, path):
        raise UnreadableError(f"{path}: {_PRIVATE}")
    if path.exists() and not path.is_file() and not path.is_dir():
        raise UnreadableError(f"{path}: It is a pipe or a device. Give a file or folder.")
    if is_backup(path) or (path / settings.archive_file.name).is_file():
        # Read as loose files, its chats would come in without the rules that keep some of them private.
        raise UnreadableError(f"{path}: It is a Chronicle backup. Only the person can restore it: `chronicle import`.")
    for origin, reading in readings(path):
        file = Path(origin.path or path)
        if file == path or not is_withheld(settings, viewer, file):
            yield origin, _kept_private(settings, reading, os.path.dirname(os.path.realpath(file)))


def _kept_private(settings: Settings, reading: ParseResults, folder: str) -> ParseResults:
    """An agent that works in a private folder may import from it, and the result must stay private."""
    private = is_private(settings, folder)
    for found in reading:
        if private and isinstance(found, Conversation) and not is_private(settings, found.folder):
            found.folder = folder
        yield found


def _bring(
    settings: Settings,
    viewer: Viewer,
    found: Iterable[tuple[Origin, ParseResults]],
    client: str,
    *,
    title: str = "",
    stem: str = "",
    syncing: bool = False,
) -> Arrival:
    require_readable_exclusions(settings)
    arrival, folder = Arrival(), files.client_folder(settings, client)
    label = files.label_of(settings, folder)
    with (
        connect(settings) as db,
        open_archive(settings, viewer) as archive,
        Pipeline(db, settings, SYNC if syncing else SAVE) as pipeline,
    ):
        for conversation, origin, alone in _flagged(_admitted(archive, found, arrival.problems)):
            # Any other name could be the id of a hidden conversation, which would then pass for its copy.
            conversation.names = tuple(name for name in conversation.names if ".json" in name)
            if label != DEFAULT:
                conversation.label = label
            if alone:
                conversation.title = title or conversation.title
                wanted = files.safe_stem(stem if syncing else conversation.title or stem)
                _continue_copy(archive, conversation, folder / f"{wanted}.json", label)
                arrival.name = _name(db, conversation, folder, label, wanted)
                conversation.names = (*conversation.names, arrival.name)
            pipeline.add(conversation, origin)
            arrival.messages += sum(each.is_dialogue for each in conversation.messages)
    report = pipeline.report
    arrival.ids, arrival.changed = sorted(report.seen), bool(report.added or report.updated)
    if not arrival.messages:
        reasons = [f"{each.path}: {each.reason}" for each in arrival.problems[:3]]
        raise UnreadableError("\n".join(reasons) or "It holds no conversation. Give an export, a transcript or a log.")
    return arrival


def _admitted(
    archive: Archive, found: Iterable[tuple[Origin, ParseResults]], problems: list[Problem]
) -> Iterator[tuple[Conversation, Origin]]:
    for origin, reading in found:
        for each in reading:
            if isinstance(each, Problem):
                problems.append(each)
            elif not may_see(archive, each):
                problems.append(Problem(origin.path or "payload", _PRIVATE))
            elif is_excluded(each, archive.settings):
                problems.append(Problem(origin.path or "payload", "settings.toml excludes it from the archive."))
            else:
                yield each, origin


def _flagged(found: Iterator[tuple[Conversation, Origin]]) -> Iterator[tuple[Conversation, Origin, bool]]:
    """Says of each conversation whether it is the only one, without holding a whole export in memory."""
    first, second = next(found, None), next(found, None)
    yield from ((*each, second is None) for each in (first, second) if each)
    yield from ((*each, False) for each in found)


def _continue_copy(archive: Archive, conversation: Conversation, copy: Path, label: str) -> None:
    """1.6.2 copied each transcript into the client's folder. The transcript is that chat, perhaps grown."""
    if conversation.external_id.startswith(DERIVED):
        for file in visible_files(archive, dict.fromkeys([copy, copy.with_suffix(".json.gz")], label)):
            if file.is_single_chat and is_within(file.messages, conversation.messages):
                known = file.conversations[0]
                conversation.source, conversation.external_id = known.source, known.external_id
                conversation.names = known.names


def _name(db: Database, conversation: Conversation, folder: Path, label: str, stem: str) -> str:
    stored = load(db, conversation.id)
    names = [name for name in (*conversation.names, *(stored.conversation.names if stored else ())) if ".json" in name]
    return names[0] if names else files.free_name(db, folder, label, stem)


def _item(message: Message) -> Item:
    return {"role": message.role, "content": message.text} | ({"timestamp": iso(message.time)} if message.time else {})

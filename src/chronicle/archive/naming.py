"""Finding the conversation that someone means by an id, a title, a file name, `latest` or `current`."""

import os
import re
import time
from collections.abc import Iterator

from chronicle.archive import projects
from chronicle.archive.filters import ALWAYS, EVERYTHING, REAL_CONVERSATION, Condition, Filters, among, condition
from chronicle.archive.reading import Archive
from chronicle.errors import NotFoundError, UsageError
from chronicle.model import RECEIPT_PREFIX, Chat, Entry
from chronicle.sources.registry import APPS
from chronicle.text.dates import local_day
from chronicle.text.splitter import parts, shorten

_MOST_CANDIDATES = 8
_JUST_OPENED_SECONDS = 300
_ANONYMOUS_ASKERS = APPS.keys() - {"claude-code", "codex", "saved"}
_HANDOFF_TOOLS = ("get_chat_logs", "get_handoff_status", "search_history")
_BY_A_PERSON = condition("NOT c.scripted")
_PART = re.compile(r"(.+)__part_(\d{1,9})(?:\.json)?", re.DOTALL)


def resolve(archive: Archive, name: str, filters: Filters = EVERYTHING) -> Chat:
    """The whole conversation, even where the name is that of a part."""
    return resolve_part(archive, name, filters)[0]


def resolve_part(archive: Archive, name: str, filters: Filters = EVERYTHING) -> tuple[Chat, int | None]:
    """The conversation, and N where the name is `ID__part_N`. A chat that is really named so comes first."""
    name = name.strip()
    if not name:
        raise UsageError("The conversation's id is empty. Give an id from a search or list, or `latest`.")
    if chat := _lookup(archive, name, filters):
        return chat, None
    if (part := _PART.fullmatch(name)) and (chat := _lookup(archive, part[1], filters)):
        return chat, int(part[2])
    raise NotFoundError(
        f"No conversation is named {shorten(name, 200)!r}. Use an id from a search or list, a unique start of one, "
        "a title, or `latest`."
    )


def part_of(archive: Archive, chat: Chat, number: int) -> list[Entry]:
    """The dialogue of the conversation's Nth part."""
    dialogue = archive.dialogue(chat)
    outline = parts(dialogue)
    if not 1 <= number <= len(outline):
        raise NotFoundError(f"{chat.id} has no part {number}. Use {chat.id}__part_1 to {chat.id}__part_{len(outline)}.")
    return [dialogue[place] for place in outline[number - 1]]


def asker(archive: Archive) -> Chat | None:
    """The conversation that is asking, where its client says so and it has been archived."""
    session = archive.viewer.session
    return next(iter(archive.chats(also=condition("c.external_id = ?", session))), None) if session else None


def latest(archive: Archive, filters: Filters = EVERYTHING) -> Chat | None:
    """The project's newest conversation but the asker's. One that a person ran, in this worktree, comes first."""
    return next(recent(archive, filters), None)


def recent(archive: Archive, filters: Filters = EVERYTHING, most: int = 1) -> Iterator[Chat]:
    """`latest`, then those that would follow it. A receipt is never among them."""
    others = condition("c.external_id != ?", archive.viewer.session) & REAL_CONVERSATION
    near, far = _scopes(archive, filters)
    ordered = [each for group in (near, far) for each in (*(scope & _BY_A_PERSON for scope in group), *group)]
    met: set[int] = set()
    for scope in ordered:
        for chat in archive.chats(filters, most + 1, also=others & scope):
            if chat.row not in met and len(met) < most and not _may_be_asking(archive, chat):
                met.add(chat.row)
                yield chat


def _scopes(archive: Archive, filters: Filters) -> tuple[list[Condition], list[Condition]]:
    """Where to look, best first: in the project, and failing that."""
    here, folders = archive.here, archive.folders.values()
    worktree = among("c.folder", (each.id for each in folders if each.root == here.root and not each.host))
    if filters.project:
        named = projects.matching(folders, filters.project, archive.viewer.folder)
        path = os.path.abspath(os.path.join(here.path, os.path.expanduser(filters.project)))
        root = projects.inspect(path).root if archive.viewer.folder and os.path.isdir(path) else here.root
        return [among("c.folder", (each.id for each in named if each.root == root and each.main)), ALWAYS], []
    if not archive.viewer.folder:  # A caller of the hub stands in no project.
        return [ALWAYS], []
    project = among("c.folder", (each.id for each in folders if each.project == here.project))
    # Outside any repository, take what lies below; a person who stands nowhere special means any.
    below = [] if here.main else [among("c.folder", (each.id for each in folders if each.is_under(here.root)))]
    anywhere = archive.settings.demo or (archive.viewer.kind == "person" and not here.main)
    return [worktree, project], [*below, *([ALWAYS] if anywhere else [])]


def _may_be_asking(archive: Archive, chat: Chat) -> bool:
    """Most clients don't say who asks. There it is the chat just opened, with one prompt and no work done yet."""
    viewer = archive.viewer
    if viewer.kind != "agent" or viewer.session or chat.source not in _ANONYMOUS_ASKERS:
        return False
    if not 0 <= time.time() - (chat.started or 0) < _JUST_OPENED_SECONDS:
        return False
    entries = list(archive.entries(chat))
    tools = [each.tool.name for each in entries if each.tool]
    prompts = [each for each in entries if each.is_dialogue and each.role == "user"]
    is_waiting = bool(tools) or chat.message_count == 1
    return len(prompts) == 1 and is_waiting and all(name.endswith(_HANDOFF_TOOLS) for name in tools)


def _lookup(archive: Archive, name: str, filters: Filters) -> Chat | None:
    if name.casefold() == "current":
        if chat := asker(archive):
            return chat
        raise NotFoundError(
            "`current` is unknown: this client doesn't say which conversation is asking, or has not yet written it "
            "to disk. Use `latest`, or an id from a search or list."
        )
    if name.casefold() == "latest":
        if chat := latest(archive, filters):
            return chat
        raise NotFoundError(
            f"There is no earlier conversation in {filters.project or archive.viewer.folder}. "
            "Name another project, or use an id from a search or list."
        )
    for meaning in _meanings(name):
        found = archive.chats(filters, _MOST_CANDIDATES + 1, also=meaning)
        if len(found) > 1:
            raise NotFoundError(_ambiguity(name, found))
        if found:
            return found[0]
    return None


def _meanings(name: str) -> Iterator[Condition]:
    stem = re.sub(r"\.json(\.gz)?$", "", name)
    named = "c.row IN (SELECT conversation FROM names WHERE name IN (?, ?, ?, ?))"
    yield condition("c.id = ?", name.lower())
    yield condition("c.external_id = ?", name)
    yield condition("c.external_id = ?", RECEIPT_PREFIX + name)
    # One label's `notes.json` must not hide behind another's, so the unlabelled one comes first.
    yield condition(f"c.label IN ('', 'default') AND {named}", name, stem, f"{stem}.json", f"{stem}.json.gz")
    yield condition(named, name, stem, f"{stem}.json", f"{stem}.json.gz")
    yield condition("c.title = ? COLLATE NOCASE", name)
    yield condition("substr(c.id, 1, ?) = ?", len(name), name.lower())
    if len(name) >= 6:
        yield condition("substr(c.external_id, 1, ?) = ?", len(name), name)


def _ambiguity(name: str, found: list[Chat]) -> str:
    lines = [
        f"  {chat.id}  {local_day(chat.ended)}  {chat.source}  {shorten(chat.title, 60)}"
        for chat in found[:_MOST_CANDIDATES]
    ]
    more = ["  and more"] if len(found) > _MOST_CANDIDATES else []
    return "\n".join([f"{shorten(name, 200)!r} fits several conversations. Use one of these ids:", *lines, *more])

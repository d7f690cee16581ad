"""Finding the conversation that someone means by an id, a title, a file name, `latest` or `current`."""

import os
import re
import time
from collections.abc import Iterator

from chronicle.archive import projects
from chronicle.archive.conditions import ALWAYS, REAL_CONVERSATION, Condition, condition, one_of
from chronicle.archive.filters import NO_FILTERS, Filters
from chronicle.archive.reading import Archive
from chronicle.errors import NotFoundError, UsageError
from chronicle.model import RECEIPT_PREFIX, ConversationInfo, NumberedMessage
from chronicle.sources.registry import APPS
from chronicle.text.dates import local_day
from chronicle.text.splitter import shorten, split_into_parts

_MOST_CANDIDATES = 8
_JUST_OPENED_SECONDS = 300
_ANONYMOUS_ASKERS = APPS.keys() - {"claude-code", "codex", "saved"}
_HANDOFF_TOOLS = ("get_chat_logs", "get_handoff_status", "search_history")
_BY_A_PERSON = condition("NOT c.scripted")
_PART = re.compile(r"(.+)__part_(\d{1,9})(?:\.json)?", re.DOTALL)


def resolve(archive: Archive, name: str, filters: Filters = NO_FILTERS) -> ConversationInfo:
    """The whole conversation, even where the name is that of a part."""
    return resolve_part(archive, name, filters)[0]


def resolve_part(archive: Archive, name: str, filters: Filters = NO_FILTERS) -> tuple[ConversationInfo, int | None]:
    """The conversation, and N where the name is `ID__part_N`. A chat that is really named so comes first."""
    name = name.strip()
    if not name:
        raise UsageError("The conversation's id is empty. Give an id from a search or list, or `latest`.")
    if conversation := _lookup(archive, name, filters):
        return conversation, None
    if (part := _PART.fullmatch(name)) and (conversation := _lookup(archive, part[1], filters)):
        return conversation, int(part[2])
    raise NotFoundError(
        f"No conversation is named {shorten(name, 200)!r}. Use an id from a search or list, a unique start of one, "
        "a title, or `latest`."
    )


def part_dialogue(archive: Archive, conversation: ConversationInfo, number: int) -> list[NumberedMessage]:
    """The dialogue of the conversation's Nth part."""
    dialogue = archive.dialogue(conversation)
    outline = split_into_parts(dialogue)
    if not 1 <= number <= len(outline):
        raise NotFoundError(
            f"{conversation.id} has no part {number}. Use {conversation.id}__part_1 to {conversation.id}__part_{len(outline)}."
        )
    return [dialogue[place] for place in outline[number - 1]]


def current_conversation(archive: Archive) -> ConversationInfo | None:
    """The conversation that is asking, where its client says so and it has been archived."""
    session = archive.viewer.session
    return next(iter(archive.conversations(also=condition("c.external_id = ?", session))), None) if session else None


def current_session(archive: Archive) -> str:
    """The external id of the caller's conversation, allowing for a client that has since started another.

    Claude Code gives its session id once, when it starts the server, and `/clear` then begins a new session. The
    caller has just been prompted, so it is the newest conversation in the same folder that began after the id was
    given and after the named conversation ended.
    """
    viewer = archive.viewer
    named = current_conversation(archive) if viewer.session_given_at is not None else None
    if named is None:
        return viewer.session
    since = max(viewer.session_given_at or 0, named.ended or 0)
    successors = condition(
        "c.source = ? AND c.folder = ? AND c.scripted = ? AND c.ended > ? AND c.started > ?",
        *(named.source, named.folder.id, named.scripted, since, since),
    )
    return (archive.conversations(limit=1, also=successors) or [named])[0].external_id


def latest(archive: Archive, filters: Filters = NO_FILTERS) -> ConversationInfo | None:
    """The project's newest conversation but the asker's. One that a person ran, in this worktree, comes first."""
    return next(recent(archive, filters), None)


def recent(archive: Archive, filters: Filters = NO_FILTERS, most: int = 1) -> Iterator[ConversationInfo]:
    """`latest`, then those that would follow it. A receipt is never among them."""
    others = condition("c.external_id != ?", archive.viewer.session) & REAL_CONVERSATION
    near, far = _scopes(archive, filters)
    ordered = [each for group in (near, far) for each in (*(scope & _BY_A_PERSON for scope in group), *group)]
    met: set[int] = set()
    for scope in ordered:
        for conversation in archive.conversations(filters, most + 1, also=others & scope):
            if conversation.row not in met and len(met) < most and not _may_be_asking(archive, conversation):
                met.add(conversation.row)
                yield conversation


def _scopes(archive: Archive, filters: Filters) -> tuple[list[Condition], list[Condition]]:
    """Where to look, best first: in the project, and failing that."""
    here, folders = archive.here, archive.folders.values()
    worktree = one_of("c.folder", (each.id for each in folders if each.root == here.root and not each.host))
    if filters.project:
        named = projects.matching(folders, filters.project, archive.viewer.folder)
        path = os.path.abspath(os.path.join(here.path, os.path.expanduser(filters.project)))
        root = projects.inspect(path).root if archive.viewer.folder and os.path.isdir(path) else here.root
        return [one_of("c.folder", (each.id for each in named if each.root == root and each.main)), ALWAYS], []
    if not archive.viewer.folder:  # A caller of the hub stands in no project.
        return [ALWAYS], []
    project = one_of("c.folder", (each.id for each in folders if each.project == here.project))
    # Outside any repository, take what lies below; a person who stands nowhere special means any.
    below = [] if here.main else [one_of("c.folder", (each.id for each in folders if each.is_under(here.root)))]
    anywhere = archive.settings.demo or (archive.viewer.kind == "person" and not here.main)
    return [worktree, project], [*below, *([ALWAYS] if anywhere else [])]


def _may_be_asking(archive: Archive, conversation: ConversationInfo) -> bool:
    """Most clients don't say who asks. There it is the chat just opened, with one prompt and no work done yet."""
    viewer = archive.viewer
    if viewer.kind != "agent" or viewer.session or conversation.source not in _ANONYMOUS_ASKERS:
        return False
    if not 0 <= time.time() - (conversation.started or 0) < _JUST_OPENED_SECONDS:
        return False
    messages = list(archive.messages(conversation))
    tools = [each.tool.name for each in messages if each.tool]
    prompts = [each for each in messages if each.is_dialogue and each.role == "user"]
    is_waiting = bool(tools) or conversation.message_count == 1
    return len(prompts) == 1 and is_waiting and all(name.endswith(_HANDOFF_TOOLS) for name in tools)


def _lookup(archive: Archive, name: str, filters: Filters) -> ConversationInfo | None:
    if name.casefold() == "current":
        if conversation := current_conversation(archive):
            return conversation
        raise NotFoundError(
            "`current` is unknown: this client doesn't say which conversation is asking, or has not yet written it "
            "to disk. Use `latest`, or an id from a search or list."
        )
    if name.casefold() == "latest":
        if conversation := latest(archive, filters):
            return conversation
        raise NotFoundError(
            f"There is no earlier conversation in {filters.project or archive.viewer.folder}. "
            "Name another project, or use an id from a search or list."
        )
    for meaning in _meanings(name):
        found = archive.conversations(filters, _MOST_CANDIDATES + 1, also=meaning)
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


def _ambiguity(name: str, found: list[ConversationInfo]) -> str:
    lines = [
        f"  {conversation.id}  {local_day(conversation.ended)}  {conversation.source}  {shorten(conversation.title, 60)}"
        for conversation in found[:_MOST_CANDIDATES]
    ]
    more = ["  and more"] if len(found) > _MOST_CANDIDATES else []
    return "\n".join([f"{shorten(name, 200)!r} fits several conversations. Use one of these ids:", *lines, *more])

"""Chats in the editor's databases: composers in the global one, and the tabs of 2024 in a workspace's."""

import os
import sqlite3
from collections.abc import Iterable, Iterator

from chronicle.model import Aside
from chronicle.sources.cursor import bubbles, workspaces
from chronicle.sources.cursor.editor_index import UNDER
from chronicle.sources.kit.builder import ConversationBuilder, family_of, with_text
from chronicle.sources.kit.fields import Record, objects, string
from chronicle.sources.kit.source import SourceItem
from chronicle.sources.kit.sqlite import read_database, rows_before_damage, tables
from chronicle.sources.kit.tools import ToolCalls
from chronicle.text.dates import parse_timestamp

_TABS = "workbench.panel.aichat.view.aichat.chatdata"
_VALUE = "SELECT CAST(value AS BLOB) FROM cursorDiskKV WHERE key = ?"


def is_ours(database: sqlite3.Connection) -> bool:
    return "cursorDiskKV" in tables(database) or workspaces.item(database, _TABS) is not None


def chat(unit: SourceItem) -> ConversationBuilder:
    """The chat with its subagents. A subagent's change is a change to its parent, so that gives the parent."""
    stamp = unit.hints[0]
    head, subagents = family_of(unit.part, workspaces.parents(unit.path, stamp))

    def family(database: sqlite3.Connection) -> ConversationBuilder:
        draft, composer = _composer(database, unit.path, head)
        if draft.conversation.messages:
            place = workspaces.place_of(database, unit.path, stamp, head, composer)
            draft.conversation.folder, draft.conversation.branch = place
        for each in subagents:
            draft.add_subagent(_composer(database, unit.path, each)[0])
        return draft

    return read_database(unit.path, family)


def workspace_chats(database: sqlite3.Connection, path: str) -> list[ConversationBuilder]:
    store = ConversationBuilder(path, "cursor", _TABS)
    tabs = store.record(workspaces.item(database, _TABS), _TABS)
    if tabs and "tabs" not in tabs:
        store.expect_messages()
    composers = objects(store.record(workspaces.item(database, "composer.composerData"), "composers"), "allComposers")
    drafts = [store]
    for about in (*objects(tabs, "tabs"), *composers):
        draft = ConversationBuilder(path, "cursor", string(about, "tabId") or string(about, "composerId"))
        inline = objects(about, "bubbles") or objects(about, "conversation")
        if inline and draft.conversation.external_id:
            _describe(draft, about)
            _add(draft, _keyed(inline))
            draft.conversation.folder = workspaces.folder_of_workspace(os.path.dirname(path))
            if any(bubble.get("type") not in ("user", 1) for bubble in inline):  # An unused tab has a blank prompt.
                draft.expect_messages()
            drafts.append(draft)
    return drafts


def _composer(database: sqlite3.Connection, path: str, chat: str) -> tuple[ConversationBuilder, Record]:
    draft = ConversationBuilder(path, "cursor", chat)

    def value(key: str) -> object:
        return next((data for (data,) in rows_before_damage(database, _VALUE, (key,), draft.report)), None)

    def stored(keys: Iterable[str]) -> list[tuple[str, Record]]:
        found = ((key, f"bubbleId:{chat}:{key}") for key in keys)
        return [(key, bubble) for key, row in found if (bubble := draft.record(value(row), row, bubbles.DECODER))]

    composer = draft.record(value(f"composerData:{chat}"), f"composerData:{chat}")
    _describe(draft, composer)
    inline = list(_keyed(objects(composer, "conversation")))
    listed = [string(header, "bubbleId") for header in objects(composer, "fullConversationHeadersOnly")]
    query = f"SELECT substr(key, length(?1) + 2) FROM cursorDiskKV WHERE {UNDER} ORDER BY +rowid"
    present = [str(key) for (key,) in rows_before_damage(database, query, (f"bubbleId:{chat}",), draft.report)]

    # A chat from before the list keeps its first bubbles inline.
    known = dict(inline) | dict(stored(listed))
    in_order = [(key, known[key]) for key in dict.fromkeys(listed) if key in known] or inline
    _add(draft, in_order)
    has_list = "fullConversationHeadersOnly" in composer or "conversation" in composer
    if in_order or listed or (present and composer and not has_list):
        draft.expect_messages()

    # Editing a prompt, or going back to one, takes what followed off the list and leaves its rows.
    kept = {*listed, *known}
    if draft.turns and (dropped := stored(key for key in present if key not in kept)):
        _add(draft, sorted(dropped, key=lambda each: parse_timestamp(each[1].get("createdAt")) or 0), "branch")
        draft.conversation.rewound = True
    if any(key not in known for key in listed):
        draft.doubt()
    _date_opening(draft)
    return draft, composer


def _keyed(inline: list[Record]) -> Iterator[tuple[str, Record]]:
    return ((string(each, "bubbleId") or string(each, "id") or str(n), each) for n, each in enumerate(inline))


def _describe(draft: ConversationBuilder, about: Record) -> None:
    conversation = draft.conversation
    conversation.title = string(about, "name") or string(about, "chatTitle")
    conversation.model = string(about, "modelConfig", "modelName")
    conversation.branch = string(about, "createdOnBranch")
    conversation.snapshot_time = conversation.ended = parse_timestamp(
        about.get("lastUpdatedAt") or about.get("lastSendTime")
    )
    conversation.started = parse_timestamp(about.get("createdAt")) or conversation.ended


def _add(draft: ConversationBuilder, keyed: Iterable[tuple[str, Record]], aside: Aside | None = None) -> None:
    traffic = ToolCalls()
    for key, bubble in keyed:
        if not aside:
            draft.conversation.model = bubbles.model_of(bubble) or draft.conversation.model
        for message in with_text(bubbles.messages(bubble, key, traffic)):
            message.aside = aside
            draft.conversation.messages.append(message)


def _date_opening(draft: ConversationBuilder) -> None:
    """A chat that was begun before bubbles had times would otherwise seem to start where it was resumed."""
    dialogue = [each for each in draft.conversation.messages if each.is_dialogue]
    if any(each.time for each in dialogue) and not dialogue[0].time:
        dialogue[0].time = draft.conversation.started

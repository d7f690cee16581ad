"""Insights as JSON. Keys may be added, never changed."""

import time
from collections.abc import Sequence

from chronicle.archive.reading import Archive
from chronicle.errors import UsageError
from chronicle.insights.account import Account, Gist
from chronicle.insights.brief import Brief
from chronicle.insights.compactions import Compaction
from chronicle.insights.comparison import Comparison
from chronicle.insights.decisions import Decision
from chronicle.insights.scope import Selection
from chronicle.insights.todos import Todo
from chronicle.insights.topics import TopicIndex, chats_at
from chronicle.render.budget import DEFAULT_BYTES, size
from chronicle.render.records import Json, chat_json
from chronicle.text.dates import iso
from chronicle.text.jsontext import dumps

_IDS_PER_PAGE = 12


def _said(quote: Gist | Decision | Todo) -> Json:
    return {"text": quote.text, "message": quote.entry.number, "role": quote.entry.role, "time": iso(quote.entry.time)}


def decision_json(decision: Decision) -> Json:
    return {"id": decision.chat.id} | _said(decision)


def todo_json(todo: Todo) -> Json:
    settled = todo.settled_by and {"id": todo.settled_by[0].id, "message": todo.settled_by[1].number}
    return {"id": todo.chat.id} | _said(todo) | {"done": todo.done, "done_in": settled}


def todos_json(todos: Sequence[Todo], selection: Selection) -> Json:
    items = [todo_json(todo) | {"title": todo.chat.title} for todo in todos]
    return {"items": items, "conversations_read": len(selection.chats), "total": selection.total}


def account_json(account: Account) -> Json:
    return chat_json(account.chat) | {
        "asked": account.asked and _said(account.asked),
        "outcomes": [_said(each) for each in account.outcomes],
        "steps_left": account.steps_left,
        "decisions": [decision_json(each) for each in account.decisions],
        "todos": [todo_json(each) for each in account.todos],
        "files": account.files,
    }


def comparison_json(comparison: Comparison) -> Json:
    return {
        "shared": {"subjects": comparison.shared_subjects, "files": comparison.shared_files},
        "conversations": [
            account_json(side.account) | {"only_here": {"subjects": side.subjects, "files": side.files}}
            for side in comparison.sides
        ],
    }


def brief_json(brief: Brief) -> Json:
    return {
        "topics": brief.topics,
        "decisions": [decision_json(each) for each in brief.decisions],
        "open_items": [todo_json(each) for each in brief.open_todos],
        "files": [{"path": path, "ids": [chat.id for chat in chats]} for path, chats in brief.files],
        "conversations": [account_json(each) for each in brief.accounts],
        "total": brief.selection.total,
    }


def compactions_json(found: Sequence[Compaction], total: int) -> Json:
    summaries = [
        chat_json(each.chat) | {"message": each.entry.number, "time": iso(each.entry.time), "text": each.text}
        for each in found
    ]
    return {"compactions": summaries, "total": total}


def topics_json(archive: Archive, index: TopicIndex) -> Json:
    ids = {
        chat.row: chat.id for chat in chats_at(archive, list({row for rows in _groups(index).values() for row in rows}))
    }
    return {
        "topics": [{"name": topic.name, "ids": [ids[row] for row in topic.rows]} for topic in index.topics],
        "untagged": [ids[row] for row in index.untagged],
        "total": index.total,
    }


def knowledge_index_json(archive: Archive, index: TopicIndex, counts_only: bool, page: int) -> Json:
    """In the shape of 1.6.2: a key for each topic. A page holds the next few conversations of every one."""
    groups, built = _groups(index), {"built_at": iso(time.time())}
    read_on = "get_chat_logs(topic=NAME) lists a topic's conversations."
    if counts_only:
        note = f"The conversations that name each topic, of {index.total:,} in all. {read_on}"
        return {name: len(rows) for name, rows in groups.items()} | built | {"note": note}
    pages = max(1, -(-max(map(len, groups.values())) // _IDS_PER_PAGE))
    if page > pages:
        raise UsageError(f"There is no page {page}. Use 1 to {pages}.")
    shown = {name: rows[(page - 1) * _IDS_PER_PAGE :][:_IDS_PER_PAGE] for name, rows in groups.items()}
    chats = chats_at(archive, [row for rows in shown.values() for row in rows])
    ids = {chat.row: chat.id for chat in chats}
    files = {chat.row: name for chat in chats for name in archive.names(chat) if ".json" in name}
    onward = (
        {"note": f"Page {page} of {pages}, newest first; page={page + 1} goes on. {read_on}"} if page < pages else {}
    )

    def naming(names: dict[int, str]) -> Json:
        return {name: [names[row] for row in rows] for name, rows in shown.items()} | built | onward

    # Saved chats go by their file names, as they did, unless only their ids fit.
    return by_file if size(dumps(by_file := naming(ids | files))) <= DEFAULT_BYTES else naming(ids)


def _groups(index: TopicIndex) -> dict[str, list[int]]:
    return {topic.name: topic.rows for topic in index.topics} | {"untagged": index.untagged}

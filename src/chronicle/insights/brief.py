"""A project's story so far, gathered from its conversations."""

from msgspec import Struct

from chronicle.archive.reading import Archive, Chat
from chronicle.insights.account import Account, accounts
from chronicle.insights.decisions import Decision
from chronicle.insights.scope import Selection
from chronicle.insights.todos import Todo
from chronicle.insights.topics import topic_names

_MOST_TOPICS = 8


class Brief(Struct, frozen=True):
    """Everything in it runs from the newest."""

    selection: Selection
    accounts: list[Account]
    topics: list[str]
    decisions: list[Decision]
    open_todos: list[Todo]
    files: list[tuple[str, list[Chat]]]  # Those that the most conversations changed come first.


def gather_brief(archive: Archive, selection: Selection) -> Brief:
    told = accounts(archive, selection.chats)
    files: dict[tuple[str, str], list[Chat]] = {}
    for account in told:
        for path in account.files:
            files.setdefault((account.chat.folder.project, path), []).append(account.chat)
    return Brief(
        selection,
        told,
        topic_names(archive, selection.chats, min(_MOST_TOPICS, 2 + len(told))),
        [decision for account in told for decision in reversed(account.decisions)],
        [todo for account in told for todo in account.open_todos],
        sorted(((path, chats) for (_, path), chats in files.items()), key=lambda each: -len(each[1])),
    )

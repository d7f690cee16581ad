"""Where a conversation's files lie under one of Antigravity's folders. Sign-in files lie there too."""

import os
from collections.abc import Iterator

from chronicle.model import Problem
from chronicle.sources.kit.discovery import entries, files_in
from chronicle.sources.kit.source import SourceItem, file_item
from chronicle.sources.kit.sqlite import store_unit


def database_of(root: str, conversation: str) -> str:
    return os.path.join(root, "conversations", f"{conversation}.db")


def mirrors_of(root: str, conversation: str) -> list[str]:
    """The whole mirror, then the shortened one."""
    logs = os.path.join(root, "brain", conversation, ".system_generated", "logs")
    return [os.path.join(logs, "transcript_full.jsonl"), os.path.join(logs, "transcript.jsonl")]


def stored_in(root: str, suffix: str) -> list[str]:
    return [
        os.path.basename(path).removesuffix(suffix) for path in files_in(os.path.join(root, "conversations"), suffix)
    ]


def find(root: str) -> Iterator[SourceItem | Problem]:
    """One unit for each conversation, with the root as its hint."""
    databases, encrypted = set(stored_in(root, ".db")), set(stored_in(root, ".pb"))
    for conversation in sorted(databases.union(entry.name for entry in entries(os.path.join(root, "brain")))):
        mirrors = [path for path in mirrors_of(root, conversation) if file_item(path).size]
        if conversation in databases:
            files = store_unit(database_of(root, conversation), mirrors)
        elif mirrors:
            files = file_item(mirrors[0], mirrors[1:])
        else:
            continue
        encrypted.discard(conversation)
        yield SourceItem(files.path, files.stamp, files.modified, files.size, conversation, files.related, (root,))
    for conversation in sorted(encrypted):
        path = os.path.join(root, "conversations", f"{conversation}.pb")
        yield Problem(path, "Antigravity encrypted this conversation and left no transcript, so it can't be read")

"""The exchanges in which a conversation changed its project, and which of them lasted."""

import re
from collections.abc import Sequence

from msgspec import Struct

from chronicle.activity.edits import edited_paths, relative_path
from chronicle.activity.git import GitWork
from chronicle.insights.headlines import chore_of
from chronicle.progress.undoing import undoes
from chronicle.progress.work import Exchange

_PLAN_FILE = re.compile(r"(?:^|/)(?:plans/[^/]+|(?:[^/]*[-_])?plan)\.md$", re.IGNORECASE)
_BUILD_FILE = re.compile(r"(?:CMakeLists|requirements[^/]*)\.txt$")
_APP_FILE = re.compile(r"(?:^|/)\.(?:git|[\w-]+/plans)/")  # Git's own files, and an agent's drafts of a plan.


class Change(Struct):
    exchange: Exchange
    edits: list[int]  # The positions of its edits.
    paths: list[str]  # From the worktree's root, once for each edit.
    chore: str  # The kind of routine that it is, if it is one.
    has_commit: bool
    is_undone: bool = False

    @property
    def only_saves_a_plan(self) -> bool:
        return all(map(_PLAN_FILE.search, self.paths))


def find_changes(exchanges: Sequence[Exchange], git: GitWork) -> list[Change]:
    """In order. An exchange that only takes back the one before is not among them."""
    changes: list[Change] = []
    for exchange in exchanges:
        if changes and not changes[-1].is_undone and undoes(exchange, changes[-1].exchange):
            changes[-1].is_undone = True
            if not exchange.edited_files - changes[-1].exchange.edited_files:
                continue
        if edits := _edits(exchange):
            first, last = exchange.steps[0].position, exchange.steps[-1].position
            has_commit = any(first <= each.message.position <= last for each in git.commits)
            paths = [path for each in edits.values() for path in each]
            changes.append(Change(exchange, list(edits), paths, chore_of(exchange), has_commit))
    return changes


def is_prose(path: str) -> bool:
    return path.lower().endswith((".md", ".txt", ".rst")) and not _BUILD_FILE.search(path)


def _edits(exchange: Exchange) -> dict[int, list[str]]:
    """The files that each call changed, by its position. Beside work on the project, others are scratch files."""
    work, edits = exchange.work, dict[int, list[str]]()
    folder = work.conversation.folder
    for step in (each for each in exchange.steps if each.tool and each.tool.writes):
        paths = (relative_path(path, folder.root) for path in edited_paths(step, folder.path))
        if own := [each for each in paths if each in (work.project_files or [each]) and not _APP_FILE.search(each)]:
            edits[step.position] = own
    return edits

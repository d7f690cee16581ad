"""What the archive and the disk remember of a folder: its branches and its files. Each is loaded on first use."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property

from chronicle.archive.database import Database
from chronicle.archive.places import git_files
from chronicle.archive.places.layouts import slug
from chronicle.model import Folder
from chronicle.paths import below, canonical, comparable, lineage

_MAX_CONVERSATIONS = 200  # The files of this many show a repository's shape.


class Evidence:
    """About one machine. Every path is canonical, and stands for that folder with all that is inside it."""

    def __init__(self, db: Database, folders: Iterable[Folder], on_disk: bool) -> None:
        self._db = db
        self._folders = list(folders)
        self.on_disk = on_disk
        self.files = cache(self._load_files)
        self._known_paths = cache(self._load_known_paths)

    def exists(self, folder: str) -> bool:
        return self.on_disk and git_files.is_readable(folder) and os.path.exists(folder)

    def has_conversations(self, folder: str) -> bool:
        """Whether one was started in this very folder."""
        return any(self._conversations[each.id] for each in self._at(folder))

    def remotes(self, folder: str) -> set[str]:
        return {each.remote for each in self._inside.get(comparable(folder), ())} - {""}

    def had_no_remote(self, folder: str) -> bool:
        """Whether Codex, which records the remote with the branch, recorded only a branch in this very folder."""
        return any(not each.remote and each.id in self._described_by_codex for each in self._at(folder))

    def branches(self, folder: str) -> set[str]:
        return self._branches_of(self._inside.get(comparable(folder), ()))

    def own_branches(self, folder: str) -> set[str]:
        """Of the conversations that were started in this very folder."""
        return self._branches_of(self._at(folder))

    def has_branch(self, repository: str, branch: str) -> bool:
        return branch in self.branches(repository) or (self.on_disk and git_files.has_branch(repository, branch))

    def known_depth(self, repository: str, names: list[str]) -> int:
        """How many of a relative path's first names are known to exist in the repository."""
        readable = self.on_disk and git_files.is_readable(repository)
        for depth in range(len(names)):
            path = "/".join([repository, *names[: depth + 1]])
            if not (readable and os.path.lexists(path)) and comparable(path) not in self._known_paths(repository):
                return depth
        return len(names)

    def _at(self, folder: str) -> list[Folder]:
        return [each for each in self._inside.get(comparable(folder), ()) if not below(canonical(each.path), folder)]

    def _branches_of(self, folders: Iterable[Folder]) -> set[str]:
        return {branch for each in folders for _, branch in self._conversations[each.id]} - {"", "HEAD"}

    def _load_files(self, folder: str) -> list[list[str]]:
        """The files in the folder that its conversations used, each as the names of its relative path."""
        inside = self._inside.get(comparable(folder), ())
        rows = sorted(row for each in inside for row, _ in self._conversations[each.id])[-_MAX_CONVERSATIONS:]
        query = "SELECT DISTINCT path FROM touched WHERE conversation IN (SELECT value FROM json_each(?)) ORDER BY 1"
        paths = (below(path, folder) for (path,) in self._db.execute(query, (json.dumps(rows),)))
        return [path.split("/") for path in paths if path]

    def _load_known_paths(self, repository: str) -> set[str]:
        paths = {"/".join([repository, *names]) for names in self.files(repository)}
        paths |= {canonical(each.path) for each in self._inside.get(comparable(repository), ())}
        return {each for path in paths for each in lineage(comparable(path))}

    @cached_property
    def _inside(self) -> dict[str, list[Folder]]:
        inside = defaultdict(list)
        for folder in self._folders:
            for parent in lineage(comparable(canonical(folder.path))):
                inside[parent].append(folder)
        return inside

    @cached_property
    def _described_by_codex(self) -> set[int]:
        query = "SELECT DISTINCT folder FROM conversations WHERE source = 'codex' AND branch != ''"
        return {folder for (folder,) in self._db.execute(query)}

    @cached_property
    def _conversations(self) -> dict[int, list[tuple[int, str]]]:
        """The row and branch of each, by folder id."""
        found = defaultdict(list)
        for folder, row, branch in self._db.execute("SELECT folder, row, branch FROM conversations"):
            found[folder].append((row, branch))
        return found


def length_by_branch(names: list[str], branches: Iterable[str]) -> int:
    """How many of a path's first names spell one of the branches, or 0. Claude Code adds `worktree-` to the name."""
    spellings = {each for branch in map(slug, branches) for each in (branch, branch.removeprefix("worktree-"))}
    return next((length for length in range(len(names), 0, -1) if slug("/".join(names[:length])) in spellings), 0)

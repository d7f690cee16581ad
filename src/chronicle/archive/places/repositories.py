"""Which of one machine's folders are, or were, repositories that a deleted worktree can belong to."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from chronicle.archive.places import git_files
from chronicle.archive.places.evidence import Evidence
from chronicle.archive.places.layouts import Layout, find_layout, is_home, is_named_after, slug
from chronicle.model import Folder
from chronicle.paths import basename, canonical, comparable, is_under, lineage


class Repositories:
    """A repository whose `main` is empty was never described by Git or an app, so its remote is unknown."""

    def __init__(self, certain: Sequence[Folder], uncertain: Sequence[Folder], evidence: Evidence) -> None:
        self._evidence = evidence
        self.found_on_disk: list[Folder] = []  # Those that Git described just now.
        # A repository stays known through its worktrees after it is deleted, or its own conversations are.
        remembered = [Folder(each.main) for each in uncertain if self._remembers_repository(each)]
        recorded = [each for each in map(as_recorded, uncertain) if each.remote or self._was_a_root(each)]
        # The disk has the last word on a folder that is still there. Of the rest, the later ones say more, and win.
        gone = [each for each in (*remembered, *recorded) if not evidence.exists(each.root)]
        self._by_path: dict[str, Folder | None] = {
            comparable(path): folder
            for folder in (*sorted(gone, key=lambda folder: bool(folder.remote)), *certain)
            for path in (folder.root, main_of(folder))
            if path and not is_home(path)
        }
        self._candidates = dict.fromkeys(map(main_of, (*certain, *recorded, *remembered)))

    def at(self, path: str) -> Folder | None:
        key = comparable(path)
        if key not in self._by_path:
            on_disk = self._evidence.on_disk and git_files.is_checkout(path) and not is_home(path)
            found = git_files.find_repository(Path(path)) if on_disk else None
            self._by_path[key] = folder = Folder(path, "", *found) if found else None
            self.found_on_disk += [folder] if folder else []
        return self._by_path[key]

    def layout(self, path: str) -> Layout | None:
        return find_layout(path, lambda owner: bool(self.at(owner)) or self._evidence.has_conversations(owner))

    def named(self, name: str, worktree: Folder) -> list[Folder]:
        """Those with that folder name that the worktree can be of."""
        found = [each for each in self._by_name.get(slug(name), ()) if self.remotes_agree(worktree, each)]
        return [each for each in found if each.remote and worktree.remote] or found

    def named_siblings(self, root: str) -> Iterator[tuple[Folder, str]]:
        """Each one whose path this one starts with, such as `shop` for `shop-fix`, and the rest of the name."""
        parent, name = posixpath.split(root)
        for separator in reversed(list(re.finditer(r"(?<=.)[-_.+@]+(?=.)", name))):
            if repository := self.at(posixpath.join(parent, name[: separator.start()])):
                yield repository, name[separator.end() :]

    def remotes_agree(self, worktree: Folder, repository: Folder) -> bool:
        """Worktrees share their repository's remote. If that is unknown, the folder's name must stand in for it."""
        if not worktree.remote:
            return not (repository.remote and self._evidence.had_no_remote(canonical(worktree.path)))
        if repository.main or self._evidence.had_no_remote(repository.root):
            return worktree.remote == repository.remote
        return is_named_after(repository.root, worktree.remote)

    def _was_a_root(self, folder: Folder) -> bool:
        """Whether it was seen on a branch, which shows that it was in a repository, and no folder around it was."""
        if not self._evidence.own_branches(folder.root):
            return False
        return not any(self._evidence.own_branches(path) for path in [*lineage(folder.root)][1:] if not is_home(path))

    def _remembers_repository(self, folder: Folder) -> bool:
        """Whether an earlier placement is all that is left of a repository."""
        if not folder.main or self._evidence.has_conversations(folder.main):
            return False
        layout = find_layout(canonical(folder.path), lambda _: False)
        if layout and is_under(folder.main, layout.container):
            return False  # It was given a stand-in, for lack of a repository.
        return not folder.remote or is_named_after(folder.main, folder.remote)

    @cached_property
    def _by_name(self) -> dict[str, list[Folder]]:
        found: dict[str, list[Folder]] = {}
        for main in self._candidates:
            layout = self.layout(main)
            if (not layout or layout.kind == "plain") and (repository := self.at(main)):
                found.setdefault(slug(basename(main)), []).append(repository)
        return found


def as_recorded(folder: Folder) -> Folder:
    """The folder without what was inferred about it, which more evidence may overturn."""
    root = canonical(folder.path) if folder.remote else ""
    return replace(folder, worktree=root, main=root)


def main_of(folder: Folder) -> str:
    return folder.main or folder.real or folder.root

"""Placing a worktree that was deleted before Git could be asked: which repository it was of, and where its root was.

A wrong merge is worse than a split, since it decides what is private and what is pruned. A name alone proves nothing.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from chronicle.archive.places import git_files
from chronicle.archive.places.evidence import Evidence, length_by_branch
from chronicle.archive.places.layouts import Layout, find_layout, is_home, slug
from chronicle.model import Folder
from chronicle.paths import basename, below, canonical, comparable, is_under, lineage

Certainty = Literal["certain", "inferred", "assumed"]
"""`certain` is what Git said, and is final. `assumed` is inferred too, but the root may be higher up."""

_DEFAULT_BRANCHES = {"main", "master", "develop", "development", "dev", "trunk"}
_COMMON_FOLDERS = {"src", "lib", "app", "test", "tests", "docs", "scripts", "config", "public", "cmd", "internal"}
_MAX_FILES = 40  # Enough to compare two folders by.


class Placement(NamedTuple):
    folder: Folder
    certainty: Certainty


class WorktreePlacer:
    """Places the folders of one machine."""

    def __init__(self, certain: Sequence[Folder], uncertain: Sequence[Folder], evidence: Evidence) -> None:
        self._certain, self._evidence = certain, evidence
        self._uncertain = [(folder, _as_recorded(folder)) for folder in uncertain]
        self._linked_worktrees = cache(git_files.linked_worktrees)
        self.found_on_disk: list[Folder] = []  # Repositories that have no conversation of their own.
        # A repository stays known through its worktrees after it is deleted, or its own conversations are.
        self._remembered = {
            comparable(each.main): Folder(each.main) for each in uncertain if each.main and not is_home(each.main)
        }
        # Each folder that may be a repository, by its comparable path. The later ones say more, and win.
        recorded = sorted((folder for _, folder in self._uncertain), key=lambda folder: bool(folder.remote))
        self._repositories: dict[str, Folder | None] = {
            comparable(path): folder
            for folder in (*recorded, *certain)
            for path in (folder.root, _main_of(folder))
            if path and not is_home(path)
        }

    def place_all(self) -> list[Placement]:
        placed = [self._by_git(folder, True) or self._refine(folder) for folder in self._certain]
        found = [
            (folder, self._by_git(folder, False) or self._infer(folder, was.main)) for was, folder in self._uncertain
        ]
        roots = {comparable(each.folder.worktree): each for _, each in found if each}
        for folder, placement in found:
            # A conversation that has no evidence of its own belongs with the others in the same worktree.
            around = (roots[path] for path in lineage(comparable(canonical(folder.path))) if path in roots)
            if not placement and not folder.remote and (other := next(around, None)):
                placement = _placed(folder, other.folder.worktree, other.folder.main)
            placed.append(placement or Placement(folder, "inferred"))
        return placed

    def _by_git(self, folder: Folder, is_certain: bool) -> Placement | None:
        """Look for the entry that a repository keeps for each worktree."""
        if not self._evidence.on_disk:
            return None
        path = canonical(folder.path)
        for root in lineage(path):
            if is_certain and is_under(folder.worktree, root):
                break
            real = folder.real.removesuffix(path.removeprefix(root))
            repository = self._listed_worktrees.get(comparable(root)) or self._listed_worktrees.get(comparable(real))
            if not repository and not is_certain:
                named = (each for each, _ in self._named_siblings(root) if each.main)
                repository = next((each for each in named if {root, real} & {*self._linked_worktrees(each.main)}), None)
            if repository and (is_certain or _remotes_agree(folder, repository)):
                remote = repository.remote or ("" if is_certain else folder.remote)
                return Placement(replace(folder, worktree=root, main=repository.main, remote=remote), "certain")
        return None

    def _refine(self, folder: Folder) -> Placement:
        """For a deleted `shop/worktrees/fix`, Git could name only the repository around it."""
        layout = self._layout(canonical(folder.path)) if below(canonical(folder.path), folder.worktree) else None
        if layout and is_under(layout.owner, folder.worktree) and (length := self._length_by_branch(layout)):
            folder = replace(folder, worktree=layout.root(length))
        return Placement(folder, "certain")

    def _infer(self, folder: Folder, earlier_main: str = "") -> Placement | None:
        layout = self._layout(canonical(folder.path))
        if not layout:
            return self._beside(folder)
        if layout.kind == "app":
            return self._in_app_folder(folder, layout)
        if found := self._under_repository_name(folder, layout):
            return found
        if layout.kind == "nested":
            return self._with_root(folder, layout, self._main_around(layout.owner, earlier_main))
        owner = self._repository(layout.owner)
        if owner and _remotes_agree(folder, owner) and self._holds_worktrees(layout, folder, owner):
            return self._with_root(folder, layout, _main_of(owner))
        return self._beside(folder)

    def _holds_worktrees(self, layout: Layout, folder: Folder, owner: Folder) -> bool:
        """Whether `shop.worktrees` or `shop/worktrees` is more than a folder that happens to be called so."""
        if layout.kind == "plain":
            return bool(self._length_by_branch(layout))
        was_checkout = self._evidence.branches(layout.root(1)) or (folder.remote and folder.remote == owner.remote)
        return bool(was_checkout) and not self._evidence.own_branches(layout.container)

    def _main_around(self, owner: str, earlier_main: str) -> str:
        """The main worktree for one that is nested in `owner`, which may be a worktree itself."""
        known = self._repositories.get(comparable(owner))
        if known and known.main and known.main != known.worktree:
            return known.main
        if self._layout(owner) and (outer := self._infer(known or Folder(owner))):
            return outer.folder.main
        return earlier_main or owner

    def _in_app_folder(self, folder: Folder, layout: Layout) -> Placement:
        """The app says that it is a worktree, and names the repository. That is enough if only one has the name."""
        root, shared = layout.root(2), f"{layout.container}/{layout.repository_name}"
        candidates = self._named(layout.repository_name, folder) or [
            each for each in self._certain if below(each.worktree, shared) and _remotes_agree(folder, each)
        ]
        if _count_projects(candidates) > 1:
            branches = self._evidence.branches(root) - _DEFAULT_BRANCHES
            had = [each for each in candidates if any(self._evidence.has_branch(_main_of(each), b) for b in branches)]
            return _placed(folder, root, _main_of(had[0]) if _count_projects(had) == 1 else root)
        return _placed(folder, root, _main_of(candidates[0]) if candidates else root if folder.remote else shared)

    def _under_repository_name(self, folder: Folder, layout: Layout) -> Placement | None:
        """A folder of worktrees that several repositories share: `worktrees/shop/fix`."""
        owner = self._repository(layout.owner)
        if layout.kind == "beside" or len(layout.names) < 2 or (owner and owner.main):
            return None
        inner = Layout("nested", layout.owner, layout.root(1), layout.names[1:])
        if layout.kind == "nested":
            sibling = self._repository(f"{layout.owner}/{layout.names[0]}")
            candidates = [sibling] if sibling and sibling.main and _remotes_agree(folder, sibling) else []
        else:
            candidates = self._named(layout.names[0], folder) if self._length_by_branch(inner) else []
        return self._with_root(folder, inner, _main_of(candidates[0])) if _count_projects(candidates) == 1 else None

    def _beside(self, folder: Folder) -> Placement | None:
        """`shop-fix` is a worktree of `shop` if they have one remote, or if it is named after its branch."""
        for root in lineage(canonical(folder.path)):
            if is_home(root) or (self._evidence.on_disk and git_files.is_checkout(root)):
                break
            for repository, suffix in self._named_siblings(root):
                if folder.remote and repository.remote:
                    if folder.remote == repository.remote:
                        return _placed(folder, root, _main_of(repository))
                elif _remotes_agree(folder, repository) and self._is_named_after_branch(root, suffix, repository):
                    return _placed(folder, root, _main_of(repository))
        return None

    def _is_named_after_branch(self, root: str, suffix: str, repository: Folder) -> bool:
        branches = self._evidence.branches(root)
        if branches & _DEFAULT_BRANCHES:
            return False  # Git checks a branch out in one worktree only, and a project of its own would be on one.
        if length_by_branch([suffix], branches):
            return True
        is_part = any(f"-{slug(suffix)}-" in f"-{slug(branch)}-" for branch in branches)
        return is_part and self._shares_files(root, _main_of(repository))

    def _shares_files(self, root: str, repository: str) -> bool:
        """Whether most of its files are the repository's, or in its folders. Names that any project has don't count."""
        files = [names for names in self._evidence.files(root) if len(names) > 1][:_MAX_FILES]
        needed = (len(names) - (not _COMMON_FOLDERS.issuperset(names[:-1])) for names in files)
        depths = (self._evidence.known_depth(repository, names) for names in files)
        return 2 * sum(depth >= least for depth, least in zip(depths, needed, strict=True)) > len(files)

    def _with_root(self, folder: Folder, layout: Layout, main: str) -> Placement:
        """Decide where the worktree's name ends: `fix/rounding` may be a name, or the folder `rounding` in `fix`."""
        if length := 1 if len(layout.names) == 1 else self._length_by_branch(layout):
            return _placed(folder, layout.root(length), main)
        files = self._evidence.files(layout.root(1))
        best = 0, 1
        for length in range(1, len(layout.names) + 1):
            start = layout.names[1:length]
            inside = [names[length - 1 :] for names in files if names[: length - 1] == start]
            own = [names for names in inside if names[: len(layout.names) - length] == layout.names[length:]]
            paths = [layout.names[length:], *own[:_MAX_FILES]]
            best = max(best, (max(self._evidence.known_depth(main, names) for names in paths), length))
            # A folder that only groups worktrees has no files or conversations, so the root can't be below this one.
            if any(len(names) == 1 for names in inside) or self._evidence.has_conversations(layout.root(length)):
                break
        return _placed(folder, layout.root(best[1]), main, "assumed")

    def _length_by_branch(self, layout: Layout) -> int:
        branches = self._evidence.branches(layout.root(1))
        own = self._evidence.branches(layout.root(len(layout.names)))
        return length_by_branch(layout.names, branches) or length_by_branch(layout.names, map(basename, own))

    def _layout(self, path: str) -> Layout | None:
        return find_layout(path, lambda owner: bool(self._repository(owner)))

    def _repository(self, path: str) -> Folder | None:
        key = comparable(path)
        if key not in self._repositories:
            on_disk = self._evidence.on_disk and git_files.is_checkout(path) and not is_home(path)
            found = git_files.find_repository(Path(path)) if on_disk else None
            self._repositories[key] = folder = Folder(path, "", *found) if found else None
            self.found_on_disk += [folder] if folder else []
        return self._repositories[key] or self._remembered.get(key)

    def _named_siblings(self, root: str) -> Iterator[tuple[Folder, str]]:
        """Each repository whose path this one starts with, such as `shop` for `shop-fix`, and the rest of the name."""
        parent, name = posixpath.split(root)
        for separator in reversed(list(re.finditer(r"(?<=.)[-_.+@]+(?=.)", name))):
            if repository := self._repository(posixpath.join(parent, name[: separator.start()])):
                yield repository, name[separator.end() :]

    def _named(self, name: str, worktree: Folder) -> list[Folder]:
        """The repositories with that folder name that the worktree can be of."""
        found = [each for each in self._by_name.get(slug(name), ()) if _remotes_agree(worktree, each)]
        return [each for each in found if each.remote and worktree.remote] or found

    @cached_property
    def _by_name(self) -> dict[str, list[Folder]]:
        found: dict[str, list[Folder]] = {}
        folders = (*self._certain, *(folder for _, folder in self._uncertain))
        mains = [_main_of(folder) for folder in folders if folder.path and (folder.main or self._was_a_root(folder))]
        for main in dict.fromkeys((*mains, *(folder.path for folder in self._remembered.values()))):
            layout = self._layout(main)
            if (not layout or layout.kind == "plain") and (repository := self._repository(main)):
                found.setdefault(slug(basename(main)), []).append(repository)
        return found

    def _was_a_root(self, folder: Folder) -> bool:
        """Whether a folder that Git never described may have been a repository, and not just a folder in one."""
        parents = (path for path in list(lineage(folder.root))[1:] if self._repositories.get(comparable(path)))
        if any(self._evidence.own_branches(path) for path in parents):
            return False
        exists = self._evidence.on_disk and git_files.is_readable(folder.root) and Path(folder.root).exists()
        return not exists or bool(self._evidence.own_branches(folder.root))

    @cached_property
    def _listed_worktrees(self) -> dict[str, Folder]:
        around = (self._layout(canonical(folder.path)) for _, folder in self._uncertain)
        owners = [owner for layout in around if layout and (owner := self._repository(layout.owner))]
        mains = {each.main: each for each in (*owners, *self._certain) if each.main}
        return {comparable(path): each for main, each in mains.items() for path in self._linked_worktrees(main)}


def _as_recorded(folder: Folder) -> Folder:
    """The folder without what was inferred about it, which more evidence may overturn."""
    root = canonical(folder.path) if folder.remote else ""
    return replace(folder, worktree=root, main=root)


def _placed(folder: Folder, worktree: str, main: str, certainty: Certainty = "inferred") -> Placement:
    return Placement(replace(folder, worktree=worktree, main=main), certainty)


def _main_of(folder: Folder) -> str:
    return folder.main or folder.real or folder.root


def _remotes_agree(worktree: Folder, repository: Folder) -> bool:
    """Worktrees share their repository's remotes. Only a repository that Git never described may have any."""
    return not worktree.remote or not repository.main or worktree.remote == repository.remote


def _count_projects(folders: Sequence[Folder]) -> int:
    return len({folder.remote or comparable(_main_of(folder)) for folder in folders})

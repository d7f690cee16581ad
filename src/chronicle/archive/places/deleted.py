"""Placing a worktree that was deleted before Git could be asked: which repository it was of, and where its root was.

A wrong merge is worse than a split, since it decides what is private and what is pruned. A name alone proves nothing.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Literal, NamedTuple

from msgspec.structs import replace

from chronicle.archive.places import git_files, shapes
from chronicle.archive.places.evidence import Evidence, length_by_branch
from chronicle.archive.places.layouts import Layout, is_home, is_named_after, slug
from chronicle.archive.places.repositories import Repositories, as_recorded, main_of
from chronicle.model import Folder
from chronicle.paths import basename, below, canonical, comparable, is_under, lineage

Certainty = Literal["certain", "inferred", "assumed"]
"""`certain` is what Git said, and is final. `assumed` is inferred too, but the root may be higher up."""

_DEFAULT_BRANCHES = {"main", "master", "develop", "development", "dev", "trunk"}


class Placement(NamedTuple):
    folder: Folder
    certainty: Certainty


_Attempt = tuple[Folder, Placement | None]


class WorktreePlacer:
    """Places the folders of one machine."""

    def __init__(self, certain: Sequence[Folder], uncertain: Sequence[Folder], evidence: Evidence) -> None:
        self._certain, self._evidence = certain, evidence
        self._uncertain = [(folder, as_recorded(folder)) for folder in uncertain]
        self._linked_worktrees = cache(git_files.linked_worktrees)
        self.repositories = Repositories(certain, uncertain, evidence)

    def place_all(self) -> list[Placement]:
        placed = [self._by_git(folder, True) or self._refine(folder) for folder in self._certain]
        found = [
            (folder, self._by_git(folder, False) or self._infer(folder, was.main)) for was, folder in self._uncertain
        ]
        found = self._without_rival_remotes(found)
        roots = {comparable(each.folder.worktree): each for _, each in found if each}
        mains = {comparable(each.folder.main) for each in (*placed, *roots.values())}
        for folder, placement in found:
            placed.append(placement or self._by_neighbours(folder, roots, mains))
        return placed

    def _without_rival_remotes(self, found: list[_Attempt]) -> list[_Attempt]:
        """If worktrees of several remotes claim a repository whose own is unknown, none of them can be believed."""
        remotes = defaultdict(set)
        for folder, placement in found:
            if placement and folder.remote:
                remotes[comparable(placement.folder.main)].add(folder.remote)

        def settled(placement: Placement) -> Placement:
            folder = placement.folder
            if not folder.remote or placement.certainty == "certain" or len(remotes[comparable(folder.main)]) < 2:
                return placement
            repository = self.repositories.at(folder.main)
            is_confirmed = repository and repository.remote == folder.remote
            return placement if is_confirmed else _placed(folder, folder.worktree, folder.worktree, placement.certainty)

        return [(folder, placement and settled(placement)) for folder, placement in found]

    def _by_neighbours(self, folder: Folder, roots: dict[str, Placement], mains: set[str]) -> Placement:
        """Place a folder that has no evidence of its own: in a worktree that others showed, or as their repository."""
        path = canonical(folder.path)
        if not folder.remote:
            if other := next((roots[each] for each in lineage(comparable(path)) if each in roots), None):
                return _placed(folder, other.folder.worktree, other.folder.main)
            if comparable(path) in mains and self.repositories.at(path) and self._evidence.own_branches(path):
                return _placed(folder, path, path)
        return Placement(folder, "inferred")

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
                named = (each for each, _ in self.repositories.named_siblings(root) if each.main)
                repository = next((each for each in named if {root, real} & {*self._linked_worktrees(each.main)}), None)
            if repository and (is_certain or folder.remote in ("", repository.remote)):
                remote = repository.remote or ("" if is_certain else folder.remote)
                return Placement(replace(folder, worktree=root, main=repository.main, remote=remote), "certain")
        return None

    def _refine(self, folder: Folder) -> Placement:
        """For a deleted `shop/worktrees/fix`, Git could name only the repository around it."""
        layout = (
            self.repositories.layout(canonical(folder.path)) if below(canonical(folder.path), folder.worktree) else None
        )
        if layout and is_under(layout.owner, folder.worktree) and (length := self._length_by_branch(layout)):
            folder = replace(folder, worktree=layout.root(length))
        return Placement(folder, "certain")

    def _infer(self, folder: Folder, earlier_main: str = "") -> Placement | None:
        layout = self.repositories.layout(canonical(folder.path))
        if not layout:
            return self._beside(folder)
        if layout.kind == "app":
            return self._in_app_folder(folder, layout)
        if found := self._under_repository_name(folder, layout):
            return found
        if layout.kind == "nested":
            return self._nested(folder, layout, earlier_main)
        owner = self.repositories.at(layout.owner)
        if owner and self.repositories.remotes_agree(folder, owner) and self._holds_worktrees(layout, folder, owner):
            return self._with_root(folder, layout, main_of(owner))
        return self._beside(folder)

    def _holds_worktrees(self, layout: Layout, folder: Folder, owner: Folder) -> bool:
        """Whether `shop.worktrees` or `shop/worktrees` is more than a folder that happens to be called so."""
        if layout.kind == "plain":
            return bool(self._length_by_branch(layout))
        was_checkout = self._evidence.branches(layout.root(1)) or (folder.remote and folder.remote == owner.remote)
        return bool(was_checkout) and not self._evidence.own_branches(layout.container)

    def _nested(self, folder: Folder, layout: Layout, earlier_main: str) -> Placement | None:
        """`shop/.worktrees/fix` is of `shop`, but `code/.worktrees/shop-fix` may be of `code/shop`."""
        if main := self._main_elsewhere(layout, earlier_main):
            return self._with_root(folder, layout, main)
        owner = self.repositories.at(layout.owner)
        if not (owner and owner.main):
            sibling = self._by_sibling(folder, layout.root(1), f"{layout.owner}/{layout.names[0]}")
            if sibling:
                return sibling
        return self._with_root(folder, layout, layout.owner) if self._owns(layout, folder, owner) else None

    def _main_elsewhere(self, layout: Layout, earlier_main: str) -> str:
        """The main worktree, if the folder that holds the worktrees is itself a worktree or a folder in one."""
        owner = self.repositories.at(layout.owner)
        if owner and owner.main and owner.main != owner.worktree:
            return owner.main
        if self.repositories.layout(layout.owner) and (outer := self._infer(owner or Folder(layout.owner))):
            return outer.folder.main
        return "" if is_under(earlier_main, layout.owner) else earlier_main  # Git named it when it was first seen.

    def _owns(self, layout: Layout, folder: Folder, owner: Folder | None) -> bool:
        """Whether the folder around a nested worktree is its repository, and not one that several share."""
        if owner and owner.remote:
            return folder.remote in ("", owner.remote)
        if not owner and self._evidence.exists(layout.owner):
            return False
        if layout.container.lower().endswith("/.claude/worktrees"):  # Claude Code makes this one in the repository.
            return True
        # Unless it is known as a repository, one stranger among its worktrees shows that they are shared.
        is_known = owner and (owner.main or self._evidence.own_branches(layout.owner))
        remotes = {folder.remote} - {""} if is_known else self._evidence.remotes(layout.container)
        return all(is_named_after(layout.owner, remote) for remote in remotes)

    def _in_app_folder(self, folder: Folder, layout: Layout) -> Placement:
        """The app says that it is a worktree, and names the repository. That is enough if only one has the name."""
        root, shared = layout.root(2), f"{layout.container}/{layout.repository_name}"
        candidates = self.repositories.named(layout.repository_name, folder) or [
            each
            for each in self._certain
            if below(each.worktree, shared) and self.repositories.remotes_agree(folder, each)
        ]
        if _count_projects(candidates) > 1:
            branches = self._evidence.branches(root) - _DEFAULT_BRANCHES
            had = [each for each in candidates if any(self._evidence.has_branch(main_of(each), b) for b in branches)]
            return _placed(folder, root, main_of(had[0]) if _count_projects(had) == 1 else root)
        return _placed(folder, root, main_of(candidates[0]) if candidates else root if folder.remote else shared)

    def _under_repository_name(self, folder: Folder, layout: Layout) -> Placement | None:
        """A folder of worktrees that several repositories share: `worktrees/shop/fix`."""
        owner = self.repositories.at(layout.owner)
        if layout.kind == "beside" or len(layout.names) < 2 or (owner and owner.main):
            return None
        inner = Layout("nested", layout.owner, layout.root(1), layout.names[1:])
        if layout.kind == "nested":
            sibling = self.repositories.at(f"{layout.owner}/{layout.names[0]}")
            candidates = (
                [sibling] if sibling and sibling.main and self.repositories.remotes_agree(folder, sibling) else []
            )
        else:
            candidates = self.repositories.named(layout.names[0], folder) if self._length_by_branch(inner) else []
        return self._with_root(folder, inner, main_of(candidates[0])) if _count_projects(candidates) == 1 else None

    def _beside(self, folder: Folder) -> Placement | None:
        """`shop-fix` is a worktree of `shop` if they have one remote, or if it is named after its branch."""
        for root in lineage(canonical(folder.path)):
            if is_home(root) or (self._evidence.on_disk and git_files.is_checkout(root)):
                break
            if placement := self._by_sibling(folder, root, root):
                return placement
        return None

    def _by_sibling(self, folder: Folder, root: str, named_as: str) -> Placement | None:
        """Place the worktree at `root` with a repository whose path `named_as` starts with."""
        for repository, suffix in self.repositories.named_siblings(named_as):
            if not self.repositories.remotes_agree(folder, repository):
                continue
            has_same_remote = folder.remote and repository.remote
            if has_same_remote or self._is_named_after_branch(root, suffix, repository):
                return _placed(folder, root, main_of(repository))
        return None

    def _is_named_after_branch(self, root: str, suffix: str, repository: Folder) -> bool:
        if self._evidence.exists(root):
            return False  # It is no checkout, or Git would have described it.
        branches = self._evidence.branches(root)
        if branches & _DEFAULT_BRANCHES:
            return False  # Git checks a branch out in one worktree only, and a project of its own would be on one.
        if length_by_branch([suffix], branches):
            return True
        is_part = any(f"-{slug(suffix)}-" in f"-{slug(branch)}-" for branch in branches)
        return is_part and shapes.shares_files(self._evidence, root, main_of(repository))

    def _with_root(self, folder: Folder, layout: Layout, main: str) -> Placement:
        """A worktree's name may have slashes. Its branch shows where the name ends, and its files only suggest it."""
        if length := 1 if len(layout.names) == 1 else self._length_by_branch(layout):
            return _placed(folder, layout.root(length), main)
        return _placed(folder, shapes.likeliest_root(self._evidence, layout, main), main, "assumed")

    def _length_by_branch(self, layout: Layout) -> int:
        branches = self._evidence.branches(layout.root(1))
        own = self._evidence.branches(layout.root(len(layout.names)))
        return length_by_branch(layout.names, branches) or length_by_branch(layout.names, map(basename, own))

    @cached_property
    def _listed_worktrees(self) -> dict[str, Folder]:
        around = (self.repositories.layout(canonical(folder.path)) for _, folder in self._uncertain)
        owners = [owner for layout in around if layout and (owner := self.repositories.at(layout.owner))]
        mains = {each.main: each for each in (*owners, *self._certain) if each.main}
        return {comparable(path): each for main, each in mains.items() for path in self._linked_worktrees(main)}


def _placed(folder: Folder, worktree: str, main: str, certainty: Certainty = "inferred") -> Placement:
    return Placement(replace(folder, worktree=worktree, main=main), certainty)


def _count_projects(folders: Sequence[Folder]) -> int:
    return len({folder.remote or comparable(main_of(folder)) for folder in folders})

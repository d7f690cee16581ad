"""What the receipts say together: their chains, which are open, and what blocks a worktree."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from chronicle.archive.deleting import is_deleted
from chronicle.archive.privacy import hidden_from
from chronicle.archive.projects import Folder
from chronicle.archive.reading import Archive
from chronicle.errors import NotFoundError
from chronicle.handoff import store, watching
from chronicle.handoff.places import Places, real
from chronicle.handoff.record import Receipt
from chronicle.model import Problem
from chronicle.saved.folders import client_folder


class Standing(Struct, frozen=True):
    """A receipt as it stands now. Its text is masked."""

    id: str
    chat_id: str
    folder: Folder | None  # None for a receipt of 1.6.2, which applies to every project.
    time: float
    status: str
    promise: str
    next_safe_action: str
    text: str
    changes: list[str]  # What made it stale.
    missing_closure: list[str]  # What one that calls itself closed still lacks.

    @property
    def project(self) -> str:
        """The project's short name, or ""."""
        return self.folder.name if self.folder else ""


class Status(Struct, frozen=True):
    worktree: Folder
    open: list[Standing]  # Newest first: the first is the one that blocks.
    chain: list[str]  # From the newest receipt, back along `supersedes`.
    in_siblings: list[Standing]
    problems: list[Problem]
    unknown: str  # Says so where the project that was asked for is not on this machine.


class Link(Struct, eq=False):
    """A receipt in its chain."""

    receipt: Receipt
    path: Path
    folder: Folder | None
    root: str  # Its worktree, with symlinks followed.
    replaces: "Link | None" = None
    is_leaf: bool = True


class Ledger:
    """All the receipts, linked. Only what the viewer may see comes out."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self.filed, self.problems = store.load(archive.settings)
        self._by_id: dict[str, list[Link]] = {}
        self._links: list[Link] = []
        for each in self.filed:
            if not is_deleted(archive.db, each.receipt.chat_id):
                self._add(each)

    @cached_property
    def places(self) -> Places:
        return Places(self._archive)

    def _add(self, filed: store.Filed) -> None:
        """A receipt can replace only an earlier one, so chains never loop. Reusing an id replaces its holder."""
        receipt = filed.receipt
        folder = self.places.locate(receipt.project) if receipt.project else None
        link = Link(receipt, filed.path, folder, real(folder.root) if folder else "")
        namesakes = [each for each in self._by_id.get(receipt.receipt_id, ()) if each.root == link.root][-1:]
        named = self.find(receipt.supersedes or "", folder)
        for earlier in (*namesakes, *([named] if named else [])):
            earlier.is_leaf, link.replaces = False, earlier
        self._by_id.setdefault(receipt.receipt_id, []).append(link)
        self._links.append(link)

    def find(self, receipt_id: str, folder: Folder | None) -> Link | None:
        """What an id means in a worktree: its own receipt, a sibling's, or one of 1.6.2. Never another project's."""
        project, root = (folder.project, real(folder.root)) if folder else ("", "")
        near = [each for each in self._by_id.get(receipt_id, ()) if not each.folder or each.folder.project == project]
        return max(reversed(near), key=lambda each: each.root == root, default=None)

    @cached_property
    def _visible(self) -> list[Link]:
        """Newest first."""
        if not self._links or "saved" in hidden_from(self._archive.viewer, self._archive.settings).sources:
            return []
        return [each for each in reversed(self._links) if not each.folder or self.places.shows(each.folder)]

    @property
    def folders(self) -> list[Folder]:
        return [each.folder for each in self._visible if each.folder]

    def worktree(self, project: str) -> Folder:
        return self.places.worktree(project, self.folders)

    def blocker(self, worktree: Folder) -> Standing | None:
        return next(self._open(self._applying(worktree), worktree), None)

    def status(self, project: str = "", client: str = "default") -> Status:
        try:
            worktree, unknown = self.worktree(project), ""
        except NotFoundError as error:  # Finding nothing is no error, and it may be another machine's project.
            worktree, unknown = Folder(project), self._archive.mask(str(error))
        own, root = self._applying(worktree), real(worktree.root)
        siblings = [
            each
            for each in self._visible
            if each.folder and each.folder.project == worktree.project and each.root != root
        ]
        if client not in ("", "default"):
            kept_in = client_folder(self._archive.settings, client)
            own, siblings = ([each for each in links if each.path.parent == kept_in] for links in (own, siblings))
        chain, link = [], next(iter(own), None)
        while link:
            chain += [self._archive.mask(link.receipt.receipt_id)] if link in self._visible else []
            link = link.replaces
        blocking = list(self._open(own, worktree))
        return Status(worktree, blocking, chain, self._unfinished(siblings), self.problems, unknown)

    def open(self, project: str = "") -> list[Standing]:
        if not project:
            return self._unfinished(self._visible)
        wanted = {each.project for each in self.places.matching(project, self.folders)}
        return self._unfinished([each for each in self._visible if not each.folder or each.folder.project in wanted])

    def _applying(self, worktree: Folder) -> list[Link]:
        return [each for each in self._visible if each.root in ("", real(worktree.root))]

    def _unfinished(self, links: list[Link]) -> list[Standing]:
        """For other worktrees, where work that was closed is no news even if its files have moved on."""
        unclosed = [each for each in links if not each.receipt.says_closed or each.receipt.missing_closure]
        return list(self._open(unclosed, self._archive.here))

    def _open(self, links: list[Link], worktree: Folder) -> Iterator[Standing]:
        for link in (each for each in links if each.is_leaf):
            receipt, mask = link.receipt, self._archive.mask
            if link.folder:
                changes = watching.changes(receipt, link.root)
            else:
                changes = watching.legacy_changes(receipt, real(str(self._archive.settings.base)), real(worktree.root))
            if changes or not receipt.says_closed or receipt.missing_closure:
                yield Standing(
                    id=mask(receipt.receipt_id),
                    chat_id=receipt.chat_id,
                    folder=link.folder,
                    time=receipt.timestamp,
                    status=mask(receipt.status),
                    promise=mask(receipt.promise),
                    next_safe_action=mask(receipt.next_safe_action),
                    text=mask(receipt.text()),
                    changes=[mask(each) for each in changes],
                    missing_closure=receipt.missing_closure if receipt.says_closed else [],
                )


def open_receipts(archive: Archive, project: str = "") -> list[Standing]:
    """Every unclosed leaf that the viewer may see, newest first: of all projects, or of every worktree of one."""
    return Ledger(archive).open(project)


def active_receipt(archive: Archive) -> Standing | None:
    """The one that blocks the viewer's own worktree. A caller of the hub has none, so no watched file is read."""
    if not archive.viewer.folder:
        return None
    ledger = Ledger(archive)
    return ledger.blocker(archive.here) if ledger.filed else None

"""What the receipts say together: their chains, which are open, and what blocks a worktree."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from chronicle.archive import projects
from chronicle.archive.privacy import hidden_from
from chronicle.archive.reading import Archive
from chronicle.errors import NotFoundError, UsageError
from chronicle.handoff import staleness, store
from chronicle.handoff.store import Receipt
from chronicle.model import ConversationInfo, Folder, Problem
from chronicle.paths import canonical, is_under
from chronicle.saved.files import client_folder
from chronicle.text.splitter import shorten


def real(path: str) -> str:
    return canonical(os.path.realpath(path))


class Places:
    """Folders of this machine, as one viewer may know them."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._known = [each for each in archive.folders.values() if not each.host]
        self._hidden = hidden_from(archive.viewer, archive.settings)
        self._located: dict[str, Folder] = {}

    def locate(self, path: str) -> Folder:
        """A folder that the settings say was renamed is followed to its new place."""
        if path not in self._located:
            renamed, now = self._archive.settings.options.renamed_folders, canonical(path)
            for old, new in renamed.items():
                if is_under(now, projects.expanded(old)):
                    now = projects.expanded(new) + now.removeprefix(projects.expanded(old))
                    break
            self._located[path] = projects.locate(self._known, now, renamed)
        return self._located[path]

    def shows(self, folder: Folder) -> bool:
        """Another clone of a private repository is the same private work."""
        if not self._hidden.folders:
            return True
        clones = (each for each in self._known if each.main and each.project == folder.project)
        is_own = folder.project == self._archive.here.project
        return not self._hidden.covers(folder) and (is_own or not any(map(self._hidden.covers, clones)))

    def matching(self, project: str, also: Iterable[Folder]) -> list[Folder]:
        folders = [each for each in (*self._known, *also) if each.path and self.shows(each)]
        return projects.matching(folders, project, self._archive.viewer.folder)

    def worktree(self, project: str, also: Iterable[Folder] = ()) -> Folder:
        """The one that a path, a remote or part of a name means. With none, the viewer's own."""
        here, typed = self._archive.here, os.path.expanduser(project.strip())
        if not typed:
            return here
        path = os.path.abspath(os.path.join(self._archive.viewer.folder, typed))
        is_path = typed in (".", "..") or "/" in typed or os.sep in typed
        if is_path and os.path.isdir(path):
            return self.locate(path)
        found = self.matching(typed, also)
        exact = [each for each in found if typed.casefold() in (each.name.casefold(), _own_name(each))]
        found = exact or found
        if len(names := sorted({each.project for each in found})) > 1:
            raise UsageError(f"{shorten(typed, 100)!r} fits several projects. Use one of: {', '.join(names[:8])}.")
        if found:
            # The worktree of that very name or path; else the viewer's; else the main one.
            def rank(each: Folder) -> tuple[bool, ...]:
                named = each.root == canonical(path) or (_own_name(each) == typed.casefold() != each.name.casefold())
                return named, each.root == here.root, each.root == each.main

            return self.locate(max([*found, *([here] if here.project in names else [])], key=rank).root)
        if os.path.isdir(path):
            return self.locate(path)
        raise NotFoundError(f"No project is known as {shorten(typed, 100)!r}. Give the path of its folder.")


def _own_name(folder: Folder) -> str:
    return os.path.basename(folder.root).casefold()


class ReceiptState(Struct, frozen=True):
    """A receipt as it stands now. Its text is masked."""

    id: str
    conversation_id: str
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


class HandoffStatus(Struct, frozen=True):
    worktree: Folder
    open: list[ReceiptState]  # Newest first: the first is the one that blocks.
    chain: list[str]  # From the newest receipt, back along `supersedes`.
    in_siblings: list[ReceiptState]
    problems: list[Problem]
    not_found: str
    latest: ConversationInfo | None = None


class Link(Struct, eq=False):
    """A receipt in its chain."""

    receipt: Receipt
    path: Path
    folder: Folder | None
    root: str  # Its worktree, with symlinks followed.
    replaces: "Link | None" = None
    is_leaf: bool = True


class ReceiptLog:
    """All the receipts, linked. Only what the viewer may see comes out."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self.filed, self.problems = store.load(archive.settings)
        self._by_id: dict[str, list[Link]] = {}
        self._links: list[Link] = []
        for each in self.filed:
            if not archive.is_deleted(each.receipt.chat_id):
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

    def blocker(self, worktree: Folder) -> ReceiptState | None:
        return next(self._open(self._applying(worktree), worktree), None)

    def status(self, project: str = "", client: str = "default") -> HandoffStatus:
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
        return HandoffStatus(worktree, blocking, chain, self._unfinished(siblings), self.problems, unknown)

    def open(self, project: str = "") -> list[ReceiptState]:
        if not project:
            return self._unfinished(self._visible)
        wanted = {each.project for each in self.places.matching(project, self.folders)}
        return self._unfinished([each for each in self._visible if not each.folder or each.folder.project in wanted])

    def _applying(self, worktree: Folder) -> list[Link]:
        return [each for each in self._visible if each.root in ("", real(worktree.root))]

    def _unfinished(self, links: list[Link]) -> list[ReceiptState]:
        """For other worktrees, where work that was closed is no news even if its files have moved on."""
        unclosed = [each for each in links if not each.receipt.says_closed or each.receipt.missing_closure]
        return list(self._open(unclosed, self._archive.here))

    def _open(self, links: list[Link], worktree: Folder) -> Iterator[ReceiptState]:
        for link in (each for each in links if each.is_leaf):
            receipt, mask = link.receipt, self._archive.mask
            if link.folder:
                changes = staleness.changes(receipt, link.root)
            else:
                changes = staleness.legacy_changes(receipt, real(str(self._archive.settings.base)), real(worktree.root))
            if changes or not receipt.says_closed or receipt.missing_closure:
                yield ReceiptState(
                    id=mask(receipt.receipt_id),
                    conversation_id=receipt.chat_id,
                    folder=link.folder,
                    time=receipt.timestamp,
                    status=mask(receipt.status),
                    promise=mask(receipt.promise),
                    next_safe_action=mask(receipt.next_safe_action),
                    text=mask(receipt.text()),
                    changes=[mask(each) for each in changes],
                    missing_closure=receipt.missing_closure if receipt.says_closed else [],
                )


def open_receipts(archive: Archive, project: str = "") -> list[ReceiptState]:
    """Every unclosed leaf that the viewer may see, newest first: of all projects, or of every worktree of one."""
    return ReceiptLog(archive).open(project)


def active_receipt(archive: Archive) -> ReceiptState | None:
    """The one that blocks the viewer's own worktree. A caller of the hub has none, so no watched file is read."""
    if not archive.viewer.folder:
        return None
    ledger = ReceiptLog(archive)
    return ledger.blocker(archive.here) if ledger.filed else None

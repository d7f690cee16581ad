"""Which worktree a receipt, or a request about receipts, belongs to."""

import os
from collections.abc import Iterable

from chronicle.archive import projects
from chronicle.archive.privacy import hidden_from
from chronicle.archive.projects import Folder
from chronicle.archive.reading import Archive
from chronicle.errors import NotFoundError, UsageError
from chronicle.text.paths import canonical, is_under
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

"""Working out which file a path means: in the archive, in its project, and on this machine's disk."""

import os
from pathlib import Path

from chronicle import limits
from chronicle.archive.filters import Filters
from chronicle.archive.places.checkouts import FileUse, ProjectPath
from chronicle.archive.reading import Archive
from chronicle.archive.select import across_projects, file_uses, in_project
from chronicle.paths import absolute, canonical, is_absolute, moved
from chronicle.text.encoding import decode


def find_uses(archive: Archive, path: str, filters: Filters) -> list[FileUse]:
    """A relative path means a file in the viewer's project, unless the viewer is in none or the filters name one."""

    def uses_of(path: str, working_folder: str) -> list[FileUse]:
        return [FileUse(*use) for use in file_uses(archive, path, across_projects(filters), working_folder)]

    here = archive.here
    if is_absolute(os.path.expanduser(path)):
        return uses_of(path, archive.viewer.folder)
    if filters.project or archive.settings.demo or not (here.main or _has_conversations(archive, here.project)):
        return uses_of(canonical(path), "")
    for folder in dict.fromkeys((canonical(here.path), here.root)):
        full_path = absolute(path, folder)
        if (uses := uses_of(full_path, here.path)) or os.path.exists(full_path):
            return uses
    return [use for use in uses_of(canonical(path), "") if project_path(archive, use.path).project == here.project]


def project_path(archive: Archive, path: str) -> ProjectPath:
    return archive.checkouts.locate(path)


def is_outside_every_project(archive: Archive, path: str) -> bool:
    """Whether the path is absolute, and in no project that the viewer may see."""
    path = canonical(os.path.expanduser(path))
    if not is_absolute(path):
        return False
    project = project_path(archive, path).project
    return not project or not (project == archive.here.project or _has_conversations(archive, project))


def read_current_lines(archive: Archive, path: str, uses: list[FileUse]) -> list[str] | None:
    """The file's lines as they are on disk, stripped and masked. None if it can't be read."""
    file = _find_on_disk(archive, path, uses)
    try:
        if file is None or file.stat().st_size > limits.WHOLE_FILE_BYTES:
            return None
        # Masked as a whole, because a secret that spans lines can't be recognized from one of them.
        text = archive.mask(decode(file.read_bytes()))
    except OSError:
        return None
    return [line.strip() for line in text.removesuffix("\n").split("\n")] if text else []


def _find_on_disk(archive: Archive, path: str, uses: list[FileUse]) -> Path | None:
    """The viewer's own copy of the file or, for a file of another project, a copy that a conversation used."""
    if not archive.viewer.folder:  # The viewer is on another machine, and must not read this one's files.
        return None
    path = os.path.expanduser(path)
    if not uses or is_absolute(path):
        full_path, root = absolute(path, archive.viewer.folder), archive.here.root
        copies = [full_path, moved(full_path, root, root)]  # In WSL, a Windows path must be spelled as the viewer's is.
    elif (file := project_path(archive, uses[0].path)).project == archive.here.project:
        copies = [absolute(file.path, archive.here.root)]
    else:
        copies = [use.path for use in sorted(uses, key=lambda use: -use.row)]
    return next((Path(copy) for copy in copies if os.path.isfile(copy)), None)


def _has_conversations(archive: Archive, project: str) -> bool:
    return bool(archive.conversations(limit=1, also=in_project(archive, project)))

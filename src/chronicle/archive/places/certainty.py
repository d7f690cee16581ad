"""Which rows of `folders` say what Git said, and which say what was inferred and may be revised."""

import json
import zlib
from collections.abc import Iterable

from chronicle.archive.database import Database, get_meta, set_meta
from chronicle.archive.places import git_files
from chronicle.archive.places.deleted import Certainty, Placement
from chronicle.archive.places.layouts import find_layout, is_home
from chronicle.model import Folder
from chronicle.paths import below, canonical

_META_KEY = "folder_certainty"


class Certainties:
    def __init__(self, db: Database) -> None:
        self._recorded: dict[str, Certainty] = json.loads(str(get_meta(db, _META_KEY) or "{}"))

    def of(self, folder: Folder) -> Certainty:
        return self._recorded.get(_key(folder)) or ("certain" if _looks_like_gits_answer(folder) else "inferred")


def record(db: Database, placements: Iterable[Placement]) -> None:
    set_meta(db, _META_KEY, json.dumps({_key(folder): certainty for folder, certainty in placements if folder.main}))


def _key(folder: Folder) -> str:
    """A checksum, so that a pruned folder leaves no name behind, and a row that is described again is judged again."""
    return f"{zlib.crc32(f'{folder.path} {folder.worktree} {folder.main}'.encode(errors='replace')):x}"


def _looks_like_gits_answer(folder: Folder) -> bool:
    """Judge a row that is new, restored or from an earlier release, by whether its path alone could have given it."""
    if not folder.main:
        return False
    path, on_disk = canonical(folder.path), not folder.host and git_files.is_checkout(folder.worktree)
    layout = find_layout(path, lambda owner: owner == folder.worktree)
    if layout and layout.kind == "nested" and not below(folder.worktree, layout.container):
        return False  # That is the repository around it.
    if on_disk:
        return True
    if layout and folder.worktree == layout.root(1):
        return layout.kind != "nested" and not is_home(folder.main) and not (folder.remote and folder.main == path)
    return not (folder.remote and folder.worktree == folder.main == path)

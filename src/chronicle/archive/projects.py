"""Working out which repository a folder belongs to. It is recorded when first seen, because folders get deleted."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import msgspec

from chronicle.archive.database import Database
from chronicle.model import Folder
from chronicle.paths import basename, canonical, is_absolute, is_under, remote_name

_NESTED_WORKTREE = re.compile(r"(.+?)/\.(?:claude/|gemini/|qwen/)?worktrees/[^/]+")


def describe_folder(path: str, remote: str = "", on_disk: bool = True) -> Folder:
    """Describe a folder from its Git files or, if it can't be read, from its path alone."""
    plain, real, worktree, main = canonical(path), "", "", ""
    remote = remote_name(remote) if remote else ""
    if on_disk and os.path.isabs(path) and "\0" not in path:
        real = canonical(os.path.realpath(path))
        if found := _find_repository(Path(path)):
            worktree, main, remote = canonical(str(found[0])), canonical(str(found[1])), found[2] or remote
    nested = _NESTED_WORKTREE.match(plain)
    if nested and not is_under(worktree, nested[0]):
        worktree, main = nested[0], main or nested[1]
    if remote and not main:
        worktree = main = plain
    return Folder(path, real, worktree, main, remote, remote or main or real or plain)


def _find_repository(folder: Path) -> tuple[Path, Path, str] | None:
    """The worktree, main worktree and remote, read from Git's files: running Git would take 100 times as long."""
    for worktree in (folder, *folder.parents):
        if worktree != folder and worktree == Path.home():
            break  # A home folder that is kept in Git doesn't make everything in it one project.
        git = worktree / ".git"
        try:
            if git.is_file():
                git = worktree / _read_if_file(git).removeprefix("gitdir:").strip()
                git = git / _read_if_file(git / "commondir").strip()
            elif not git.is_dir():
                continue
            git = git.resolve()
            main = git.parent if git.name == ".git" else worktree.resolve() if "modules" in git.parts else git
            return worktree, main, _remote_in(_read_if_file(git / "config"))
        except (OSError, ValueError):
            break
    return None


def _read_if_file(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.is_file() else ""


def _remote_in(config: str) -> str:
    remotes = dict(re.findall(r'^\s*\[remote "(.+?)"\][^\[]*?^\s*url\s*=\s*"?([^"\r\n]+)', config, re.MULTILINE))
    url = remotes.get("origin") or next(iter(remotes.values()), "")
    return remote_name(url) if url else ""


def known_folders(db: Database) -> list[Folder]:
    return [
        Folder(*row) for row in db.execute("SELECT path, real, worktree, main, remote, project, host, id FROM folders")
    ]


def store_folder(db: Database, path: str, host: str, remote: str) -> tuple[int, bool]:
    """Store the folder. Returns its id, and whether it is new or changed, in which case call `regroup`."""
    row = db.execute("SELECT id, main, remote FROM folders WHERE host = ? AND path = ?", (host, path)).fetchone()
    if row and row[2]:
        return row[0], False
    found = describe_folder(path, remote, on_disk=not host)
    if row and not found.remote and (row[1] or not found.main):
        return row[0], False
    cursor = db.execute(
        "INSERT OR REPLACE INTO folders VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (row and row[0], host, path, found.real, found.worktree, found.main, found.remote, found.project),
    )
    return cursor.lastrowid or 0, True


def regroup(db: Database, renamed: Mapping[str, str]) -> None:
    """Recompute every folder's project, since what is known of one folder can place others."""
    folders = known_folders(db)
    resolver = _ProjectResolver(folders, renamed)
    changed = [(project, each.id) for each in folders if (project := resolver.project_of(each)) != each.project]
    db.executemany("UPDATE folders SET project = ? WHERE id = ?", changed)


def assign_project(folders: Sequence[Folder], path: str, renamed: Mapping[str, str]) -> Folder:
    """Describe a local folder, with the project that the archive would assign to it."""
    found = describe_folder(path)
    if not found.main:
        found = next((each for each in folders if not each.host and canonical(each.path) == canonical(path)), found)
    return msgspec.structs.replace(found, project=_ProjectResolver(folders, renamed).project_of(found))


class _ProjectResolver:
    def __init__(self, folders: Iterable[Folder], renamed: Mapping[str, str]) -> None:
        self._renamed = {expand_folder(old): expand_folder(new) for old, new in renamed.items()}
        self._remotes: dict[tuple[str, str], str] = {}
        for folder in folders:
            if folder.main and not self._remotes.get((folder.host, folder.main)):
                self._remotes[folder.host, folder.main] = folder.remote

    def project_of(self, folder: Folder) -> str:
        home = folder.main or folder.real or canonical(folder.path)
        for old, new in self._renamed.items():
            if folder.is_under(old):
                folder = describe_folder(new + home.removeprefix(old) if is_under(home, old) else new)
                home = folder.main or folder.real or canonical(folder.path)
                break
        if not folder.main:
            # A folder that was already deleted when first seen may be inside a known repository.
            parents = (home[: slash.start()] for slash in reversed(list(re.finditer("/|$", home))))
            inside = (each for each in parents if (folder.host, each) in self._remotes and each != expand_folder("~"))
            home = next(inside, home)
        remote = folder.remote or self._remotes.get((folder.host, home), "")
        # A clone of a local repository is the same project as that one.
        return self._remotes.get((folder.host, remote)) or remote or home


def expand_folder(path: str) -> str:
    """The canonical form of a folder as it is typed in the settings."""
    return canonical(os.path.expanduser(path))


def matching_folders(folders: Iterable[Folder], wanted: str, here: str) -> list[Folder]:
    """The folders of the projects that match a path, a remote or part of a name. With no `here`, it reads no files."""
    folders = list(folders)
    path = os.path.expanduser(wanted)
    if here and (path in (".", "..") or (re.search(r"[/\\]", path) and os.path.isdir(os.path.join(here, path)))):
        path = os.path.abspath(os.path.join(here, path))
    if is_absolute(path):
        found = describe_folder(path, on_disk=bool(here))
        roots = {canonical(path), found.real, found.main}
        projects = {found.project} | {each.project for each in folders if any(map(each.is_under, roots))}
        projects |= {each.project for each in folders if is_under(canonical(path), each.worktree)}
    else:
        part, remote = wanted.casefold(), remote_name(wanted)
        names = {each: (each.name.casefold(), basename(each.root).casefold()) for each in folders}
        projects = {each.project for each in folders if "/" in remote and f"/{remote}/" in f"/{each.project.lower()}/"}
        projects = projects or {each.project for each in folders if any(part in name for name in names[each])}
    return [each for each in folders if each.project and each.project in projects]

"""What a repository's own files say about it. They are read directly: running Git would take 100 times as long."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from chronicle.paths import canonical, remote_name

_SHARED_TEMP = Path("/tmp")


class Repository(NamedTuple):
    worktree: str
    main: str
    remote: str


def is_readable(path: str) -> bool:
    """Whether this system can look the path up. One from another kind of system would count as relative."""
    return Path(path).is_absolute() and "\0" not in path  # Before Python 3.13, `isabs` takes `/home` on Windows.


def is_checkout(path: str) -> bool:
    return is_readable(path) and os.path.exists(os.path.join(path, ".git"))


def find_repository(folder: Path) -> Repository | None:
    """The repository that the folder is in. The folder itself need not exist."""
    for worktree in (folder, *folder.parents):
        if worktree != folder and worktree in (Path.home(), _SHARED_TEMP):
            break  # A home folder that is kept in Git, or a stray `/tmp/.git`, doesn't make all in it one project.
        git = worktree / ".git"
        try:
            if git.is_file():
                git = _follow_git_file(git)
                git = git / _read_if_file(git / "commondir").strip()
            elif not git.is_dir():
                continue
            git = git.resolve()
            main = git.parent if git.name == ".git" else worktree.resolve() if "modules" in git.parts else git
            return Repository(canonical(str(worktree)), canonical(str(main)), _remote_in(_read_if_file(git / "config")))
        except (OSError, ValueError):
            break
    return None


def linked_worktrees(main: str) -> list[str]:
    """The worktrees that the repository lists. A deleted one stays listed until Git prunes it."""
    found = []
    with suppress(OSError, ValueError):
        for entry in (_git_folder(main) / "worktrees").iterdir() if is_readable(main) else ():
            if (link := canonical(_read_if_file(entry / "gitdir").strip())).endswith("/.git"):
                found.append(canonical(str(entry / link) if link.startswith("../") else link).removesuffix("/.git"))
    return found


def has_branch(main: str, branch: str) -> bool:
    with suppress(OSError, ValueError):
        git, ref = _git_folder(main), f"refs/heads/{branch}"
        return is_readable(main) and ((git / ref).is_file() or f" {ref}\n" in _read_if_file(git / "packed-refs"))
    return False


def current_branch(worktree: str) -> str:
    """Empty if no branch is checked out there."""
    with suppress(OSError, ValueError):
        git = Path(worktree, ".git")
        git = _follow_git_file(git) if git.is_file() else git
        return _read_if_file(git / "HEAD").partition("ref: refs/heads/")[2].strip() if is_readable(worktree) else ""
    return ""


def _follow_git_file(file: Path) -> Path:
    """In a linked worktree or a submodule, `.git` is a file that names the Git folder."""
    return file.parent / _read_if_file(file).removeprefix("gitdir:").strip()


def _git_folder(main: str) -> Path:
    """A bare repository is its own Git folder."""
    return git if (git := Path(main, ".git")).is_dir() else Path(main)


def _read_if_file(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.is_file() else ""


def _remote_in(config: str) -> str:
    remotes = dict(re.findall(r'^\s*\[remote "(.+?)"\][^\[]*?^\s*url\s*=\s*"?([^"\r\n]+)', config, re.MULTILINE))
    url = remotes.get("origin") or next(iter(remotes.values()), "")
    return remote_name(url) if url else ""

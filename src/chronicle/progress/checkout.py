"""What the checkout on this machine says has happened since a conversation ended."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from chronicle.git import ask_git
from chronicle.model import ConversationInfo, Folder

_MAX_FILES = 60  # Windows limits the length of a command line.
_MAX_COMMITS = 5000
_MAX_FILE_BYTES = 2_000_000
_PLAIN_BRANCH = re.compile(r"[\w./+@-]+")
_LOG_LINE = re.compile(r"^(\w+) (\d+) (.*)", re.MULTILINE)


class LaterCommit(Struct, frozen=True):
    hash: str
    time: float
    subject: str


class GitState(Struct, frozen=True):
    branch: str  # The one that was read: the conversation's own while that is unmerged, or else the checkout's.
    is_merged: bool  # Whether the conversation's branch is another, which is now part of that one.
    commits: list[LaterCommit]  # Those that changed the conversation's files after it ended, oldest first.


def git_state(conversation: ConversationInfo, files: Sequence[str], until: float | None = None) -> GitState | None:
    """`files` start at the repository's root. None if there are none, or the repository is not on this machine."""
    root = _checkout(conversation.folder)
    if not (root and files and conversation.ended):
        return None
    if not (head := ask_git(root, "rev-parse", "--abbrev-ref", "HEAD").strip()):
        return None
    own = _branch_refs(root, conversation.branch) if conversation.branch != head else []
    unmerged = _branch_refs(root, conversation.branch, "--no-merged=HEAD") if own else []
    commits = _log(root, conversation.ended, until, *(unmerged[:1] or ["HEAD"]), "--", *files[:_MAX_FILES])
    branch = conversation.branch if unmerged else head
    return GitState(branch, bool(own) and not unmerged, commits)


def recent_commits(folder: Folder, until: float | None = None) -> list[LaterCommit]:
    """The checkout's last few thousand commits, oldest first."""
    root = _checkout(folder)
    return _log(root, 0, until, "HEAD", "--") if root else []


def uncommitted_files(folder: Folder, files: Sequence[str]) -> list[str]:
    """Those of the files that have uncommitted changes now, in the folder's own worktree."""
    if not files or _checkout(folder) != folder.root:
        return []
    status = ask_git(folder.root, "status", "--porcelain", "-z", "--no-renames", "-uall", "--", *files[:_MAX_FILES])
    return [entry[3:] for entry in status.split("\0") if entry]


def file_contains(folder: Folder, path: str, text: str) -> bool | None:
    """Whether a file of the repository has the text now. None if the repository is not on this machine."""
    if not (root := _checkout(folder)):
        return None
    try:
        file = Path(root, path)
        return file.is_file() and file.stat().st_size < _MAX_FILE_BYTES and text.encode() in file.read_bytes()
    except (OSError, ValueError):
        return False


def _checkout(folder: Folder) -> str:
    """Its worktree or, if that was deleted, the main one."""
    roots = () if folder.host else (folder.worktree, folder.main)
    return next((root for root in roots if root and os.path.exists(f"{root}/.git")), "")


def _log(root: str, after: float, until: float | None, *selection: str) -> list[LaterCommit]:
    since = [f"--since=@{int(after)}"] if after else []
    options = "--no-merges", f"--max-count={_MAX_COMMITS}", "--format=%h %at %s", *since
    lines = _LOG_LINE.findall(ask_git(root, "log", *options, *selection))
    commits = (LaterCommit(name, float(time), subject) for name, time, subject in reversed(lines))
    # `--since` goes by the committer's time, which a rebase of older work renews.
    later = (each for each in commits if after < each.time and (until is None or each.time < until))
    return sorted(later, key=lambda each: each.time)


def _branch_refs(root: str, branch: str, *options: str) -> list[str]:
    if not _PLAIN_BRANCH.fullmatch(branch):
        return []
    names = f"refs/heads/{branch}", f"refs/remotes/origin/{branch}"
    found = ask_git(root, "for-each-ref", "--format=%(refname)", *options, *names).split()
    return [ref for ref in found if ref in names]

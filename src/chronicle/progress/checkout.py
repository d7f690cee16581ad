"""What the checkout on this machine says has happened since a conversation."""

import math
import os
import re
from collections.abc import Collection, Sequence
from functools import cache, cached_property
from pathlib import Path

from msgspec import Struct

from chronicle.git import ask_git, git_output
from chronicle.model import ConversationInfo, Folder

_FILES_PER_CALL = 60  # Windows limits the length of a command line.
_MAX_COMMITS = 5000
_MAX_FILE_BYTES = 2_000_000
# Git folds a trailer into the subject if no blank line comes between them.
_LOG_LINE = re.compile(r"^(\w+) (\d+) (.*?)(?: [A-Z]\w+(?:-[A-Za-z]+)+: .*)?$", re.MULTILINE)
_LOCAL, _REMOTE = "refs/heads/", "refs/remotes/origin/"


class LaterCommit(Struct, frozen=True):
    hash: str
    time: float  # The author's, which a rebase doesn't renew.
    subject: str


class GitState(Struct, frozen=True):
    branch: str  # The one that was read: the conversation's own while that is unmerged, or else the default branch.
    is_merged: bool  # Whether the conversation's branch is another, and its work is now part of that one.
    commits: list[LaterCommit]  # Those that changed the conversation's files after it ended, oldest first.
    absent: list[str]  # Those of its files that were never committed there, and are not on disk either.


class Checkout:
    """A repository as it stood at `until`. Each question is put to Git once."""

    def __init__(self, root: str, until: float | None) -> None:
        self._root, self._until = root, until
        self._ask = cache(lambda *arguments: git_output(root, *arguments))

    @cached_property
    def commits(self) -> list[LaterCommit]:
        """The last few thousand on the default branch, oldest first. Merges count, as they name branches."""
        return self._log(0, self._default, "--") or []

    def state(self, conversation: ConversationInfo, files: Sequence[str]) -> GitState | None:
        """`files` start at the repository's root. None if there are none, or if Git doesn't answer."""
        own, ref, began = self._ref(conversation.branch), self._ref_with_work_of(conversation), conversation.started
        if not (files and began and conversation.ended) or (commits := self._changing(ref, files, began)) is None:
            return None
        # A branch with no commits of its own is also part of the default branch.
        is_merged = bool(own and _name(own) != _name(ref) and self._changing(own, files, began))
        later = [each for each in commits if each.time > conversation.ended]
        return GitState(_name(ref), is_merged, later, self.never_committed(conversation, files))

    def changes(self, conversation: ConversationInfo, files: Sequence[str], after: float) -> list[LaterCommit]:
        """The later commits to the files, on the conversation's branch or the default one."""
        refs = dict.fromkeys((self._ref_with_work_of(conversation), self._default))
        return [commit for ref in refs for commit in self._changing(ref, files, after) or ()]

    def never_committed(self, conversation: ConversationInfo, files: Sequence[str]) -> list[str]:
        """Those of the files that are neither on disk nor in any commit since the conversation began."""
        roots = conversation.folder.root, self._root
        gone = [path for path in files if not any(os.path.lexists(f"{root}/{path}") for root in roots)]
        gone, ref = gone[:_FILES_PER_CALL], self._ref_with_work_of(conversation)
        if (
            not gone
            or (names := self._ask("log", "--full-history", "--format=", "--name-only", ref, "--", *gone)) is None
        ):
            return []
        return [path for path in gone if path not in names.split("\n")]

    def files_named(self, names: Collection[str]) -> list[str]:
        """The tracked files whose paths end with any of the names."""
        endings = tuple(f"/{name}" for name in names)
        tracked = self._ask("ls-files", "-z") or "" if names else ""
        return [path for path in tracked.split("\0") if f"/{path}".endswith(endings)]

    def has_word(self, word: str, at: float = math.inf) -> bool | None:
        """Whether a file on the default branch had the word at that time, or has it now. None if that is unknown."""
        earlier = [each.hash for each in self.commits if each.time < at]
        return bool(self._ask("grep", "--no-textconv", "-IlwF", "-e", word, earlier[-1], "--")) if earlier else None

    def uncommitted(self, folder: Folder, files: Sequence[str]) -> list[str]:
        """Those of the files that have uncommitted changes now, in the folder's own worktree."""
        batches = _batches(files) if _first_checkout(folder, folder.root) else ()
        status = "status", "--porcelain", "-z", "--no-renames", "-uall", "--"
        entries = "".join(ask_git(folder.root, *status, *batch) for batch in batches).split("\0")
        return [entry[3:] for entry in entries if entry]

    def file_contains(self, folder: Folder, path: str, text: str) -> bool:
        """Whether the file has the text now, in the folder's worktree or, if that was deleted, the main one."""
        try:
            file = Path(_first_checkout(folder, folder.worktree) or self._root, path)
            return file.is_file() and file.stat().st_size < _MAX_FILE_BYTES and text.encode() in file.read_bytes()
        except (OSError, ValueError):
            return False

    @cached_property
    def _refs(self) -> dict[str, str]:
        """Each branch's full name, and what it points to if it is symbolic."""
        listed = self._ask("for-each-ref", "--format=%(refname) %(symref)", _LOCAL, _REMOTE) or ""
        return dict(line.partition(" ")[::2] for line in listed.splitlines())

    @cached_property
    def _default(self) -> str:
        names = _name(self._refs.get(f"{_REMOTE}HEAD", "")), "main", "master", "trunk"
        return next(filter(None, map(self._ref, names)), "HEAD")

    def _ref(self, branch: str) -> str:
        return next((ref for ref in (_LOCAL + branch, _REMOTE + branch) if ref in self._refs), "")

    def _ref_with_work_of(self, conversation: ConversationInfo) -> str:
        """Its branch while that has commits that the default branch lacks. Some apps don't record a branch."""
        own = self._ref(conversation.branch or (self._ask("branch", "--show-current") or "").strip())
        is_ahead = own not in ("", self._default) and self._ask("rev-list", "-1", own, f"^{self._default}", "--")
        return own if is_ahead else self._default

    def _changing(self, ref: str, files: Sequence[str], after: float) -> list[LaterCommit] | None:
        found: set[LaterCommit] = set()
        for batch in _batches(files):
            if (commits := self._log(after, "--no-merges", ref, "--", *batch)) is None:
                return None
            found.update(commits)
        return sorted(found, key=lambda each: (each.time, each.hash))

    def _log(self, after: float, *selection: str) -> list[LaterCommit] | None:
        since = [f"--since=@{int(after)}"] if after else []
        if (log := self._ask("log", f"--max-count={_MAX_COMMITS}", "--format=%h %at %s", *since, *selection)) is None:
            return None
        commits = (LaterCommit(name, float(time), subject) for name, time, subject in reversed(_LOG_LINE.findall(log)))
        # `--since` goes by the committer's time, which a rebase of older work renews.
        later = (each for each in commits if after < each.time and (self._until is None or each.time < self._until))
        return sorted(later, key=lambda each: each.time)


def repository_root(folder: Folder) -> str:
    """The main worktree, whose branches all others share, or else its own. Empty if neither is on this machine."""
    return _first_checkout(folder, folder.main, folder.worktree)


def _first_checkout(folder: Folder, *roots: str) -> str:
    return next((root for root in roots if root and not folder.host and os.path.exists(f"{root}/.git")), "")


def _batches(files: Sequence[str]) -> list[Sequence[str]]:
    return [files[at : at + _FILES_PER_CALL] for at in range(0, len(files), _FILES_PER_CALL)]


def _name(ref: str) -> str:
    return ref.removeprefix(_LOCAL).removeprefix(_REMOTE)

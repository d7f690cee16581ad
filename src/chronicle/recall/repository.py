"""What Git knows of a commit, a line or a file's names. An answer is empty if Git has none.

The functions on commits raise `GitUnavailableError` if Git can't be asked. For lines and names, that is no answer too.
"""

import re
from typing import NamedTuple

from msgspec import Struct

from chronicle.git import ask_git, run_git
from chronicle.paths import is_absolute, remote_name

CLOCK_SLACK_SECONDS = 60

_HEADER = "--format=%H%x00%at%x00%ct%x00%s"
_WHOLE_FILES = "--unified=20000"
_PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--no-color", "--no-prefix", "--find-renames")
_FILE_START = re.compile(r"^diff --git .*\n", re.MULTILINE)
_FILE_NAME = re.compile(r'^(?:---|\+\+\+|rename from|rename to) "?(?!/dev/null)(.+?)"?\t?$', re.MULTILINE)


class Revision(Struct, frozen=True):
    """A commit as Git has it."""

    hash: str
    subject: str
    authored: float  # A rebase keeps this time.
    committed: float

    @property
    def deadline(self) -> float:
        """No edit after this time can be in it."""
        return max(self.authored, self.committed) + CLOCK_SLACK_SECONDS


class FileDiff(NamedTuple):
    paths: tuple[str, ...]  # From the repository's root. A renamed file has two.
    lines: list[str]  # The whole file, each line after its sign: `+`, `-` or a space.


class LineOrigin(NamedTuple):
    revision: Revision
    lines: list[str]  # The file as that commit left it.
    position: int  # The line's index there.


class Rename(NamedTuple):
    old_path: str
    time: float


def is_readable(root: str) -> bool:
    """Not if Git is missing, the checkout is gone, or Git distrusts its owner."""
    return bool(ask_git(root, "rev-parse", "--git-dir"))


def hosted_remotes(root: str) -> set[str]:
    """Each as `host/owner/repository`."""
    urls = re.findall(r"\t(.+) \(fetch\)", _ask_or_raise(root, "remote", "--verbose"))
    return {name for name in map(remote_name, urls) if not is_absolute(name) and not name.startswith(".")}


def find_revision(root: str, name: str) -> Revision | None:
    """`name` is a hash, or a name such as `HEAD~2`."""
    return _revision(_ask_or_raise(root, "log", "-1", _HEADER, f"{name}^{{commit}}", "--"))


def find_merge(root: str, number: int) -> Revision | None:
    """The commit that merged or squashed a pull request, by the messages that GitHub, GitLab and Bitbucket write."""

    def oldest_first(pattern: str) -> list[Revision]:
        log = _ask_or_raise(root, "log", "HEAD", "--branches", "--remotes", "-E", f"--grep={pattern}", _HEADER, "--")
        return list(filter(None, map(_revision, reversed(log.splitlines()))))

    in_subject = rf"^Merge pull request #{number} |\((pull request )?#{number}\)$"
    # Git searches the body too, where a squashed commit lists other commits' subjects.
    found = [each for each in oldest_first(in_subject) if re.search(in_subject, each.subject)]
    return next(iter(found or oldest_first(rf"^See merge request .*!{number}$")), None)


def read_diff(root: str, revision: Revision) -> list[FileDiff]:
    """What the commit changed. For a merge, that is what it brought in."""
    patch = _ask_or_raise(
        root, "log", "-1", "-m", "--first-parent", "--format=", *_PLAIN_DIFF, _WHOLE_FILES, revision.hash
    )
    files = (part.partition("\n@@ ") for part in _FILE_START.split(patch)[1:])
    return [
        FileDiff(tuple(dict.fromkeys(_FILE_NAME.findall(header))), body.split("\n")[1:]) for header, _, body in files
    ]


def line_origin(root: str, path: str, line: int, follow_moves: bool = False) -> LineOrigin | None:
    """The commit that last changed the line. None if it is not committed."""
    # Git recognizes a move only by several lines.
    options = ("-w", "-M", "-C", f"-L{max(1, line - 10)},+21") if follow_moves else (f"-L{line},+1",)
    blame = ask_git(root, "blame", "--line-porcelain", "--no-textconv", *options, "--", path)
    found = re.search(rf'^(?!0{{40}})(\w{{40,64}}) (\d+) {line}\b(?s:.*?)^filename "?(.+?)"?$', blame, re.MULTILINE)
    if not found or not (revision := _revision(ask_git(root, "log", "-1", _HEADER, found[1], "--"))):
        return None
    lines = ask_git(root, "cat-file", "blob", f"{revision.hash}:{found[3]}").split("\n")
    return LineOrigin(revision, lines, int(found[2]) - 1) if int(found[2]) <= len(lines) else None


def renames(root: str, path: str) -> list[Rename]:
    """The file's earlier paths, latest first."""
    log = ask_git(root, "log", "--follow", "--diff-filter=ACR", "--name-status", "--format=%ct", "--", path)
    found = []
    for time, status, old_path in re.findall(r"^(\d+)\n+([ACR])\d*\t([^\t\n]+)", log, re.MULTILINE):
        if status != "R":  # Git follows copies too, but their originals are other files.
            break
        found.append(Rename(old_path, float(time)))
    return found


def _ask_or_raise(root: str, *arguments: str) -> str:
    return run_git(root, *arguments) or ""


def _revision(header: str) -> Revision | None:
    match header.rstrip("\n").split("\0"):
        case [commit_hash, authored, committed, subject] if authored.isdigit() and committed.isdigit():
            return Revision(commit_hash, subject, float(authored), float(committed))
    return None

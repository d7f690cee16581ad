"""Comparing the files that were used in a deleted worktree with those that a repository is known to have."""

from chronicle.archive.places.evidence import Evidence
from chronicle.archive.places.layouts import Layout

_COMMON_FOLDERS = {"src", "lib", "app", "test", "tests", "docs", "scripts", "config", "public", "cmd", "internal"}
_MAX_FILES = 40  # Enough to compare two folders by.


def shares_files(evidence: Evidence, root: str, repository: str) -> bool:
    """Whether most of the files in `root` fit the repository. Those at the top, such as README.md, prove nothing."""
    files = [names for names in evidence.files(root) if len(names) > 1][:_MAX_FILES]
    return sum(_fits(evidence, names, repository) for names in files) > len(files) / 2


def _fits(evidence: Evidence, file: list[str], repository: str) -> bool:
    """The repository must have the file's folder or, if any project has such a folder, the file itself."""
    folder = file[:-1]
    needed = file if _COMMON_FOLDERS.issuperset(folder) else folder
    return evidence.known_depth(repository, needed) == len(needed)


def likeliest_root(evidence: Evidence, layout: Layout, repository: str) -> str:
    """Where the worktree's name ends: `fix/rounding` may be a name, or the folder `rounding` in `fix`.

    It is the root from which the paths fit the repository best. Of equally good ones, it is the deepest.
    """
    files = [[layout.names[0], *names] for names in evidence.files(layout.root(1))]  # From the folder of worktrees.
    own_files = [names for names in files if names[: len(layout.names)] == layout.names]
    paths = [layout.names, *own_files[:_MAX_FILES]]

    def fit(length: int) -> int:
        return max(evidence.known_depth(repository, names[length:]) for names in paths)

    return layout.root(max(range(_longest_name(evidence, layout, files), 0, -1), key=fit))


def _longest_name(evidence: Evidence, layout: Layout, files: list[list[str]]) -> int:
    """A folder that only groups worktrees has no files or conversations, so the root isn't below one that has."""
    with_files = {tuple(names[:-1]) for names in files}
    for length in range(1, len(layout.names)):
        if tuple(layout.names[:length]) in with_files or evidence.has_conversations(layout.root(length)):
            return length
    return len(layout.names)

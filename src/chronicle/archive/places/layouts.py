"""The places where people and apps keep worktrees, as far as a path alone shows them."""

import os
import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from chronicle.paths import basename, canonical, comparable

_CONTAINER = re.compile(
    r"""(?: (?P<hidden> /\.(?!git/)(?:[\w-]+[/-])?worktrees )
          | (?P<app> /conductor/workspaces | /\.local/share/opencode/worktree )
          | (?P<plain> /worktrees | /\.trees | /\.conductor )
          | (?<=[^/]) (?P<beside> [._-]worktrees )
        ) (?=/.)""",
    re.VERBOSE | re.IGNORECASE,
)
_HOME = re.compile(r"/root|(?:/var)?/home/[^/]+|(?:[a-z]:|/mnt/[a-z])?/users/[^/]+", re.IGNORECASE)
_CODEX = "/.codex/worktrees"
_ALWAYS_IN_HOME = (_CODEX, "/.cursor/worktrees", "/.windsurf/worktrees")


class Layout(NamedTuple):
    """A path inside a folder of worktrees.

    nested  shop/.worktrees/NAME, shop/.claude/worktrees/NAME
    beside  shop.worktrees/NAME
    app     ~/.cursor/worktrees/shop/ID, ~/.codex/worktrees/ID/shop
    plain   worktrees/NAME or worktrees/shop/NAME, which may as well be ordinary folders
    """

    kind: Literal["nested", "beside", "app", "plain"]
    owner: str  # The path up to the folder of worktrees. It is the repository, if the kind is nested or beside.
    container: str
    names: list[str]  # The rest of the path. A worktree's name may have slashes, so its end is unknown.

    def root(self, length: int) -> str:
        return "/".join([self.container, *self.names[:length]])

    @property
    def repository_name(self) -> str:
        """What an app calls the repository: its folder's name, or in OpenCode an id."""
        return self.names[1 if self.container.lower().endswith(_CODEX) else 0]


def find_layout(path: str, is_repository: Callable[[str], bool]) -> Layout | None:
    """The innermost folder of worktrees that a canonical path is in."""
    found = None
    for match in _CONTAINER.finditer(path):
        owner, names = path[: match.start()], path[match.end() + 1 :].split("/")
        marker, at_home = match[0].lower(), is_home(owner)
        is_app = match["app"] or (at_home and marker == "/.claude-worktrees")
        is_app = is_app or (marker in _ALWAYS_IN_HOME and (at_home or not is_repository(owner)))
        if is_app and len(names) > 1:
            found = Layout("app", owner, path[: match.end()], names)
        elif match["hidden"] and owner and not at_home and not is_app:
            found = Layout("nested", owner, path[: match.end()], names)
        elif not found:  # Inside a worktree, such a name is one of the repository's own folders.
            found = Layout("beside" if match["beside"] else "plain", owner, path[: match.end()], names)
    return found


def is_home(path: str) -> bool:
    return bool(_HOME.fullmatch(path)) or comparable(path) == comparable(canonical(os.path.expanduser("~")))


def is_named_after(folder: str, remote: str) -> bool:
    """Whether the folder has the name that `git clone` would give it."""
    return slug(basename(folder)) == slug(basename(remote))


def slug(name: str) -> str:
    """A branch or folder name, with the differences removed that tools make when they turn one into the other."""
    return re.sub(r"[\W_]+", "-", name.lower())

"""Paths and Git remotes as strings. They may come from another machine or OS, so nothing here touches the disk."""

import posixpath
import re
import sys

IGNORES_CASE = sys.platform in ("darwin", "win32")  # The default file systems there are case-insensitive.


def canonical(path: str) -> str:
    """Normalise a path: forward slashes, no `.` or `..`, no trailing slash, and an upper-case drive letter."""
    if not path:
        return ""
    path = posixpath.normpath(path.replace("\\", "/").removeprefix("//?/"))
    return path[0].upper() + path[1:] if path[1:2] == ":" else path


def is_absolute(path: str) -> bool:
    return path.startswith(("/", "\\")) or path[1:3] in (":/", ":\\")


def absolute(path: str, folder: str) -> str:
    """Return the canonical path, resolved against `folder` if it is relative and a folder is given."""
    return canonical(path if is_absolute(path) or not folder else f"{folder}/{path}")


def is_under(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or is inside it. Both must be canonical."""
    if IGNORES_CASE:
        path, folder = path.lower(), folder.lower()
    return bool(path and folder) and (path == folder or path.startswith(folder.rstrip("/") + "/"))


def basename(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def remote_name(url: str) -> str:
    """Reduce a remote's URL to `host/owner/repository`, which is the same for SSH and HTTPS and has no credentials."""
    url = url.strip()
    if is_absolute(url) or url.startswith("file://"):
        return canonical(url.removeprefix("file://")).removesuffix("/.git")
    address = re.sub(r"^[^/]*@", "", re.sub(r"^[\w+]+://", "", url))
    return re.sub(r"^([^/:]+):(?:\d+/)?/?", r"\1/", address).rstrip("/").removesuffix(".git").lower()

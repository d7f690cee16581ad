"""Paths and remotes as text. They may come from another machine or system, so none of this touches the disk."""

import posixpath
import re
import sys

IGNORES_CASE = sys.platform in ("darwin", "win32")  # As their usual file systems do.


def canonical(path: str) -> str:
    """With forward slashes, no dots or trailing slash, and a capital drive letter."""
    if not path:
        return ""
    path = posixpath.normpath(path.replace("\\", "/").removeprefix("//?/"))
    return path[0].upper() + path[1:] if path[1:2] == ":" else path


def is_absolute(path: str) -> bool:
    return path.startswith(("/", "\\")) or path[1:3] in (":/", ":\\")


def absolute(path: str, folder: str) -> str:
    return canonical(path if is_absolute(path) or not folder else f"{folder}/{path}")


def is_under(path: str, folder: str) -> bool:
    """Whether one canonical path is the other, or lies in it."""
    if IGNORES_CASE:
        path, folder = path.lower(), folder.lower()
    return bool(path and folder) and (path == folder or path.startswith(folder.rstrip("/") + "/"))


def last_name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def remote_name(url: str) -> str:
    """`host/owner/repository`, the same over SSH and HTTPS, and without credentials."""
    url = url.strip()
    if is_absolute(url) or url.startswith("file://"):
        return canonical(url.removeprefix("file://")).removesuffix("/.git")
    bare = re.sub(r"^[^/]*@", "", re.sub(r"^[\w+]+://", "", url))
    return re.sub(r"^([^/:]+):(?:\d+/)?/?", r"\1/", bare).rstrip("/").removesuffix(".git").lower()

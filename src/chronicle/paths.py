"""Paths and Git remotes as strings. They may come from another machine or OS, so nothing here touches the disk."""

import posixpath
import re
import sys
from collections.abc import Iterator

IGNORES_CASE = sys.platform in ("darwin", "win32")  # The default file systems there are case-insensitive.

# A drive, a drive as WSL mounts it, or a network share. `//wsl$` and `//wsl.localhost` lead to Linux's own files.
_WINDOWS = re.compile(r"(?:([A-Za-z]):|/mnt/([a-z]))(?=/|$)|//(?!(?i:wsl)[$.])")
_GIT_BASH_DRIVE = re.compile(r"(?:/cygdrive)?/([A-Za-z])(?=/|$)")


def canonical(path: str) -> str:
    """Normalise a path: forward slashes, no `.` or `..`, no trailing slash, and an upper-case drive letter."""
    if not path:
        return ""
    path = path.replace("\\", "/")
    # Windows puts this prefix before a long path.
    path = posixpath.normpath(f"//{path[8:]}" if path.startswith("//?/UNC/") else path.removeprefix("//?/"))
    return path[0].upper() + path[1:] if path[1:2] == ":" else path


def is_absolute(path: str) -> bool:
    return path.startswith(("/", "\\")) or path[1:3] in (":/", ":\\")


def absolute(path: str, folder: str) -> str:
    """Return the canonical path, resolved against `folder` if it is relative and a folder is given."""
    drive = _GIT_BASH_DRIVE.match(path)  # On Windows, agents run Git Bash, which calls `C:/shop` `/c/shop`.
    if drive and is_native_windows(canonical(folder)):
        return canonical(f"{drive[1]}:{path[drive.end() :]}")
    return canonical(path if is_absolute(path) or not folder else f"{folder}/{path}")


def is_windows(path: str) -> bool:
    """Whether a canonical path is on a Windows file system, where letter case makes no difference."""
    return _WINDOWS.match(path) is not None


def is_native_windows(path: str) -> bool:
    """Whether a canonical path is one that Windows itself uses, and not WSL's name for it."""
    return is_windows(path) and not path.startswith("/mnt/")


def comparable(path: str) -> str:
    """One form for all spellings of a canonical path: `C:/Shop` and `/mnt/c/shop` both give `c:/shop`."""
    if not (match := _WINDOWS.match(path)):
        return path
    return (f"{match[2]}:{path[match.end() :]}" if match[2] else path).lower()


def spellings(path: str) -> list[str]:
    """A canonical path as Windows and as WSL write it, apart from letter case."""
    match = _WINDOWS.match(path)
    if not match or not (drive := match[1] or match[2]):
        return [path]
    return [f"{drive.upper()}:{path[match.end() :]}", f"/mnt/{drive.lower()}{path[match.end() :]}"]


def is_under(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or is inside it. Both must be canonical."""
    if is_windows(folder):
        path, folder = comparable(path), comparable(folder)
    elif IGNORES_CASE:
        path, folder = path.lower(), folder.lower()
    return bool(path and folder) and (path == folder or path.startswith(folder.rstrip("/") + "/"))


def below(path: str, folder: str) -> str | None:
    """The rest of `path` after `folder`: "" for the folder itself, and None if it is outside. Both are canonical."""
    if not is_under(path, folder):
        return None
    depth = folder.rstrip("/").count("/") + 1
    if is_windows(folder):  # `/mnt/c` has two more slashes than `C:`.
        depth += 2 * (path.startswith("/") - folder.startswith("/"))
    return "/".join(path.split("/")[depth:])


def moved(path: str, old: str, new: str) -> str:
    """Where a path is after the folder `old` has become `new`. All are canonical."""
    rest = below(path, old)
    return path if rest is None else posixpath.join(new, rest) if rest else new


def lineage(path: str) -> Iterator[str]:
    """A canonical path, and then each folder that it is in, up to but without `/`."""
    while path.strip("/"):
        yield path
        path = path.rpartition("/")[0]


def basename(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def remote_name(url: str) -> str:
    """Reduce a remote's URL to `host/owner/repository`, which is the same for SSH and HTTPS and has no credentials."""
    url = url.strip()
    if is_absolute(url) or url.startswith("file://"):
        return canonical(url.removeprefix("file://")).removesuffix("/.git")
    address = re.sub(r"^[^/]*@", "", re.sub(r"^[\w+]+://", "", url))
    return re.sub(r"^([^/:]+):(?:\d+/)?/?", r"\1/", address).rstrip("/").removesuffix(".git").lower()

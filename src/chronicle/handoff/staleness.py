"""Telling whether the files that a receipt watches are still as they were."""

import fnmatch
import hashlib
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from chronicle.handoff.store import Receipt, Watch
from chronicle.paths import absolute, canonical, is_under

MOST_FILES = 2000  # For each pattern. Every search checks the active receipt, so the work is bounded.
_MOST_FOLDERS = 5000
_MOST_LEGACY_FILES = 50
_LARGEST_HASHED = 32 << 20
_SETTLED_SECONDS = 2  # Within a file system's clock tick, a second write may leave the same times.
_WILDCARD = re.compile(r"[*?\[]")
_GENERATED = {"node_modules", "__pycache__", "venv"}  # `**` passes them by, as it does hidden folders.


def watch(patterns: Iterable[str], folder: str, root: str) -> tuple[tuple[Watch, ...], list[str]]:
    """What each pattern matches now, and the patterns that lie outside the worktree and so are not watched.

    A relative one starts at `folder`, or at the worktree's `root` if it matches only there.
    """
    watches, outside = [], []
    for pattern in dict.fromkeys(patterns):
        spellings = dict.fromkeys(_within(root, absolute(os.path.expanduser(pattern), each)) for each in (folder, root))
        found = [Watch(each, _snapshot(root, each)) for each in spellings if each]
        if found:
            watches.append(next((each for each in found if each.files), found[0]))
        else:
            outside.append(pattern)
    return tuple(watches), outside


def changes(receipt: Receipt, root: str) -> list[str]:
    """Such as `src/cart.py changed`."""
    found = {}
    for each in receipt.watched:
        before, now = each.files, _snapshot(root, each.pattern)
        for path in sorted(before.keys() | now.keys()):
            if before.get(path) != now.get(path):
                found[path] = "appeared" if path not in before else "vanished" if path not in now else "changed"
    return [f"{path} {what}" for path, what in found.items()]


def legacy_changes(receipt: Receipt, base: str, root: str) -> list[str]:
    """1.6.2 kept no digests, so go by time as it did: paths start at the base folder, or lie in the worktree."""
    found = []
    for pattern in receipt.stale_if:
        whole = absolute(pattern, base)
        if not (top := next((each for each in (base, root) if _within(each, whole)), "")):
            continue
        for path in islice(_matches(top, _within(top, whole)), _MOST_LEGACY_FILES):
            with suppress(OSError):
                if Path(top, path).stat().st_mtime > receipt.timestamp:
                    found.append(f"{path} changed")
    return list(dict.fromkeys(found))


def _within(root: str, path: str) -> str:
    """The path from the root, or "" if it lies elsewhere."""
    for spelling in (path, canonical(os.path.realpath(path))):
        if is_under(spelling, root):
            return spelling.removeprefix(root).lstrip("/") or "**"
    return ""


def _snapshot(root: str, pattern: str) -> dict[str, str]:
    paths = islice(_matches(root, pattern), MOST_FILES)
    return {path: digest for path in paths if (digest := _digest(os.path.join(root, path)))}


def _matches(root: str, pattern: str) -> Iterator[str]:
    """The files that a path, folder or glob stands for. A name such as `[id].tsx` is first taken as it is."""
    whole = os.path.join(root, pattern)
    if os.path.isfile(whole):
        yield pattern
        return
    *parents, name = pattern.split("/")
    parts = (
        [*parents, name, "**", "*"] if os.path.isdir(whole) else [*parents, *([name, "*"] if name == "**" else [name])]
    )
    pending = [("", 0)]  # Folders to look in, each with the place of the part that its entries must fit.
    seen: set[tuple[str, int]] = set()
    while pending and len(seen) < _MOST_FOLDERS:
        folder, depth = place = pending.pop()
        if place in seen:
            continue
        seen.add(place)
        part, messages = parts[depth], _entries(os.path.join(root, folder), parts[depth])
        if depth == len(parts) - 1:
            yield from (folder + message.name for message in messages if os.path.isfile(message))
        elif part == "**":
            inner = (
                message
                for message in messages
                if message.is_dir(follow_symlinks=False) and message.name not in _GENERATED
            )
            pending += [*reversed([(f"{folder}{message.name}/", depth) for message in inner]), (folder, depth + 1)]
        else:
            pending += reversed(
                [(f"{folder}{message.name}/", depth + 1) for message in messages if os.path.isdir(message)]
            )


def _entries(folder: str, part: str) -> list[os.DirEntry[str]]:
    """Those that fit one part of a glob, by name. As in a shell, a wildcard skips hidden ones."""

    def fits(name: str) -> bool:
        shown = part.startswith(".") or not name.startswith(".")
        return name == part or (shown and bool(_WILDCARD.search(part)) and fnmatch.fnmatch(name, part))

    try:
        with os.scandir(folder) as messages:
            return sorted((message for message in messages if fits(message.name)), key=lambda message: message.name)
    except OSError:
        return []


def _digest(path: str) -> str:
    """Empty for what is not a file."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return ""
        if status.st_size > _LARGEST_HASHED:
            return f"{status.st_size}:{status.st_mtime_ns}"
        if time.time() - max(status.st_mtime, status.st_ctime) < _SETTLED_SECONDS:
            return _hashed(path)
        return _remembered(path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))
    except FileNotFoundError:
        return ""
    except OSError:
        return "unreadable"


@lru_cache(maxsize=4 * MOST_FILES)
def _remembered(path: str, state: tuple[int, ...]) -> str:
    return _hashed(path)


def _hashed(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]

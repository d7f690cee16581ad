"""Looking through an app's folders. Every sync runs this, so it works on plain strings and imports nothing heavy."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from chronicle.sources.kit.source import SourceItem, file_item, folder_from_env


def stores(folders: Iterable[Path], *routes: str) -> list[str]:
    """The stores that these folders stand for.

    A route leads from a home folder to a store, such as `.gemini/tmp`. A configured folder may be any stop on the
    way, from a mounted home to the store itself, or a copy of the store under another name.
    """
    names = {route.rpartition("/")[2] for route in routes}
    found: list[str] = []
    for folder in filter(os.path.isdir, folders):
        below = [] if folder.name in names else [os.path.join(folder, *rest) for rest in _remainders(routes)]
        found += list(filter(os.path.isdir, below)) or [os.fspath(folder)]
    return list(dict.fromkeys(found))


def _remainders(routes: Iterable[str]) -> list[tuple[str, ...]]:
    paths = [tuple(route.split("/")) for route in routes]
    return sorted({steps[start:] for steps in paths for start in range(len(steps))})


def entries(folder: str) -> list[os.DirEntry[str]]:
    """What a folder holds, by name. Nothing, if it is gone or is not a folder."""
    try:
        with os.scandir(folder) as listing:
            return sorted(listing, key=lambda entry: entry.name)
    except OSError:
        return []


def files_in(folder: str, *endings: str) -> list[str]:
    return [entry.path for entry in entries(folder) if entry.name.endswith(endings)]


def live_copies(paths: Iterable[str]) -> list[SourceItem]:
    """Of the files named alike, the one that its app carries on in: `x.jsonl` rather than `x.json`, then the newest."""
    units = [unit for unit in map(file_item, paths) if unit.size]
    units.sort(key=lambda unit: (unit.path.endswith(".jsonl"), unit.modified))
    return list({os.path.splitext(os.path.basename(unit.path))[0]: unit for unit in units}.values())


# Each editor, and the home of its server when this machine is the remote end of SSH, WSL or a container.
_SERVERS = {
    "Code": ".vscode-server",
    "Code - Insiders": ".vscode-server-insiders",
    "Code - OSS": "",
    "VSCodium": ".vscodium-server",
    "Cursor": ".cursor-server",
    "Windsurf": ".windsurf-server",
    "Antigravity": ".antigravity-server",
    "Kiro": ".kiro-server",
    "Trae": ".trae-server",
}
_SETTINGS = {"linux": ".config", "darwin": "Library/Application Support", "win32": "AppData/Roaming"}
_FLATPAKS = {"Code": "com.visualstudio.code", "VSCodium": "com.vscodium.codium"}


def user_folders(*apps: str) -> list[Path]:
    """The `User` folders of these editors, or of all, whether or not they exist. This system's usual place is first."""
    home, wanted = Path.home(), apps or tuple(_SERVERS)
    folders = [Path(base, app, "User") for base in _settings_folders(home) for app in wanted]
    folders += [Path(home, server, "data/User") for app in wanted if (server := _SERVERS.get(app))]
    if os.path.isdir(flatpaks := home / ".var/app"):
        folders += [Path(flatpaks, _FLATPAKS[app], "config", app, "User") for app in wanted if app in _FLATPAKS]
    if "Code" in wanted:
        folders.append(folder_from_env("XDG_DATA_HOME", home / ".local/share") / "code-server/User")
    return folders


def routes_to(*insides: str) -> list[str]:
    """Each way from a home folder, of any system, to these folders inside `User`. See `stores.stores`."""
    users = [f"{base}/{app}/User" for base in _SETTINGS.values() for app in _SERVERS]
    users += [f"{server}/data/User" for server in _SERVERS.values() if server]
    return [f"{user}/{inside}" for user in users for inside in insides]


def _settings_folders(home: Path) -> list[Path]:
    """This system's, and any other system's that is there: a home folder may have been carried over."""
    by_system = {
        "linux": folder_from_env("XDG_CONFIG_HOME", home / _SETTINGS["linux"]),
        "darwin": home / _SETTINGS["darwin"],
        "win32": folder_from_env("APPDATA", home / _SETTINGS["win32"]),
    }
    usual = by_system.pop(sys.platform if sys.platform in by_system else "linux")
    return [usual, *filter(os.path.isdir, by_system.values())]


def folder_of_uri(uri: str) -> str:
    """The path in a file or remote URI, spelt as on the machine that holds it. A plain path is left as it is."""
    from urllib.parse import unquote

    scheme, found, rest = uri.partition("://")
    if not found or "/" in scheme or "\\" in scheme:
        return uri
    authority, _, path = rest.partition("/")
    authority, path = unquote(authority), unquote(path).rstrip("/")
    if _starts_with_drive(authority):  # `file://C:/...` is malformed, but apps write it.
        authority, path = "", f"{authority}/{path}".rstrip("/")
    if _starts_with_drive(path):
        return f"{path[0].upper()}:\\" + path[3:].replace("/", "\\")
    if scheme.lower() == "file" and authority not in ("", "localhost"):
        return f"\\\\{authority}\\" + path.replace("/", "\\")
    return f"/{path}"


def _starts_with_drive(path: str) -> bool:
    return path[:1].isalpha() and path[1:3] in (":", ":/", ":\\")

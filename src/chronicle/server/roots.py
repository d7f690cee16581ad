"""Asking the client where its agent works. Some clients start every server in the home folder or in `/`."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mcp import MCPError, types
from mcp.server.mcpserver import Context
from msgspec.structs import replace
from pydantic import BaseModel

from chronicle.api.context import Viewer
from chronicle.files import real_path
from chronicle.paths import is_absolute, is_under

_TIMEOUT_SECONDS = 3
_REQUEST_KEY = "roots"
_FIRST_VERSION_WITHOUT_REQUESTS = "2026-07-28"  # From here on a server asks by having the client repeat its call.

_log = logging.getLogger(__name__)


class _Root(BaseModel):
    uri: str  # The SDK's own model refuses Cursor's plain paths, and VS Code's `vscode-remote://`.


class _RootList(BaseModel):
    roots: list[_Root]


class ClientRoots:
    """They are asked for at every call, because a workspace may change and not every client says so."""

    def __init__(self) -> None:
        self._last: list[str] = []

    async def ask(self, context: Context[Any, Any]) -> list[str] | types.InputRequiredResult:
        """Return the folders, or the reply that asks for them. If the client fails, its last answer stands."""
        if context.client_capabilities is None or context.client_capabilities.roots is None:
            return []
        request, answer = types.ListRootsRequest(), object()
        if (context.protocol_version or "") < _FIRST_VERSION_WITHOUT_REQUESTS:
            try:
                answer = await context.session.send_request(request, _RootList, _TIMEOUT_SECONDS)
            except (MCPError, TimeoutError, ValueError) as error:
                _log.warning("The client did not give its roots: %s", error)
        elif context.input_responses is None:
            return types.InputRequiredResult(input_requests={_REQUEST_KEY: request})
        else:
            answer = context.input_responses.get(_REQUEST_KEY)
        if isinstance(answer, _RootList | types.ListRootsResult):
            self._last = [os.path.normpath(path) for root in answer.roots if (path := _path_of(str(root.uri)))]
        return self._last


def codex_workspaces(meta: Mapping[str, object]) -> list[str]:
    """Codex has no roots, and gives a plugin's server no working folder. Each call names the repository, if any."""
    match meta:
        case {"x-codex-turn-metadata": {"workspaces": dict(workspaces)}}:
            return [os.path.normpath(path) for name in workspaces if (path := _path_of(name))]
    return []


def is_project(folder: str) -> bool:
    """Whether a server's working folder says anything about the agent's."""
    path, system = Path(folder).resolve(), os.environ.get("SYSTEMROOT")
    return path not in (Path.home().resolve(), path.parent) and not (system and path.is_relative_to(system))


def in_roots(viewer: Viewer, roots: Sequence[str]) -> Viewer:
    """The viewer, placed in the first root. A working folder inside a root is more exact, and stays."""
    if not roots:
        return viewer
    real = real_path(viewer.folder)
    around = [root for root in roots if viewer.has_project and is_under(real, real_path(root))]
    folder = viewer.folder if around else roots[0]
    others = tuple(root for root in roots if root not in (folder, *around))
    return replace(viewer, folder=folder, other_roots=others, has_project=True)


def _path_of(uri: str) -> str:
    """Return "" for a root that is no folder, such as a repository on a website."""
    if is_absolute(uri):
        return re.sub(r"^/(?=[A-Za-z]:)", "", uri)
    parts = re.match(r"(file|vscode-remote)://([^/]*)(/.*)", uri)
    if not parts or "\0" in (path := unquote(parts[3])):
        return ""
    is_share = parts[1] == "file" and parts[2] not in ("", "localhost")
    return _path_of(f"//{unquote(parts[2])}{path}" if is_share else path)

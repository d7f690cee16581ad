"""What a tool is, and what it is given. Neither knows of the SDK."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec import Struct

from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import Archive, open_archive
from chronicle.errors import UsageError
from chronicle.server.asker import without_stale_session
from chronicle.settings import Settings
from chronicle.sync.background import FRESH_SECONDS, BackgroundSync


class Call(Struct):
    """One request."""

    settings: Settings
    viewer: Viewer
    sync: BackgroundSync
    given: frozenset[str] = frozenset()  # The arguments that were really sent.
    notes: list[str] = []  # Added to the end of a reply that isn't JSON.
    session_named_at: float | None = None  # Set when the asker's id came with the server's start, not with this call.

    @contextmanager
    def archive(self, max_age: float = FRESH_SECONDS) -> Iterator[Archive]:
        """The archive as this agent may see it, after a look for new history."""
        if (note := self.sync.refresh(max_age)) and note not in self.notes:
            self.notes.append(note)
        with open_archive(self.settings, self.viewer) as archive:
            archive.viewer = without_stale_session(archive, self.session_named_at)
            yield archive


class Tool(Struct, frozen=True, kw_only=True):
    name: str
    title: str
    description: str
    arguments: type[Struct]
    run: Callable[[Call, Any], str]
    read_only: bool = False
    destructive: bool = False
    idempotent: bool = False
    open_world: Callable[[Settings], bool] = lambda settings: False
    amend: Callable[[dict[str, Any]], dict[str, Any]] = dict  # Rewrites the arguments before they are checked.
    always_load: bool = False  # Ask clients not to defer it.


def missing(argument: str, operation: str, hint: str = "") -> UsageError:
    return UsageError(f"`{operation}` needs `{argument}`{f': {hint}' if hint else ''}.")

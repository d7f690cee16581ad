"""What a tool is, and what it is given. Neither knows of the SDK."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from chronicle.archive.filters import condition
from chronicle.archive.naming import current_conversation
from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import Archive, open_archive
from chronicle.errors import UsageError
from chronicle.ingest.background import FRESH_SECONDS, BackgroundSync
from chronicle.render.text import DEFAULT_BYTES, byte_size
from chronicle.settings import Settings
from chronicle.text.encoding import dumps
from chronicle.text.masking import mask


def without_stale_session(archive: Archive, named_at: float | None) -> Viewer:
    """Claude Code names its session once, when it starts the server, and `/clear` then begins another.

    Whoever asks has just been prompted. So a conversation in the same folder that began since then,
    and after the named one fell silent, is the one that is asking.
    """
    if named_at is None:
        return archive.viewer
    named = current_conversation(archive)
    if named is None:
        return archive.viewer
    since = max(named_at, named.ended or 0)
    successors = condition(
        "c.source = ? AND c.folder = ? AND c.scripted = ? AND c.ended > ? AND c.started > ?",
        *(named.source, named.folder.id, named.scripted, since, since),
    )
    return replace(archive.viewer, session=(archive.conversations(limit=1, also=successors) or [named])[0].external_id)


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


class ToolSpec(Struct, frozen=True, kw_only=True):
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


def missing_argument(argument: str, operation: str, hint: str = "") -> UsageError:
    return UsageError(f"`{operation}` needs `{argument}`{f': {hint}' if hint else ''}.")


def bounded_json(reply: Mapping[str, Any]) -> str:
    """Masked, with its lists cut to fit a reply. `omitted` then counts what each list lost."""
    lists = {key: value for key, value in reply.items() if isinstance(value, list)}
    most = min(max(map(len, lists.values()), default=0), 500)
    while True:
        omitted = {key: len(value) - most for key, value in lists.items() if len(value) > most}
        shown = {key: _masked(value[:most]) for key, value in lists.items()}
        text = dumps({**reply, **shown} | ({"omitted": omitted} if omitted else {}))
        if byte_size(text) <= DEFAULT_BYTES or not most:
            return text
        most = most * 3 // 4


def _masked(value: Any) -> Any:
    if isinstance(value, list):
        return [_masked(each) for each in value]
    if isinstance(value, dict):
        return {key: _masked(each) for key, each in value.items()}
    return mask(value) if isinstance(value, str) else value

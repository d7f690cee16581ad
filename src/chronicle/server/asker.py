"""Telling which conversation a call comes from."""

from msgspec.structs import replace

from chronicle.archive.filters import condition
from chronicle.archive.naming import asker
from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import Archive


def without_stale_session(archive: Archive, named_at: float | None) -> Viewer:
    """Claude Code names its session once, when it starts the server, and `/clear` then begins another.

    Whoever asks has just been prompted. So a conversation in the same folder that began since then,
    and after the named one fell silent, is the one that is asking.
    """
    if named_at is None:
        return archive.viewer
    named = asker(archive)
    if named is None:
        return archive.viewer
    since = max(named_at, named.ended or 0)
    successors = condition(
        "c.source = ? AND c.folder = ? AND c.scripted = ? AND c.ended > ? AND c.started > ?",
        *(named.source, named.folder.id, named.scripted, since, since),
    )
    return replace(archive.viewer, session=(archive.chats(limit=1, also=successors) or [named])[0].external_id)

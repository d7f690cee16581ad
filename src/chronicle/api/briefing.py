"""What a hook tells an agent. This is apart from `api.handoff` so that a hook loads no more than it needs."""

from chronicle.api.context import Context
from chronicle.handoff import briefing
from chronicle.handoff.briefing import CompactionBriefing, StartBriefing

__all__ = ["CompactionBriefing", "StartBriefing", "after_compaction", "at_start"]


def at_start(ctx: Context, is_resumed: bool = False) -> StartBriefing:
    """Return the open receipt, and where the last work in the viewer's project stopped."""
    with ctx.archive() as archive:
        return briefing.at_start(archive, is_resumed)


def after_compaction(ctx: Context) -> CompactionBriefing:
    """Return the open receipt, and which messages have just left the calling agent's context."""
    with ctx.archive() as archive:
        return briefing.after_compaction(archive)

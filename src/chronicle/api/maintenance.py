"""Looking after the archive: deleting, backing up, restoring, checking and repairing."""

from chronicle.api.context import Context
from chronicle.maintenance import prune as pruning

__all__ = ["delete"]


def delete(ctx: Context, conversation_id: str) -> None:
    """Delete one conversation, with its saved chat and notes. Unlike `prune`, it is quick and leaves exports alone."""
    pruning.delete(ctx.settings, conversation_id)

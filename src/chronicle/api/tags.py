"""Change a conversation's tags, title or type."""

from chronicle.api.context import Context
from chronicle.api.conversations import locate
from chronicle.model import AnnotationChange, ConversationInfo
from chronicle.saved.annotating import AnnotationUpdate, annotate

__all__ = ["AnnotationUpdate", "update"]


def update(ctx: Context, name: str, update: AnnotationUpdate) -> tuple[ConversationInfo, list[AnnotationChange]]:
    before = locate(ctx, name).conversation
    annotate(ctx.settings, before.id, update)
    after = locate(ctx, before.id).conversation
    return after, list(after.annotations.changes[len(before.annotations.changes) :])

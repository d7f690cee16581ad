"""Continuing earlier work: handoff receipts, digests, resume commands, and the briefings that hooks give agents."""

from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from chronicle.api.context import NO_FILTERS, Context, Filters
from chronicle.archive.naming import latest, resolve
from chronicle.handoff import briefing, receipts
from chronicle.handoff.briefing import CompactionBriefing, StartBriefing
from chronicle.handoff.digest import Digest, build_digest
from chronicle.handoff.receipts import HandoffStatus, ReceiptLog, ReceiptState
from chronicle.handoff.resume import resume_command
from chronicle.handoff.store import Receipt
from chronicle.model import ConversationInfo

if TYPE_CHECKING:
    from chronicle.handoff.save import SavedReceipt

__all__ = [
    "CompactionBriefing",
    "Digest",
    "Handoff",
    "HandoffStatus",
    "Receipt",
    "ReceiptState",
    "Resumption",
    "StartBriefing",
    "active_receipt",
    "compaction_briefing",
    "digest",
    "handoff",
    "resume",
    "resume_command",
    "save_receipt",
    "start_briefing",
    "status",
]


class Handoff(Struct, frozen=True):
    digest: Digest | None  # None if the project has no earlier conversation.
    receipt: ReceiptState | None  # The viewer's active receipt, unless the request is about another project.


class Resumption(Struct, frozen=True):
    """How to continue a conversation: with a command if its app can reopen it, and otherwise with its digest."""

    conversation: ConversationInfo
    command: str | None
    digest: Digest | None


def digest(ctx: Context, name: str, *, filters: Filters = NO_FILTERS) -> Digest:
    """Describe where a conversation's work stopped."""
    with ctx.archive() as archive:
        return build_digest(archive, resolve(archive, name, filters))


def handoff(ctx: Context, name: str = "", *, filters: Filters = NO_FILTERS) -> Handoff:
    """Return what an agent needs to continue the named conversation, or by default the project's latest."""
    with ctx.archive("current" if name == "current" else "recent") as archive:
        is_named = name.strip().casefold() not in ("", "latest")
        conversation = resolve(archive, name, filters) if is_named else latest(archive, filters)
        is_here = conversation.folder.project == archive.here.project if conversation else not filters.project
        return Handoff(
            build_digest(archive, conversation) if conversation else None,
            receipts.active_receipt(archive) if is_here else None,
        )


def status(ctx: Context, *, filters: Filters = NO_FILTERS) -> HandoffStatus:
    """Return the open receipts and the latest conversation of the filters' project, or else of the viewer's."""
    with ctx.archive() as archive:
        return replace(ReceiptLog(archive).status(filters.project, filters.client), latest=latest(archive, filters))


def active_receipt(ctx: Context) -> ReceiptState | None:
    """Return the newest open receipt of the viewer's worktree."""
    with ctx.archive() as archive:
        return receipts.active_receipt(archive)


def save_receipt(ctx: Context, draft: Receipt, *, project: str = "", client: str = "default") -> "SavedReceipt":
    """Write a receipt for the project's worktree, in the client's folder of saved chats, and archive it."""
    from chronicle.handoff.save import write_receipt  # This loads the write pipeline, which a hook must not wait for.

    with ctx.archive() as archive:
        return write_receipt(archive, draft, project, client)


def resume(ctx: Context, name: str) -> Resumption:
    with ctx.archive() as archive:
        conversation = resolve(archive, name)
        if command := resume_command(conversation):
            return Resumption(conversation, command, None)
        return Resumption(conversation, None, build_digest(archive, conversation))


def start_briefing(ctx: Context) -> StartBriefing:
    """Return what an agent should know when a conversation starts in the viewer's folder."""
    with ctx.archive() as archive:
        return briefing.at_start(archive)


def compaction_briefing(ctx: Context) -> CompactionBriefing:
    """Return what the calling agent should know just after its context was compacted."""
    with ctx.archive() as archive:
        return briefing.after_compaction(archive)

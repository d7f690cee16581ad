"""Continuing earlier work: handoff receipts, digests and resume commands."""

from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from chronicle.api.context import NO_FILTERS, Context, Filters
from chronicle.archive.naming import latest_conversation, resolve
from chronicle.handoff import receipts
from chronicle.handoff.digest import Digest, build_digest
from chronicle.handoff.receipts import HandoffStatus, ReceiptLog, ReceiptState
from chronicle.handoff.resume import Launch, resume_command, resume_launch, run
from chronicle.handoff.store import Receipt
from chronicle.model import ConversationInfo

if TYPE_CHECKING:
    from chronicle.handoff.save import SavedReceipt

__all__ = [
    "Digest",
    "Handoff",
    "HandoffStatus",
    "Launch",
    "Receipt",
    "ReceiptState",
    "Resumption",
    "active_receipt",
    "digest",
    "handoff",
    "resume",
    "resume_command",
    "run",
    "save_receipt",
    "status",
]


class Handoff(Struct, frozen=True):
    digest: Digest | None  # None if the project has no earlier conversation.
    receipt: ReceiptState | None  # The viewer's active receipt, unless the request is about another project.


class Resumption(Struct, frozen=True):
    """How to continue a conversation: with a command if its app can reopen it, and otherwise with its digest."""

    conversation: ConversationInfo
    launch: Launch | None
    digest: Digest | None


def digest(ctx: Context, name: str, *, filters: Filters = NO_FILTERS) -> Digest:
    """Describe where a conversation's work stopped."""
    with ctx.archive() as archive:
        return build_digest(archive, resolve(archive, name, filters))


def handoff(ctx: Context, name: str = "", *, filters: Filters = NO_FILTERS) -> Handoff:
    """Return what an agent needs to continue the named conversation, or by default the project's latest."""
    with ctx.archive("current" if name == "current" else "recent") as archive:
        is_named = name.strip().casefold() not in ("", "latest")
        conversation = resolve(archive, name, filters) if is_named else latest_conversation(archive, filters)
        is_here = conversation.folder.project == archive.here.project if conversation else not filters.project
        return Handoff(
            build_digest(archive, conversation) if conversation else None,
            receipts.active_receipt(archive) if is_here else None,
        )


def status(ctx: Context, *, filters: Filters = NO_FILTERS) -> HandoffStatus:
    """Return the open receipts and the latest conversation of the filters' project, or else of the viewer's."""
    with ctx.archive() as archive:
        return replace(
            ReceiptLog(archive).status(filters.project, filters.client), latest=latest_conversation(archive, filters)
        )


def active_receipt(ctx: Context) -> ReceiptState | None:
    """Return the newest open receipt of the viewer's worktree."""
    with ctx.archive() as archive:
        return receipts.active_receipt(archive)


def save_receipt(ctx: Context, draft: Receipt, *, project: str = "", client: str = "default") -> "SavedReceipt":
    """Write a receipt for the project's worktree, in the client's folder of saved chats, and archive it."""
    from chronicle.handoff.save import write_receipt  # Hooks and commands only read.

    with ctx.archive() as archive:
        return write_receipt(archive, draft, project, client)


def resume(ctx: Context, name: str) -> Resumption:
    """Return the command that reopens a conversation, or its digest if there is no such command."""
    with ctx.archive() as archive:
        conversation = resolve(archive, name)
        if launch := resume_launch(conversation):
            return Resumption(conversation, launch, None)
        return Resumption(conversation, None, build_digest(archive, conversation))

"""Deleting history for good."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from chronicle.api.context import NO_FILTERS, Context, Filters
from chronicle.archive.naming import resolve_part
from chronicle.archive.pruning import PruneTarget
from chronicle.archive.reading import Archive
from chronicle.errors import UsageError
from chronicle.maintenance import prune as pruner
from chronicle.maintenance import repair as repairer
from chronicle.maintenance.matching import TextMatcher
from chronicle.maintenance.prune import PruneSelection

__all__ = ["PrunePlan", "PruneTarget", "delete", "plan_prune", "prune"]


class PrunePlan(Struct, frozen=True):
    selection: PruneSelection
    targets: list[PruneTarget]  # Newest first.


def delete(ctx: Context, conversation_id: str) -> None:
    """Delete one conversation, with its saved chat and notes. Unlike `prune`, it is quick and leaves exports alone."""
    pruner.delete(ctx.settings, conversation_id)


def plan_prune(
    ctx: Context,
    names: Sequence[str] = (),
    *,
    filters: Filters = NO_FILTERS,
    match: str | None = None,
    only_messages: bool = False,
) -> PrunePlan:
    """Find the conversations that meet all of these conditions, without deleting anything."""
    matcher = None if match is None else TextMatcher(match)
    selection = PruneSelection(replace(filters, ids=tuple(names) or None), matcher, only_messages)
    ctx.sync("complete")
    if names:
        with ctx.archive() as archive:
            ids = tuple(_resolve_for_prune(archive, name) for name in names)
        selection = replace(selection, filters=replace(filters, ids=ids))
    with ctx.progress("Searching") as progress:
        return PrunePlan(selection, pruner.plan(ctx.settings, selection, ctx.viewer.folder, progress))


def prune(ctx: Context, plan: PrunePlan) -> None:
    """Delete what the plan lists, erase it from the disk, and add a note for each place where it may remain."""
    settings, selection = ctx.settings, plan.selection
    pruner.prune(settings, selection, plan.targets)
    if plan.targets:
        ctx.note("Prune doesn't reach other machines, the apps' own files or earlier backups.")
    for path in repairer.damaged_copies(settings):
        ctx.note(f"Prune doesn't reach {path}, which a repair kept. Delete that file yourself.")
    if selection.only_messages:
        same_targets = replace(selection, filters=Filters(ids=tuple(target.id for target in plan.targets)))
        for target in pruner.plan(settings, same_targets):
            ctx.note(f"The text is still in the folder, remote or id of {target.id}. Prune that conversation whole.")
    if selection.match and selection.filters == NO_FILTERS:
        for path in selection.match.matching_files(settings.base):
            ctx.note(f"The text is still in {path}, outside any archived message. Edit or delete that file.")


def _resolve_for_prune(archive: Archive, name: str) -> str:
    if archive.is_deleted(name):
        return name  # So that an interrupted prune can be run again.
    conversation, part = resolve_part(archive, name)
    if part is not None:
        raise UsageError(f"A part can't be pruned alone. Name {conversation.id}, or use --match with --only-messages.")
    return conversation.id

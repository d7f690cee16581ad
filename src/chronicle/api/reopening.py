"""Getting back into a conversation whose transcript is gone, or into it in another agent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from chronicle.api.context import Context, Viewer
from chronicle.archive.naming import resolve
from chronicle.archive.reading import Archive, open_archive
from chronicle.errors import UsageError
from chronicle.handoff import reopening
from chronicle.handoff.reopening import DigestRenderer, Reopening, can_restore
from chronicle.handoff.resume import resume_launch
from chronicle.model import ConversationInfo

__all__ = ["Reopening", "can_restore", "continue_in", "needs_restoring", "restore"]


def needs_restoring(ctx: Context, conversation: ConversationInfo) -> bool:
    """Whether `restore` can reopen it although its transcript or its folder on this machine is gone."""
    folder = conversation.folder
    is_gone = not resume_launch(conversation) or bool(folder.path and not os.path.isdir(folder.path))
    return is_gone and can_restore(conversation) and not folder.host and not ctx.settings.demo


def restore(ctx: Context, name: str, render: DigestRenderer) -> Reopening:
    """Write back a transcript that Claude Code or Codex has deleted. If the app has it, nothing is written."""
    with _as_its_next_agent(ctx, name) as (archive, conversation):
        return reopening.restore(archive, conversation, render)


def continue_in(ctx: Context, name: str, app: str, render: DigestRenderer) -> Reopening:
    """Prepare a new conversation that continues this one: a transcript if the app has a writer, or else a prompt."""
    agent = reopening.agent_named(app)
    with _as_its_next_agent(ctx, name) as (archive, conversation):
        return reopening.continue_in(archive, conversation, agent, render)


@contextmanager
def _as_its_next_agent(ctx: Context, name: str) -> Iterator[tuple[Archive, ConversationInfo]]:
    """What is written goes to a model, so the archive is read as by an agent in the folder where the work goes on."""
    if ctx.settings.demo:
        raise UsageError("The demo's history is made up, so it is kept out of your apps. Run this without --demo.")
    with ctx.archive("complete") as archive:
        conversation = resolve(archive, name)
        folder = reopening.working_folder(archive, conversation)
    with open_archive(ctx.settings, Viewer("agent", folder, raw=ctx.viewer.raw)) as archive:
        yield archive, conversation
    if conversation.folder.path not in ("", folder):
        ctx.note(f"Its folder, {conversation.folder.path}, is not here, so it goes on in {folder}.")

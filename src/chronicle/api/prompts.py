"""Recall at a prompt. It is apart from the rest of `api` so that the hook, which the turn waits for, loads little."""

from collections.abc import Collection

from chronicle.api.context import Context
from chronicle.recall.prompts import recall_for_prompt
from chronicle.search.results import Hit


def recall(ctx: Context, prompt: str, mentioned: Collection[str] = ()) -> list[Hit]:
    """Return up to three earlier conversations that the prompt is plainly about, except those with these ids."""
    with ctx.archive() as archive:
        return recall_for_prompt(archive, prompt, mentioned)

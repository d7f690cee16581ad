"""Parses a model-written note as a conversation of one message."""

from pathlib import Path

from chronicle.model import Conversation, Message
from chronicle.sources import knowledge
from chronicle.sources.kit.source import ParseResults, SourceItem


def detect(path: Path) -> list[SourceItem] | None:
    """Notes are only synced from the base folder, never imported."""
    return None


def parse(item: SourceItem) -> ParseResults:
    body, provenance = knowledge.parse(Path(item.path))
    heading, _, text = body.partition("\n")
    yield Conversation(
        source="knowledge",
        external_id=provenance.id,
        messages=[Message("assistant", text.strip() or heading, provenance.time, "notes")],
        title=heading.lstrip("# "),
        folder=provenance.folder,
        remote=provenance.remote,
        model=provenance.model,
        scripted=True,
    )

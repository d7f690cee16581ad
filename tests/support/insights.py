"""Importing short conversations into a real archive, for testing the insight rules."""

from contextlib import contextmanager

from chronicle import settings
from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import open_archive
from chronicle.ingest.imports import import_conversations
from chronicle.insights.summary import summarize
from chronicle.model import Conversation, Message

START = 1_774_000_000


def _messages(steps, start):
    speaker = "assistant"
    for index, step in enumerate(steps):
        if isinstance(step, str):
            speaker = "user" if speaker == "assistant" else "assistant"
            yield Message(speaker, step, start + index)
        else:
            yield step


@contextmanager
def archive_of(*conversations, folder="/home/dev/shop"):
    """Each conversation is a list of steps. A step is a message, or a string that the next speaker says."""
    records = [
        Conversation(
            source="generic", external_id=str(n), messages=[*_messages(steps, START + 3600 * n)], folder=folder
        )
        for n, steps in enumerate(conversations)
    ]
    import_conversations(settings.load(), records)
    with open_archive(settings.load(), Viewer("person")) as archive:
        yield archive


def summary_of(*steps):
    with archive_of(steps) as archive:
        return summarize(archive, archive.conversations())[0]

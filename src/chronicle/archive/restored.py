"""Reading a transcript that `resume --restore` wrote. It starts with a shortened copy of what the archive has."""

from itertools import takewhile

from msgspec.structs import replace

from chronicle.model import COPY_KEY, Annotations, Conversation


def with_originals(restored: Conversation, stored: Conversation) -> Conversation:
    """Put the stored messages in place of their copy, so that the merge sees a conversation that has only grown."""
    later = [message for message in restored.messages if not message.key.startswith(COPY_KEY)]
    if not later:
        return replace(stored, title=restored.title or stored.title)
    keys = {message.key for message in later}
    originals = takewhile(lambda message: message.key not in keys, stored.messages)
    # It stays in its project if its folder was gone, and is as private as the folder in which it went on.
    folders = {restored.folder, *restored.annotations.written_from} - {stored.folder, ""}
    return replace(
        stored,
        messages=[*originals, *later],
        title=restored.title or stored.title,
        branch=restored.branch or stored.branch,
        model=restored.model or stored.model,
        host=restored.host,
        rewound=restored.rewound,
        annotations=Annotations(written_from=tuple(sorted(folders))),
    )


def is_restored(conversation: Conversation) -> bool:
    return any(message.key == COPY_KEY for message in conversation.messages[:1])

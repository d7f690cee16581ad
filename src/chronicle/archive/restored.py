"""Reading a transcript that `resume --restore` wrote. It starts with a shortened copy of what the archive has."""

from itertools import takewhile

from msgspec.structs import replace

from chronicle.model import COPY_KEY, ORPHAN_KEY, Conversation


def with_originals(fresh: Conversation, stored: Conversation) -> Conversation:
    """Put the stored messages in place of their copy, so that the merge sees a conversation that has only grown."""
    if not _starts_with(fresh, COPY_KEY):
        return fresh
    if _starts_with(stored, ORPHAN_KEY) or all(message.aside == "subagent" for message in stored.messages):
        return fresh  # A new archive may have read only a subagent's file so far.
    later = [message for message in fresh.messages if not message.key.startswith(COPY_KEY)]
    if not later:
        return replace(stored, title=fresh.title or stored.title)
    keys = {message.key for message in later}
    originals = takewhile(lambda message: message.key not in keys, stored.messages)
    # It stays in its project if its folder was gone, and is as private as the folder in which it went on.
    folders = {fresh.folder, *fresh.annotations.written_from} - {stored.folder, ""}
    return replace(
        stored,
        messages=[*originals, *later],
        title=fresh.title or stored.title,
        branch=fresh.branch or stored.branch,
        model=fresh.model or stored.model,
        host=fresh.host,
        rewound=fresh.rewound,
        masked=fresh.masked or stored.masked,
        annotations=replace(fresh.annotations, written_from=tuple(sorted(folders))),
    )


def _starts_with(conversation: Conversation, key: str) -> bool:
    return any(message.key == key for message in conversation.messages[:1])

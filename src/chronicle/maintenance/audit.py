"""What is at risk: secrets in conversations, conversations that an app will delete, and those that it has deleted.

This reads unmasked text, so its records have no text from a conversation, not even a title: a password that is
recognised beside its label may stand bare in one.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from chronicle.archive.filters import Filters
from chronicle.archive.reading import Archive
from chronicle.ingest.report import Progress
from chronicle.maintenance.app_copies import AppCopies, Whereabouts
from chronicle.maintenance.retention import Deletion, RetentionRule, planned_deletions
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.text.masking import find_secrets

HORIZON_DAYS = 366  # A later deletion is no risk: a period of many years is how Claude Code is told to keep history.

_VAGUE_KINDS = ("token", "password", "API key")


class AuditedConversation(Struct, frozen=True):
    id: str
    source: str
    project: str
    ended: float | None


class SecretUse(Struct, frozen=True):
    """One secret in one message."""

    secret: int  # Counts from 1, and is the same wherever the same value is.
    kind: str
    conversation: AuditedConversation
    message: int | str | None  # None if it is only in the title or summary.
    in_app_file: bool | None  # None if that can't be told.
    file: str  # The app's file that has it.


class Expiry(Struct, frozen=True):
    conversation: AuditedConversation
    deletion: Deletion


class Audit(Struct, frozen=True):
    time: float
    secrets: list[SecretUse]  # By secret, the most recently used first.
    rules: list[RetentionRule]
    expiring: list[Expiry]  # Soonest first.
    only_in_chronicle: list[AuditedConversation]  # Newest first.
    whereabouts: Counter[Whereabouts]

    @property
    def secret_count(self) -> int:
        return len({use.secret for use in self.secrets})


class _SecretValue(Struct, frozen=True):
    value: str
    kind: str
    message: int | str | None
    is_subagents: bool


def audit(archive: Archive, filters: Filters, progress: Progress | None) -> Audit:
    """The archive must be open for a viewer who sees unmasked text."""
    conversations, copies = archive.conversations(filters), AppCopies(archive.settings)
    found: list[tuple[ConversationInfo, list[_SecretValue]]] = []
    for done, conversation in enumerate(conversations, start=1):
        if secrets := list(_secrets_of(archive, conversation)):
            found.append((conversation, secrets))
        if progress:
            progress(done, len(conversations))
    rules, expiring = _expiring(archive, conversations, copies)
    uses = _locate(found, copies)
    whereabouts = {each.id: copies.whereabouts(each) for each in conversations}
    deleted = [_described(each) for each in conversations if whereabouts[each.id] == "only_in_chronicle"]
    return Audit(time.time(), uses, rules, expiring, deleted, Counter(whereabouts.values()))


def _secrets_of(archive: Archive, conversation: ConversationInfo) -> Iterator[_SecretValue]:
    seen: set[str] = set()
    for message in archive.messages(conversation, tool_output=True):
        for value, kind in _secrets_in(*_texts(message)).items():
            seen.add(value)
            yield _SecretValue(value, kind, message.number, message.aside == "subagent")
    for value, kind in _secrets_in(conversation.title, conversation.summary).items():
        if not any(value in other for other in seen):  # A title may have just the start of one.
            yield _SecretValue(value, kind, None, False)


def _texts(message: NumberedMessage) -> list[str]:
    command = message.tool.command if message.tool and message.kind == "tool_call" else ""
    return [message.text] if command in message.text else [message.text, command]


def _secrets_in(*texts: str) -> dict[str, str]:
    """Each value with its kind. Where several rules recognise one, the one that says most about it counts."""
    values: dict[str, str] = {}
    for text in texts:
        if not (secrets := find_secrets(text)):
            continue
        taken = bytearray(len(text))
        for start, end, kind in sorted(secrets, key=lambda secret: secret.name in _VAGUE_KINDS):
            if taken.find(1, start, end) < 0:
                taken[start:end] = b"\1" * (end - start)
                values.setdefault(text[start:end], kind)
    return values


def _locate(found: Sequence[tuple[ConversationInfo, list[_SecretValue]]], copies: AppCopies) -> list[SecretUse]:
    """Look for each secret in its app's files, and replace its value with a number."""
    in_own_files = [copies.find_texts(conversation, {each.value for each in own}) for conversation, own in found]
    wanted: dict[str, set[str]] = defaultdict(set)
    for (conversation, secrets), (files, _) in zip(found, in_own_files, strict=True):
        wanted[conversation.source] |= {each.value for each in secrets if each.is_subagents} - files.keys()
    in_subagents = {source: copies.find_in_subagents(source, values) for source, values in wanted.items()}

    numbers: dict[str, int] = {}
    uses = []
    for (conversation, secrets), (files, is_sure) in zip(found, in_own_files, strict=True):
        for each in secrets:
            more_files, is_also_sure = in_subagents[conversation.source] if each.is_subagents else ({}, True)
            file = files.get(each.value) or more_files.get(each.value, "")
            is_there = True if file else False if is_sure and is_also_sure else None
            number = numbers.setdefault(each.value, len(numbers) + 1)
            uses.append(SecretUse(number, each.kind, _described(conversation), each.message, is_there, file))
    return sorted(uses, key=lambda use: use.secret)


def _expiring(
    archive: Archive, selected: Sequence[ConversationInfo], copies: AppCopies
) -> tuple[list[RetentionRule], list[Expiry]]:
    by_id, sources = {each.id: each for each in selected}, {each.source for each in selected}
    # An app that keeps only so many conversations also counts those that the filters leave out.
    in_apps = [
        (each, item) for each in archive.conversations() if each.source in sources for item in copies.items(each)
    ]
    local = (folder for folder in archive.folders.values() if folder.path and not folder.host)
    projects = sorted({path for each in local for path in (each.path, each.root)})
    rules, deletions = planned_deletions(archive.settings, in_apps, projects)
    # A conversation that is in several files is lost with the last of them.
    last = {deletion.id: deletion for deletion in sorted(deletions, key=lambda deletion: deletion.time)}
    horizon = time.time() + HORIZON_DAYS * 86_400
    due = (
        Expiry(_described(by_id[each.id]), each) for each in last.values() if each.id in by_id and each.time < horizon
    )
    return rules, sorted(due, key=lambda expiry: expiry.deletion.time)


def _described(conversation: ConversationInfo) -> AuditedConversation:
    return AuditedConversation(conversation.id, conversation.source, conversation.folder.name, conversation.ended)

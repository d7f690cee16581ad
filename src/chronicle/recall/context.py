"""Narrowing a question to the few blocks that may answer it."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence

from chronicle.archive.filters import ALWAYS, Condition, one_of
from chronicle.archive.passages import PassageKind
from chronicle.archive.reading import Archive
from chronicle.model import ConversationInfo, Message, NumberedMessage
from chronicle.search.query import match_phrase
from chronicle.search.results import SearchScope
from chronicle.text.words import subject_terms

Place = tuple[int, int]
"""A conversation's row, and one of its blocks."""


def blocks_with(scope: SearchScope, terms: Iterable[str], kinds: Iterable[PassageKind], limit: int) -> list[Place]:
    """Where a passage of those kinds holds every term. Newest conversation first."""
    where = scope.conversations & one_of("p.kind", (kind.value for kind in kinds))
    query = f"""
        SELECT p.conversation, p.block FROM passage_index CROSS JOIN passages p ON p.id = passage_index.rowid
        CROSS JOIN conversations c ON c.row = p.conversation WHERE passage_index MATCH ? AND {where.sql}
        GROUP BY p.block ORDER BY c.ended DESC, p.block DESC LIMIT ?"""
    expression = " AND ".join(map(match_phrase, terms))
    return scope.archive.db.execute(query, (expression, *where.values, limit)).fetchall()


def newest_blocks(scope: SearchScope, limit: int) -> list[Place]:
    query = f"""SELECT c.row, b.id FROM conversations c CROSS JOIN blocks b ON b.conversation = c.row
                WHERE {scope.conversations.sql} ORDER BY c.ended DESC, b.position DESC LIMIT ?"""
    return scope.archive.db.execute(query, (*scope.conversations.values, limit)).fetchall()


def chats_at(archive: Archive, rows: Iterable[int]) -> dict[int, ConversationInfo]:
    """By row, newest first."""
    return {conversation.row: conversation for conversation in archive.conversations(also=one_of("c.row", set(rows)))}


def in_project(archive: Archive, project: str) -> Condition:
    folders = [each.id for each in archive.folders.values() if each.project == project] if project else []
    return one_of("c.folder", folders)


def scopes_from_here(scope: SearchScope) -> list[SearchScope]:
    """The viewer's project, then everything: a limit on each can't let other projects crowd this one out."""
    here = in_project(scope.archive, scope.archive.here.project)
    return [SearchScope(scope.archive, scope.filters, scope.also & each) for each in (here, ALWAYS)]


def is_here(archive: Archive, conversation: ConversationInfo) -> bool:
    return bool(conversation.folder.project) and conversation.folder.project == archive.here.project


_ASSENT = frozenset(
    subject_terms(
        "yes yeah yep ok okay sure please go ahead continue carry keep going proceed sounds looks good great fine "
        "thanks thank right lgtm try next let apply fix"
    )
)
_EXPLAINING = re.compile(r"\b(?:fix(?:e[ds])?|caused?|because|the (?:problem|issue|bug) was)\b", re.IGNORECASE)


def requests_before(
    archive: Archive, conversation: ConversationInfo, work: Sequence[NumberedMessage]
) -> list[NumberedMessage]:
    """For each piece of work, the last prompt that says more than "go ahead". Each prompt comes once."""
    prompts = list(archive.messages(conversation, 0, work[-1].turn, wanted=is_prompt))
    telling = [each for each in prompts if not _ASSENT.issuperset(subject_terms(each.text[:200]))] or prompts
    places = {bisect_left(telling, each.position, key=lambda prompt: prompt.position) for each in work}
    return [telling[place - 1] for place in sorted(places) if place]


def is_prompt(message: Message) -> bool:
    return message.is_dialogue and message.role == "user"


def account_after(
    archive: Archive, conversation: ConversationInfo, work: NumberedMessage, subject: Iterable[str]
) -> NumberedMessage | None:
    """Of the agent's messages from there to the next prompt, the one that says most of the subject; else the last."""
    wanted = set(subject_terms(" ".join(subject)))
    replies = []
    for entry in archive.messages(conversation, work.turn + 1, wanted=lambda message: message.is_dialogue):
        if entry.role == "user":
            break
        replies.append(entry)

    def worth(reply: NumberedMessage) -> tuple[int, int]:
        shared = len(wanted.intersection(subject_terms(reply.text)))
        return min(shared, 2) + bool(_EXPLAINING.search(reply.text)), reply.position

    return max(replies, key=worth, default=None)

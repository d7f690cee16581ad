"""Narrowing a question to the few blocks that may answer it."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence

from chronicle.archive import bm25
from chronicle.archive.bm25 import BlockRef
from chronicle.archive.passages import PassageKind
from chronicle.archive.reading import Archive
from chronicle.archive.scope import SearchScope
from chronicle.archive.select import in_project
from chronicle.model import ConversationInfo, Message, NumberedMessage
from chronicle.text.words import subject_terms


def blocks_with(scope: SearchScope, terms: Iterable[str], kinds: Iterable[PassageKind], limit: int) -> list[BlockRef]:
    """The blocks in which a passage of those kinds contains every term. Newest conversation first."""
    return bm25.matching_blocks(scope, bm25.match_all(terms), kinds, limit)


def scopes_from_here(scope: SearchScope) -> list[SearchScope]:
    """The viewer's project, then everything: a limit on each can't let other projects crowd this one out."""
    here = in_project(scope.archive, scope.archive.here.project)
    return [scope.restricted_to(here), scope]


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

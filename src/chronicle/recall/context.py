"""The context of a piece of work: its project, the prompt that asked for it, and the reply that explains it."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence

from chronicle.archive.reading import Archive
from chronicle.archive.scope import SearchScope
from chronicle.archive.select import in_project
from chronicle.model import ConversationInfo, Message, NumberedMessage
from chronicle.text.words import subject_terms

_GO_AHEAD_TERMS = frozenset(
    subject_terms(
        "yes yeah yep ok okay sure please go ahead continue carry keep going proceed sounds looks good great fine "
        "thanks thank right lgtm try next let apply fix"
    )
)
EXPLANATION = re.compile(r"\b(?:fix(?:e[ds])?|caused?|because|the (?:problem|issue|bug) was)\b", re.IGNORECASE)


def here_and_everywhere(scope: SearchScope) -> tuple[SearchScope, SearchScope]:
    """The viewer's project, and the whole scope. Searching each to a limit stops other projects crowding it out."""
    return scope.restricted_to(in_project(scope.archive, scope.archive.here.project)), scope


def is_here(archive: Archive, conversation: ConversationInfo) -> bool:
    """Whether the conversation belongs to the viewer's project."""
    return bool(conversation.folder.project) and conversation.folder.project == archive.here.project


def is_prompt(message: Message) -> bool:
    return message.is_dialogue and message.role == "user"


def requests_before(
    archive: Archive, conversation: ConversationInfo, work: Sequence[NumberedMessage]
) -> list[NumberedMessage]:
    """For each message in `work`, the last earlier prompt that says more than "go ahead". No prompt is repeated."""
    prompts = list(archive.messages(conversation, 0, work[-1].turn, wanted=is_prompt))
    requests = [each for each in prompts if not _GO_AHEAD_TERMS.issuperset(subject_terms(each.text[:200]))] or prompts
    indexes = {bisect_left(requests, message.position, key=lambda prompt: prompt.position) for message in work}
    return [requests[index - 1] for index in sorted(indexes) if index]


def conclusion_after(
    archive: Archive, conversation: ConversationInfo, work: NumberedMessage, subject: Iterable[str]
) -> NumberedMessage | None:
    """Of the replies between `work` and the next prompt, the one that best explains the subject, or else the last."""
    terms = set(subject_terms(" ".join(subject)))
    replies = []
    for message in archive.messages(conversation, work.turn + 1, wanted=lambda message: message.is_dialogue):
        if message.role == "user":
            break
        replies.append(message)

    def score(reply: NumberedMessage) -> tuple[int, int]:
        shared = len(terms.intersection(subject_terms(reply.text)))
        return min(shared, 2) + bool(EXPLANATION.search(reply.text)), reply.position

    return max(replies, key=score, default=None)

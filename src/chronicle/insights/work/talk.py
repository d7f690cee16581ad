"""What was said around a piece of work: the request that led to it, and the agent's account of it."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence

from chronicle.archive.reading import Archive, Chat, Entry
from chronicle.model import Message
from chronicle.text.stopwords import subject_terms

_ASSENT = frozenset(
    subject_terms(
        "yes yeah yep ok okay sure please go ahead continue carry keep going proceed sounds looks good great fine "
        "thanks thank right lgtm try next let apply fix"
    )
)
_EXPLAINING = re.compile(r"\b(?:fix(?:e[ds])?|caused?|because|the (?:problem|issue|bug) was)\b", re.IGNORECASE)


def requests_before(archive: Archive, chat: Chat, work: Sequence[Entry]) -> list[Entry]:
    """For each piece of work, the last prompt that says more than "go ahead". Each prompt comes once."""
    prompts = list(archive.entries(chat, 0, work[-1].turn, wanted=is_prompt))
    telling = [each for each in prompts if not _ASSENT.issuperset(subject_terms(each.text[:200]))] or prompts
    places = {bisect_left(telling, each.position, key=lambda prompt: prompt.position) for each in work}
    return [telling[place - 1] for place in sorted(places) if place]


def is_prompt(message: Message) -> bool:
    return message.is_dialogue and message.role == "user"


def account_after(archive: Archive, chat: Chat, work: Entry, subject: Iterable[str]) -> Entry | None:
    """Of the agent's messages from there to the next prompt, the one that says most of the subject; else the last."""
    wanted = set(subject_terms(" ".join(subject)))
    replies = []
    for entry in archive.entries(chat, work.turn + 1, wanted=lambda message: message.is_dialogue):
        if entry.role == "user":
            break
        replies.append(entry)

    def worth(reply: Entry) -> tuple[int, int]:
        shared = len(wanted.intersection(subject_terms(reply.text)))
        return min(shared, 2) + bool(_EXPLAINING.search(reply.text)), reply.position

    return max(replies, key=worth, default=None)

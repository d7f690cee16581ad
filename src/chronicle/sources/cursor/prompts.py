"""Telling a prompt from what Cursor sends in the user's name: editor context, and notices that wake the agent."""

import re

from chronicle.model import Message
from chronicle.sources.kit.dialogue import NOTICE, demote_to_notice, rewrite

NOTIFICATION = re.compile(r"^<system_notification>(?:.*</system_notification>|.*)", re.DOTALL | re.MULTILINE)

_STOCK_QUERIES = (
    "Briefly inform the user about the task result and perform any follow-up actions",
    "Perform any necessary follow-up actions in response to the subagent completion above.",
    "The above subagent result is already visible to the user.",
    "The beginning of the above subagent result is already visible to the user.",
)
# Cursor rewords them often, but each names what ended, and tells the agent to report or to follow up.
_STOCK_WORDS = (
    re.compile(r"\b(?:task|subagent)s?\b", re.IGNORECASE),
    re.compile(r"\bany (?:\w+ )?follow-up actions\b|\b(?:(?:inform|tell) the user about|visible to the user)\b", re.I),
)
# People use tags like the others in their own prompts, so only these are trimmed from one that has no `<user_query>`.
_OWN_TAGS = ("cursor_commands", "open_and_recently_viewed_files", "manually_attached_skills")
_CONTEXT_TAGS = (
    *_OWN_TAGS,
    *("timestamp", "system_reminder", "system_notification", "user_info", "git_status"),
    *("attached_files", "image_files", "agent_skills", "agent_transcripts"),
)
_CONTEXT = re.compile(rf"(?:\s*<({'|'.join(_CONTEXT_TAGS)})>.*?</\1>)*+\s*", re.DOTALL)
_WRAPPED = re.compile(r"<user_query>(.*)</user_query>\s*", re.DOTALL)


def is_stock_query(query: str, follows_notification: bool) -> bool:
    """`query` is all that is inside `<user_query>`. Cursor's own never start on a new line there, and ask nothing."""
    if query.rstrip().endswith("?"):
        return False
    may_be_reworded = follows_notification and not query.startswith(("\n", "\r"))
    return query.lstrip().startswith(_STOCK_QUERIES) or (
        may_be_reworded and all(words.search(query) for words in _STOCK_WORDS)
    )


def revise_prompt(message: Message) -> None:
    """Trim the context from the start of a prompt, or take it out of the dialogue if the user typed none of it."""
    context = _CONTEXT.match(message.text)
    assert context
    rest = message.text[context.end() :]
    wrapped = _WRAPPED.fullmatch(rest)
    query = wrapped[1] if wrapped else rest
    if (context[1] and not query.strip()) or is_stock_query(
        query, bool(wrapped) and "<system_notification>" in context[0]
    ):
        demote_to_notice(message, NOTICE)
    elif query.strip() and (wrapped or any(f"<{tag}>" in context[0] for tag in _OWN_TAGS)):
        rewrite(message, query.strip())

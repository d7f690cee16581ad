"""The command that reopens a conversation in its own app."""

import os
import re
import shlex

from chronicle.model import ConversationInfo
from chronicle.sources import registry

_LINKS = {"chatgpt": "https://chatgpt.com/c/{id}", "claude-ai": "https://claude.ai/chat/{id}"}


def resume_command(conversation: ConversationInfo) -> str:
    """Quoted for the shell. Empty if the app has no such command, or the id could pass for an option."""
    if not re.fullmatch(r"\w[\w.:-]*", conversation.external_id):
        return ""
    if conversation.source in _LINKS:
        return _LINKS[conversation.source].format(id=conversation.external_id)
    words = registry.source(conversation.source).resume if conversation.source in registry.APPS else ()
    command = " ".join(_quoted(word.format(id=conversation.external_id)) for word in words)
    if not command or not conversation.folder.path or not conversation.folder.path.isprintable():
        return command
    folder = (
        conversation.folder.path if not conversation.folder.path.startswith("-") else f"./{conversation.folder.path}"
    )
    return f"cd {_quoted(folder)}{';' if os.name == 'nt' else ' &&'} {command}"


def can_resume(conversation: ConversationInfo) -> bool:
    """Whether the app still has it, as far as this machine can tell."""
    if conversation.source in _LINKS or conversation.folder.host:
        return bool(resume_command(conversation))
    return (
        bool(resume_command(conversation))
        and os.path.isfile(conversation.origin)
        and os.path.getsize(conversation.origin) > 0
    )


def _quoted(word: str) -> str:
    if os.name != "nt" or re.fullmatch(r"[\w.:\\/=-]+", word):
        return word if os.name == "nt" else shlex.quote(word)
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"  # For PowerShell.

"""The command that reopens a conversation in its own app."""

import os
import re
import shlex

from chronicle.model import Chat
from chronicle.sources import registry

_LINKS = {"chatgpt": "https://chatgpt.com/c/{id}", "claude-ai": "https://claude.ai/chat/{id}"}


def resume_command(chat: Chat) -> str:
    """Quoted for the shell. Empty if the app has no such command, or the id could pass for an option."""
    if not re.fullmatch(r"\w[\w.:-]*", chat.external_id):
        return ""
    if chat.source in _LINKS:
        return _LINKS[chat.source].format(id=chat.external_id)
    words = registry.source(chat.source).resume if chat.source in registry.APPS else ()
    command = " ".join(_quoted(word.format(id=chat.external_id)) for word in words)
    if not command or not chat.folder.path or not chat.folder.path.isprintable():
        return command
    folder = chat.folder.path if not chat.folder.path.startswith("-") else f"./{chat.folder.path}"
    return f"cd {_quoted(folder)}{';' if os.name == 'nt' else ' &&'} {command}"


def can_resume(chat: Chat) -> bool:
    """Whether the app still has it, as far as this machine can tell."""
    if chat.source in _LINKS or chat.folder.host:
        return bool(resume_command(chat))
    return bool(resume_command(chat)) and os.path.isfile(chat.origin) and os.path.getsize(chat.origin) > 0


def _quoted(word: str) -> str:
    if os.name != "nt" or re.fullmatch(r"[\w.:\\/=-]+", word):
        return word if os.name == "nt" else shlex.quote(word)
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"  # For PowerShell.

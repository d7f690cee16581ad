"""The command that reopens a conversation in its own app."""

import os
import re
import shlex

from chronicle.model import ConversationInfo
from chronicle.sources import registry

_LINKS = {"chatgpt": "https://chatgpt.com/c/{id}", "claude-ai": "https://claude.ai/chat/{id}"}


def resume_command(conversation: ConversationInfo) -> str:
    """A shell command or link that reopens the conversation, or "" if its app has none or has deleted it."""
    # The id comes from a file that we don't control, and must not be able to pass for an option.
    if not re.fullmatch(r"\w[\w.:-]*", conversation.external_id):
        return ""
    if conversation.source in _LINKS:
        return _LINKS[conversation.source].format(id=conversation.external_id)
    words = registry.source(conversation.source).resume if conversation.source in registry.APPS else ()
    if not words or _is_transcript_gone(conversation):
        return ""
    command = " ".join(_shell_quote(word.format(id=conversation.external_id)) for word in words)
    folder = conversation.folder.path
    if not folder or not folder.isprintable():
        return command
    folder = f"./{folder}" if folder.startswith("-") else folder
    return f"cd {_shell_quote(folder)}{';' if os.name == 'nt' else ' &&'} {command}"


def _is_transcript_gone(conversation: ConversationInfo) -> bool:
    if conversation.folder.host:  # Another machine's files can't be checked from here.
        return False
    return not os.path.isfile(conversation.origin) or os.path.getsize(conversation.origin) == 0


def _shell_quote(word: str) -> str:
    if os.name != "nt":
        return shlex.quote(word)
    if re.fullmatch(r"[\w.:\\/=-]+", word):
        return word
    # PowerShell also takes typographic quotes for single quotes, and escapes each kind by doubling it.
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"

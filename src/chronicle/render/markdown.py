"""A conversation's dialogue as a Markdown document."""

import re
from collections.abc import Iterable
from urllib.parse import quote

from chronicle.archive.reading import Chat, Entry
from chronicle.text.dates import iso
from chronicle.text.inert import printable

_MARKUP = re.compile(r"[\\`*\[\]<>&]|(?<!\w)_|_(?!\w)")
_FENCE = re.compile(r"^ {0,3}(`{3,}(?!.*`)|~{3,})(.*)", re.MULTILINE)


def conversation_markdown(chat: Chat, dialogue: Iterable[Entry]) -> str:
    facts = {
        "Date": iso(chat.started),
        "Source": chat.source,
        "Project": chat.folder.name,
        "Branch": chat.branch,
        "Tags": ", ".join(chat.annotations.tags),
    }
    blocks = [
        f"# {_literal(chat.title)}",
        f"<!-- chronicle {chat.id} -->",  # How a prune knows this file.
        f"<!-- origin {chat.source} {quote(chat.external_id)} -->",  # How an import knows the conversation.
        "  \n".join(f"{name}: {_literal(value)}" for name, value in facts.items() if value),
    ]
    for entry in dialogue:
        blocks += [f"## {entry.role.title()}", _closed(printable(entry.text))]
    return "\n\n".join(blocks) + "\n"


def _literal(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split()))


def _closed(text: str) -> str:
    """Code that a message leaves open would swallow all that follow."""
    opened = ""
    for mark, rest in _FENCE.findall(text):
        if not opened:
            opened = mark
        elif mark.startswith(opened) and not rest.strip():
            opened = ""
    return f"{text}\n{opened}" if opened else text

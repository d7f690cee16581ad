"""Made-up conversations in the shapes that ChatGPT, Claude.ai and plain logs give them."""

import io
import zipfile
from itertools import cycle

from chronicle.model import Conversation, Problem
from chronicle.sources.exports import read_file

START = 1_774_000_800  # 2026-03-20T10:00:00Z


def chatgpt(name, *texts, **changes):
    nodes = {"root": {"parent": None, "message": None}}
    for number, (role, text) in enumerate(zip(cycle(["user", "assistant"]), texts)):
        content = {"content_type": "text", "parts": [text]}
        message = {"author": {"role": role}, "create_time": START + number, "content": content}
        nodes[f"n{number}"] = {"parent": list(nodes)[-1], "message": message}
    ends = {"current_node": list(nodes)[-1], "update_time": START + len(texts)}
    return {"title": name, "mapping": nodes, "conversation_id": f"id-{name}", **ends, **changes}


def claude_ai(name, *texts, **changes):
    messages = [
        {"uuid": f"m{number}", "sender": sender, "text": text, "created_at": f"2026-03-20T10:00:{number:02}Z"}
        for number, (sender, text) in enumerate(zip(cycle(["human", "assistant"]), texts))
    ]
    entry = {"uuid": f"id-{name}", "name": name, "updated_at": "2026-03-20T10:01:00Z", "chat_messages": messages}
    return entry | changes


def plain(*texts):
    return [{"role": role, "content": text} for role, text in zip(cycle(["user", "assistant"]), texts)]


def titled(name, *texts):
    return {"title": name, "messages": plain(*texts)}


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def read(path):
    """Return the file's conversations, and the reasons of its problems."""
    found = list(read_file(path))
    return (
        [result for result in found if isinstance(result, Conversation)],
        [result.reason for result in found if isinstance(result, Problem)],
    )


def only(path):
    [conversation], problems = read(path)
    assert problems == []
    return conversation


def said(conversation):
    return [message.text for message in conversation.messages if message.is_dialogue]

"""The files that the CLI wrote until August 2025: a list of OpenAI's messages, with no id, title or folder."""

import re
from collections.abc import Iterator
from pathlib import Path

from chronicle.sources.kit.fields import Record, extract_text, get_dicts
from chronicle.text.encoding import fingerprint

_SUMMARY_MARK = "[COMPACTED HISTORY]\n"
_ATTACHED = re.compile(r'\n\n<file path="([^"\n]+)">\n(.*?)\n</file>(?=\n\n<file path="|\Z)', re.DOTALL)


def is_session(record: Record) -> bool:
    return record.keys() == {"timestamp", "chatHistory"}


def as_current_session(record: Record, path: Path) -> Record:
    """The file is named after a terminal, whose next conversation overwrites it. So the id has the first prompt too."""
    history = list(_entries(get_dicts(record, "chatHistory")))
    prompt = next((entry["message"]["content"] for entry in history if entry["message"]["role"] == "user"), "")
    return {"sessionId": f"{path.stem}-{fingerprint(prompt)[:8]}", "history": history}


def _entries(messages: list[Record]) -> Iterator[Record]:
    for message in messages:
        role, text = message.get("role"), extract_text(message.get("content"))
        entry: Record = {}
        if role == "user" and text.endswith("\n</file>"):  # Otherwise each opening tag is a search to the end.
            entry["contextItems"] = [
                {"name": path, "content": content, "uri": {"type": "file", "value": path}}
                for path, content in _ATTACHED.findall(text)
            ]
            text = _ATTACHED.sub("", text)
        elif role != "user" and text.startswith(_SUMMARY_MARK):
            entry["conversationSummary"], text = text.removeprefix(_SUMMARY_MARK), ""
        calls = {"toolCalls": message.get("tool_calls"), "toolCallId": message.get("tool_call_id")}
        yield entry | {"message": {"role": role, "content": text, **calls}}

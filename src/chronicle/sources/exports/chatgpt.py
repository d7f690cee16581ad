"""One conversation of a ChatGPT export."""

import re
from collections.abc import Iterator

from chronicle.model import Conversation, Message, Outcome, ToolCall
from chronicle.sources.exports.branches import in_reading_order
from chronicle.sources.kit.fields import Clock, Fields, as_string, fields, first, is_set, listed, text_in, word
from chronicle.sources.kit.jsonl import ANYTHING, parse
from chronicle.sources.kit.tools import ToolCalls

_MARKER = re.compile("\ue200([^\ue200\ue201]*)\ue201|【[^【】†]*†[^【】]*】|[\ue200-\ue206]")


def read(entry: Fields, clock: Clock) -> Conversation:
    nodes = {word(key): fields(node) for key, node in entry["mapping"].items()}
    records = {key: fields(node.get("message")) for key, node in nodes.items()}
    parents = {key: word(node.get("parent")) for key, node in nodes.items()}
    times = {key: clock(record.get("create_time")) for key, record in records.items()}
    if not any(parents.values()):  # Trimmed by another tool: only the order is left.
        parents = dict(zip(nodes, ["", *nodes], strict=False))

    traffic, model = ToolCalls(), as_string(entry.get("default_model_slug"))
    messages: list[Message] = []
    for key, aside in in_reading_order(parents, times, word(entry.get("current_node"))):
        for index, message in enumerate(_messages(records[key], traffic)):
            message.key, message.time, message.aside = f"{key}:{index}" if index else key, times[key], aside
            messages.append(message)
        if not aside:
            model = as_string(fields(records[key].get("metadata")).get("model_slug")) or model
    updated = clock(entry.get("update_time"))
    return Conversation(
        source="chatgpt",
        external_id=as_string(first(entry, "conversation_id", "id")),
        messages=[message for message in messages if message.text.strip()],
        title=as_string(entry.get("title")),
        model=model,
        started=clock(entry.get("create_time")),
        ended=updated,
        snapshot_time=updated,
    )


def _messages(record: Fields, traffic: ToolCalls) -> Iterator[Message]:
    author, content, metadata = (fields(record.get(key)) for key in ("author", "content", "metadata"))
    role, kind = word(author.get("role")), word(content.get("content_type"))
    text = text_in(first(content, "parts", "text", "result", "content") if content else record.get("content"))
    if is_set(metadata.get("is_visually_hidden_from_conversation")) or kind.endswith("_editable_context"):
        return
    if role == "tool":
        outcome: Outcome = "failed" if kind == "system_error" else "unknown"
        yield traffic.result(_without_markers(text), outcome=outcome)
    elif role == "user":
        yield Message("user", text)
        names = (as_string(fields(each).get("name")) for each in listed(metadata.get("attachments")))
        yield Message("tool", "\n".join(names), kind="tool_result", tool=ToolCall("attachment"))
    elif role != "assistant":
        return
    elif kind in ("thoughts", "reasoning_recap"):
        thoughts = [fields(each).get(key) for each in listed(content.get("thoughts")) for key in ("summary", "content")]
        yield Message("assistant", text_in([*thoughts, text]), kind="thinking")
    elif word(record.get("recipient")) not in ("", "all"):
        yield traffic.call(as_string(record["recipient"]), text)
    elif kind == "code":  # Slim exports leave the recipient out.
        yield traffic.call("code", text)
    else:
        yield Message("assistant", _without_markers(text))
        yield Message("tool", _cited_pages(metadata), kind="tool_result", tool=ToolCall("citations"))


def _without_markers(text: str) -> str:
    return text if text.isascii() else _MARKER.sub(_entity_name, text)


def _entity_name(marker: re.Match[str]) -> str:
    """An entity stands for a word of the sentence; every other marker stands for nothing."""
    kind, _, argument = (marker[1] or "").partition("\ue202")
    try:
        return as_string(listed(parse(argument, ANYTHING))[1]) if kind == "entity" else ""
    except (ValueError, IndexError):
        return ""


def _cited_pages(metadata: Fields) -> str:
    references = map(fields, listed(metadata.get("content_references")) + listed(metadata.get("citations")))
    pages = (fields(page) for each in references for page in (each, each.get("metadata"), *listed(each.get("items"))))
    lines = (f"{as_string(page.get('title'))} {as_string(page.get('url'))}".strip() for page in pages)
    return "\n".join(dict.fromkeys(filter(None, lines)))

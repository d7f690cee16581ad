"""Parses one conversation of a ChatGPT export."""

from collections.abc import Iterator

from chronicle.model import Conversation, Message, Outcome, ToolCall
from chronicle.sources.exports.branches import in_reading_order
from chronicle.sources.exports.dates import DateReader
from chronicle.sources.kit.dialogue import strip_citations
from chronicle.sources.kit.fields import (
    Record,
    as_keyword,
    as_string,
    extract_text,
    fields,
    first_value,
    is_true,
    listed,
)
from chronicle.sources.kit.tools import ToolCalls


def parse(entry: Record, dates: DateReader) -> Conversation:
    nodes = {as_keyword(key): fields(node) for key, node in entry["mapping"].items()}
    records = {key: fields(node.get("message")) for key, node in nodes.items()}
    parents = {key: as_keyword(node.get("parent")) for key, node in nodes.items()}
    times = {key: dates.parse(record.get("create_time")) for key, record in records.items()}
    if not any(parents.values()):  # Another tool removed the links, so only the order is left.
        parents = dict(zip(nodes, ["", *nodes], strict=False))

    tool_calls, model = ToolCalls(), as_string(entry.get("default_model_slug"))
    messages: list[Message] = []
    branched_from = ""
    for key, aside in in_reading_order(parents, times, as_keyword(entry.get("current_node"))):
        for index, message in enumerate(_record_messages(records[key], tool_calls)):
            message.key, message.time, message.aside = f"{key}:{index}" if index else key, times[key], aside
            messages.append(message)
        if not aside:
            metadata = fields(records[key].get("metadata"))
            model = as_string(metadata.get("model_slug")) or model
            branched_from = as_string(metadata.get("branching_from_conversation_id")) or branched_from
    updated = dates.parse(entry.get("update_time"))
    return Conversation(
        source="chatgpt",
        external_id=as_string(first_value(entry, "conversation_id", "id")),
        messages=[message for message in messages if message.text.strip()],
        title=as_string(entry.get("title")),
        model=model,
        started=dates.parse(entry.get("create_time")),
        ended=updated,
        snapshot_time=updated,
        continues=branched_from,
    )


def _record_messages(record: Record, tool_calls: ToolCalls) -> Iterator[Message]:
    author, content, metadata = (fields(record.get(key)) for key in ("author", "content", "metadata"))
    role, kind = as_keyword(author.get("role")), as_keyword(content.get("content_type"))
    text = extract_text(
        first_value(content, "parts", "text", "result", "content") if content else record.get("content")
    )
    if is_true(metadata.get("is_visually_hidden_from_conversation")) or kind.endswith("_editable_context"):
        return
    if role == "tool":
        outcome: Outcome = "failed" if kind == "system_error" else "unknown"
        yield tool_calls.result(strip_citations(text, is_from_chatgpt=True), outcome=outcome)
    elif role == "user":
        yield Message("user", text)
        names = (as_string(fields(file).get("name")) for file in listed(metadata.get("attachments")))
        yield Message("tool", "\n".join(names), kind="tool_result", tool=ToolCall("attachment"))
    elif role != "assistant":
        return
    elif kind in ("thoughts", "reasoning_recap"):
        steps = map(fields, listed(content.get("thoughts")))
        thoughts = [step.get(key) for step in steps for key in ("summary", "content")]
        yield Message("assistant", extract_text([*thoughts, text]), kind="thinking")
    elif as_keyword(record.get("recipient")) not in ("", "all"):
        yield tool_calls.call(as_string(record["recipient"]), text)
    elif kind == "code":  # Slim exports leave the recipient out.
        yield tool_calls.call("code", text)
    else:
        yield Message("assistant", strip_citations(text, is_from_chatgpt=True))
        yield Message("tool", _cited_pages(metadata), kind="tool_result", tool=ToolCall("citations"))


def _cited_pages(metadata: Record) -> str:
    references = map(fields, listed(metadata.get("content_references")) + listed(metadata.get("citations")))
    pages = (fields(page) for ref in references for page in (ref, ref.get("metadata"), *listed(ref.get("items"))))
    lines = (f"{as_string(page.get('title'))} {as_string(page.get('url'))}".strip() for page in pages)
    return "\n".join(dict.fromkeys(filter(None, lines)))

"""A message's content: a string, or a list of text, thinking and tool blocks."""

from collections.abc import Iterator
from itertools import groupby

from chronicle.model import Message, Outcome, Role
from chronicle.sources.kit.fields import as_string, fields, first, is_set, text_in, word
from chronicle.sources.kit.tools import ToolCalls

_NOISE = ("injected_prompt_block", "token_budget", "redacted_thinking", "image", "image_url", "document")


def read(content: object, role: Role, traffic: ToolCalls) -> Iterator[Message]:
    """Text blocks that stand together become one message."""
    found = (_block(each, role, traffic) for each in (content if isinstance(content, list) else [content]))
    for kind, run in groupby((each for each in found if each.tool or each.text.strip()), lambda each: each.kind):
        if kind == "text":
            yield Message(role, "\n\n".join(each.text for each in run))
        else:
            yield from run


def _block(value: object, role: Role, traffic: ToolCalls) -> Message:
    block = fields(value)
    kind = word(block.get("type"))
    if kind == "tool_use":
        return traffic.call(as_string(block.get("name")), block.get("input"), as_string(block.get("id")))
    if kind == "tool_result":
        outcome: Outcome = "failed" if is_set(block.get("is_error")) else "ok"
        return traffic.result(text_in(block.get("content")), as_string(block.get("tool_use_id")), outcome=outcome)
    if kind in ("thinking", "reasoning") or is_set(block.get("thought")):
        return Message("assistant", text_in(first(block, "thinking", "text")), kind="thinking")
    return Message(role, "" if kind in _NOISE else text_in(value))

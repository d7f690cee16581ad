"""The tickets that a conversation filed or closed in an issue tracker, through a tool or a command."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec import Struct

from chronicle.activity.shell import steps
from chronicle.model import Message, NumberedMessage

_NOUN = r"_?(?:jira_?)?(?:issue|ticket|story|work_?item)"
_TOOL = re.compile(rf"(?:create|save|update|edit|close|transition){_NOUN}$|issue_(?:write|create)$", re.IGNORECASE)
_COMMAND = re.compile(r"\b(?:gh|glab|jira) issue (?:create|close)\b")
_TITLE = re.compile(r"^(?:title|summary|name): (.+)", re.MULTILINE)
_TARGET = re.compile(r"^(?:id|key|issue_?(?:id|key|number|IdOrKey)): #?(\S+)", re.MULTILINE | re.IGNORECASE)
_CLOSED = re.compile(
    r"^(?:state|status|transition): (?:closed|done|cancell?ed|completed|resolved|duplicate)|^duplicate_?of: ",
    re.MULTILINE | re.IGNORECASE,
)
# In order of trust: the reply's own field, then its link. A description may name other tickets.
_KEYS = (
    re.compile(r'"(?:identifier|key)": ?"([A-Z][A-Z\d]*-\d+)"'),
    re.compile(r'"(?:number|iid)": ?(\d+)'),
    re.compile(r"/issues/(\d+)\b"),
    re.compile(r"\b([A-Z][A-Z\d]+-\d+)\b"),
)


class Ticket(Struct, frozen=True):
    message: NumberedMessage  # The tool call.
    key: str  # Such as `SHOP-12` or `#12`. Empty if the tracker's reply didn't give one.
    title: str  # Empty for a call that closes it.


def is_ticket_call(message: Message) -> bool:
    """Whether the message is a call that may have filed or closed a ticket, or is its result."""
    tool = message.tool
    if tool is None or tool.had_no_effect:
        return False
    return bool(_COMMAND.search(tool.command) if tool.command else _TOOL.search(tool.name))


def ticket_changes(messages: Sequence[NumberedMessage]) -> Iterator[Ticket]:
    """Yield each ticket that was filed or closed. The messages must have their tool output."""
    for at, call in enumerate(messages):
        if call.kind != "tool_call" or call.tool is None or not is_ticket_call(call):
            continue
        results = (each.text for each in messages[at:] if each.kind == "tool_result" and each.tool == call.tool)
        output = next(results, "")
        if call.tool.command:
            yield from _from_command(call, call.tool.command, output)
        elif target := _TARGET.search(call.text):
            if _CLOSED.search(call.text) or "close" in call.tool.name.lower():
                yield Ticket(call, next(_keys(output), _as_key(target[1])), "")
        elif title := _TITLE.search(call.text):
            yield Ticket(call, next(_keys(output), ""), title[1].strip())


def _from_command(call: NumberedMessage, command: str, output: str) -> Iterator[Ticket]:
    keys = _keys(output)
    for step in steps(command):
        match step.arguments:
            case ("issue", "close", target, *_):
                yield Ticket(call, _as_key(target.rpartition("/")[2].lstrip("#")), "")
            case ("issue", "create", *words):
                titles = [value for flag, value in pairwise(words) if flag in ("-t", "--title", "-s", "--summary")]
                yield from (Ticket(call, next(keys, ""), title) for title in titles[:1])


def _keys(output: str) -> Iterator[str]:
    return map(_as_key, next(filter(None, (pattern.findall(output) for pattern in _KEYS)), ()))


def _as_key(name: str) -> str:
    return f"#{name}" if name.isdigit() else name

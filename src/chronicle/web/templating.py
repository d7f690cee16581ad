"""The templates, and the ways in which they word things."""

from datetime import date, datetime
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.render.text import pluralize
from chronicle.sources import registry
from chronicle.text.dates import iso, local_minute
from chronicle.text.encoding import strip_control_chars
from chronicle.text.splitter import shorten
from chronicle.web import markup

_EXPORT_LABELS = {"chatgpt": "ChatGPT", "claude-ai": "Claude.ai", "markdown": "Markdown", "generic": "Other export"}
_VOICES = {
    "user": "You",
    "assistant": "Agent",
    "tool": "Output",
    "tool_call": "Tool",
    "tool_result": "Output",
    "thinking": "Thinking",
    "summary": "Summary",
    "subagent": "Subagent",
    "branch": "Branch",
    "superseded": "Earlier",
}


def source_label(name: str) -> str:
    return registry.source(name).label if name in registry.APPS else _EXPORT_LABELS.get(name, name)


def day(moment: float | date | None) -> str:
    if moment is None:
        return "Undated"
    when = moment if isinstance(moment, date) else date.fromtimestamp(moment)
    return f"{when.day} {when:%b}" + f" {when.year}" * (when.year != date.today().year)


def day_heading(moment: float | None) -> str:
    if moment is None:
        return "Undated"
    when = date.fromtimestamp(moment)
    return {0: "Today", 1: "Yesterday"}.get((date.today() - when).days) or f"{when:%A}, {day(when)}"


def clock(moment: float | None) -> str:
    return "" if moment is None else f"{datetime.fromtimestamp(moment):%H:%M}"


def weekday(moment: float | None) -> str:
    return "" if moment is None else f"{date.fromtimestamp(moment):%a}"


def is_note(conversation: ConversationInfo) -> bool:
    return conversation.source == "knowledge"


def voice(message: NumberedMessage, conversation: ConversationInfo) -> str:
    """Who speaks, in a word."""
    if is_note(conversation):
        return "Model"
    return _VOICES[message.aside or (message.role if message.kind == "text" else message.kind)]


def address(conversation: ConversationInfo, message: NumberedMessage | None = None, query: str = "") -> str:
    """Of a conversation, opened at a message, with the query's words marked."""
    values = urlencode({name: value for name, value in (("at", message and message.number), ("q", query)) if value})
    return f"/c/{conversation.id}" + (f"?{values}" if values else "") + (f"#m{message.number}" if message else "")


def _inert(value: object) -> object:
    return strip_control_chars(value) if isinstance(value, str) and not isinstance(value, Markup) else value


TEMPLATES = Environment(
    loader=PackageLoader("chronicle.web"),
    autoescape=True,
    finalize=_inert,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.tests["note"] = is_note
_WORDINGS = (address, clock, pluralize, day, day_heading, iso, local_minute, shorten, source_label, voice, weekday)
TEMPLATES.filters |= {each.__name__: each for each in (*_WORDINGS, *markup.FILTERS)} | {"grouped": "{:,}".format}

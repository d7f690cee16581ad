"""The records that every layer shares. Times are Unix seconds."""

import hashlib
from typing import Literal

from msgspec import Struct

Role = Literal["user", "assistant", "tool"]
Kind = Literal["text", "tool_call", "tool_result", "thinking", "summary"]
Aside = Literal["subagent", "branch", "superseded"]
Outcome = Literal["ok", "failed", "unknown"]

RECEIPT_PREFIX = "receipt:"  # Of a handoff receipt's external id.


# Tool and Message are stored by position: add fields at the end, with a default.
class Tool(Struct, array_like=True, gc=False):
    """What a tool call did. A call and its result share one instance."""

    name: str
    call_id: str = ""
    outcome: Outcome = "unknown"
    command: str = ""
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    folder: str = ""  # Where it ran, when that is not the conversation's folder.


class Message(Struct, array_like=True, gc=False):
    role: Role
    text: str
    time: float | None = None
    key: str = ""  # The app's id for it. The archive derives one where it is empty, and tells repeats apart.
    kind: Kind = "text"
    aside: Aside | None = None
    tool: Tool | None = None

    @property
    def is_dialogue(self) -> bool:
        return self.kind == "text" and self.aside is None and self.role != "tool"


class Change(Struct, frozen=True):
    """One edit that a person or agent made to a conversation's annotations or text."""

    time: float
    field: str
    before: str
    after: str
    note: str = ""


class Annotations(Struct, frozen=True, omit_defaults=True):
    """What people add to a conversation. No app knows of it, so it outlives every new reading."""

    title: str = ""
    type: str = ""
    tags: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()


class Conversation(Struct, kw_only=True):
    """One reading of a conversation, as a source gives it."""

    source: str
    external_id: str
    messages: list[Message]
    title: str = ""  # The archive falls back on the first prompt.
    folder: str = ""
    remote: str = ""  # The repository's URL, where the app records it.
    branch: str = ""
    model: str = ""
    host: str = ""  # Empty for this machine.
    scripted: bool = False
    started: float | None = None  # These two count only where the dialogue has no times.
    ended: float | None = None
    snapshot_time: float | None = None  # An export's own "updated" time: an older snapshot changes nothing.
    rewound: bool = False  # The app says that it took messages back, so a shorter reading is meant.
    partial: bool = False  # One of its files is missing, so what this reading lacks was not taken back.
    masked: bool = False  # Secrets were masked before it got here, so it never replaces an original.
    label: str = ""  # The client folder of a saved chat.
    names: tuple[str, ...] = ()  # Other names that select it, such as a saved chat's file name.
    summary: str = ""
    annotations: Annotations = Annotations()

    @property
    def id(self) -> str:
        return conversation_id(self.source, self.external_id)


class Problem(Struct, frozen=True):
    """Something that could not be read. It costs only itself."""

    path: str
    reason: str


def conversation_id(source: str, external_id: str) -> str:
    """The same on every machine, so that copies find each other."""
    return hashlib.sha256(f"{source}\0{external_id}".encode(errors="replace")).hexdigest()[:12]

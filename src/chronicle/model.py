"""The records that every layer shares. Times are Unix seconds."""

import hashlib
from typing import Literal

from msgspec import Struct

from chronicle.paths import canonical, is_under, last_name

Role = Literal["user", "assistant", "tool"]
Kind = Literal["text", "tool_call", "tool_result", "thinking", "summary"]
Aside = Literal["subagent", "branch", "superseded"]
Outcome = Literal["ok", "failed", "unknown"]

RECEIPT_PREFIX = "receipt:"  # Of a handoff receipt's external id.


# Tool and Message are stored by position: add fields at the end, with a default.
class ToolCall(Struct, array_like=True, gc=False):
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
    tool: ToolCall | None = None

    @property
    def is_dialogue(self) -> bool:
        return self.kind == "text" and self.aside is None and self.role != "tool"


class AnnotationChange(Struct, frozen=True):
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
    changes: tuple[AnnotationChange, ...] = ()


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


class NumberedMessage(Message):
    """A message in its place."""

    position: int = 0  # Among all of the conversation's messages, from 0.
    turn: int = 0  # The number of the dialogue message that it is, or follows.
    step: int = 0  # 0 for dialogue.

    @property
    def number(self) -> int | str:
        """12, or "12.1" for what hangs on message 12."""
        return f"{self.turn}.{self.step}" if self.step else self.turn


class Folder(Struct, frozen=True):
    """All but `path` are canonical. Outside a repository, `worktree`, `main` and `remote` are empty."""

    path: str
    real: str = ""  # With symlinks followed.
    worktree: str = ""
    main: str = ""  # The repository's main worktree.
    remote: str = ""
    project: str = ""  # The remote, else the main worktree, else the folder: equal for all of one repository.
    host: str = ""
    id: int = 0

    @property
    def root(self) -> str:
        return self.worktree or canonical(self.path)

    @property
    def name(self) -> str:
        return last_name(self.project)

    def is_under(self, folder: str) -> bool:
        """Whether it, or the repository that it is a worktree of, lies in that canonical folder."""
        return any(is_under(each, folder) for each in (canonical(self.path), self.real, self.main))


class ConversationInfo(Struct, frozen=True):
    """A stored conversation, without its messages."""

    row: int
    id: str
    source: str
    external_id: str
    title: str
    folder: Folder
    host: str
    branch: str
    model: str
    started: float | None
    ended: float | None
    message_count: int
    scripted: bool
    label: str
    compacted_at: int  # The position of the last compaction summary, or 0.
    size: int  # Characters, tool output included.
    origin: str  # The file that it was read from.
    stored_at: float
    digest: str  # Changes whenever anything in it does.
    summary: str
    annotations: Annotations

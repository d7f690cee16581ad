"""The lines of a transcript, as far as they are wanted. Decoding skips every other field, images included."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from chronicle.sources.kit import jsonl
from chronicle.sources.kit.fields import dig, string

SPOKEN = frozenset({"user", "assistant"})
BOOKKEEPING = frozenset(
    {
        *("attachment", "system", "progress", "summary", "custom-title", "ai-title", "last-prompt", "queue-operation"),
        *("api-request", "api-request-blob", "api-request-route", "api-request-shape", "file-history-snapshot"),
        *("permission-mode", "mode", "cost-state", "agent-name", "agent-setting", "bridge-session", "tag", "pr-link"),
    }
)
_LINES_TO_JUDGE_BY = 200


class Block(Struct, gc=False):
    type: str = ""
    text: str | None = None
    thinking: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    tool_use_id: str | None = None
    content: "str | list[Block | str] | dict[str, Any] | None" = None
    is_error: bool | None = None


class Body(Struct, gc=False):
    content: str | list[Block | str] | dict[str, Any] | None = None
    model: str | None = None


class Attachment(Struct, gc=False, rename="camel"):
    type: str = ""
    prompt: str | list[Block | str] | None = None
    command_mode: str | None = None
    is_meta: bool | None = None
    origin: Any = None


class Record(Struct, gc=False, rename="camel"):
    """Types that we don't know reuse these names for other shapes, hence the loose ones."""

    type: str = ""
    subtype: Any = None
    uuid: str | None = None
    parent_uuid: str | None = None
    session_id: str | None = None
    timestamp: Any = None
    cwd: str | None = None
    git_branch: str | None = None
    entrypoint: str | None = None
    message: Body | list[msgspec.Raw] | str | None = None
    attachment: Attachment | None = None
    origin: Any = None
    prompt_source: Any = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    custom_title: Any = None
    ai_title: Any = None
    summary: Any = None
    leaf_uuid: str | None = None


RECORDS = msgspec.json.Decoder(Record)


def text_of(content: str | list[Block | str] | dict[str, Any] | None) -> str:
    if isinstance(content, list):
        texts = (block if isinstance(block, str) else block.text for block in content)
        return "\n".join(filter(None, texts))
    return msgspec.json.encode(content).decode() if isinstance(content, dict) else content or ""


def is_transcript(path: Path) -> bool:
    """Qwen Code chains its records in the same way, but its messages have `parts` and no `content`."""
    return any(
        string(record, "type") in SPOKEN
        and record.keys() >= {"uuid", "sessionId"}
        and dig(record, "message", "content") is not None
        for record in jsonl.first_objects(path, _LINES_TO_JUDGE_BY)
    )


def is_helper(path: Path) -> bool:
    """Whether it is one of the files that lie among transcripts and hold no conversation."""
    if path.parent.name == "tool-results" or (path.name.startswith("agent-") and path.name.endswith(".meta.json")):
        return True
    first = jsonl.first_objects(path, 3)
    return bool(first) and all(
        {"display", "pastedContents"} <= each.keys()
        or (string(each, "type") in BOOKKEEPING - {"system"} and each.keys() & {"sessionId", "leafUuid", "snapshot"})
        for each in first
    )

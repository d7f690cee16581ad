"""The copies of subagents' records that a session's own transcript has, inside its `progress` records."""

from collections.abc import Iterator
from typing import TypeVar

import msgspec

from chronicle.sources.claude_code.records import DECODER, MessageBody, ProgressData, TranscriptRecord
from chronicle.sources.kit import jsonl

T = TypeVar("T")

_HISTORY_DECODER = msgspec.json.Decoder(list[TranscriptRecord])


class SubagentProgress:
    def __init__(self) -> None:
        self._records: dict[str, list[TranscriptRecord]] = {}
        self._histories: dict[str, msgspec.Raw] = {}  # Each repeats the one before, so only the last is decoded.

    def add(self, progress: TranscriptRecord) -> None:
        data = progress.data
        if isinstance(data, ProgressData) and data.type == "agent_progress":
            agent = str(data.agent_id)
            self._histories[agent] = data.normalized_messages
            if record := _decode(data.message, DECODER):
                record.cwd, record.timestamp = record.cwd or progress.cwd, record.timestamp or progress.timestamp
                self._records.setdefault(agent, []).append(record)

    def records_by_agent(self) -> Iterator[tuple[str, list[TranscriptRecord]]]:
        for agent, records in self._records.items():
            replies = list(filter(_is_reply, _decode(self._histories[agent], _HISTORY_DECODER) or ()))
            yield agent, sorted([*replies, *records], key=lambda record: str(record.timestamp)) if replies else records


def _decode(copy: msgspec.Raw, decoder: msgspec.json.Decoder[T]) -> T | None:
    try:
        return jsonl.parse(bytes(copy), decoder) if copy else None
    except ValueError:
        return None  # The line itself is sound, and other versions may give this field another shape.


def _is_reply(record: TranscriptRecord) -> bool:
    content = record.message.content if isinstance(record.message, MessageBody) else None
    blocks = content if record.type == "assistant" and isinstance(content, list) else []
    return bool(blocks) and all(isinstance(block, str) or block.type == "text" for block in blocks)

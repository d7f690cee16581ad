"""The tokens of a reply. They are repeated on the line of each of its blocks, and in forks and progress records."""

from chronicle.model import TokenUsage
from chronicle.sources.claude_code.records import MessageBody, TranscriptRecord
from chronicle.sources.kit.fields import Record, dig, get_dicts, get_str
from chronicle.sources.kit.usage import own_key, token_usage

SYNTHETIC_MODEL = "<synthetic>"  # On a reply that the app made up, such as an error.

_INPUT_FIELDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def usage_of(record: TranscriptRecord, time: float | None) -> list[TokenUsage]:
    body = record.message
    if not isinstance(body, MessageBody) or not isinstance(body.usage, dict) or body.model == SYNTHETIC_MODEL:
        return []
    # A local model's server may give many replies one short id.
    key = own_key(str(body.id or record.uuid or record.timestamp), *map(body.usage.get, _INPUT_FIELDS))
    found = _convert(body.usage, key, time, body.model or "")
    if body.usage.get("iterations"):
        for number, step in enumerate(get_dicts(body.usage, "iterations")):
            if step.get("type") == "advisor_message":  # The others only break the reply's own counts down.
                found += _convert(step, f"{key}:{number}", time, get_str(step, "model"))
    return found


def _convert(usage: Record, key: str, time: float | None, model: str) -> list[TokenUsage]:
    return token_usage(
        key,
        time,
        model,
        input=usage.get("input_tokens"),
        output=usage.get("output_tokens"),
        cache_write=usage.get("cache_creation_input_tokens"),
        cache_read=usage.get("cache_read_input_tokens"),
        hour_cache_write=dig(usage, "cache_creation", "ephemeral_1h_input_tokens"),
        tier="fast" if usage.get("speed") == "fast" else "",
    )

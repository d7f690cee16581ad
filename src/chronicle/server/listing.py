"""JSON replies that list files."""

from collections.abc import Mapping
from typing import Any

from chronicle.render import budget
from chronicle.text.jsontext import dumps
from chronicle.text.masking import mask


def bounded_json(reply: Mapping[str, Any]) -> str:
    """Masked, with its lists cut to fit a reply. `omitted` then counts what each list lost."""
    lists = {key: value for key, value in reply.items() if isinstance(value, list)}
    most = min(max(map(len, lists.values()), default=0), 500)
    while True:
        omitted = {key: len(value) - most for key, value in lists.items() if len(value) > most}
        shown = {key: _masked(value[:most]) for key, value in lists.items()}
        text = dumps({**reply, **shown} | ({"omitted": omitted} if omitted else {}))
        if budget.size(text) <= budget.DEFAULT_BYTES or not most:
            return text
        most = most * 3 // 4


def _masked(value: Any) -> Any:
    if isinstance(value, list):
        return [_masked(each) for each in value]
    if isinstance(value, dict):
        return {key: _masked(each) for key, each in value.items()}
    return mask(value) if isinstance(value, str) else value

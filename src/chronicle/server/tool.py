"""What a tool is, and what it is given. Neither knows of the SDK."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from chronicle.api.context import Context
from chronicle.errors import UsageError
from chronicle.render.text import DEFAULT_BYTES, byte_size
from chronicle.settings import Settings
from chronicle.text.encoding import dumps
from chronicle.text.masking import mask


class Call(Context):
    """The context of one tool call."""

    given: frozenset[str] = frozenset()  # The names of the arguments that the client sent.


class ToolSpec(Struct, frozen=True, kw_only=True):
    name: str
    title: str
    description: str
    arguments: type[Struct]
    run: Callable[[Call, Any], str]
    read_only: bool = False
    destructive: bool = False
    idempotent: bool = False
    open_world: Callable[[Settings], bool] = lambda settings: False
    amend: Callable[[dict[str, Any]], dict[str, Any]] = dict  # Rewrites the arguments before they are checked.
    always_load: bool = False  # Ask clients not to defer it.


def missing_argument(argument: str, operation: str, hint: str = "") -> UsageError:
    return UsageError(f"`{operation}` needs `{argument}`{f': {hint}' if hint else ''}.")


def bounded_json(reply: Mapping[str, Any]) -> str:
    """Masked, with its lists cut to fit a reply. `omitted` then counts what each list lost."""
    lists = {key: value for key, value in reply.items() if isinstance(value, list)}
    most = min(max(map(len, lists.values()), default=0), 500)
    while True:
        omitted = {key: len(value) - most for key, value in lists.items() if len(value) > most}
        shown = {key: _masked(value[:most]) for key, value in lists.items()}
        text = dumps({**reply, **shown} | ({"omitted": omitted} if omitted else {}))
        if byte_size(text) <= DEFAULT_BYTES or not most:
            return text
        most = most * 3 // 4


def _masked(value: Any) -> Any:
    if isinstance(value, list):
        return [_masked(each) for each in value]
    if isinstance(value, dict):
        return {key: _masked(each) for key, each in value.items()}
    return mask(value) if isinstance(value, str) else value

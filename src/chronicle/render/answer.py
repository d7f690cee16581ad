"""An answer that fits its size budget by showing its items in less detail."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from chronicle.render.text import MAX_BYTES, SEARCH_BYTES, clip, escape_history, quote_history
from chronicle.text.encoding import byte_size

_OVERHEAD_BYTES = 260  # For the history tags, the count of omitted items and the hint.
_HINT = "Read on: get_chat_logs(chat_id, start_msg=[number])."
# The detail of the first item and of the others, in the order in which they are tried.
_DETAIL_LEVELS = ((3, 3), (3, 2), (3, 1), (2, 1))


class Answer(Struct, frozen=True):
    opening: str
    items: Sequence[Callable[[int], str]] = ()  # Each renders itself at a level of detail, from 1 (least) to 3.


def budget_for(count: int) -> int:
    """The size of a reply in bytes. A caller who asks for more than ten items gets a longer one."""
    return MAX_BYTES if count > 10 else SEARCH_BYTES


def for_agent(answer: Answer, budget: int = SEARCH_BYTES) -> str:
    opening, body, closing = _fit(answer, budget, "\n")
    return "\n".join(filter(None, [opening, body and quote_history(body), closing, body and _HINT]))


def for_person(answer: Answer, budget: int = SEARCH_BYTES) -> str:
    return "\n\n".join(filter(None, _fit(answer, budget, "\n\n")))


def _fit(answer: Answer, budget: int, separator: str) -> tuple[str, str, str]:
    """Return the opening, body and closing. Items are dropped only if the least detail is still too long."""
    opening = escape_history(answer.opening)
    budget -= _OVERHEAD_BYTES + byte_size(opening)
    for first, others in _DETAIL_LEVELS:
        texts = [escape_history(item(others if index else first)) for index, item in enumerate(answer.items)]
        if byte_size(separator.join(texts)) <= budget:
            break
    while len(texts) > 1 and byte_size(separator.join(texts)) > budget:
        texts.pop()
    omitted = len(answer.items) - len(texts)
    return opening, clip(separator.join(texts), budget), f"{omitted} more did not fit." if omitted else ""

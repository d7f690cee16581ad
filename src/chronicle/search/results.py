"""What every kind of search gives."""

from msgspec import Struct

from chronicle.model import ConversationInfo, NumberedMessage


class Quote(Struct, frozen=True):
    """A little of one message."""

    message: NumberedMessage
    text: str


class Hit(Struct):
    conversation: ConversationInfo
    score: float
    match: Quote
    exchange: Quote | None = None  # The other side of that turn: its answer, or what was asked.
    more: list[Quote] = []  # Further matches, where a search shows them.
    remark: str = ""  # What else to know before trusting it.


class SearchResults(Struct):
    hits: list[Hit]
    notes: list[str] = []  # How far to trust them: unknown words, a scan that was cut short.
    terms: frozenset[str] = frozenset()  # For highlighting: stemmed terms, or else...
    patterns: tuple[str, ...] = ()  # ...regular expressions.

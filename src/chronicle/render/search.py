"""Search results and lists as an agent reads them."""

from collections.abc import Sequence

from chronicle.archive.reading import Archive
from chronicle.ingest.discover import folders_of, wanted_sources
from chronicle.model import ConversationInfo
from chronicle.render.text import (
    SEARCH_BYTES,
    byte_size,
    conversation_line,
    escape_history,
    message_label,
    pluralize,
    quote_history,
    truncate_bytes,
)
from chronicle.search.results import Hit, Quote, SearchResults
from chronicle.text.splitter import shorten

_FOOTER_BYTES = 330
_LEAST_SNIPPET_CHARS = 60


def _quote_line(quote: Quote, scale: float = 1) -> str:
    text = quote.text if scale == 1 else shorten(quote.text, max(_LEAST_SNIPPET_CHARS, int(len(quote.text) * scale)))
    return f"  {message_label(quote.message)} " + text.replace("\n", "\n      ")


def hit_lines(hit: Hit, scale: float = 1) -> str:
    quotes = [hit.match, *hit.more, *([hit.exchange] if hit.exchange else [])]
    lines = [_quote_line(quote, scale) for quote in sorted(quotes, key=lambda quote: quote.message.position)]
    return "\n".join([conversation_line(hit.conversation), *lines, *([f"  ({hit.remark})"] if hit.remark else [])])


def results_text(results: SearchResults, most: int = SEARCH_BYTES, notes: Sequence[str] = ()) -> str:
    """Within `most` bytes: the lower hits' snippets shrink before any hit is left out."""
    said = [escape_history(shorten(note, 400)) for note in (*results.notes[:3], *notes) if note]
    if not results.hits:
        return "\n".join(["No conversation matches.", *said])
    room = most - _FOOTER_BYTES - sum(byte_size(note) + 1 for note in said)
    for scale in (1, 0.7, 0.45):
        blocks = [
            escape_history(hit_lines(hit, 1 if place < 3 or hit.more else scale))
            for place, hit in enumerate(results.hits)
        ]
        if byte_size("\n".join(blocks)) <= room:
            break
    shown: list[str] = []
    for block in blocks:
        room -= byte_size(block) + 1
        if room < 0:
            break
        shown.append(block)
    if not shown:
        shown = [truncate_bytes(blocks[0], room + byte_size(blocks[0]) - 3) + "…"]
    if len(shown) < len(blocks):
        said.append(
            f'{pluralize(len(blocks) - len(shown), "more hit")} did not fit: narrow the search, or use format="json".'
        )
    onward = "Read on: get_chat_logs(chat_id, query=…) or (chat_id, start_msg=[number])."
    return "\n".join([quote_history("\n".join(shown)), *said, onward])


def list_lines(conversations: Sequence[ConversationInfo], names: dict[str, str], most: int) -> str:
    """One line each, cut as far as it takes for all to fit. `names` gives a saved chat's file name by its id."""
    lines = [
        escape_history(
            " · ".join(
                filter(
                    None,
                    [
                        conversation_line(conversation, 60),
                        names.get(conversation.id),
                        pluralize(conversation.message_count, "message"),
                    ],
                )
            )
        )
        for conversation in conversations
    ]
    if byte_size("\n".join(lines)) <= most:
        return "\n".join(lines)
    return "\n".join(truncate_bytes(line, most // len(lines) - 1) for line in lines)


def where_it_looked(archive: Archive) -> str:
    """For an archive that is empty, or "" if it isn't."""
    if archive.conversations(limit=1):
        return ""
    places = (
        f"  {source.label}: {folder}"
        for source in wanted_sources(archive.settings)
        for folder in folders_of(source, archive.settings)[:1]
        if not source.in_base
    )
    mend = "Add an export with `chronicle import PATH`, or try `chronicle --demo search webhook`."
    return "\n".join(["There are no conversations yet. Chronicle looked in:", *places, mend])

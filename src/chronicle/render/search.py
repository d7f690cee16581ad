"""Search results and lists as an agent reads them."""

from collections.abc import Sequence

from chronicle.archive.reading import Archive
from chronicle.ingest.discover import folders_of, wanted_sources
from chronicle.model import Chat
from chronicle.render.text import SEARCH_BYTES, chat_line, counted, entry_label, head, inert, quoted, size
from chronicle.search.results import Hit, Quote, Results
from chronicle.text.splitter import shorten

_FOOTER_BYTES = 330
_LEAST_SNIPPET_CHARS = 60


def _quote_line(quote: Quote, scale: float = 1) -> str:
    text = quote.text if scale == 1 else shorten(quote.text, max(_LEAST_SNIPPET_CHARS, int(len(quote.text) * scale)))
    return f"  {entry_label(quote.entry)} " + text.replace("\n", "\n      ")


def hit_lines(hit: Hit, scale: float = 1) -> str:
    quotes = [hit.match, *hit.more, *([hit.exchange] if hit.exchange else [])]
    lines = [_quote_line(quote, scale) for quote in sorted(quotes, key=lambda quote: quote.entry.position)]
    return "\n".join([chat_line(hit.chat), *lines, *([f"  ({hit.remark})"] if hit.remark else [])])


def results_text(results: Results, most: int = SEARCH_BYTES, notes: Sequence[str] = ()) -> str:
    """Within `most` bytes: the lower hits' snippets shrink before any hit is left out."""
    said = [inert(shorten(note, 400)) for note in (*results.notes[:3], *notes) if note]
    if not results.hits:
        return "\n".join(["No conversation matches.", *said])
    room = most - _FOOTER_BYTES - sum(size(note) + 1 for note in said)
    for scale in (1, 0.7, 0.45):
        blocks = [
            inert(hit_lines(hit, 1 if place < 3 or hit.more else scale)) for place, hit in enumerate(results.hits)
        ]
        if size("\n".join(blocks)) <= room:
            break
    shown: list[str] = []
    for block in blocks:
        room -= size(block) + 1
        if room < 0:
            break
        shown.append(block)
    if not shown:
        shown = [head(blocks[0], room + size(blocks[0]) - 3) + "…"]
    if len(shown) < len(blocks):
        said.append(
            f'{counted(len(blocks) - len(shown), "more hit")} did not fit: narrow the search, or use format="json".'
        )
    onward = "Read on: get_chat_logs(chat_id, query=…) or (chat_id, start_msg=[number])."
    return "\n".join([quoted("\n".join(shown)), *said, onward])


def list_lines(chats: Sequence[Chat], names: dict[str, str], most: int) -> str:
    """One line each, cut as far as it takes for all to fit. `names` gives a saved chat's file name by its id."""
    lines = [
        inert(
            " · ".join(filter(None, [chat_line(chat, 60), names.get(chat.id), counted(chat.message_count, "message")]))
        )
        for chat in chats
    ]
    if size("\n".join(lines)) <= most:
        return "\n".join(lines)
    return "\n".join(head(line, most // len(lines) - 1) for line in lines)


def where_it_looked(archive: Archive) -> str:
    """For an archive that is empty, or "" if it isn't."""
    if archive.chats(limit=1):
        return ""
    places = (
        f"  {source.label}: {folder}"
        for source in wanted_sources(archive.settings)
        for folder in folders_of(source, archive.settings)[:1]
        if not source.in_base
    )
    mend = "Add an export with `chronicle import PATH`, or try `chronicle --demo search webhook`."
    return "\n".join(["There are no conversations yet. Chronicle looked in:", *places, mend])

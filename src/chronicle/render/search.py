"""Search results and lists of conversations as text."""

from collections.abc import Mapping, Sequence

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
_MIN_SNIPPET_CHARS = 60
_UNSHRUNK_HITS = 3


def hit_text(hit: Hit, scale: float = 1) -> str:
    """The conversation's line, then its quotes, shortened to `scale` times their length."""
    lines = [conversation_line(hit.conversation), *(_quote_line(quote, scale) for quote in hit.quotes)]
    return "\n".join([*lines, *([f"  ({hit.remark})"] if hit.remark else [])])


def results_text(results: SearchResults, max_bytes: int = SEARCH_BYTES) -> str:
    """The results for an agent. To fit the budget, the lower hits' snippets shrink before any hit is dropped."""
    notes = [escape_history(shorten(note, 400)) for note in results.notes[:3] if note]
    if not results.hits:
        return "\n".join(["No conversation matches.", *notes])
    budget = max_bytes - _FOOTER_BYTES - sum(byte_size(note) + 1 for note in notes)
    for scale in (1, 0.7, 0.45):
        blocks = [
            escape_history(hit_text(hit, 1 if rank < _UNSHRUNK_HITS or hit.more else scale))
            for rank, hit in enumerate(results.hits)
        ]
        if byte_size("\n".join(blocks)) <= budget:
            break
    shown: list[str] = []
    for block in blocks:
        budget -= byte_size(block) + 1
        if budget < 0:
            break
        shown.append(block)
    if not shown:
        shown = [truncate_bytes(blocks[0], budget + byte_size(blocks[0]) - 3) + "…"]
    if dropped := len(blocks) - len(shown):
        notes.append(f'{pluralize(dropped, "more hit")} did not fit: narrow the search, or use format="json".')
    footer = "Read on: get_chat_logs(chat_id, query=…) or (chat_id, start_msg=[number])."
    return "\n".join([quote_history("\n".join(shown)), *notes, footer])


def list_text(conversations: Sequence[ConversationInfo], file_names: Mapping[str, str], max_bytes: int) -> str:
    """One line for each, all cut to the same length if they don't fit. `file_names` has saved chats' names by id."""
    lines = []
    for each in conversations:
        details = [conversation_line(each, 60), file_names.get(each.id), pluralize(each.message_count, "message")]
        lines.append(escape_history(" · ".join(filter(None, details))))
    if byte_size("\n".join(lines)) <= max_bytes:
        return "\n".join(lines)
    return "\n".join(truncate_bytes(line, max_bytes // len(lines) - 1) for line in lines)


def empty_archive_text(searched_folders: Sequence[tuple[str, str]]) -> str:
    """Where history was looked for, and what to try next. Returns "" if there are no folders."""
    if not searched_folders:
        return ""
    lines = (f"  {app}: {folder}" for app, folder in searched_folders)
    advice = "Add an export with `chronicle import PATH`, or try `chronicle --demo search webhook`."
    return "\n".join(["There are no conversations yet. Chronicle looked in:", *lines, advice])


def _quote_line(quote: Quote, scale: float) -> str:
    text = quote.text if scale == 1 else shorten(quote.text, max(_MIN_SNIPPET_CHARS, int(len(quote.text) * scale)))
    return f"  {message_label(quote.message)} " + text.replace("\n", "\n      ")

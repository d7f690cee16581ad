"""To-dos, comparisons and compaction summaries in words, and the wording that the longer reports share."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from chronicle.archive.filters import Filters
from chronicle.archive.reading import Chat, Entry
from chronicle.insights.account import Account
from chronicle.insights.compactions import Compaction
from chronicle.insights.comparison import Comparison, Side
from chronicle.insights.scope import Selection
from chronicle.insights.todos import Todo
from chronicle.insights.topics import TopicIndex
from chronicle.render.labels import chat_line, counted
from chronicle.text.dates import local_minute
from chronicle.text.splitter import shorten

_ITEM_CHARS = 220
_MOST_FILES = 8
_MOST_COMPARED = 5


def source(chat: Chat, entry: Entry) -> str:
    """Where to read on: the conversation's id and the message's number."""
    return f"{chat.id} [{entry.number}]"


def item(text: str, length: int = _ITEM_CHARS) -> str:
    """As a line of a list. A name such as `useCart` or src/cart.py keeps its small letter."""
    line = shorten(text, length)
    first = line.partition(" ")[0].rstrip(",:").replace("'", "")
    return line[0].upper() + line[1:] if first.isalpha() and first.islower() else line


def bullets(lines: Sequence[str], most: int | None = None, indent: str = "") -> list[str]:
    rest = len(lines) - len(lines[:most])
    return [f"{indent}- {line}" for line in (*lines[:most], *([f"and {rest:,} more"] if rest else []))]


def file_list(paths: Sequence[str]) -> str:
    rest = len(paths) - _MOST_FILES
    return ", ".join(f"`{shorten(path, 100)}`" for path in paths[:_MOST_FILES]) + (f" and {rest:,} more" * (rest > 0))


def paragraphs(blocks: Iterable[Sequence[str]]) -> str:
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def coverage(selection: Selection) -> str:
    read = len(selection.chats)
    return (
        counted(read, "conversation")
        if read == selection.total
        else f"the newest {read} of {selection.total:,} conversations"
    )


def nothing(what: str, selection: Selection) -> str:
    """For a reply with nothing to quote."""
    if selection.chats:
        return f"No {what} in {coverage(selection)}."
    return f"No {what}: there is no conversation {f'in {selection.project}' if selection.project else 'to read'}."


def no_compactions(filters: Filters) -> str:
    return f"No compaction summaries{f' in {filters.project}' if filters.project else ''}."


def todos_text(todos: Sequence[Todo], selection: Selection) -> str:
    still_open, done = ([todo for todo in todos if todo.done is state] for state in (False, True))
    blocks = [[f"{len(still_open):,} open and {len(done):,} done in {coverage(selection)}. [N] is the message."]]
    for heading, group in (("Open", still_open), ("Done", done)):
        blocks.append([f"## {heading}"] if group else [])
        blocks += [[chat_line(chat), *map(_todo_line, own)] for chat, own in groupby(group, lambda todo: todo.chat)]
    return paragraphs(blocks)


def _todo_line(todo: Todo) -> str:
    settled = ""
    if todo.settled_by:
        chat, entry = todo.settled_by
        settled = f", done in {f'[{entry.number}]' if chat.id == todo.chat.id else source(chat, entry)}"
    return f"- [{'x' if todo.done else ' '}] {item(todo.text)} [{todo.entry.number}]{settled}"


def topics_text(index: TopicIndex) -> str:
    """Each with its number of conversations, the largest first."""
    width = len(str(index.total))
    return "\n".join(f"{len(topic.rows):>{width}}  {topic.name}" for topic in index.topics)


def comparison_text(comparison: Comparison) -> str:
    shared = _subjects_and_files(comparison.shared_subjects, comparison.shared_files, "Subjects", "Both changed")
    sides = (_side_lines(label, side) for label, side in zip("AB", comparison.sides, strict=True))
    return paragraphs([["## Shared", *(shared or ["Nothing: no subject and no changed file."])], *sides])


def _side_lines(label: str, side: Side) -> list[str]:
    account = side.account
    return [
        f"## {label}: {chat_line(account.chat)} · {counted(account.chat.message_count, 'message')}",
        *_subjects_and_files(side.subjects, side.files, "Only here", "Changed only here"),
        *_story(account),
    ]


def _subjects_and_files(subjects: Sequence[str], files: Sequence[str], about: str, changed: str) -> list[str]:
    lines = {about: ", ".join(subjects), changed: file_list(files)}
    return [f"- {label}: {text}" for label, text in lines.items() if text]


def asked_and_answered(account: Account) -> list[str]:
    gists = [("Asked", account.asked), *(("Outcome", each) for each in account.outcomes)]
    return [f"{label} [{gist.entry.number}]: {item(gist.text, len(gist.text))}" for label, gist in gists if gist]


def _story(account: Account) -> list[str]:
    lines = bullets(asked_and_answered(account))
    for label, found in (("Decided", account.decisions), ("Open", account.open_todos)):
        lines += bullets([f"{label} [{each.entry.number}]: {item(each.text)}" for each in found], _MOST_COMPARED)
    return lines


def compactions_text(found: Sequence[Compaction]) -> str:
    return paragraphs(
        [
            f"## {chat_line(each.chat)}",
            f"Compacted at [{each.entry.number}]" + (f", {local_minute(each.entry.time)}" if each.entry.time else ""),
            each.text,
        ]
        for each in found
    )

"""To-dos, comparisons and compaction summaries in words, and the wording that the longer reports share."""

import time
from collections.abc import Iterable, Sequence
from itertools import chain, count, groupby
from pathlib import Path

from chronicle.archive.filters import Filters
from chronicle.archive.reading import Archive
from chronicle.archive.select import ConversationSelection
from chronicle.errors import UsageError
from chronicle.files import write_atomically
from chronicle.insights.decisions import Decision
from chronicle.insights.reports import Brief, Compaction, Comparison, Side
from chronicle.insights.summary import ConversationSummary, KeyText
from chronicle.insights.todos import Todo
from chronicle.insights.topics import TopicIndex
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.render.json import Json, info_json
from chronicle.render.text import DEFAULT_BYTES, byte_size, conversation_line, pluralize
from chronicle.saved.files import chats_lock, exports_folder, safe_stem
from chronicle.settings import Settings
from chronicle.text.dates import iso, local_day, local_minute
from chronicle.text.encoding import dumps, strip_control_chars
from chronicle.text.splitter import shorten

_ITEM_CHARS = 220
_MOST_FILES = 8
_MOST_COMPARED = 5


def source(conversation: ConversationInfo, message: NumberedMessage) -> str:
    """Where to read on: the conversation's id and the message's number."""
    return f"{conversation.id} [{message.number}]"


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


def coverage(selection: ConversationSelection) -> str:
    read = len(selection.conversations)
    return (
        pluralize(read, "conversation")
        if read == selection.total
        else f"the newest {read} of {selection.total:,} conversations"
    )


def nothing(what: str, selection: ConversationSelection) -> str:
    """For a reply with nothing to quote."""
    if selection.conversations:
        return f"No {what} in {coverage(selection)}."
    return f"No {what}: there is no conversation {f'in {selection.project}' if selection.project else 'to read'}."


def no_compactions(filters: Filters) -> str:
    return f"No compaction summaries{f' in {filters.project}' if filters.project else ''}."


def todos_text(todos: Sequence[Todo], selection: ConversationSelection) -> str:
    still_open, done = ([todo for todo in todos if todo.done is state] for state in (False, True))
    blocks = [[f"{len(still_open):,} open and {len(done):,} done in {coverage(selection)}. [N] is the message."]]
    for heading, group in (("Open", still_open), ("Done", done)):
        blocks.append([f"## {heading}"] if group else [])
        blocks += [
            [conversation_line(conversation), *map(_todo_line, own)]
            for conversation, own in groupby(group, lambda todo: todo.conversation)
        ]
    return paragraphs(blocks)


def _todo_line(todo: Todo) -> str:
    settled = ""
    if todo.settled_by:
        conversation, message = todo.settled_by
        settled = f", done in {f'[{message.number}]' if conversation.id == todo.conversation.id else source(conversation, message)}"
    return f"- [{'x' if todo.done else ' '}] {item(todo.text)} [{todo.message.number}]{settled}"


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
        f"## {label}: {conversation_line(account.conversation)} · {pluralize(account.conversation.message_count, 'message')}",
        *_subjects_and_files(side.subjects, side.files, "Only here", "Changed only here"),
        *_story(account),
    ]


def _subjects_and_files(subjects: Sequence[str], files: Sequence[str], about: str, changed: str) -> list[str]:
    lines = {about: ", ".join(subjects), changed: file_list(files)}
    return [f"- {label}: {text}" for label, text in lines.items() if text]


def asked_and_answered(account: ConversationSummary) -> list[str]:
    gists = [("Asked", account.asked), *(("Outcome", each) for each in account.outcomes)]
    return [f"{label} [{gist.message.number}]: {item(gist.text, len(gist.text))}" for label, gist in gists if gist]


def _story(account: ConversationSummary) -> list[str]:
    lines = bullets(asked_and_answered(account))
    for label, found in (("Decided", account.decisions), ("Open", account.open_todos)):
        lines += bullets([f"{label} [{each.message.number}]: {item(each.text)}" for each in found], _MOST_COMPARED)
    return lines


def compactions_text(found: Sequence[Compaction]) -> str:
    return paragraphs(
        [
            f"## {conversation_line(each.conversation)}",
            f"Compacted at [{each.message.number}]"
            + (f", {local_minute(each.message.time)}" if each.message.time else ""),
            each.text,
        ]
        for each in found
    )


_IDS_PER_PAGE = 12


def _said(quote: KeyText | Decision | Todo) -> Json:
    return {
        "text": quote.text,
        "message": quote.message.number,
        "role": quote.message.role,
        "time": iso(quote.message.time),
    }


def decision_json(decision: Decision) -> Json:
    return {"id": decision.conversation.id} | _said(decision)


def todo_json(todo: Todo) -> Json:
    settled = todo.settled_by and {"id": todo.settled_by[0].id, "message": todo.settled_by[1].number}
    return {"id": todo.conversation.id} | _said(todo) | {"done": todo.done, "done_in": settled}


def todos_json(todos: Sequence[Todo], selection: ConversationSelection) -> Json:
    items = [todo_json(todo) | {"title": todo.conversation.title} for todo in todos]
    return {"items": items, "conversations_read": len(selection.conversations), "total": selection.total}


def account_json(account: ConversationSummary) -> Json:
    return info_json(account.conversation) | {
        "asked": account.asked and _said(account.asked),
        "outcomes": [_said(each) for each in account.outcomes],
        "steps_left": account.steps_left,
        "decisions": [decision_json(each) for each in account.decisions],
        "todos": [todo_json(each) for each in account.todos],
        "files": account.files,
    }


def comparison_json(comparison: Comparison) -> Json:
    return {
        "shared": {"subjects": comparison.shared_subjects, "files": comparison.shared_files},
        "conversations": [
            account_json(side.account) | {"only_here": {"subjects": side.subjects, "files": side.files}}
            for side in comparison.sides
        ],
    }


def brief_json(brief: Brief) -> Json:
    return {
        "topics": brief.topics,
        "decisions": [decision_json(each) for each in brief.decisions],
        "open_items": [todo_json(each) for each in brief.open_todos],
        "files": [
            {"path": path, "ids": [conversation.id for conversation in conversations]}
            for path, conversations in brief.files
        ],
        "conversations": [account_json(each) for each in brief.accounts],
        "total": brief.selection.total,
    }


def compactions_json(found: Sequence[Compaction], total: int) -> Json:
    summaries = [
        info_json(each.conversation)
        | {"message": each.message.number, "time": iso(each.message.time), "text": each.text}
        for each in found
    ]
    return {"compactions": summaries, "total": total}


def topics_json(archive: Archive, index: TopicIndex) -> Json:
    ids = {
        conversation.row: conversation.id
        for conversation in archive.by_row(row for rows in _groups(index).values() for row in rows).values()
    }
    return {
        "topics": [{"name": topic.name, "ids": [ids[row] for row in topic.rows]} for topic in index.topics],
        "untagged": [ids[row] for row in index.untagged],
        "total": index.total,
    }


def knowledge_index_json(archive: Archive, index: TopicIndex, counts_only: bool, page: int) -> Json:
    """In the shape of 1.6.2: a key for each topic. A page holds the next few conversations of every one."""
    groups, built = _groups(index), {"built_at": iso(time.time())}
    read_on = "get_chat_logs(topic=NAME) lists a topic's conversations."
    if counts_only:
        note = f"The conversations that name each topic, of {index.total:,} in all. {read_on}"
        return {name: len(rows) for name, rows in groups.items()} | built | {"note": note}
    pages = max(1, -(-max(map(len, groups.values())) // _IDS_PER_PAGE))
    if page > pages:
        raise UsageError(f"There is no page {page}. Use 1 to {pages}.")
    shown = {name: rows[(page - 1) * _IDS_PER_PAGE :][:_IDS_PER_PAGE] for name, rows in groups.items()}
    conversations = archive.by_row(row for rows in shown.values() for row in rows).values()
    ids = {conversation.row: conversation.id for conversation in conversations}
    files = {
        conversation.row: name
        for conversation in conversations
        for name in archive.names(conversation)
        if ".json" in name
    }
    onward = (
        {"note": f"Page {page} of {pages}, newest first; page={page + 1} goes on. {read_on}"} if page < pages else {}
    )

    def naming(names: dict[int, str]) -> Json:
        return {name: [names[row] for row in rows] for name, rows in shown.items()} | built | onward

    # Saved chats go by their file names, as they did, unless only their ids fit.
    return by_file if byte_size(dumps(by_file := naming(ids | files))) <= DEFAULT_BYTES else naming(ids)


def _groups(index: TopicIndex) -> dict[str, list[int]]:
    return {topic.name: topic.rows for topic in index.topics} | {"untagged": index.untagged}


DEFAULT_TITLE = "Project Brief"

_MOST_SOURCES = 3
_SIGNATURE = "<!-- A brief by Chronicle. The next of this title replaces it. -->"


def brief_text(brief: Brief, title: str, most: int | None = None) -> str:
    """`most` bounds each list but the last, so that a first page shows something of each."""
    conversations = brief.selection.conversations
    projects = ", ".join(
        list(dict.fromkeys(conversation.folder.name for conversation in conversations if conversation.folder.name))[:5]
    )
    times = sorted(
        time for conversation in conversations for time in (conversation.started, conversation.ended) if time
    )
    days = " to ".join(dict.fromkeys(map(local_day, times[:1] + times[-1:])))
    sections = {
        "Decided": [
            f"{local_day(each.message.time or each.conversation.ended)}: {item(each.text)} ({source(each.conversation, each.message)})"
            for each in brief.decisions
        ],
        "Open items": [f"{item(todo.text)} ({source(todo.conversation, todo.message)})" for todo in brief.open_todos],
        "Files changed": [
            f"`{shorten(path, 100)}` ({', '.join(conversation.id for conversation in changers[:_MOST_SOURCES])}"
            + (f" and {len(changers) - _MOST_SOURCES} more)" if len(changers) > _MOST_SOURCES else ")")
            for path, changers in brief.files
        ],
    }
    return paragraphs(
        [
            [f"# {shorten(title, 100) or DEFAULT_TITLE}"],
            [
                ", ".join(
                    filter(None, [f"From {coverage(brief.selection)}" + f" in {projects}" * bool(projects), days])
                )
                + ". Newest first, so a decision may reverse one below it. A source is `id [message]`.",
                *([f"Topics: {', '.join(brief.topics)}."] if brief.topics else []),
            ],
            *([f"## {heading}", *bullets(lines, most)] for heading, lines in sections.items() if lines),
            ["## What was asked", *(line for account in brief.accounts for line in _exchange(account))],
        ]
    )


def _exchange(account: ConversationSummary) -> list[str]:
    conversation = account.conversation
    return [
        f"- {local_day(conversation.ended)}: **{item(conversation.title, 80)}** ({conversation.id})",
        *bullets(asked_and_answered(account), indent="  "),
    ]


def write_brief(settings: Settings, brief: Brief, title: str) -> Path:
    """It replaces an earlier brief of that title, but never an export or a person's own file."""
    stem = safe_stem(title.strip() or DEFAULT_TITLE)
    names = chain([stem], (f"{stem}_{number}" for number in count(1)))
    with chats_lock(settings):
        path = next(filter(_may_replace, (exports_folder(settings) / f"{name}.md" for name in names)))
        write_atomically(path, strip_control_chars(f"{brief_text(brief, title)}\n\n{_SIGNATURE}\n").encode())
    return path


def _may_replace(path: Path) -> bool:
    return not path.exists() or (path.is_file() and path.read_bytes().rstrip().endswith(_SIGNATURE.encode()))

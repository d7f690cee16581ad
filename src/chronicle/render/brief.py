"""A project brief as Markdown, and as the file that 1.6.2 left in `exports`."""

from itertools import chain, count
from pathlib import Path

from chronicle.files import write_atomically
from chronicle.insights.account import Account
from chronicle.insights.brief import Brief
from chronicle.render.insights import asked_and_answered, bullets, coverage, item, paragraphs, source
from chronicle.saved.folders import chats_lock, exports_folder, safe_stem
from chronicle.settings import Settings
from chronicle.text.dates import local_day
from chronicle.text.inert import printable
from chronicle.text.splitter import shorten

DEFAULT_TITLE = "Project Brief"

_MOST_SOURCES = 3
_SIGNATURE = "<!-- A brief by Chronicle. The next of this title replaces it. -->"


def brief_text(brief: Brief, title: str, most: int | None = None) -> str:
    """`most` bounds each list but the last, so that a first page shows something of each."""
    chats = brief.selection.chats
    projects = ", ".join(list(dict.fromkeys(chat.folder.name for chat in chats if chat.folder.name))[:5])
    times = sorted(time for chat in chats for time in (chat.started, chat.ended) if time)
    days = " to ".join(dict.fromkeys(map(local_day, times[:1] + times[-1:])))
    sections = {
        "Decided": [
            f"{local_day(each.entry.time or each.chat.ended)}: {item(each.text)} ({source(each.chat, each.entry)})"
            for each in brief.decisions
        ],
        "Open items": [f"{item(todo.text)} ({source(todo.chat, todo.entry)})" for todo in brief.open_todos],
        "Files changed": [
            f"`{shorten(path, 100)}` ({', '.join(chat.id for chat in changers[:_MOST_SOURCES])}"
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


def _exchange(account: Account) -> list[str]:
    chat = account.chat
    return [
        f"- {local_day(chat.ended)}: **{item(chat.title, 80)}** ({chat.id})",
        *bullets(asked_and_answered(account), indent="  "),
    ]


def write_brief(settings: Settings, brief: Brief, title: str) -> Path:
    """It replaces an earlier brief of that title, but never an export or a person's own file."""
    stem = safe_stem(title.strip() or DEFAULT_TITLE)
    names = chain([stem], (f"{stem}_{number}" for number in count(1)))
    with chats_lock(settings):
        path = next(filter(_may_replace, (exports_folder(settings) / f"{name}.md" for name in names)))
        write_atomically(path, printable(f"{brief_text(brief, title)}\n\n{_SIGNATURE}\n").encode())
    return path


def _may_replace(path: Path) -> bool:
    return not path.exists() or (path.is_file() and path.read_bytes().rstrip().endswith(_SIGNATURE.encode()))

"""The JSON that the command line, the tools and the page all give. Keys may be added, never changed."""

from collections.abc import Iterable
from typing import Any

from chronicle.archive.statistics import Statistics, Total
from chronicle.model import Chat, Entry, Problem
from chronicle.search.results import Hit, Quote, Results
from chronicle.text.dates import iso

Json = dict[str, Any]


def chat_json(chat: Chat) -> Json:
    return {
        "id": chat.id,
        "external_id": chat.external_id,
        "source": chat.source,
        "title": chat.title,
        "project": chat.folder.path or None,
        "host": chat.host,
        "started": iso(chat.started),
        "ended": iso(chat.ended),
        "message_count": chat.message_count,
        "branch": chat.branch or None,
        "model": chat.model or None,
        "scripted": chat.scripted,
        "tags": list(chat.annotations.tags),
        "type": chat.annotations.type or None,
    }


def list_json(chats: Iterable[Chat], total: int) -> Json:
    return {"conversations": [chat_json(chat) for chat in chats], "total": total}


def entry_json(entry: Entry) -> Json:
    tool = entry.tool
    return {
        "number": entry.number,
        "role": entry.role,
        "kind": entry.kind,
        "text": entry.text,
        "time": iso(entry.time),
        "tool": tool
        and {
            "name": tool.name,
            "call_id": tool.call_id or None,
            "command": tool.command or None,
            "paths": list(dict.fromkeys((*tool.writes, *tool.reads))),
            "reads": list(tool.reads),
            "writes": list(tool.writes),
            "folder": tool.folder or None,
            "outcome": tool.outcome,
        },
        "aside": entry.aside,
    }


def conversation_json(chat: Chat, entries: Iterable[Entry]) -> Json:
    return chat_json(chat) | {"messages": [entry_json(entry) for entry in entries]}


def _quote_json(quote: Quote) -> Json:
    return {"snippet": quote.text, "message": quote.entry.number, "kind": quote.entry.kind, "role": quote.entry.role}


def hit_json(hit: Hit) -> Json:
    return (
        chat_json(hit.chat)
        | _quote_json(hit.match)
        | {
            "score": round(hit.score, 4),
            "aside": hit.match.entry.aside,
            "exchange": hit.exchange and _quote_json(hit.exchange),
            "more": [_quote_json(quote) for quote in hit.more],
            "remark": hit.remark or None,
        }
    )


def results_json(results: Results) -> Json:
    return {"hits": [hit_json(hit) for hit in results.hits], "notes": results.notes}


def problems_json(problems: Iterable[Problem]) -> list[Json]:
    return [{"path": problem.path, "reason": problem.reason} for problem in problems]


def statistics_json(statistics: Statistics) -> Json:
    def totals(rows: Iterable[Total]) -> list[Json]:
        return [
            {"name": row.name, "conversations": row.conversations, "messages": row.messages, "last": iso(row.last)}
            for row in rows
        ]

    return {
        "conversations": statistics.conversations,
        "messages": statistics.messages,
        "first": iso(statistics.first),
        "last": iso(statistics.last),
        "archive_bytes": statistics.archive_bytes,
        "sources": totals(statistics.sources),
        "projects": totals(statistics.projects),
        "hosts": totals(statistics.hosts),
        "period": statistics.period,
        "activity": totals(statistics.activity),
        "problems": problems_json(statistics.problems),
    }

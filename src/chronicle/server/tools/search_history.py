"""The tool that searches across conversations."""

from typing import Annotated, Literal

from msgspec.structs import replace

from chronicle.api import handoff, recall, search
from chronicle.api.context import Filters
from chronicle.api.conversations import searched_folders
from chronicle.api.search import SearchResults, Sort
from chronicle.render import recall as render
from chronicle.render.answer import Answer, budget_for, for_agent
from chronicle.render.handoff import receipt_lead
from chronicle.render.json import Json, results_json
from chronicle.render.search import empty_archive_text, results_text
from chronicle.render.text import MAX_BYTES
from chronicle.server.arguments import FilterArguments, Format, doc
from chronicle.server.tool import Call, ToolSpec, missing_argument
from chronicle.text.encoding import byte_size, dumps

_LIMIT_ARGUMENTS = frozenset(("top_k", "limit"))
_DEFAULT_TEXT_HITS = 5  # More would leave no room for whole passages.
_SHORT_RECEIPT_NOTICE = "This project has an open handoff: call get_handoff_status."


class Arguments(FilterArguments, kw_only=True):
    query: Annotated[
        str,
        doc(
            "Words. fix: error. commands: task. blame: PATH[:LINE], commit, #PR",
            'Plain words; a "quoted phrase" must occur. See also `method`.',
        ),
    ] = ""
    method: Annotated[
        Literal["semantic", "keyword", "date_range", "related", "grep", "fix", "commands", "blame"],
        doc(
            "semantic: ranked. keyword: exact. grep: regex. related: like a chat",
            "semantic: ranked. keyword: all exact strings. related: like a chat. grep: regular expression. "
            "fix: what fixed this pasted error. commands: what worked for a tool or task. "
            "blame: the chats behind PATH, PATH:LINE, a commit, #123 or a pull request's URL.",
        ),
    ] = "semantic"
    keywords: Annotated[list[str], doc("keyword: all of", "keyword, grep: all must occur.")] = []
    any_of: Annotated[list[str], doc("grep: one of", "grep: one must occur.")] = []
    context: Annotated[int, doc("grep lines", "grep: lines around a match.", ge=0)] = 0
    start_date: Annotated[str, doc("= since", "Same as since.")] = ""
    end_date: Annotated[str, doc("= until", "Same as until.")] = ""
    top_k: Annotated[
        int, doc("Ranked hits", "Hits of a ranked method. Unless it is given, a text reply has five.", ge=1)
    ] = 10
    limit: Annotated[int, doc("Hits", "Hits of keyword, date_range, grep.", ge=1)] = 50
    file_name: Annotated[str, doc("In chat id", "Search only this chat id. related: the chat to match.")] = ""
    sort: Annotated[Sort, doc("Order", "Order of hits.")] = "best"
    format: Format = "text"


def run(call: Call, args: Arguments) -> str:
    filters = replace(args, since=args.since or args.start_date, until=args.until or args.end_date).filters()
    limit = _limit(call, args)
    with call.snapshot("current" if args.file_name == "current" else "recent"):
        if args.file_name and args.method != "related":
            filters = search.within(call, args.file_name, filters)
        max_bytes = MAX_BYTES if args.context else budget_for(limit if call.given & _LIMIT_ARGUMENTS else 0)
        max_bytes -= call.notes_bytes
        if args.method in ("fix", "commands", "blame"):
            answer, as_json = _recall(call, args, filters, limit)
            if args.format == "json":
                return dumps(as_json | {"notes": call.notes})
            return (not answer.items and empty_archive_text(searched_folders(call))) or for_agent(answer, max_bytes)
        results = _search(call, args, args.method, filters, limit)
        if args.format == "json":
            return dumps(results_json(replace(results, notes=[*results.notes, *call.notes])))
        if not results.hits and (explanation := empty_archive_text(searched_folders(call))):
            return explanation
        receipt = handoff.active_receipt(call)
    return _after_notice(receipt_lead(receipt), results, max_bytes) if receipt else results_text(results, max_bytes)


def _limit(call: Call, args: Arguments) -> int:
    """Models confuse `top_k` with `limit`, so if only one is given, it applies whatever the method."""
    given = call.given & _LIMIT_ARGUMENTS
    if not given and args.method == "fix":
        return recall.DEFAULT_FIXES
    if not given and args.method == "semantic" and args.query and args.format == "text":
        return _DEFAULT_TEXT_HITS
    usual = "limit" if args.method in ("keyword", "date_range", "grep") else "top_k"
    limit: int = getattr(args, min(given) if len(given) == 1 else usual)
    return limit


def _search(call: Call, args: Arguments, method: search.Method, filters: Filters, limit: int) -> SearchResults:
    if method == "grep":
        patterns = [args.query, *args.keywords]
        return search.grep(call, patterns, args.any_of, filters=filters, limit=limit, context=args.context)
    if method == "related":
        if args.file_name:
            return search.related(call, args.file_name, filters=filters, limit=limit, sort=args.sort)
        if not args.query:
            raise missing_argument("file_name", "related", "the id of the conversation to start from")
    elif method == "date_range":
        if filters.since is None and filters.until is None:
            raise missing_argument("start_date", "date_range", "a day such as 2026-03-20, with or without `end_date`")
    elif not args.query and not args.keywords:
        raise missing_argument("query", method, "the words to look for")
    return search.search(
        call, args.query, method=method, keywords=args.keywords, filters=filters, limit=limit, sort=args.sort
    )


def _recall(call: Call, args: Arguments, filters: Filters, limit: int) -> tuple[Answer, Json]:
    query = args.query or " ".join(args.keywords)
    if args.method == "commands":
        commands = recall.commands(call, query, filters=filters, limit=limit)
        return render.commands_answer(commands), render.commands_json(commands)
    if args.method == "blame":
        if not query and not filters.file:
            raise missing_argument("query", "blame", "PATH, PATH:LINE, a commit or #123")
        target, filters = (query, filters) if query else (filters.file, replace(filters, file=""))
        blame = recall.blame(call, target, filters=filters, limit=limit)
        return render.blame_answer(blame), render.blame_json(blame)
    if not query:
        raise missing_argument("query", "fix", "the error's message, or all of the output")
    fixes = recall.fixes(call, query, filters=filters, limit=limit)
    return render.fixes_answer(fixes), render.fixes_json(fixes)


def _after_notice(notice: str, results: SearchResults, max_bytes: int) -> str:
    """Put the notice of an open receipt first, unless the match is weak. Text shrinks to fit, but no hit is dropped."""
    plain = results_text(results, max_bytes)
    terse = replace(results, hits=[*results.hits[:1], *(replace(hit, exchange=None) for hit in results.hits[1:])])
    for opening in (notice, _SHORT_RECEIPT_NOTICE):
        for shown in (results, terse):
            rest = results_text(shown, max_bytes - byte_size(opening) - 1)
            if all(hit.conversation.id in rest for hit in results.hits if hit.conversation.id in plain):
                return f"{rest}\n{opening}" if results.weak else f"{opening}\n{rest}"
    return plain


TOOL = ToolSpec(
    name="search_history",
    title="Search",
    summary="Search the user's past AI chats before asking about or redoing earlier work.",
    description=(
        "Search the user's past chats with every AI agent, tool output included. Use it when they mention earlier "
        "work, before asking them for context, and before redoing something that may have been solved."
    ),
    arguments=Arguments,
    run=run,
    read_only=True,
    always_load=True,
)

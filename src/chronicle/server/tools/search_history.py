from typing import Annotated, Literal

from msgspec.structs import replace

from chronicle.archive.filters import Filters
from chronicle.archive.naming import resolve
from chronicle.archive.reading import Archive
from chronicle.errors import NotFoundError
from chronicle.render import budget
from chronicle.render.records import results_json
from chronicle.render.results import results_text, where_it_looked
from chronicle.search import dated, ranked, scanning
from chronicle.search.hits import Results
from chronicle.search.query import exact_strings
from chronicle.server.arguments import FilterArguments, Format, doc
from chronicle.server.tool import Call, Tool, missing
from chronicle.sync.background import FRESH_SECONDS
from chronicle.text.jsontext import dumps


class Arguments(FilterArguments, kw_only=True):
    query: Annotated[str, doc('Plain words; a "quoted phrase" is required. Or what the method takes.')] = ""
    method: Annotated[
        Literal["semantic", "keyword", "date_range", "related", "grep"],
        doc("semantic: ranked. keyword: all exact strings. related: like a chat. grep: regular expression."),
    ] = "semantic"
    keywords: Annotated[list[str], doc("keyword, grep: all must occur.")] = []
    any_of: Annotated[list[str], doc("grep: one must occur.")] = []
    context: Annotated[int, doc("grep: lines around a match.", ge=0)] = 0
    start_date: Annotated[str, doc("Same as since.")] = ""
    end_date: Annotated[str, doc("Same as until.")] = ""
    top_k: Annotated[int, doc("Hits of a ranked method.", ge=1)] = 10
    limit: Annotated[int, doc("Hits of keyword, date_range, grep.", ge=1)] = 50
    file_name: Annotated[str, doc("A chat id: the one for related; else, search only in it.")] = ""
    sort: Annotated[Literal["best", "newest"], doc("Order of hits.")] = "best"
    format: Format = "text"


def run(call: Call, args: Arguments) -> str:
    filters = replace(args, since=args.since or args.start_date, until=args.until or args.end_date).filters()
    # Models mix up the two counts, so either serves where it alone is given.
    counts = [name for name in ("top_k", "limit") if name in call.given]
    own_count = "top_k" if args.method in ("semantic", "related") else "limit"
    count: int = getattr(args, counts[0] if len(counts) == 1 else own_count)
    with call.archive(0 if args.file_name == "current" else FRESH_SECONDS) as archive:
        results = _search(archive, args, filters, count)
        if args.format == "json":
            return dumps(results_json(replace(results, notes=[*results.notes, *call.notes])))
        if not results.hits and (places := where_it_looked(archive)):
            return places
    asked_for_more = (counts and count > 10) or args.context
    most = budget.MOST_BYTES if asked_for_more else budget.SEARCH_BYTES
    return results_text(results, most - sum(budget.size(note) + 1 for note in call.notes))


def _search(archive: Archive, args: Arguments, filters: Filters, count: int) -> Results:
    newest = args.sort == "newest"
    if args.method == "related":
        return _related(archive, args, filters, count)
    if args.file_name:
        filters = replace(filters, ids=(resolve(archive, args.file_name).id,))
    if args.method == "grep":
        return scanning.grep(archive, [args.query, *args.keywords], args.any_of, filters, count, context=args.context)
    if args.method == "date_range":
        if filters.since is None and filters.until is None:
            raise missing("start_date", "date_range", "a day such as 2026-03-20, with or without `end_date`")
        if not args.query:
            return dated.date_range(archive, filters, count)
    elif not args.query and not args.keywords:
        raise missing("query", args.method, "the words to look for")
    if args.method == "keyword":
        return scanning.keyword(archive, args.keywords or exact_strings(args.query), filters, count)
    return ranked.search(archive, args.query or " ".join(args.keywords), filters, count, newest)


def _related(archive: Archive, args: Arguments, filters: Filters, count: int) -> Results:
    if not args.file_name and not args.query:
        raise missing("file_name", "related", "the id of the conversation to start from")
    try:
        chat = resolve(archive, args.file_name or args.query)
    except NotFoundError:
        if args.file_name:
            raise
        return ranked.search(archive, args.query, filters, count, args.sort == "newest")
    return ranked.related(archive, chat, filters, count, args.sort == "newest")


TOOL = Tool(
    name="search_history",
    title="Search past conversations",
    description=(
        "Search the user's past chats with every AI agent, tool output included. Use it when they mention earlier "
        "work, before asking them for context, and before redoing something that may have been solved."
    ),
    arguments=Arguments,
    run=run,
    read_only=True,
    always_load=True,
)

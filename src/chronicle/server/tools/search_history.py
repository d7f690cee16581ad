from typing import Annotated, Literal

from msgspec.structs import replace

from chronicle.api import handoff, recall
from chronicle.archive.filters import Filters
from chronicle.archive.naming import resolve
from chronicle.archive.reading import Archive
from chronicle.errors import NotFoundError
from chronicle.recall.revisits import mark_revisited
from chronicle.render.answer import Answer, budget_for, for_agent
from chronicle.render.handoff import receipt_lead
from chronicle.render.json import Json, results_json
from chronicle.render.recall import blame_answer, blame_json, commands_answer, commands_json, fixes_answer, fixes_json
from chronicle.render.search import results_text, where_it_looked
from chronicle.render.text import MAX_BYTES, byte_size
from chronicle.search import ranked, scan
from chronicle.search.query import exact_strings
from chronicle.search.results import SearchResults
from chronicle.server.arguments import FilterArguments, Format, doc
from chronicle.server.tool import Call, ToolSpec, missing_argument
from chronicle.text.encoding import dumps

_COUNTS = frozenset(("top_k", "limit"))
_SHORT_LEAD = "This project has an open handoff: call get_handoff_status."


class Arguments(FilterArguments, kw_only=True):
    query: Annotated[str, doc('Plain words; a "quoted phrase" is required. Or what the method takes.')] = ""
    method: Annotated[
        Literal["semantic", "keyword", "date_range", "related", "grep", "fix", "commands", "blame"],
        doc(
            "semantic: ranked. keyword: all exact strings. related: like a chat. grep: regular expression. "
            "fix: what mended this pasted error. commands: what worked for a tool or task. "
            "blame: the chats behind PATH or PATH:LINE."
        ),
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
    with call.archive("current" if args.file_name == "current" else "recent") as archive:
        if args.file_name and args.method != "related":
            filters = replace(filters, ids=(resolve(archive, args.file_name).id,))
        count = _count(call, args)
        most = MAX_BYTES if args.context else budget_for(count if call.given & _COUNTS else 0)
        most -= sum(byte_size(note) + 1 for note in call.notes)
        if args.method in ("fix", "commands", "blame"):
            answer, record = _recall_work(call, args, filters, count)
            if args.format == "json":
                return dumps(record | {"notes": call.notes})
            return (not answer.items and where_it_looked(archive)) or for_agent(answer, most)
        results = _search(archive, args, filters, count)
        if args.format == "json":
            return dumps(results_json(replace(results, notes=[*results.notes, *call.notes])))
        return (not results.hits and where_it_looked(archive)) or _led(
            receipt_lead(handoff.active_receipt(call)), results, most
        )


def _count(call: Call, args: Arguments) -> int:
    """Models mix up the two counts, so either serves where it alone is given."""
    given = call.given & _COUNTS
    if not given and args.method == "fix":
        return recall.DEFAULT_FIXES
    own = "limit" if args.method in ("keyword", "date_range", "grep") else "top_k"
    count: int = getattr(args, min(given) if len(given) == 1 else own)
    return count


def _led(lead: str, results: SearchResults, most: int) -> str:
    """The open receipt comes first. Snippets shrink to make room for it, but it takes the place of no hit."""
    plain = results_text(results, most)
    if not lead:
        return plain
    terse = replace(results, hits=[*results.hits[:1], *(replace(hit, exchange=None) for hit in results.hits[1:])])
    for opening, shown in ((lead, results), (lead, terse), (_SHORT_LEAD, results), (_SHORT_LEAD, terse)):
        rest = results_text(shown, most - byte_size(opening) - 1)
        if all(hit.conversation.id in rest for hit in results.hits if hit.conversation.id in plain):
            return f"{opening}\n{rest}"
    return plain


def _recall_work(call: Call, args: Arguments, filters: Filters, count: int) -> tuple[Answer, Json]:
    query = args.query or " ".join(args.keywords)
    if args.method == "commands":
        ran = recall.commands(call, query, filters=filters, limit=count)
        return commands_answer(ran), commands_json(ran)
    if args.method == "blame":
        if not query and not filters.file:
            raise missing_argument("query", "blame", "a file, as PATH or PATH:LINE")
        behind = recall.blame(
            call, query or filters.file, filters=filters if query else replace(filters, file=""), limit=count
        )
        return blame_answer(behind), blame_json(behind)
    if not query:
        raise missing_argument("query", "fix", "the error's message, or all of the output")
    met = recall.fixes(call, query, filters=filters, limit=count)
    return fixes_answer(met), fixes_json(met)


def _search(archive: Archive, args: Arguments, filters: Filters, count: int) -> SearchResults:
    newest = args.sort == "newest"
    if args.method == "related":
        return _related(archive, args, filters, count)
    if args.method == "grep":
        return scan.grep(archive, [args.query, *args.keywords], args.any_of, filters, count, context=args.context)
    if args.method == "date_range":
        if filters.since is None and filters.until is None:
            raise missing_argument("start_date", "date_range", "a day such as 2026-03-20, with or without `end_date`")
        if not args.query and not args.keywords:
            return scan.date_range(archive, filters, count)
    elif not args.query and not args.keywords:
        raise missing_argument("query", args.method, "the words to look for")
    if args.method == "keyword":
        return scan.keyword(archive, args.keywords or exact_strings(args.query), filters, count)
    return mark_revisited(
        archive, ranked.search(archive, args.query or " ".join(args.keywords), filters, count, newest)
    )


def _related(archive: Archive, args: Arguments, filters: Filters, count: int) -> SearchResults:
    if not args.file_name and not args.query:
        raise missing_argument("file_name", "related", "the id of the conversation to start from")
    try:
        conversation = resolve(archive, args.file_name or args.query)
    except NotFoundError:
        if args.file_name:
            raise
        return ranked.search(archive, args.query, filters, count, args.sort == "newest")
    return ranked.related(archive, conversation, filters, count, args.sort == "newest")


TOOL = ToolSpec(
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

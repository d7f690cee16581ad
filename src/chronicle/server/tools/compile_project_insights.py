"""The `compile_project_insights` tool.

Each operation imports what it needs, because compiling the insight rules would slow the server's start.
"""

from collections.abc import Callable
from itertools import chain
from typing import Annotated, Literal

from msgspec import Struct

from chronicle.api.context import Filters, parse_filters
from chronicle.api.notes import notes_enabled
from chronicle.render.text import DEFAULT_BYTES, escape_history, paginate
from chronicle.server import knowledge
from chronicle.server.arguments import ClientArgument, doc
from chronicle.server.tool import Call, ToolSpec, missing_argument
from chronicle.text.encoding import byte_size, dumps

_PAGE_BYTES = DEFAULT_BYTES - 300  # Leaves space for the notes that the server adds.
_ITEMS_PER_LIST = 10


class Arguments(Struct, kw_only=True):
    insight_type: Annotated[
        Literal[
            "action_items",
            "knowledge_index",
            "compare_chats",
            "project_brief",
            "weekly_summary",
            "compactions",
            "knowledge",
        ],
        doc(
            "knowledge_index: topics",
            "knowledge_index: topics. compactions: agents' summaries of their context. knowledge: model-written notes.",
        ),
    ]
    project: Annotated[
        str, doc("Name or *", 'Path or name; "*" is all. Default: this one, but all for topics and weeks.')
    ] = ""
    target_chats: Annotated[list[str], doc("Ids", "Ids or titles, instead of a project.")] = []
    file_name: Annotated[str, doc("Id", "One id or title.")] = ""
    file_name_a: Annotated[str, doc("Id", "First chat to compare.")] = ""
    file_name_b: Annotated[str, doc("Id", "Second chat to compare.")] = ""
    brief_title: Annotated[str, doc("Title", "Also names the brief's file.")] = "Project Brief"
    week: Annotated[str, doc("Any day", '"last week" or any day in it; default this week.')] = ""
    action: Annotated[
        knowledge.Action, doc("knowledge", "For knowledge; start sends chats to the model that the user set up.")
    ] = "read"
    summary_only: Annotated[bool, doc("No ids", "Topics with counts, not ids.")] = False
    rebuild: Annotated[bool, doc("Unused", "Ignored: topics are always current.")] = False
    page: Annotated[int, doc("Page", "Page of a long reply.", ge=1)] = 1
    client: ClientArgument = "default"

    @property
    def filters(self) -> Filters:
        return parse_filters(project=self.project, client=self.client)

    @property
    def names(self) -> list[str]:
        return [name for name in self.target_chats if name.strip()]


def _action_items(call: Call, args: Arguments) -> str:
    from chronicle.api import insights
    from chronicle.render.insights import nothing_found, todos_text

    todos = insights.todos(call, [args.file_name] if args.file_name else args.names, filters=args.filters)
    if todos.items:
        return paginate(todos_text(todos), args.page, _PAGE_BYTES)
    return _empty_reply(nothing_found("action items", todos.selection), todos.selection.total)


def _knowledge_index(call: Call, args: Arguments) -> str:
    from chronicle.api import conversations, insights
    from chronicle.render.insights import topic_counts_json, topic_page, topic_page_json

    with call.snapshot():
        index = insights.topics(call, filters=args.filters)
        if args.summary_only:
            return dumps(topic_counts_json(index))
        file_names = conversations.saved_file_names(call, chain.from_iterable(topic_page(index, args.page).values()))
    return dumps(topic_page_json(index, args.page, file_names))


def _compare_chats(call: Call, args: Arguments) -> str:
    from chronicle.api import insights
    from chronicle.render.insights import comparison_text

    given = (args.file_name_a, args.file_name_b)
    fallbacks = (name for name in args.names if name not in given)
    first, second = (name or next(fallbacks, "") for name in given)
    if not first or not second:
        argument = "file_name_b" if first else "file_name_a"
        raise missing_argument(argument, "compare_chats", "or two ids in `target_chats`")
    comparison = insights.compare(call, first, second, filters=args.filters)
    return paginate(comparison_text(comparison), args.page, _PAGE_BYTES)


def _project_brief(call: Call, args: Arguments) -> str:
    from chronicle.api import insights
    from chronicle.render.insights import brief_text, nothing_found

    brief, title = insights.brief(call, args.names or _as_list(args.file_name), filters=args.filters), args.brief_title
    if not brief.selection.conversations:
        return _empty_reply(nothing_found("brief", brief.selection), 0)
    opening = escape_history(f"The whole brief is in {insights.save_brief(call, title, brief_text(brief, title))}")
    page = paginate(brief_text(brief, title, _ITEMS_PER_LIST), args.page, _PAGE_BYTES - byte_size(opening))
    return f"{opening}\n{page}"


def _weekly_summary(call: Call, args: Arguments) -> str:
    from chronicle.api import insights
    from chronicle.render.week import week_text

    report = insights.weekly_report(call, args.week, filters=args.filters)
    return paginate(week_text(report, with_ids=True), args.page, _PAGE_BYTES)


def _compactions(call: Call, args: Arguments) -> str:
    from chronicle.api import insights
    from chronicle.render.insights import compactions_text, no_compactions

    compactions = insights.compactions(call, args.names or _as_list(args.file_name), filters=args.filters)
    if compactions.items:
        return paginate(compactions_text(compactions), args.page, _PAGE_BYTES)
    return _empty_reply(no_compactions(compactions), compactions.conversation_count)


def _knowledge(call: Call, args: Arguments) -> str:
    return knowledge.run(call, args.action, args.project, args.file_name, args.page)


def _as_list(name: str) -> list[str]:
    return [name] if name else []


def _empty_reply(message: str, conversation_count: int) -> str:
    return escape_history(message) + ("" if conversation_count else ' Name another `project`, or "*" for all.')


_OPERATIONS: dict[str, Callable[[Call, Arguments], str]] = {
    "action_items": _action_items,
    "knowledge_index": _knowledge_index,
    "compare_chats": _compare_chats,
    "project_brief": _project_brief,
    "weekly_summary": _weekly_summary,
    "compactions": _compactions,
    "knowledge": _knowledge,
}


def run(call: Call, args: Arguments) -> str:
    return _OPERATIONS[args.insight_type](call, args)


TOOL = ToolSpec(
    name="compile_project_insights",
    title="Report",
    summary="To-dos, topics, decisions (project_brief) or a week's report.",
    description=(
        "Reports on past chats, with sources: open and done to-dos, topics, two chats compared, a project's "
        "decisions and open items (also written to a file), or a week's status report."
    ),
    arguments=Arguments,
    run=run,
    open_world=notes_enabled,
)

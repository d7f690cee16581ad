"""Each operation imports its own rules, which take too long to compile for the server's start."""

from collections.abc import Callable
from typing import Annotated, Literal

from msgspec import Struct

from chronicle.api.notes import notes_enabled
from chronicle.archive.filters import Filters, parse_filters
from chronicle.archive.naming import resolve
from chronicle.archive.reading import Archive
from chronicle.archive.select import across_projects, narrowed, select
from chronicle.render.text import DEFAULT_BYTES, byte_size, escape_history, paginate
from chronicle.server import knowledge
from chronicle.server.arguments import Client, doc
from chronicle.server.tool import Call, ToolSpec, missing_argument
from chronicle.text.encoding import dumps

_BYTES = DEFAULT_BYTES - 300  # Leaves room for the server's notes.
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
            "knowledge_index: topics. compactions: agents' summaries of their context. knowledge: model-written notes."
        ),
    ]
    project: Annotated[str, doc('Path or name; "*" is all. Default: this one, but all for topics and weeks.')] = ""
    target_chats: Annotated[list[str], doc("Ids or titles, instead of a project.")] = []
    file_name: Annotated[str, doc("One chat, likewise.")] = ""
    file_name_a: Annotated[str, doc("First chat to compare.")] = ""
    file_name_b: Annotated[str, doc("Second chat to compare.")] = ""
    brief_title: Annotated[str, doc("Also names the brief's file.")] = "Project Brief"
    week: Annotated[str, doc('"last week" or any day in it; default this week.')] = ""
    action: Annotated[knowledge.Action, doc("For knowledge; start sends chats to the model that the user set up.")] = (
        "read"
    )
    summary_only: Annotated[bool, doc("Topics with counts, not ids.")] = False
    rebuild: Annotated[bool, doc("Unneeded: topics are always fresh.")] = False
    page: Annotated[int, doc("Page of a long reply.", ge=1)] = 1
    client: Client = "default"

    @property
    def filters(self) -> Filters:
        return parse_filters(project=self.project, client=self.client)

    @property
    def names(self) -> list[str]:
        return [name for name in self.target_chats if name.strip()]


def _action_items(archive: Archive, args: Arguments) -> str:
    from chronicle.insights.todos import todos_of
    from chronicle.render import insights

    selection = select(archive, args.filters, [args.file_name] if args.file_name else args.names)
    if found := todos_of(archive, selection.conversations):
        return paginate(insights.todos_text(found, selection), args.page, _BYTES)
    return _nothing(insights.nothing("action items", selection), selection.total)


def _knowledge_index(archive: Archive, args: Arguments) -> str:
    from chronicle.insights.topics import topic_index
    from chronicle.render.insights import knowledge_index_json

    return dumps(knowledge_index_json(archive, topic_index(archive, args.filters), args.summary_only, args.page))


def _compare_chats(archive: Archive, args: Arguments) -> str:
    from chronicle.insights.reports import compare
    from chronicle.render import insights

    given = (args.file_name_a, args.file_name_b)
    spare = iter(name for name in args.names if name not in given)
    names = [name or next(spare, "") for name in given]
    if not all(names):
        raise missing_argument(
            "file_name_b" if names[0] else "file_name_a", "compare_chats", "or two ids in `target_chats`"
        )
    one, other = (resolve(archive, name, across_projects(args.filters)) for name in names)
    return paginate(insights.comparison_text(compare(archive, one, other)), args.page, _BYTES)


def _project_brief(archive: Archive, args: Arguments) -> str:
    from chronicle.insights.reports import gather_brief
    from chronicle.render import insights
    from chronicle.render.insights import brief_text, write_brief

    selection = select(archive, args.filters, args.names or filter(None, [args.file_name]))
    if not selection.conversations:
        return _nothing(insights.nothing("brief", selection), 0)
    brief = gather_brief(archive, selection)
    written = escape_history(f"The whole brief is in {write_brief(archive.settings, brief, args.brief_title)}")
    text = brief_text(brief, args.brief_title, _ITEMS_PER_LIST)
    return f"{written}\n{paginate(text, args.page, _BYTES - byte_size(written))}"


def _weekly_summary(archive: Archive, args: Arguments) -> str:
    from chronicle.render.week import week_text, weekly_report

    return paginate(week_text(weekly_report(archive, args.filters, args.week)), args.page, _BYTES)


def _compactions(archive: Archive, args: Arguments) -> str:
    from chronicle.insights.reports import compactions
    from chronicle.render import insights

    filters = narrowed(archive, args.filters, args.names or filter(None, [args.file_name]))
    if found := compactions(archive, filters):
        return paginate(insights.compactions_text(found), args.page, _BYTES)
    return _nothing(insights.no_compactions(filters), archive.count(filters))


def _nothing(message: str, conversations: int) -> str:
    return escape_history(message) + ("" if conversations else ' Name another `project`, or "*" for all.')


_OPERATIONS: dict[str, Callable[[Archive, Arguments], str]] = {
    "action_items": _action_items,
    "knowledge_index": _knowledge_index,
    "compare_chats": _compare_chats,
    "project_brief": _project_brief,
    "weekly_summary": _weekly_summary,
    "compactions": _compactions,
}


def run(call: Call, args: Arguments) -> str:
    if args.insight_type == "knowledge":
        return knowledge.run(call, args.action, args.project, args.file_name, args.page)
    with call.archive() as archive:
        return _OPERATIONS[args.insight_type](archive, args)


TOOL = ToolSpec(
    name="compile_project_insights",
    title="Draw insights from many conversations",
    description=(
        "What past chats add up to, with sources: open and done to-dos, topics, two chats compared, a project's "
        "decisions and open items (also written to a file), or a week's status report."
    ),
    arguments=Arguments,
    run=run,
    idempotent=True,
    open_world=notes_enabled,
)

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from chronicle.api.handoff import handoff
from chronicle.archive.filters import Filters, parse_filters
from chronicle.archive.naming import part_dialogue, resolve_part
from chronicle.archive.reading import Archive
from chronicle.archive.scope import SearchScope
from chronicle.errors import UsageError
from chronicle.model import ConversationInfo, Message, NumberedMessage
from chronicle.render import conversation
from chronicle.render.digest import DIGEST_BYTES, digest_json, digest_text
from chronicle.render.handoff import receipt_lead
from chronicle.render.json import conversation_json, list_json
from chronicle.render.search import list_lines, where_it_looked
from chronicle.render.text import DEFAULT_BYTES, MAX_BYTES, byte_size, escape_history, quote_history
from chronicle.search.within import best_messages
from chronicle.server.arguments import FilterArguments, Format, doc
from chronicle.server.tool import Call, ToolSpec, missing_argument
from chronicle.text.encoding import dumps
from chronicle.text.splitter import shorten

_TURNS = 20
_NOTES_BYTES = 500  # Fixed, so that pages keep their bounds when a note comes or goes.
_INCLUDED_BY = {"tool_call": "tools", "tool_result": "tools", "thinking": "thinking", "summary": "asides"}


class Arguments(FilterArguments, kw_only=True):
    chat_id: Annotated[str, doc('Id, title, ID__part_N, "latest" or "current". Omit to list chats.')] = ""
    view_type: Annotated[
        Literal["content", "metadata", "summary", "handoff"],
        doc("summary: first request, last answer and parts. handoff: all you need to carry on its work."),
    ] = "content"
    query: Annotated[str, doc("Give the messages that best match this, with their neighbours.")] = ""
    start_msg: Annotated[int, doc("First message; -5 is the last five.")] = 1
    end_msg: Annotated[int, doc("Last message, included.")] = _TURNS
    max_msg_len: Annotated[int, doc("Characters per message; 0 is all.", ge=0)] = 1000
    summarize_code: Annotated[bool, doc("Fold long code blocks.")] = True
    include: Annotated[list[Literal["tools", "thinking", "asides"]], doc("Besides the dialogue.")] = []
    page: Annotated[int, doc("Page of a list or long reply.", ge=1)] = 1
    per_page: Annotated[int, doc("Chats per page of the list.", ge=1)] = 50
    format: Format = "text"


def _with_whole_turns(given: dict[str, Any]) -> dict[str, Any]:
    """A hit numbered 12.3 is read with its turn, and all that hangs on it."""
    for name in ("start_msg", "end_msg"):
        if number := re.fullmatch(r"(\d{1,9})\.0*[1-9]\d*", str(given.get(name))):
            turn = max(1, int(number[1]))
            given = {"end_msg": turn, "include": ["tools", "thinking", "asides"]} | given | {name: turn}
    return given


def run(call: Call, args: Arguments) -> str:
    filters = args.filters()
    with call.archive("current" if args.chat_id == "current" else "recent") as archive:
        if args.view_type == "handoff":
            return _handoff(call, args, filters)
        if args.query and not args.chat_id:
            raise missing_argument(
                "chat_id", "query", "the conversation to look in. To search them all, use search_history"
            )
        if not args.chat_id:
            return _list(archive, args, filters, "per_page" in call.given)
        chat, part = resolve_part(archive, args.chat_id, filters)
        if args.view_type == "metadata" or (args.view_type == "summary" and args.format == "json"):
            return dumps(conversation.metadata_json(archive, chat))
        if args.view_type == "summary":
            return conversation.summary_text(chat, archive.dialogue(chat), args.page)
        turns = _part_turns(archive, chat, part) if part else range(1, chat.message_count + 1)
        if args.query:
            return _best(archive, chat, args, _requested(turns, args, call.given, len(turns)))
        return _content(call, archive, chat, args, _requested(turns, args, call.given, _TURNS), turns)


def _list(archive: Archive, args: Arguments, filters: Filters, sized: bool) -> str:
    total = archive.count(filters)
    # So many always fit in a reply.
    per_page = args.per_page if args.format == "json" else min(args.per_page, 100)
    conversations = archive.conversations(filters, per_page, (args.page - 1) * per_page)
    if args.format == "json":
        return dumps(list_json(conversations, total))
    pages = -(-total // per_page)
    if not conversations:
        past_the_end = f"Page {args.page} is empty: the last is {pages}."
        return past_the_end if total else where_it_looked(archive) or "No conversation matches these filters."
    names = {
        conversation.id: name
        for conversation in conversations
        for name in archive.names(conversation)
        if ".json" in name
    }
    room = (MAX_BYTES if sized and per_page > 50 else DEFAULT_BYTES) - 500
    onward = f"\nFor older ones, page={args.page + 1}." if args.page < pages else ""
    return f"Page {args.page} of {pages}, {total} conversations\n{quote_history(list_lines(conversations, names, room))}{onward}"


def _handoff(call: Call, args: Arguments, filters: Filters) -> str:
    found = handoff(call, args.chat_id, filters=filters)
    if args.format == "json":
        return dumps(digest_json(found.digest) if found.digest else {"id": None})
    lead = f"{receipt_lead(found.receipt)}\n" if found.receipt else ""
    if not found.digest:
        place = escape_history(shorten(filters.project or call.viewer.folder, 200))
        return f"{lead}There is no earlier conversation in {place} to carry on. For another, give `project`."
    budget = DIGEST_BYTES - byte_size(lead) - sum(byte_size(note) + 1 for note in call.notes)
    return lead + digest_text(found.digest, budget)


def _part_turns(archive: Archive, conversation: ConversationInfo, part: int) -> range:
    dialogue = part_dialogue(archive, conversation, part)
    return range(dialogue[0].turn, dialogue[-1].turn + 1)


def _requested(turns: range, args: Arguments, given: frozenset[str], default_count: int) -> range:
    """The turns that `start_msg` and `end_msg` select. In a part they count from its start."""
    if args.start_msg == 0 or args.end_msg == 0:
        raise UsageError("Messages count from 1, so start_msg and end_msg can't be 0. Use 1, or -1 for the last.")
    start = args.start_msg - 1 if args.start_msg > 0 else max(0, len(turns) + args.start_msg)
    if start >= len(turns):
        raise UsageError(f"start_msg={args.start_msg} is past the last message. Use 1 to {len(turns)}.")
    stop = args.end_msg if args.end_msg > 0 else len(turns) + args.end_msg + 1
    # Some clients fill in every default.
    if "end_msg" not in given or (args.end_msg == _TURNS and (stop <= start or args.start_msg < 0 or args.query)):
        stop = len(turns) if args.start_msg < 0 else start + default_count
    if stop <= start:
        raise UsageError(f"end_msg={args.end_msg} comes before start_msg={args.start_msg}. Use {start + 1} or more.")
    return turns[start:stop]


def _entries(
    archive: Archive, conversation: ConversationInfo, args: Arguments, turns: range, include: Iterable[str]
) -> Iterable[NumberedMessage]:
    included = {"", *include}
    scope = SearchScope(archive, parse_filters(role=args.role, since=args.since, until=args.until))

    def wanted(message: Message) -> bool:
        needs = {_INCLUDED_BY.get(message.kind, ""), "asides" if message.aside else ""}
        return needs <= included and scope.includes(message)

    first = turns[0] if turns[0] > 1 else 0  # What comes before the first message goes with it.
    return archive.messages(conversation, first, turns[-1], bulk=bool(included & {"tools", "thinking"}), wanted=wanted)


def _best(archive: Archive, chat: ConversationInfo, args: Arguments, turns: range) -> str:
    messages = list(_entries(archive, chat, args, turns, args.include))
    best = best_messages(messages, args.query)
    if not best and not args.include:
        # A search may have led here through a tool's output or an aside.
        messages = list(_entries(archive, chat, args, turns, _INCLUDED_BY.values()))
        best = best_messages(messages, args.query)
    if args.format == "json":
        return dumps(conversation_json(chat, conversation.with_neighbours(messages, best)))
    most = MAX_BYTES - 500 if _wants_more(args) else None
    return conversation.query_text(
        chat, messages, best, conversation.Style(args.summarize_code, args.max_msg_len), most
    )


def _content(
    call: Call, archive: Archive, chat: ConversationInfo, args: Arguments, turns: range, available: range
) -> str:
    if args.format == "json" and not call.given & {"start_msg", "end_msg"}:
        turns = available
    messages = _entries(archive, chat, args, turns, args.include)
    if args.format == "json":
        return dumps(conversation_json(chat, messages))
    explicit = _wants_more(args) or args.end_msg != _TURNS
    most = (MAX_BYTES if explicit else DEFAULT_BYTES) - _NOTES_BYTES
    style = conversation.Style(args.summarize_code, args.max_msg_len)
    return conversation.range_text(chat, messages, style, available, most, args.page, paging=explicit)


def _wants_more(args: Arguments) -> bool:
    return args.max_msg_len == 0 or args.max_msg_len > 1000 or not args.summarize_code


TOOL = ToolSpec(
    name="get_chat_logs",
    title="Read a past conversation",
    description=(
        "Read a chat that search_history found: the best messages for a query (cheapest), a range, or its summary. "
        'To carry on earlier work: chat_id="latest", view_type="handoff". '
        "Without chat_id, list chats, newest first."
    ),
    arguments=Arguments,
    run=run,
    read_only=True,
    amend=_with_whole_turns,
)

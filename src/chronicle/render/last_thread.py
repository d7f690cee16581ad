"""The part of the opening briefing that says where the last work stopped, and what the user has ruled out."""

import re
from collections.abc import Sequence

from chronicle.handoff.last_thread import LastThread
from chronicle.handoff.quoting import Quotation
from chronicle.model import ConversationInfo
from chronicle.render.digest_quoting import Quoter
from chronicle.render.digest_turns import actions_line
from chronicle.render.text import escape_history, one_line, quote_history
from chronicle.text.dates import local_day

_OLD_DAYS = 14
_TITLE_BYTES = 70
_MAX_VETOES = 3
_MAX_OPEN = 3
_BRANCH_BYTES = 50
_ITEM_BYTES = 110
_MIN_TOLD_CHARS = 80  # A shorter reply doesn't say what the turn did.
# Shares of the room.
_REQUEST_SHARE = 0.17
_REPLY_SHARE = 0.3
_HEADING_MARK = re.compile(r"(?:^|(?<=A: ))#+ ", re.MULTILINE)


def last_thread_text(thread: LastThread, max_chars: int) -> str:
    age = f", {thread.days_ago} days ago" if thread.days_ago >= _OLD_DAYS else ""
    opening = f"Chronicle: where the last work in this project stopped{age}. The user may want something else now."
    digest = f'get_chat_logs(chat_id="{thread.conversation.id}", view_type="handoff")'
    closing = f"To continue it: {digest}. For older work: search_history."
    room = max_chars - len("\n".join([opening, quote_history(""), closing]))
    return "\n".join([opening, quote_history("\n".join(_lines(thread, room))), closing])


def _lines(thread: LastThread, room: int) -> list[str]:
    """Each part is taken in order of importance, if it still fits."""

    def take(lines: Sequence[str], label: str = "") -> list[str]:
        nonlocal room
        taken: list[str] = []
        for line in filter(None, map(escape_history, lines)):
            added = [label, line] if label and not taken else [line]
            if (size := sum(len(each) + 1 for each in added)) <= room:
                taken, room = taken + added, room - size
        return taken

    quoter, request_bytes = Quoter(thread.conversation), int(room * _REQUEST_SHARE)
    task, request = (_request(quoter, each, request_bytes) for each in (thread.task, thread.last_request))
    reply = quoter.quote_with_closing(thread.last_word, int(room * _REPLY_SHARE)) if thread.last_word else ""
    title = thread.conversation.title.rstrip("…")
    is_titled_by_task = thread.task and " ".join(thread.task.text.split()).startswith(title)
    start = take([_heading(thread.conversation, with_title=not is_titled_by_task)])
    start += take([f"Task: {task}"] if task and task != request else [])
    ending = take([request and f"Last: {request}", " ".join(_HEADING_MARK.sub("", reply).split())])
    vetoes = take([_veto(each) for each in thread.vetoes[:_MAX_VETOES]], "The user ruled out, at the time:")
    actions = thread.last_actions
    if len(reply) < _MIN_TOLD_CHARS or actions.tests == "failed":
        ending += take([actions_line(actions) or ("" if actions.has_reply else "It has no closing reply.")])
    still_open = take([f"- {one_line(each, _ITEM_BYTES)}" for each in thread.open[:_MAX_OPEN]], "Open then:")
    others = take([_heading(each) for each in thread.others], "Other recent work:")
    return [*start, *ending, *still_open, *vetoes, *others]


def _heading(conversation: ConversationInfo, with_title: bool = True) -> str:
    branch = conversation.branch and f"on {one_line(conversation.branch, _BRANCH_BYTES)}"
    title = one_line(conversation.title, _TITLE_BYTES) if with_title else ""
    details = [conversation.id, local_day(conversation.ended), conversation.source, branch, title]
    return " · ".join(filter(None, details))


def _request(quoter: Quoter, request: Quotation | None, max_bytes: int) -> str:
    if request is None:
        return ""
    sentences = " ".join(quoter.quote(request, max_bytes, max_bytes).split())
    return sentences or quoter.speaker(request) + one_line(request.text, max_bytes)


def _veto(veto: Quotation) -> str:
    """In quotation marks, so that it isn't taken for a new veto if someone pastes the briefing into a prompt."""
    about = f" ({one_line(veto.about, _ITEM_BYTES)})" if veto.about else ""
    day = local_day(veto.message.time or veto.conversation.ended)
    return f"- “{' '.join(veto.text.split())}”{about} · {day} · {veto.conversation.id}"

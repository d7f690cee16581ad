"""A digest in a few kilobytes. Each section gets a share of the budget, and no sentence is cut to fit it."""

from chronicle.handoff.checks import DigestCommand
from chronicle.handoff.digest import Digest
from chronicle.handoff.quoting import Quotation
from chronicle.progress.checkout import GitState
from chronicle.render.digest_sections import DigestSection, DigestSections
from chronicle.render.json import Json, info_json, message_json, neighbours_json
from chronicle.render.report import todo_json
from chronicle.render.text import allocate, conversation_line, one_line, pluralize, quote_history, thread_lines
from chronicle.text.dates import iso, local_minute
from chronicle.text.encoding import byte_size

DIGEST_BYTES = 6000

_MAX_SUCCESSORS = 2
_ENDINGS = {
    "answer": "",
    "request": "Its last prompt has no answer.",
    "tool_call": "It ends at a tool call, with no closing reply.",
}


def digest_text(digest: Digest, budget: int = DIGEST_BYTES, for_person: bool = False) -> str:
    conversation = digest.conversation
    read_more = (
        f"chronicle show {conversation.id} --all"
        if for_person
        else f'get_chat_logs(chat_id="{conversation.id}", query=… or start_msg=N)'
    )
    # `activity/links.py` knows a digest by this footer.
    header, footer = _header(digest), f"Files may have changed since. For more: {read_more}"
    budget -= byte_size(f"{header}\n{quote_history('')}\n{footer}")
    texts = _fitted(DigestSections(digest).all(), budget)
    body = "\n\n".join(f"{section.heading}\n{text}" for section, text in texts.items() if text)
    return f"{header}\n{quote_history(body)}\n{footer}"


def digest_json(digest: Digest) -> Json:
    tests, record = digest.tests, digest.record
    return info_json(digest.conversation) | {
        **neighbours_json(digest.neighbours),
        "goal": record.first_request and message_json(record.first_request),
        "requests": list(map(message_json, record.requests)),
        "summary": record.summary and message_json(record.summary),
        "plan": record.plan,
        "files_edited": record.files,
        "edited_after_last_command": record.unchecked_files,
        "commands": list(map(_command_json, record.commands)),
        "final_turns": list(map(message_json, record.final_turns)),
        "ends_with": record.ends_with,
        # The keys above are about this conversation, and those below about its thread.
        "stopped_in": digest.latest.id,
        "carried_on_in": [each.id for each in digest.successors],
        "earlier_goal": _quotation_json(digest.earlier_goal),
        "current_goal": _quotation_json(digest.goal),
        "later_goals": list(map(_quotation_json, digest.later_goals)),
        "current_summary": _quotation_json(digest.summary),
        "done": list(map(_quotation_json, digest.reports)),
        "commits": [{"hash": each.hash, "subject": each.subject} for each in digest.commits],
        "pull_requests": [{"url": each.url, "title": each.title} for each in digest.pull_requests],
        "open": [todo_json(todo) for todo in digest.todos if not todo.done],
        "unticked": [step.text for step in digest.unticked],
        "ruled_out": list(map(_quotation_json, digest.vetoes)),
        "last_tests": tests and {"runs": list(map(_command_json, tests.runs)), "edited_since": tests.edited_since},
        "git": digest.git and _git_json(digest.git) | {"uncommitted": digest.uncommitted},
        "turns": [
            {"request": _quotation_json(each.request), "outcome": _quotation_json(each.outcome)}
            for each in digest.turns
        ],
        "last_request": _quotation_json(digest.last_request),
        "last_reply": _quotation_json(digest.last_word),
    }


def _fitted(sections: list[DigestSection], budget: int) -> dict[DigestSection, str]:
    whole = {section: section.render(budget) for section in sections}
    sizes = {section: byte_size(text) for section, text in whole.items() if text}
    budget -= sum(byte_size(section.heading) + 3 for section in sizes)
    shares = allocate(list(sizes.values()), [section.weight for section in sizes], budget)
    texts = {
        section: whole[section] if share >= sizes[section] else section.render(share)
        for section, share in zip(sizes, shares, strict=True)
    }
    # Whole sentences seldom fill a share, so offer what is left over to each section in turn.
    for section in sorted(texts, key=lambda each: -each.weight):
        if texts[section] != whole[section]:
            room = budget - sum(byte_size(texts[each]) for each in texts if each is not section)
            texts[section] = max(texts[section], section.render(room), key=len)
    return texts


def _quotation_json(quotation: Quotation | None) -> Json | None:
    if quotation is None:
        return None
    return {"id": quotation.conversation.id, "number": quotation.message.number, "excerpt": quotation.text}


def _command_json(run: DigestCommand) -> Json:
    return {
        "id": run.conversation.id,
        "turn": run.call.turn,
        "command": run.command,
        "folder": run.folder,
        "outcome": run.outcome,
        "said": run.key_lines,
    }


def _git_json(git: GitState) -> Json:
    commits = [{"hash": each.hash, "time": iso(each.time), "subject": each.subject} for each in git.commits]
    return {"branch": git.branch, "merged": git.is_merged, "commits_since": commits, "never_committed": git.absent}


def _header(digest: Digest) -> str:
    conversation = digest.conversation
    details = [
        pluralize(conversation.message_count, "message"),
        f"last at {local_minute(conversation.ended)}" if conversation.ended else "",
        conversation.folder.path and f"in {one_line(conversation.folder.path, 150)}",
        conversation.branch and f"on branch {one_line(conversation.branch, 60)}",
    ]
    lines = [
        one_line(conversation_line(conversation), 250),
        ", ".join(filter(None, details)),
        *(one_line(line, 200) for line in thread_lines(digest.neighbours)),
    ]
    if digest.latest.id != conversation.id:
        lines.append(f"This describes the work as the thread's last conversation, {digest.latest.id}, left it.")
    lines.append(_ENDINGS[digest.ends_with])
    if later := ", ".join(each.id for each in digest.successors[:_MAX_SUCCESSORS]):
        lines.append(f"Work on its branch went on in {later}.")
    return "\n".join(filter(None, lines))

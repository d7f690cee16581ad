"""What a hook tells an agent as its conversation starts, or starts again after compaction."""

from chronicle.archive.naming import asker, recent
from chronicle.archive.reading import Archive, Chat
from chronicle.handoff.receipts import active_receipt
from chronicle.render.budget import quoted
from chronicle.render.clipping import one_line
from chronicle.render.folding import fold_code
from chronicle.render.receipts import summary
from chronicle.text.dates import local_day

_RECENT = 3


def at_start(archive: Archive) -> str:
    """Under 1,500 characters, or "" when there is nothing to say."""
    chats = [chat for chat in recent(archive, most=_RECENT) if chat.folder.project == archive.here.project]
    if not chats:
        return _receipt(archive)
    lines = [f"{chat.id} · {local_day(chat.ended)} · {chat.source} · {one_line(chat.title, 70)}" for chat in chats]
    lines[1:1] = [
        f"  ended, {entry.role}: {one_line(fold_code(entry.text), 200)}"
        for entry in archive.dialogue(chats[0], chats[0].message_count)
    ]
    onward = f'To carry on: get_chat_logs(chat_id="{chats[0].id}", view_type="handoff"). Older work: search_history.'
    parts = [_receipt(archive), "Chronicle: recent conversations in this project.", quoted("\n".join(lines)), onward]
    return "\n".join(filter(None, parts))


def after_compaction(archive: Archive) -> str:
    chat = asker(archive)
    if not chat:
        lost = 'earlier messages left your context. To find a detail, call get_chat_logs(chat_id="current", query=…).'
    else:
        last = _last_lost(archive, chat)
        lost = (
            f"messages 1-{last} of this conversation ({chat.id}) left your context, but are archived whole. "
            'To find a detail, call get_chat_logs(chat_id="current", query=…); '
            f'to read them, get_chat_logs(chat_id="current", start_msg=1, end_msg={last}).'
        )
    return "\n".join(filter(None, [f"Chronicle: with this compaction, {lost}", _receipt(archive)]))


def _last_lost(archive: Archive, chat: Chat) -> int:
    """A client may run the hook before it writes the summary. One that has since been answered is an older one."""
    entries = list(archive.entries(chat, max(0, chat.message_count - 1)))
    last = next((each for each in reversed(entries) if each.kind == "summary" and not each.aside), None)
    answered = last and any(each.role == "assistant" and each.is_dialogue and each.turn > last.turn for each in entries)
    return max(1, last.turn) if last and not answered else chat.message_count


def _receipt(archive: Archive) -> str:
    if not (active := active_receipt(archive)):
        return ""
    return f"Chronicle: unfinished work here; get_handoff_status gives all of it.\n{quoted(summary(active, 160, 200))}"

"""The signs that one conversation continues another. Conversations that share a link form a thread.

The archive stores these links, so raise `RULES_VERSION` in `archive/upgrade.py` with any change to them.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from chronicle.activity.plans import proposed_plan
from chronicle.model import CONTINUES_KEY, Message
from chronicle.text.encoding import fingerprint
from chronicle.text.english import key_terms, without_verbs
from chronicle.text.titles import carried_plan, is_real_request

LinkKind = Literal[
    "continues",  # The token is the external id that the app names.
    "handoff",  # The token is the id, or external id, of the conversation whose digest it started from.
    "shares",  # The token is a hash of a plan, a receipt's id or an opening, which others in its project may have too.
    "offers",  # The token is the hash of a reply that may be a plan. It counts only if another shares it.
]

_OPENING_PROMPTS = 2  # A digest or receipt that is read later than this is being consulted, not continued.
_PLAN_TAG = "<proposed_plan>"
_PLAN_CHARS = 200  # Only its start is compared, because the user may edit a plan before accepting it.
_MIN_PLAN_CHARS = 40
# Names such as `plan.md` are used again for other plans, so the name must have several words.
_PLAN_FILE = re.compile(r"plans[/\\](\w+(?:[-_.][^\W_]+){2,}\.md)\b")
_CREATING_TOOL = re.compile(r"write|create", re.IGNORECASE)
_ID = r"[0-9a-f]{12}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_DIGEST_REQUEST = re.compile(r"^view_type: handoff$|\bchronicle(?:\.exe)? handoff\b", re.MULTILINE)
_REQUESTED_ID = re.compile(rf"(?:^chat_id: | handoff )({_ID})\b", re.MULTILINE)
_DIGEST_ID = re.compile(
    r'(?:Files may have changed since\. For more: (?:chronicle show |get_chat_logs\(chat_id=\\?")'
    r'|\A\{\s*"id": ?")(\w{12})'
)
_SAVED_RECEIPT = re.compile(r"(?:\(receipt_id: |^supersedes: )([^)\n]+)", re.MULTILINE)
_OPEN_RECEIPT = re.compile(r'"blocked_by_receipt\\?": ?\\?"([^"\\]+)')
_CARRY_ON = re.compile(r"hand-?off|\b(?:continue|carry on|pick up|resume|left off)\b", re.IGNORECASE)


class ThreadLink(NamedTuple):
    kind: LinkKind
    token: str


def opening_links(first_messages: Sequence[Message]) -> set[ThreadLink]:
    """The links that depend on how a conversation starts."""
    messages = [message for message in first_messages if not message.aside]
    prompts = [at for at, message in enumerate(messages) if message.role == "user" and message.kind == "text"]
    typed = [at for at in prompts if not messages[at].text.startswith(("/", "!"))]
    opening = messages[: typed[_OPENING_PROMPTS]] if len(typed) > _OPENING_PROMPTS else messages
    request = next(filter(is_real_request, (messages[at].text for at in prompts)), "")
    shared = (
        *_copied_opening(messages),
        *_plan_files([] if carried_plan(request) else [request[:2000]]),
        *(f"receipt {name}" for name in _open_receipts(opening)),
    )
    links = {ThreadLink("shares", _token(text)) for text in shared}
    if len(digests := set(_digests_read(opening))) == 1:  # An agent that reads several is only looking around.
        links.add(ThreadLink("handoff", digests.pop()))
    notices = (message.key for message in opening if message.key.startswith(CONTINUES_KEY))
    return links | {ThreadLink("handoff", key.removeprefix(CONTINUES_KEY)) for key in notices}


def message_links(messages: Sequence[Message]) -> set[ThreadLink]:
    """The links that a message gives wherever it is."""
    messages = [message for message in messages if not message.aside]
    shared = (*_plans(messages), *(f"receipt {name}" for name in _saved_receipts(messages)))
    links = {ThreadLink("shares", _token(text)) for text in shared}
    return links | {ThreadLink("offers", _token(text)) for text in _possible_plans(messages)}


def _token(text: str) -> str:
    return fingerprint(text)[:16]


def _copied_opening(messages: Sequence[Message]) -> Iterator[str]:
    """A fork starts with its parent's messages, at the very same times."""
    reply = next((at for at, message in enumerate(messages) if message.role == "assistant"), 0)
    first = messages[: reply + 1]
    if reply and len({message.time for message in first} - {None}) > 1:
        yield "opening " + " ".join(f"{message.time} {message.text[:500]}" for message in first)


def _plans(messages: Sequence[Message]) -> Iterator[str]:
    """Yield the plans that it proposed or was given, and the plan files that it created."""
    prompts = (message.text for message in messages if message.role == "user" and message.kind == "text")
    calls = [message for message in messages if message.kind == "tool_call"]
    for plan in (*map(proposed_plan, calls), *map(carried_plan, prompts)):
        if len(plan) >= _MIN_PLAN_CHARS:
            yield _plan_identity(plan)
    for call in calls:
        if call.tool and call.tool.writes and not call.tool.had_no_effect:
            is_new = _CREATING_TOOL.search(call.tool.name)
            yield from _plan_files(
                path for path in call.tool.writes if "plans" in path and (is_new or f"Add File: {path}" in call.text)
            )


def _plan_files(texts: Iterable[str]) -> Iterator[str]:
    return (f"file {name}" for text in texts for name in _PLAN_FILE.findall(text))


def _possible_plans(messages: Sequence[Message]) -> Iterator[str]:
    """Codex proposes a plan in an ordinary reply."""
    for message in messages:
        if message.kind == "text" and message.role == "assistant" and message.text.startswith(("#", _PLAN_TAG)):
            yield _plan_identity(message.text.removeprefix(_PLAN_TAG).partition("</proposed_plan>")[0])


def _plan_identity(plan: str) -> str:
    return "plan " + "".join(plan[: 4 * _PLAN_CHARS].split())[:_PLAN_CHARS]


def _saved_receipts(messages: Sequence[Message]) -> Iterator[str]:
    """Yield the receipts that it saved or superseded."""
    for message in messages:
        if message.tool and message.tool.name.endswith("save_handoff_receipt") and not message.tool.had_no_effect:
            yield from _SAVED_RECEIPT.findall(message.text)


def _open_receipts(opening: Sequence[Message]) -> Iterator[str]:
    """Yield the receipt that was open, if the user asked it to carry on."""
    if _asks_to_carry_on(opening):
        for message in opening:
            if message.tool and message.tool.name.endswith("get_handoff_status"):
                yield from _OPEN_RECEIPT.findall(message.text)


def _asks_to_carry_on(opening: Sequence[Message]) -> bool:
    return any(message.role == "user" and _CARRY_ON.search(message.text, 0, 200) for message in opening)


def _is_about(digest: str, opening: Sequence[Message]) -> bool:
    """Some agents fetch the latest digest at every start, whatever they are asked to do."""
    prompts = (each.text for each in opening if each.role == "user" and not each.text.startswith("/"))
    request = next(filter(is_real_request, prompts), "")
    subject = without_verbs(key_terms(request[:500]))
    return _asks_to_carry_on(opening) or 2 * len(subject & key_terms(digest)) >= len(subject)


def _digests_read(opening: Sequence[Message]) -> Iterator[str]:
    """Yield the id of each conversation whose digest the user pasted or the agent fetched."""
    requested: dict[str, str] = {}  # By call id, the conversation that the call named, if any.
    for message in opening:
        tool = message.tool
        if tool is None:
            if message.role == "user" and "For more: " in message.text:
                yield from _DIGEST_ID.findall(message.text)
        elif message.kind == "tool_call":
            if "handoff" in message.text and not tool.writes and _DIGEST_REQUEST.search(message.text):
                requested[tool.call_id] = "".join(_REQUESTED_ID.findall(message.text)[:1])
        elif tool.call_id in requested and not tool.had_no_effect:
            named = requested[tool.call_id]
            if named or _is_about(message.text, opening):
                yield from filter(None, _DIGEST_ID.findall(message.text) or [named])

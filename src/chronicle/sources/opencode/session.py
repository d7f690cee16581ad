"""One OpenCode session's messages, from whichever store held them."""

import re
from collections.abc import Iterable, Iterator

from chronicle.model import Kind, Message, Outcome, Role
from chronicle.sources.kit.builder import ConversationBuilder, with_text
from chronicle.sources.kit.discovery import folder_of_uri
from chronicle.sources.kit.fields import Record, dig, inner, objects, string, unpacked
from chronicle.sources.kit.tools import ToolCalls
from chronicle.text.dates import parse_timestamp

_PLACEHOLDER_TITLE = re.compile(r"(New|Child) session - \d{4}-\d\d-\d\dT[\d:.]+Z")
_QUOTED_ARGUMENT = re.compile(r'"((?:[^"\\]|\\"|\\(?!"))*)"\s*')
_BOOKKEEPING = {"step-start", "step-finish", "snapshot", "patch", "agent", "retry", "compaction", "subtask"}


def fill(draft: ConversationBuilder, session: Record, messages: Iterable[Record]) -> ConversationBuilder:
    """Each message has its `id` and `role`, and its `parts` if its generation keeps those apart."""
    conversation, traffic = draft.conversation, ToolCalls()
    # An undo only marks the place; the rows go when the next prompt is sent.
    undo = unpacked(session.get("revert"))
    undone_from = string(undo, "partID") or string(undo, "messageID") or None
    has_content = False
    for message in messages:
        parts = _parts(message)
        has_content |= any(_has_content(part) for part in parts)
        conversation.model = _model(message) or conversation.model
        conversation.rewound |= string(message, "id") == undone_from
        for part in parts:
            conversation.rewound |= string(part, "id") == undone_from
            for each in with_text(_read_part(part, message, traffic)):
                each.aside = "branch" if conversation.rewound else None
                conversation.messages.append(each)
    if has_content:
        draft.expect_messages()
    title = string(session, "title")
    conversation.title = "" if _PLACEHOLDER_TITLE.fullmatch(title) else title
    conversation.folder = string(session, "directory")
    conversation.started = parse_timestamp(session.get("time_created") or dig(session, "time", "created"))
    conversation.ended = parse_timestamp(session.get("time_updated") or dig(session, "time", "updated"))
    conversation.snapshot_time = conversation.ended
    # `opencode run` has no one to ask, and says so in the session's rules.
    rules = objects(unpacked(session.get("permission")))
    conversation.scripted = any((rule.get("permission"), rule.get("action")) == ("question", "deny") for rule in rules)
    return draft


def _parts(message: Record) -> list[Record]:
    """The second generation's parts; the third's messages are put in the same terms."""
    if "parts" in message:
        return sorted(objects(message, "parts"), key=lambda part: part.get("type") == "file")  # After their prompt.
    key = message.get("id")
    match message.get("role"):
        case "user":
            files = [each | {"type": "file"} for each in objects(message, "files")]
            return [{"type": "text", "id": f"{key}:0", "text": message.get("text")}, *files]
        case "assistant":
            items = objects(message, "content") if "content" in message else [{}]
            return [{"callID": each.get("id"), **each, "id": f"{key}:{n}"} for n, each in enumerate(items)]
        case "compaction":
            return [{"type": "text", "id": f"{key}:0", "text": string(message, "summary")}]
        case "shell":
            output = string(message, "output") or string(message, "output", "output")
            state = {"input": {"command": message.get("command")}, "output": output, "metadata": message}
            return [{"type": "tool", "tool": "shell", "callID": key, "state": state}]
    return []


def _has_content(part: Record) -> bool:
    return string(part, "type") not in _BOOKKEEPING and part.get("text") != "" and not _is_injected(part)


def _is_injected(part: Record) -> bool:
    return bool(part.get("synthetic") or part.get("ignored"))


def _model(message: Record) -> str:
    return string(message, "modelID") or string(message, "model", "modelID") or string(message, "model", "id")


def _read_part(part: Record, message: Record, traffic: ToolCalls) -> Iterator[Message]:
    time = parse_timestamp(dig(message, "time", "created") or message.get("time_created"))
    key, text = string(part, "id"), string(part, "text")
    match part.get("type"):
        case "text" if not _is_injected(part) and (voice := _voice(message)):
            role, kind = voice
            yield Message(role, _as_typed(text) if role == "user" else text, time, key, kind)
        case "reasoning":
            yield Message("assistant", text, time, key, "thinking")
        case "tool":
            state, call_id = inner(part, "state"), string(part, "callID") or key
            yield traffic.call(string(part, "tool") or string(part, "name"), state.get("input"), call_id, time)
            yield traffic.result(_output(state), call_id, time, _outcome(state))
        case "file" if name := _attachment(part):
            yield traffic.call("read_attachment", {"path": name}, key, time)


def _voice(message: Record) -> tuple[Role, Kind] | None:
    match message.get("role"):
        case "user":  # Its `summary` is about changed files.
            return "user", "text"
        case "assistant":
            return "assistant", "summary" if message.get("summary") is True else "text"
        case "compaction":
            return "assistant", "summary"
    return None


def _as_typed(prompt: str) -> str:
    """`opencode run` puts quotes back around an argument that has a space."""
    quoted = _QUOTED_ARGUMENT.fullmatch(prompt)
    return quoted[1].replace('\\"', '"') if quoted and " " in quoted[1] else prompt


def _attachment(part: Record) -> str:
    address = string(part, "url") or string(part, "uri")
    if address.startswith("file://"):
        return folder_of_uri(address.partition("?")[0])
    return string(part, "filename") or string(part, "name")


def _output(state: Record) -> str:
    shown = [string(state, "output"), *(string(each, "text") for each in objects(state, "content"))]
    error = string(state, "error") or string(state, "error", "message")
    # A command that was interrupted has its output only in the metadata.
    return "\n".join(filter(None, ["\n".join(filter(None, shown)) or string(state, "metadata", "output"), error]))


def _outcome(state: Record) -> Outcome:
    """A command that fails is `completed` too. One that was killed has a null exit code."""
    metadata = inner(state, "metadata")
    if state.get("status") == "error":
        return "failed"
    if "exit" in metadata:
        return "ok" if metadata["exit"] == 0 else "failed"
    ran_command = dig(state, "input", "command") is not None
    return "ok" if state.get("status") == "completed" and not ran_command else "unknown"

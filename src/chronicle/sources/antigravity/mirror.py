"""The transcript that Antigravity writes beside a conversation's database."""

import re
from collections.abc import Iterator
from pathlib import Path

from chronicle.model import Message, Outcome, conversation_id
from chronicle.sources.antigravity.steps import command_outcome, step_key
from chronicle.sources.kit.builder import ConversationBuilder, with_text
from chronicle.sources.kit.fields import Record, inner, objects, string, unpacked
from chronicle.sources.kit.tools import ToolCalls
from chronicle.text.dates import parse_timestamp

_REQUEST = re.compile(r"<USER_REQUEST>(.*)</USER_REQUEST>|<USER_REQUEST>(.*)", re.DOTALL)
_INJECTED = re.compile(r"<(ADDITIONAL_METADATA|USER_SETTINGS_CHANGE)>.*", re.DOTALL)
_OBJECTIVE = re.compile(r"# USER Objective:\s*(.+)")
_MODEL_CHOICE = re.compile(r"<USER_SETTINGS_CHANGE>.*?`Model Selection` from .+? to (.+?)\.(?:\s|<)", re.DOTALL)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# The tools behind the types of result that are not named after them.
_EDITING = ("write_to_file", "replace_file_content", "multi_replace_file_content")
_TOOLS = {"CODE_ACTION": _EDITING, "LIST_DIRECTORY": ("list_dir",)}


def is_ours(start: str) -> bool:
    first = start.partition("\n")[0]
    return first.startswith("{") and all(f'"{key}"' in first for key in ("step_index", "source", "type"))


def read(path: str, conversation: str) -> ConversationBuilder:
    """With no id given, one is taken from the file's name or else its first message."""
    draft, traffic = ConversationBuilder(path, "antigravity", conversation or Path(path).name), ToolCalls()
    steps = list(draft.records(path))
    numbered = {step["step_index"]: step for step in steps if isinstance(step.get("step_index"), int)}
    waiting: list[tuple[str, str]] = []
    for index, step in sorted(numbered.items()):
        content = string(step, "content")
        if step.get("type") == "CHECKPOINT" and (objective := _OBJECTIVE.search(content)):
            draft.conversation.title = objective[1].strip()
        elif step.get("type") == "USER_INPUT" and (choice := _MODEL_CHOICE.search(content)):
            draft.conversation.model = choice[1]
        draft.conversation.messages += with_text(_messages(step, index, traffic, waiting))
    if any(step.get("source") != "SYSTEM" for step in steps):
        draft.expect_messages()
    if not conversation:
        first = "".join(each.key + each.text for each in draft.conversation.messages[:1])
        named = _UUID.search(Path(path).name)
        draft.conversation.external_id = named[0] if named else conversation_id("antigravity", first)
    return draft


def _messages(step: Record, index: int, traffic: ToolCalls, waiting: list[tuple[str, str]]) -> Iterator[Message]:
    """`waiting` holds the name and id of each call that has no result yet: the mirror does not pair them."""
    time, content, kind = parse_timestamp(step.get("created_at")), string(step, "content"), string(step, "type")
    key = step_key(index, time)
    if step.get("source") == "SYSTEM":
        return
    if kind == "USER_INPUT":
        request = _REQUEST.search(content)
        prompt = request[1] if request and request[1] else _INJECTED.sub("", (request[2] or "") if request else content)
        yield Message("user", prompt.strip(), time, key)
    elif kind == "PLANNER_RESPONSE":
        yield Message("assistant", string(step, "thinking"), time, f"{key}:thinking", "thinking")
        yield Message("assistant", content, time, key)
        waiting.clear()
        for number, call in enumerate(objects(step, "tool_calls")):
            waiting.append((string(call, "name"), f"{key}:{number}"))
            yield traffic.call(string(call, "name"), _arguments(call), f"{key}:{number}", time)
    elif step.get("source") == "MODEL":
        named = [each for each in waiting if each[0] in _TOOLS.get(kind, (kind.lower(),))]
        name, call_id = next(iter(named or waiting), ("", key))
        waiting[:] = [each for each in waiting if each[1] != call_id]
        yield traffic.result(content, call_id, time, _outcome(step, name or kind.lower(), content))


def _arguments(call: Record) -> Record:
    """The shortened mirror encodes every argument a second time."""
    arguments = inner(call, "args")
    decoded = {name: unpacked(value) for name, value in arguments.items()}
    twice = all(isinstance(value, str) for value in arguments.values()) and all(
        decoded[name] != value or value.startswith('"') for name, value in arguments.items()
    )
    return decoded if twice else arguments


def _outcome(step: Record, name: str, content: str) -> Outcome:
    if step.get("status") != "DONE":
        return "failed" if step.get("status") == "ERROR" else "unknown"
    return command_outcome(content) if name == "run_command" else "ok"

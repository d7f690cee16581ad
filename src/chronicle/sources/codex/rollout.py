"""One rollout's lines, turned into messages.

Nearly every message is there twice. Dialogue comes from events, which are what the person saw; response items, which
are what the model saw, mix it with injected context and stand in only where a file has no such events.
"""

import re
from collections.abc import Container

from chronicle.model import Message, Problem, Role
from chronicle.sources.codex.records import Item, Line, Payload, decoded, lines_of, texts_in
from chronicle.sources.codex.tools import Tools, action_of, item_of
from chronicle.text.dates import parse_timestamp

_CALLS = frozenset({"function_call", "custom_tool_call", "local_shell_call", "web_search_call"})
_OUTPUTS = frozenset({"function_call_output", "custom_tool_call_output", "local_shell_call_output"})
_ACTION_EVENTS = frozenset({"exec_command_end", "patch_apply_end", "mcp_tool_call_end"})
_BOOKKEEPING = frozenset(
    {
        *("session_meta", "turn_context", "world_state", "token_usage_record", "token_count", "task_started"),
        *("task_complete", "turn_aborted", "thread_settings_applied", "additional_tools", "error", "ghost_snapshot"),
        *("agent_message", "agent_reasoning", "inter_agent_communication_metadata", "context_compacted"),
        *("Reasoning", "ContextCompaction", "CollabAgentToolCall", "SubAgentActivity", "thread_rolled_back"),
    }
)
_INJECTED = re.compile(
    r"\s*(?:# AGENTS\.md instructions|</?image\b|<(?:user_instructions|environment_context|INSTRUCTIONS|skill"
    r"|turn_aborted|subagent_notification|user_shell_command|recommended_plugins|goal_context|codex_internal_context)\b)"
)
_WORKING_FOLDER = re.compile(r"<cwd>(.+?)</cwd>|Current working directory: (.+)")
_REQUEST = "## My request for Codex:"
_NO_SUMMARY = "[Compacted, with no readable summary]"
_SUMMARY_PREAMBLE = "Another language model started to solve this problem"


class Rollout:
    def __init__(
        self, path: str, *, start: int = 0, end: int | None = None, copied_turns: Container[str | None] = ()
    ) -> None:
        """Lines before the ordinal `start` and `copied_turns` are left out; those from `end` on were taken back."""
        self.messages: list[Message] = []
        self.problems: list[Problem] = []
        self.turns: set[str | None] = set()
        self.model = self.folder = self.title = ""
        self.ends_in_rollback = False
        self._tools = Tools(self.messages)
        self._stand_ins: list[Message] | None = []  # None once an event has shown that they are not needed.
        self._prompts: list[int] = []
        self._strange = 0
        self._turn: str | None = None
        kept: int | None = None
        is_paginated = False
        for line in lines_of(path):
            if isinstance(line, Problem):
                self.problems.append(line)
                continue
            is_paginated = line.ordinal is not None
            if kept is None and end is not None and (line.ordinal or 0) >= end:
                self._tools.end_turn()
                kept = len(self.messages)
            payload = line.payload if isinstance(line.payload, Payload) else line
            if payload.turn_id and payload.turn_id != self._turn:
                self._turn = payload.turn_id
                self.turns.add(self._turn)
            if (line.ordinal or 0) >= start and self._turn not in copied_turns:
                self._take(line, payload)
        if is_paginated and all(message.role == "user" for message in self._stand_ins or ()):
            self._dismiss_stand_ins()  # Injected context, or a prompt whose event is about to be written.
        if kept is not None:
            self._abandon(kept)

    @property
    def has_drifted(self) -> bool:
        """Whether its lack of text comes from lines that we don't understand."""
        return self._strange > 0 and not any(message.kind == "text" for message in self.messages)

    def _take(self, line: Line, payload: Payload) -> None:
        if line.type == "event_msg":
            self._event(payload, line)
        elif line.type == "turn_context":
            self.model = str(payload.model or self.model)
            self.folder = self.folder or str(payload.cwd or "")
        elif line.type == "compacted":
            summary = str(payload.message or _NO_SUMMARY)
            if summary.startswith(_SUMMARY_PREAMBLE):
                summary = summary.partition("\n")[2] or summary
            self.messages.append(Message("assistant", summary, parse_timestamp(line.timestamp), kind="summary"))
        elif line.type == "response_item" or (payload is line and line.type):
            self._response_item(payload, line)
        elif line.type not in _BOOKKEEPING and not line.record_type and (line.type or not line.timestamp):
            self._strange += 1

    def _event(self, event: Payload, line: Line) -> None:
        kind = event.type
        if kind == "item_completed" and event.item:
            self._item(event.item, parse_timestamp(line.timestamp))
        elif kind in ("user_message", "agent_message") and isinstance(event.message, str):
            self._say("user" if kind == "user_message" else "assistant", event.message, parse_timestamp(line.timestamp))
        elif kind in _ACTION_EVENTS:
            self._item(item_of(event), parse_timestamp(line.timestamp))
        elif kind == "thread_rolled_back" and event.num_turns > 0 and self._prompts:
            self._abandon(self._prompts[-event.num_turns :][0])
            del self._prompts[-event.num_turns :]
            self.ends_in_rollback = True
        elif kind in ("task_started", "task_complete", "turn_aborted"):
            self._tools.end_turn()
        elif kind == "thread_name_updated":
            self.title = str(event.thread_name or "")
        elif kind not in _BOOKKEEPING or kind == "agent_message":
            self._strange += 1

    def _item(self, item: Item, time: float | None) -> None:
        if item.type in ("UserMessage", "AgentMessage", "Plan"):
            text = "\n".join(texts_in(item.content or item.text))
            # Migration numbers the items of an old rollout. Their keys stay as they were: derived from the text.
            key = "" if not item.id or item.id.startswith("item-") else item.id
            self._say("user" if item.type == "UserMessage" else "assistant", text, time, key)
        elif action := action_of(item):
            self._tools.action(action, time)
        elif item.type not in _BOOKKEEPING:
            self._strange += 1

    def _say(self, role: Role, text: str, time: float | None, key: str = "") -> None:
        self._dismiss_stand_ins()
        if role == "user":
            self._prompts.append(len(self.messages))
            self.ends_in_rollback = False
            text = _typed(text)
        if text and not text.isspace():
            self.messages.append(Message(role, text, time, key))
        else:
            self._strange += role == "assistant"

    def _response_item(self, item: Payload, line: Line) -> None:
        kind = item.type
        if kind in _CALLS:
            self._tools.call(item, parse_timestamp(line.timestamp))
        elif kind in _OUTPUTS:
            self._tools.output(item, parse_timestamp(line.timestamp))
        elif kind == "reasoning":
            if text := "\n\n".join(texts_in(item.summary) or texts_in(decoded(item.content))):
                self.messages.append(Message("assistant", text, parse_timestamp(line.timestamp), kind="thinking"))
        elif kind == "message":
            if self._stand_ins is not None and item.role in ("user", "assistant"):
                self._stand_in(item, line, self._stand_ins)
        elif kind not in _BOOKKEEPING:
            self._strange += 1

    def _stand_in(self, item: Payload, line: Line, stand_ins: list[Message]) -> None:
        texts = texts_in(decoded(item.content))
        self._strange += not texts
        if item.role == "user":
            for context in (text for text in texts if text.lstrip().startswith("<environment_context>")):
                if not self.folder and (stated := _WORKING_FOLDER.search(context)):
                    self.folder = stated[1] or stated[2]
            texts = [_typed(text) for text in texts]
        if text := "\n".join(filter(None, texts)):
            self.messages.append(Message(item.role, text, parse_timestamp(line.timestamp)))
            if item is not line:  # A bare line never has an event, even if a newer Codex resumed the file.
                stand_ins.append(self.messages[-1])

    def _dismiss_stand_ins(self) -> None:
        if self._stand_ins:
            unwanted = set(map(id, self._stand_ins))
            self.messages[:] = [message for message in self.messages if id(message) not in unwanted]
        self._stand_ins = None

    def _abandon(self, start: int) -> None:
        for message in self.messages[start:]:
            message.aside = "branch"


def _typed(prompt: str) -> str:
    """What the person typed. The editor extension puts its open tabs first."""
    if _INJECTED.match(prompt):
        return ""
    return prompt.partition(_REQUEST)[2].strip() if _REQUEST in prompt else prompt

"""One transcript's records, turned into messages in file order.

The parent chain can't give the order: parallel results hang off it, compaction restarts it, and parents go missing.
It is used only to see rewinds.
"""

from chronicle.model import Aside, Message, Outcome, Problem
from chronicle.sources.claude_code.markup import element, slash_command, whole_output, without_injections
from chronicle.sources.claude_code.records import BOOKKEEPING, RECORDS, SPOKEN, Block, Body, Record, text_of
from chronicle.sources.kit import jsonl
from chronicle.sources.kit.tools import ToolCalls
from chronicle.text.dates import parse_timestamp

_SUMMARY = "This session is being continued from a previous conversation"
_NOTICES = ("<task-notification>", "<local-command-", "[Request interrupted by user")
_BLOCKS = frozenset({"text", "thinking", "redacted_thinking", "tool_use", "tool_result", "image", "document"})


class Transcript:
    def __init__(self, path: str, project: str, seen: set[str], *, parent: "Transcript | None" = None) -> None:
        """`seen` holds the records already read, here or in the session's other files: the app repeats them."""
        self.messages: list[Message] = []
        self.problems: list[Problem] = []
        self.built_in_commands: list[Message] = []
        self.first: Record | None = None
        self.last: Record | None = None
        self.titles: list[Record] = []
        self.model = ""
        self.folder: str = parent.folder if parent else ""
        self._strange = 0
        self._project, self._seen, self._subagent = project, seen, parent is not None
        self._traffic = ToolCalls()
        self._rewind_points: dict[str, int] = {}  # Each kept record since the last compaction: the messages up to it.
        self._last_prompt = -1
        for record in jsonl.records(path, RECORDS):
            if isinstance(record, Problem):
                self.problems.append(record)
            else:
                self._take(record)

    @property
    def has_drifted(self) -> bool:
        """Whether its lack of text comes from records that we don't understand."""
        return self._strange > 0 and not any(message.kind == "text" for message in self.messages)

    def _take(self, record: Record) -> None:
        uuid, kind = record.uuid, record.type
        if uuid:
            if uuid in self._seen:
                return
            self._seen.add(uuid)
        aside: Aside | None = "subagent" if self._subagent or record.is_sidechain else None
        if kind in SPOKEN:
            self._spoken(record, aside)
        else:
            self._unspoken(record, aside)
        if uuid and not aside:
            self._rewind_points[uuid] = len(self.messages)

    def _unspoken(self, record: Record, aside: Aside | None) -> None:
        kind, attachment = record.type, record.attachment
        if attachment and attachment.type == "queued_command":
            by_person = attachment.command_mode in ("prompt", None) and _is_human(attachment.origin)
            text = without_injections(text_of(attachment.prompt))
            self._said(record, text, by_person and not attachment.is_meta, aside)
        elif record.subtype == "compact_boundary" and not aside:
            self._rewind_points.clear()
        elif kind in ("custom-title", "ai-title", "summary"):
            self.titles.append(record)
        elif kind not in BOOKKEEPING and (record.uuid or record.message or not record.session_id):
            self._strange += 1

    def _spoken(self, record: Record, aside: Aside | None) -> None:
        self.first = self.first or record
        self.last = record
        self.folder = self.folder or record.cwd or ""
        body = record.message
        if not isinstance(body, Body) or body.content is None or isinstance(body.content, dict):
            self._strange += 1
            return
        blocks: list[Block | str] = [body.content] if isinstance(body.content, str) else body.content
        if record.type == "user":
            self._user(record, blocks, aside)
        elif not record.is_api_error_message and body.model != "<synthetic>":
            if body.model and not aside:
                self.model = body.model
            self._assistant(record, blocks, aside)

    def _assistant(self, record: Record, blocks: list[Block | str], aside: Aside | None) -> None:
        time, key = parse_timestamp(record.timestamp), record.uuid or ""
        for place, block in enumerate(blocks):
            own_key = f"{key}:{place}" if place and key else key
            if isinstance(block, str):
                block = Block("text", block)
            if block.type.endswith("tool_use"):
                call = self._traffic.call(block.name or "", block.input, block.id or "", time, aside)
                if record.cwd and record.cwd != self.folder and call.tool:
                    call.tool.folder = record.cwd
                self.messages.append(call)
            elif block.text and not block.text.isspace():
                self.messages.append(Message("assistant", block.text, time, own_key, "text", aside))
            elif block.thinking:
                self.messages.append(Message("assistant", block.thinking, time, own_key, "thinking", aside))
            elif block.type not in _BLOCKS:
                self._strange += 1

    def _user(self, record: Record, blocks: list[Block | str], aside: Aside | None) -> None:
        texts: list[str] = []
        for block in blocks:
            if isinstance(block, str):
                texts.append(block)
            elif block.type == "tool_result":
                self._result(block, parse_timestamp(record.timestamp), aside)
            elif block.text:
                texts.append(block.text)
            elif block.type == "image":
                texts.append("")  # A prompt all the same, which may start a new branch.
            elif block.type not in _BLOCKS:
                self._strange += 1
        if texts:
            by_person = not record.is_meta and record.prompt_source != "system" and _is_human(record.origin)
            self._said(record, "\n".join(filter(None, map(without_injections, texts))), by_person, aside)

    def _result(self, block: Block, time: float | None, aside: Aside | None) -> None:
        text = whole_output(text_of(block.content), self._project)
        outcome: Outcome = "failed" if block.is_error else "ok"
        self.messages.append(self._traffic.result(text, block.tool_use_id or "", time, outcome, aside))

    def _said(self, record: Record, text: str, by_person: bool, aside: Aside | None) -> None:
        """Text in the user's role, of which only some is the user's."""
        time, key = parse_timestamp(record.timestamp), record.uuid or ""
        if record.is_compact_summary or text.startswith(_SUMMARY):
            self.messages.append(Message("assistant", text, time, key, "summary", aside))
        elif text.startswith(_NOTICES):
            self._notice(text, time, key)
        elif text.startswith(("<bash-stdout>", "<bash-stderr>")):
            output = f"{element('bash-stdout', text)}\n{element('bash-stderr', text)}".strip()
            self.messages.append(self._traffic.result(output, record.parent_uuid or "", time, aside=aside))
        elif by_person:
            if not aside:
                self._start_turn(record, is_prompt=bool(text))
            if text.startswith("<bash-input>"):
                command = {"command": element("bash-input", text)}
                self.messages.append(self._traffic.call("Bash", command, key, time, aside))
            elif text:
                self.messages.append(Message("user", slash_command(text) or text, time, key, "text", aside))

    def _notice(self, text: str, time: float | None, key: str) -> None:
        if text.startswith("<task-notification>") and (answer := element("result", text)):
            self.messages.append(Message("assistant", answer, time, key, "text", "subagent"))
        elif text.startswith("<local-command-std") and self.messages and self.messages[-1].text.startswith("/"):
            self.built_in_commands.append(self.messages[-1])

    def _start_turn(self, record: Record, *, is_prompt: bool) -> None:
        """A rewind leaves no marker: the next prompt names a parent from before an earlier prompt."""
        points, parent = self._rewind_points, record.parent_uuid or ""
        if record.type == "user" and parent in points and points[parent] <= self._last_prompt:
            for message in self.messages[points[parent] :]:
                message.aside = message.aside or "branch"
            while next(reversed(points)) != parent:
                points.popitem()
            self._last_prompt = -1
        if is_prompt:
            self._last_prompt = len(self.messages)


def _is_human(origin: object) -> bool:
    return not isinstance(origin, dict) or origin.get("kind") != "task-notification"

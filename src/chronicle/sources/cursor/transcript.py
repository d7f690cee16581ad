"""The transcripts that Cursor's agent writes: JSON Lines, and before that plain text."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta, timezone
from itertools import groupby
from pathlib import Path, PurePosixPath, PureWindowsPath
from textwrap import dedent

from chronicle.model import Message, Outcome, ToolCall
from chronicle.sources import cursor
from chronicle.sources.cursor import prompts, questions
from chronicle.sources.cursor.editor import list_opened_folders
from chronicle.sources.kit.builder import ConversationBuilder, drop_blank, pick_fullest
from chronicle.sources.kit.dialogue import NOTICE, demote_to_notice
from chronicle.sources.kit.discovery import user_folders
from chronicle.sources.kit.fields import Record, dig, format_value, get_dict, get_dicts, get_str
from chronicle.sources.kit.jsonl import peek_objects, read_head, read_log, read_side_file
from chronicle.sources.kit.source import file_item
from chronicle.sources.kit.tools import ToolCalls, stated_outcome
from chronicle.text.dates import parse_timestamp

_ROLE_LINE = re.compile(r"(user|assistant):\s*", re.IGNORECASE)
_BLOCK_LINE = re.compile(r"\[(Thinking|Tool call|Tool result)\] ?(.*)")
_ARGUMENT = re.compile(r"^(\w+)(?:=|: )", re.MULTILINE)
_INJECTED = ("<user_info>", "<system_reminder>", "<rules>", "<git_status>", "<agent_transcripts>")
# The tag must start a line or follow another tag, because injected rules also mention it.
_QUERY = re.compile(r"(?:^|>)[ \t]*<user_query>(.*)</user_query>", re.DOTALL | re.MULTILINE)
_TIMESTAMP = re.compile(r"<timestamp>([^<]{1,80})</timestamp>")
_WRITTEN_TIME = re.compile(
    r"([A-Za-z]{3})\w* (\d+), (\d{4}),? (?:at )?(\d+):(\d\d)\s*([AP]M)? \(UTC(?:([+\u2212-])(\d+)(?::(\d\d))?)?\)"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def is_transcript(path: Path) -> bool:
    """Other logs also start with a role, so a file outside Cursor's folders must have one of Cursor's own markers."""
    head = read_head(path).lstrip()
    if "agent-transcripts" in path.parts[-4:] and path.suffix in (".jsonl", ".txt"):
        return not head or head.startswith("{") or bool(_ROLE_LINE.match(head))
    if _ROLE_LINE.fullmatch(head.partition("\n")[0]):
        return "<user_query>" in head or "\n[Tool call] " in head
    records = peek_objects(path, '"message"') if head.startswith("{") else []
    return any(
        record.keys() == {"role", "message"} and "content" in get_dict(record, "message") for record in records[:3]
    )


def merge_transcripts(stored: ConversationBuilder, paths: Sequence[str]) -> ConversationBuilder:
    """Return the fullest of a chat's stored copy, which may be empty, and its transcripts. Subagents are added."""
    chat_id, source = stored.conversation.external_id, stored.conversation.source
    own_paths = [path for path in paths if not cursor.is_subagent(path) or cursor.chat_id_from_path(path) == chat_id]
    stored_subagents = [message for message in stored.conversation.messages if message.aside == "subagent"]
    best = pick_fullest(stored, *(_read_transcript(path, chat_id) for path in own_paths))
    if best is not stored:
        best.conversation.messages += stored_subagents
        # The chat keeps the source of its database, unless that has none of its dialogue.
        best.conversation.source = source if stored.turn_count else "cursor"
    stored_ids = {message.key.partition("/")[0] for message in stored_subagents}
    subagent_paths = sorted((path for path in paths if path not in own_paths), key=cursor.chat_id_from_path)
    for subagent_id, copies in groupby(subagent_paths, cursor.chat_id_from_path):
        if subagent_id not in stored_ids:
            best.add_subagent(pick_fullest(*(_read_transcript(path, subagent_id) for path in copies)))
    if paths and not best.conversation.folder:
        best.conversation.folder = _find_project_folder((own_paths or paths)[0], best)
    return best


class AgentMessages:
    """Parses a chat's records in order, from a transcript or the CLI's database. Replies get their prompt's time."""

    def __init__(self) -> None:
        self._tool_calls = ToolCalls()
        self._time: float | None = None
        self._is_command: dict[str, bool] = {}  # By call id.
        self.model = ""
        self.recognized_count = 0  # Records with a known role and shape, even if they gave no message.

    def parse(self, record: Record) -> list[Message]:
        content = record.get("content", dig(record, "message", "content"))
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else get_dicts(content)
        role = get_str(record, "role").lower()
        for value in (record, *blocks):
            self.model = get_str(value, "providerOptions", "cursor", "modelName") or self.model
        texts = [get_str(block, "text") for block in blocks if block.get("type") == "text"]
        if dig(record, "providerOptions", "cursor", "isSummary"):
            messages = [Message("assistant", "\n".join(texts), self._time, kind="summary")]
        elif role in ("user", "assistant", "tool"):
            messages = self._user_messages(texts) if role == "user" else []
            messages += (message for block in blocks for message in self._block_messages(block, role, record))
        else:
            messages = []
        messages = drop_blank(messages)
        self.recognized_count += bool(messages or (texts and role in ("system", "user", "assistant")))
        return messages

    def _user_messages(self, texts: list[str]) -> list[Message]:
        whole = "\n".join(texts)
        query = _QUERY.search(whole)
        if written := _TIMESTAMP.search(whole, 0, query.start(1) if query else len(whole)):
            self._time = _parse_written_time(written[1]) or self._time
        if not query:
            bare = (_TIMESTAMP.sub("", text).strip() for text in texts)
            return [
                Message("user", "\n".join(text for text in bare if not text.startswith(_INJECTED)).strip(), self._time)
            ]
        prompt = Message("user", query[1].strip(), self._time)
        if not (notification := prompts.NOTIFICATION.search(whole, 0, query.start(1))):
            return [prompt]
        # The last pass knows the usual queries by their text, and by then a subagent's have the right keys.
        if prompts.is_stock_query(query[1], True) and not prompts.is_stock_query(query[1], False):
            demote_to_notice(prompt, NOTICE)
        return [Message("tool", notification[0], self._time, kind="tool_result", tool=ToolCall(NOTICE)), prompt]

    def _block_messages(self, block: Record, role: str, record: Record) -> Iterator[Message]:
        call_id = get_str(block, "toolCallId") or get_str(block, "tool_use_id") or get_str(block, "id")
        match block.get("type"):
            case "text" if role == "assistant":
                yield Message("assistant", _strip_redactions(get_str(block, "text")), self._time)
            case "reasoning" | "thinking":
                thought = get_str(block, "text") or get_str(block, "thinking")
                yield Message("assistant", thought, self._time, kind="thinking")
            case "tool-call" | "tool_use":
                name = get_str(block, "toolName") or get_str(block, "name")
                arguments = block.get("args", block.get("input"))
                if call_id and questions.is_question_tool(name):
                    arguments = questions.in_reading_order(arguments)
                call = self._tool_calls.call(name, arguments, call_id, self._time)
                self._is_command[call_id] = bool(call.tool and call.tool.command)
                yield call
            case "tool-result" | "tool_result":
                result = block.get("result", block.get("content"))
                output = "\n".join(get_str(part, "text") for part in get_dicts(result)).strip() or format_value(result)
                outcome = self._outcome(block, record, call_id, output)
                yield self._tool_calls.result(output, call_id, self._time, outcome)

    def _outcome(self, block: Record, record: Record, call_id: str, output: str) -> Outcome:
        is_error = dig(record, "providerOptions", "cursor", "highLevelToolCallResult", "isError")
        if is_error or block.get("isError") or block.get("is_error"):
            return "failed"
        if self._is_command.get(call_id):
            return stated_outcome(output)
        return "failed" if output.startswith("Error") else "ok"


def _read_transcript(path: str, chat_id: str) -> ConversationBuilder:
    builder, agent_messages = ConversationBuilder(path, "cursor", chat_id), AgentMessages()
    head = read_head(path).lstrip()
    is_json = head.startswith("{") or (path.endswith(".jsonl") and not _ROLE_LINE.match(head))
    records = list(builder.read_records(path) if is_json else _plain_text_records(read_log(path)))
    builder.conversation.messages = [message for record in records for message in agent_messages.parse(record)]
    # A transcript that was never used has only the records that end turns.
    has_content = any(record.get("type") not in ("turn_ended", "error") for record in records)
    if not agent_messages.recognized_count and (has_content or (head and not is_json)):
        builder.expect_messages()
    builder.conversation.started = builder.conversation.ended = file_item(path).modified
    return builder


def _plain_text_records(text: str) -> Iterator[Record]:
    """Convert a plain-text transcript to the records of a JSON one."""
    turns: list[tuple[str, list[str]]] = []
    in_query = False
    for line in text.replace("\r\n", "\n").split("\n"):
        if not in_query and (role := _ROLE_LINE.fullmatch(line)):
            turns.append((role[1].lower(), []))
        elif turns:
            turns[-1][1].append(line)
            # A prompt may quote a role line.
            opens = turns[-1][0] == "user" and line.startswith("<user_query>")
            in_query = (in_query or opens) and "</user_query>" not in line
    for speaker, lines in turns:
        yield {"role": speaker, "content": "\n".join(lines) if speaker == "user" else list(_plain_text_blocks(lines))}


def _plain_text_blocks(lines: list[str]) -> Iterator[Record]:
    blocks: list[tuple[str, str, list[str]]] = [("", "", [])]
    for line in lines:
        if opened := _BLOCK_LINE.fullmatch(line):
            blocks.append((opened[1], opened[2].strip(), []))
        elif blocks[-1][0] and line[:1].strip():
            blocks.append(("", "", [line]))
        else:
            blocks[-1][2].append(line)
    for kind, rest, body in blocks:
        text = (dedent("\n".join(body)) if kind else "\n".join(body)).strip()
        if kind == "Tool call":
            before, *pairs = _ARGUMENT.split(text)
            arguments = {name: value.strip() for name, value in zip(pairs[::2], pairs[1::2], strict=True)}
            yield {"type": "tool_use", "name": rest, "input": arguments or before}
        elif kind == "Tool result":
            if text:
                yield {"type": "tool_result", "content": text}
        else:
            yield {"type": "thinking" if kind else "text", "text": f"{rest}\n{text}".strip()}


def _find_project_folder(transcript: str, builder: ConversationBuilder) -> str:
    """Find the project's path. Cursor's name for it has lost the separators, so we can only test candidates."""
    project = next((folder.parent for folder in Path(transcript).parents if folder.name == "agent-transcripts"), None)
    if project is None:
        return ""
    if trusted := get_str(read_side_file(project / ".workspace-trusted"), "workspacePath"):
        return trusted
    return next((path for path in _candidate_folders(builder) if _slug(path) == _slug(project.name) != ""), "")


def _candidate_folders(builder: ConversationBuilder) -> Iterator[str]:
    tools = (message.tool for message in builder.conversation.messages if message.tool)
    for text in dict.fromkeys(path for tool in tools for path in (tool.folder, *tool.reads, *tool.writes)):
        path = PurePosixPath(text) if text.startswith("/") else PureWindowsPath(text)
        if path.is_absolute():
            yield from map(str, (path, *path.parents))
    for user in user_folders("Cursor"):
        yield from list_opened_folders(file_item(user / "workspaceStorage"))


def _slug(path: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", path.lower()).strip("-")


def _strip_redactions(reply: str) -> str:
    """Remove the markers that Cursor leaves in place of hidden reasoning."""
    reply = reply.strip()
    while reply.endswith("[REDACTED]"):
        reply = reply.removesuffix("[REDACTED]").rstrip()
    return reply


def _parse_written_time(written: str) -> float | None:
    """Parse `Tuesday, Aug 18, 2026, 1:11 PM (UTC+3)`. General parsers read that offset the POSIX way, reversed."""
    if not (match := _WRITTEN_TIME.search(written)):
        return parse_timestamp(written)
    month, day, year, hour, minute, meridiem, sign, hours, minutes = match.groups()
    hour = int(hour) % 12 + 12 * (meridiem == "PM") if meridiem else int(hour)
    try:
        zone = timezone(timedelta(hours=int(hours or 0), minutes=int(minutes or 0)) * (1 if sign == "+" else -1))
        local = datetime(int(year), _MONTHS.index(month.lower()) + 1, int(day), hour, int(minute), tzinfo=zone)
    except (ValueError, OverflowError):
        return None
    return parse_timestamp(local.timestamp())

"""The transcripts that Cursor's agent writes: JSON Lines, and before that plain text."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path, PurePosixPath, PureWindowsPath
from textwrap import dedent

from chronicle.sources.cursor import layout
from chronicle.sources.cursor.agent import Turns
from chronicle.sources.cursor.workspaces import opened_folders
from chronicle.sources.kit.builder import ConversationBuilder, fullest
from chronicle.sources.kit.discovery import user_folders
from chronicle.sources.kit.fields import Record, head, inner, opening, side_file, string
from chronicle.sources.kit.jsonl import read_log
from chronicle.sources.kit.source import file_item

_ROLE_LINE = re.compile(r"(user|assistant):\s*", re.IGNORECASE)
_BLOCK_LINE = re.compile(r"\[(Thinking|Tool call|Tool result)\] ?(.*)")
_ARGUMENT = re.compile(r"^(\w+)(?:=|: )", re.MULTILINE)


def is_ours(path: Path) -> bool:
    """Other logs open with a role too, so a file away from its folder must show one of Cursor's own marks."""
    start = head(path).lstrip()
    if "agent-transcripts" in path.parts[-4:] and path.suffix in (".jsonl", ".txt"):
        return not start or start.startswith("{") or bool(_ROLE_LINE.match(start))
    if _ROLE_LINE.fullmatch(start.partition("\n")[0]):
        return "<user_query>" in start or "\n[Tool call] " in start
    records = opening(path, '"message"') if start.startswith("{") else []
    return any(each.keys() == {"role", "message"} and "content" in inner(each, "message") for each in records[:3])


def with_transcripts(stored: ConversationBuilder, paths: Sequence[str]) -> ConversationBuilder:
    """The fuller of a chat's stored copy, which may be empty, and its transcripts; with its subagents' work."""
    chat, source = stored.conversation.external_id, stored.conversation.source
    own = [path for path in paths if not layout.is_subagent(path) or layout.chat_of(path) == chat]
    stored_subagents = [each for each in stored.conversation.messages if each.aside == "subagent"]
    best = fullest(stored, *(_read(path, chat) for path in own))
    if best is not stored:
        best.conversation.messages += stored_subagents
        # The chat keeps the source of its store, unless that has nothing of it.
        best.conversation.source = source if stored.turns else "cursor"
    known = {each.key.partition("/")[0] for each in stored_subagents}
    for child, copies in groupby(
        sorted((each for each in paths if each not in own), key=layout.chat_of), layout.chat_of
    ):
        if child not in known:
            best.add_subagent(fullest(*(_read(path, child) for path in copies)))
    if own and not best.conversation.folder:
        best.conversation.folder = _project(own[0], best)
    return best


def _read(path: str, chat: str) -> ConversationBuilder:
    draft, turns, start = ConversationBuilder(path, "cursor", chat), Turns(), head(path).lstrip()
    as_json = start.startswith("{") or (path.endswith(".jsonl") and not _ROLE_LINE.match(start))
    records = list(draft.records(path) if as_json else _text_messages(read_log(path)))
    draft.conversation.messages = [each for record in records for each in turns.read(record)]
    # A stub has only the lines that end turns.
    has_content = any(record.get("type") not in ("turn_ended", "error") for record in records)
    if not turns.understood and (has_content or (start and not as_json)):
        draft.expect_messages()
    draft.conversation.started = draft.conversation.ended = file_item(path).modified
    return draft


def _text_messages(text: str) -> Iterator[Record]:
    """The plain form's turns, in the terms of the JSON form."""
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
        yield {"role": speaker, "content": "\n".join(lines) if speaker == "user" else list(_text_blocks(lines))}


def _text_blocks(lines: list[str]) -> Iterator[Record]:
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


def _project(transcript: str, draft: ConversationBuilder) -> str:
    """The project's folder name has lost its separators, but it can confirm a path that is known some other way."""
    project = next((each.parent for each in Path(transcript).parents if each.name == "agent-transcripts"), None)
    if project is None:
        return ""
    if trusted := string(side_file(project / ".workspace-trusted"), "workspacePath"):
        return trusted
    return next((path for path in _known_folders(draft) if _slug(path) == _slug(project.name) != ""), "")


def _known_folders(draft: ConversationBuilder) -> Iterator[str]:
    tools = (each.tool for each in draft.conversation.messages if each.tool)
    for text in dict.fromkeys(path for tool in tools for path in (tool.folder, *tool.reads, *tool.writes)):
        path = PurePosixPath(text) if text.startswith("/") else PureWindowsPath(text)
        if path.is_absolute():
            yield from map(str, (path, *path.parents))
    for user in user_folders("Cursor"):
        yield from opened_folders(file_item(user / "workspaceStorage"))


def _slug(path: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", path.lower()).strip("-")

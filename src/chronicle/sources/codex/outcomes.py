"""Works out how each tool call ended, from the messages alone, so that it can correct a stored conversation too."""

import re

from chronicle.model import EXTRACT_SEPARATOR, Message, ToolCall
from chronicle.sources.codex.outputs import SCRIPT_HEADER, Output, is_aborted, is_refusal, patch_outcome, read_output
from chronicle.sources.codex.scripts import Script, is_script
from chronicle.sources.codex.sessions import Sessions
from chronicle.sources.kit.dialogue import rewrite
from chronicle.sources.kit.segments import Segment
from chronicle.sources.kit.tools import interrupted_outcome

_POLLED_SESSION = re.compile(r"^session_id: (\d+)$", re.MULTILINE)
_AWAITED_CELL = re.compile(r"^cell_id: (\S+)$", re.MULTILINE)


def settle_outcomes(messages: list[Message], segment: Segment, *, is_stored: bool) -> list[Message]:
    """Unwrap the outputs and set the outcomes. Return the messages, with the calls that were found in scripts."""
    scripts = _find_scripts(messages, segment)
    later = _unclaimed_commands(messages, scripts)
    script_results = {id(result) for script in scripts.values() for result in script.results}
    sessions = Sessions(segment, is_stored=is_stored)
    calls: dict[str, Message] = {}
    added: dict[int, list[Message]] = {}  # By the identity of the message that they follow.
    for message in messages:
        tool = message.tool
        if tool is None:
            if message.role == "user":
                sessions.end_turn()
        elif message.kind == "tool_call":
            calls[tool.call_id] = message
            if tool.name == "exec_command":
                segment.needed.add(f"record of {tool.command}")
            if (waiting := later.get(tool.command)) and waiting[0] is tool:
                del waiting[0]
            if script := scripts.get(id(message)):
                added[id(message)], results = script.settle(sessions, later)
                added.setdefault(id(script.results[-1] if script.results else message), []).extend(results)
                segment.defined.update(f"record of {command}" for command in script.unrecorded)
        elif id(message) not in script_results and (call := calls.pop(tool.call_id, None)):
            if EXTRACT_SEPARATOR not in tool.call_id and not is_script(call, tool):
                _read_result(call, message, tool, sessions)
        elif id(message) not in script_results:
            sessions.account_for(tool)
    return [each for message in messages for each in (message, *added.get(id(message), ()))] if added else messages


def _read_result(call: Message, result: Message, tool: ToolCall, sessions: Sessions) -> None:
    output = read_output(result.text)
    if tool.outcome != "unknown" and not output.session:
        # The verdict came from elsewhere, so what looks like a header is the command's own output.
        output = Output(result.text, tool.outcome)
        if tool.outcome == "failed":
            output.outcome = (
                "declined" if is_refusal(output.text) else "unknown" if is_aborted(output.text) else "failed"
            )
    elif tool.name == "apply_patch" and output.outcome == "unknown" and not output.session:
        output.outcome = patch_outcome(output.text)
    rewrite(result, output.text)
    if tool.name == "write_stdin" and (session := _POLLED_SESSION.search(call.text)):
        is_about_poll = output.outcome == "declined" or output.text.startswith("write_stdin failed")
        if not is_about_poll and sessions.poll(session[1], call.text, result, output):
            tool.outcome = "unknown"
            return
    if not output.session:
        tool.outcome = (
            interrupted_outcome(tool) if output.outcome == "unknown" and is_aborted(output.text) else output.outcome
        )
    if tool.command and not is_aborted(output.text):
        sessions.start(tool, output)


def _find_scripts(messages: list[Message], segment: Segment) -> dict[int, Script]:
    """Return the scripts with their results and actions, by the identity of their call."""
    scripts: dict[int, Script] = {}
    awaited: dict[str, Script] = {}  # By the id of a call whose result will be the script's.
    cells: dict[str, Script] = {}
    latest: Script | None = None
    for message in messages:
        if (tool := message.tool) is None:
            continue
        if message.kind == "tool_result":
            if script := awaited.pop(message.key.removeprefix("result:"), None):
                script.results.append(message)
                if (header := SCRIPT_HEADER.match(message.text)) and header[2]:
                    cells[header[2]] = script
        elif is_script(message, tool):
            latest = scripts[id(message)] = awaited[tool.call_id] = Script(message, tool)
        elif tool.name == "wait" and (cell := _AWAITED_CELL.search(message.text)):
            segment.needed.update(() if cell[1] in cells else (f"cell {cell[1]}", *(() if latest else ["script"])))
            # The first parser didn't store the cell's id. The first wait usually follows its script directly.
            if script := cells.get(cell[1]) or (latest if latest and latest.tool.outcome == "unknown" else None):
                latest = cells[cell[1]] = awaited[tool.call_id] = script
        elif latest and (latest.is_unfinished or latest in awaited.values()):
            latest.actions.append(tool)
    if latest:
        segment.defined.update(("script", *(f"cell {cell_id}" for cell_id in cells)))
        segment.is_settled &= latest not in awaited.values() and not latest.is_unfinished
    for script in scripts.values():
        script.claim_actions()
    settled = _settled_calls(messages) if scripts else set()
    return {key: script for key, script in scripts.items() if script.tool.call_id not in settled}


def _settled_calls(messages: list[Message]) -> set[str]:
    """Return the ids of calls that an earlier pass has split, or whose results it has given to another call."""
    settled = set()
    for message in messages:
        if message.tool:
            call_id, separator, _ = message.key.partition(":")[2].partition(EXTRACT_SEPARATOR)
            if separator or call_id != message.tool.call_id:
                settled.add(call_id)
    return settled


def _unclaimed_commands(messages: list[Message], scripts: dict[int, Script]) -> dict[str, list[ToolCall]]:
    """Return, by command and in order, the calls that are not known to be any script's."""
    commands: dict[str, list[ToolCall]] = {}
    claimed = {id(tool) for script in scripts.values() for tool in script.recorded_tools}
    for message in messages if scripts else ():
        tool = message.tool
        if tool and message.kind == "tool_call" and tool.name == "exec_command" and id(tool) not in claimed:
            commands.setdefault(tool.command, []).append(tool)
    return commands

"""Commands that Codex left running, and the polls that say how they ended."""

from chronicle.model import EXTRACT_SEPARATOR, Message, ToolCall
from chronicle.sources.codex.outputs import Output
from chronicle.sources.kit.segments import Segment
from chronicle.sources.kit.tools import attribute_to

_CTRL_C = "\x03"


class Sessions:
    def __init__(self, segment: Segment, *, is_stored: bool) -> None:
        self._segment, self._is_stored = segment, is_stored
        self._commands: dict[str, ToolCall] = {}
        self._interrupted: set[str] = set()
        # In a stored conversation, this turn's direct commands with neither a verdict nor a known session, by call id.
        self._unaccounted: dict[str, ToolCall] = {}

    def start(self, command: ToolCall, output: Output) -> None:
        """Take note of a command's first result."""
        if output.session:
            self._commands[output.session] = command
            self._interrupted.discard(output.session)
            self._segment.defined.add(f"session {output.session}")
        elif self._is_stored and command.outcome == "unknown" and _is_direct(command):
            self._unaccounted[command.call_id] = command

    def account_for(self, command: ToolCall) -> None:
        self._unaccounted.pop(command.call_id, None)

    def end_turn(self) -> None:
        self._unaccounted.clear()

    def poll(self, session: str, typed: str, result: Message, output: Output) -> bool:
        """Give a poll's result to the command that it is about, if that is known."""
        # The first parser didn't store the number that a command was given, but often only one can be meant.
        if session not in self._commands and len(self._unaccounted) == 1:
            self._commands[session] = self._unaccounted.popitem()[1]
        if not (command := self._commands.get(session)):
            self._segment.needed.add(f"session {session}")
            return False
        attribute_to(command, result, output.outcome)
        if _CTRL_C in typed:
            self._interrupted.add(session)
        if session in self._interrupted and command.outcome == "failed":
            command.outcome = "unknown"  # The agent stopped it, so its exit code is no verdict.
        return True


def _is_direct(command: ToolCall) -> bool:
    return command.name == "exec_command" and EXTRACT_SEPARATOR not in command.call_id

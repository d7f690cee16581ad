"""One conversation from a task's two files: the words as they were shown, the tool traffic as the model had it."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from chronicle.model import Message

Step = list[Message]  # A call with its results, or any other message alone.


def woven(shown: list[Message], sent: list[Message]) -> list[Message]:
    """The files share no ids and either may lack a stretch, so they are aligned by what was said and run."""
    ours, theirs = _steps(shown), _steps(sent)
    alignment = SequenceMatcher(None, list(map(_signature, ours)), list(map(_signature, theirs)))
    return [
        message
        for _, start, end, their_start, their_end in alignment.get_opcodes()
        for message in _stretch(ours[start:end], theirs[their_start:their_end])
    ]


def _steps(messages: list[Message]) -> list[Step]:
    steps: list[Step] = []
    calls: dict[int, Step] = {}
    for message in messages:
        if message.kind == "tool_result" and id(message.tool) in calls:
            calls[id(message.tool)].append(message)
        else:
            steps.append([message])
            if message.kind == "tool_call":
                calls[id(message.tool)] = steps[-1]
    return steps


def _signature(step: Step) -> tuple[str, str]:
    first = step[0]
    if first.kind == "tool_call" and (tool := first.tool):
        return first.kind, tool.command.strip() or "".join((*tool.writes, *tool.reads)[:1])
    return first.kind, first.text.strip()


def _stretch(shown: list[Step], sent: list[Step]) -> Iterator[Message]:
    calls = (step for step in sent if step[0].kind == "tool_call")
    for step in shown:
        fuller = next(calls, None) if step[0].kind == "tool_call" else None
        yield from _in_place_of(step, fuller) if fuller else step
    for step in calls:
        yield from step
    yield from (step[0] for step in sent if step[0].kind == "tool_result")


def _in_place_of(shown: Step, sent: Step) -> Step:
    if len(sent) == 1:  # The result has not gone to the model yet.
        for result in shown[1:]:
            result.tool = sent[0].tool
        sent = [*sent, *shown[1:]]
    # The screen is written first. Its keys stay, so that a later sync sees the same message grow.
    for old, new in zip(shown, sent, strict=False):
        new.key = old.key
    for message in sent:
        message.time = message.time or shown[-1 if message.kind == "tool_result" else 0].time
    return sent

"""Which words of a session are the user's. Claude Code gives the user's role to much else, and hides some in results.

These rules need only the messages, so they also apply to a stored conversation whose transcript is gone.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from chronicle.model import Message
from chronicle.sources.kit import dialogue
from chronicle.sources.kit.fields import UUID

# Openings of the text that others write in the user's role.
APP_NOTICES = (
    "<task-notification>",
    "<agent-notification>",
    "<local-command-",
    "[Request interrupted by user",
    "<tick>",
)
_HOOK_FEEDBACK = re.compile(r"Operation stopped by hook\b|[A-Z]\w+(?::\w+)? hook feedback:")
_AGENT_MESSAGE = re.compile(
    r"<(?:teammate|cross-session|agent)-message\b|(?:Another Claude|A peer) session sent a message[\w ]*:\n"
)

_REMARK = re.compile(r"[Tt]he user said:\n(.*?)(?:\n\nNote: The user's next message may contain.*)?\Z", re.DOTALL)
_CLARIFY = "The user wants to clarify these questions."
_PARTIAL_ANSWER = re.compile(r'^- "(.*)"\n  Answer: ((?:(?!\n- ").|\n(?!- "))*)', re.MULTILINE)
_QUESTION = re.compile(r"^question: (.*)", re.MULTILINE)
_ANSWER = re.compile(
    r'(?P<question>.*?)"=(?:"(?P<answer>.*?)"|\([\w ]+\))'
    r"(?: selected preview:.*?)?(?: (?:user )?notes: (?P<notes>.*?))?"
    r'(?:, "|\.?|\. (?:You can now continue|Read the answers).*)\Z',
    re.DOTALL,
)


def is_from_another_agent(text: str) -> bool:
    return _AGENT_MESSAGE.match(text) is not None


def demote_if_not_typed(prompt: Message) -> None:
    """Take a prompt out of the dialogue if its opening shows that a hook, another agent or the app wrote it."""
    if is_from_another_agent(prompt.text):
        dialogue.demote_to_subagent(prompt)
    elif _HOOK_FEEDBACK.match(prompt.text):
        dialogue.demote_to_notice(prompt, "hook")
    elif prompt.text.startswith(APP_NOTICES):
        dialogue.demote_to_notice(prompt, "notice")


def with_user_words(messages: list[Message], *, follows_dialogue: bool) -> list[Message]:
    """Add to the dialogue the user's remarks on refused calls, and answers to the agent's questions."""
    questions: dict[str, list[str]] = {}
    has_dialogue = follows_dialogue or any(message.is_dialogue for message in messages)

    def expand(message: Message) -> list[Message]:
        tool = message.tool
        if tool is None:
            return [message]
        if message.kind == "tool_call":
            if tool.name == "AskUserQuestion":
                questions[tool.call_id] = _QUESTION.findall(message.text)
            return [message]
        if tool.outcome == "declined" and (remark := _REMARK.search(message.text)):
            if remark[1].startswith(_CLARIFY):
                return [message, *dialogue.answers(message, _PARTIAL_ANSWER.findall(remark[1]))]
            said = dialogue.remark(message, remark[1])
            for each in said if message.aside == "subagent" and has_dialogue else ():
                each.aside = None  # The user types in the conversation itself, whichever agent asked.
            return [message, *said]
        if tool.call_id in questions:
            return [message, *dialogue.answers(message, _parse_answers(message.text, questions[tool.call_id]))]
        return [message]

    return dialogue.with_extracts(messages, expand)


def with_shell_escapes(messages: list[Message]) -> list[Message]:
    """Add the shell escapes that were stored only as calls. Such a call has its record's id, not one from the API."""

    def expand(message: Message) -> list[Message]:
        tool = message.tool if message.kind == "tool_call" else None
        is_typed = tool and tool.name == "Bash" and UUID.fullmatch(tool.call_id)
        return [*dialogue.shell_escape(message), message] if is_typed else [message]

    return dialogue.with_extracts(messages, expand)


def _parse_answers(result: str, questions: list[str]) -> Iterator[tuple[str, str]]:
    """Yield the pairs of `"question"="answer"`. Quotes in them are not escaped, so the questions mark the bounds."""
    starts: list[int] = []
    for question in questions:
        start = result.find(f'"{question}') + 1
        while start and start in starts:  # Two questions may begin alike.
            start = result.find(f'"{question}', start) + 1
        starts += [start] if start else []
    for start, end in pairwise([*sorted(starts), len(result)]):
        if pair := _ANSWER.match(result[start:end]):
            yield pair["question"], "\n".join(filter(None, (pair["answer"], pair["notes"])))

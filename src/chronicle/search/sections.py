"""Ranking the sections of one conversation by how likely each is to hold the answer to a query.

An answer often lacks the question's words. So a section also gains from matches around it, and from where it stands.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from chronicle.model import NumberedMessage
from chronicle.search.query import Query
from chronicle.search.results import Section
from chronicle.text.splitter import split_into_sections

# What is added to a section's own match, which is from 0 to 1.
_TURN_WEIGHT = 0.35  # Times the best match in its turn: a prompt and everything up to the next one.
_PREVIOUS_TURN_WEIGHT = 0.4
_PROMPT_WEIGHT = 0.45  # Times the prompt's match, for the reply that ends the turn.
_USER_BONUS = 0.25
_ASKED_FOR_USER_BONUS = 0.8
_REPLY_BONUS = 0.1
_SECONDHAND_PENALTY = 0.3  # For summaries, asides, thinking and tool output.
_CODE_PENALTY = 0.5
_LOG_PENALTY = 0.8
_DEPTH_PENALTY = 0.55  # Times the logarithm of its place in its message, since messages lead with the point.
_LENGTH_BONUS = 0.13  # Times the logarithm of its length, which sinks remarks such as "Good question."

_MAX_TYPED_CHARS = 2000  # A longer prompt is mostly pasted.
_MIN_LOG_LINES = 8
_MAX_NARRATION_CHARS = 140
_NARRATION = re.compile(r":\s*$|\b(?:let me|let's|i'll)\b|^now\b", re.IGNORECASE)
_MIN_NARRATION_MATCH = 0.9
_MIN_ANSWERED_MATCH = 0.5
_MAX_BEHIND_BEST = 1.0


def sections_of(texts: Iterable[tuple[NumberedMessage, str]]) -> list[Section]:
    """Split each message's text. A section that repeats an earlier one, as a revised plan's do, is left out."""
    sections: dict[str, Section] = {}
    for message, text in texts:
        in_code = 0
        for index, (start, stop) in enumerate(split_into_sections(text)):
            pieces = text[start:stop].split("```")
            code_share = sum(map(len, pieces[1 - in_code :: 2])) / (stop - start or 1)
            sections.setdefault(text[start:stop], Section(message, text, index, start, stop, code_share))
            in_code = (in_code + len(pieces) - 1) % 2
    return list(sections.values())


def rank_sections(sections: Sequence[Section], matches: Sequence[float], query: Query) -> list[Section]:
    """The sections that bear on the query, best first. They come in order, with how well each matches its words."""
    top = max(matches, default=0)
    if not top:
        return []
    turns, replies = _turns_and_replies(sections)
    in_turn, in_prompt, in_message = (defaultdict[int, float](float) for _ in range(3))
    for section, match, turn in zip(sections, matches, turns, strict=True):
        in_turn[turn] = max(in_turn[turn], match / top)
        in_message[section.message.position] += match
        if _is_prompt(section.message):
            in_prompt[turn] = max(in_prompt[turn], match / top)
    scored = []
    for section, match, turn in zip(sections, matches, turns, strict=True):
        is_reply = section.message.position in replies
        if not is_reply and match < _MIN_NARRATION_MATCH * top and is_narration(section.message):
            continue
        if in_message[section.message.position] or (is_reply and in_turn[turn] >= _MIN_ANSWERED_MATCH):
            context = _TURN_WEIGHT * in_turn[turn] + _PREVIOUS_TURN_WEIGHT * in_turn[turn - 1]
            answering = _REPLY_BONUS + _PROMPT_WEIGHT * in_prompt[turn] if is_reply else 0
            answers_best = is_reply and not section.index and in_prompt[turn] == 1
            scored.append((match / top + context + answering + _prior(section, query), answers_best, section))
    scored.sort(key=lambda each: -each[0])
    return [
        section for score, answers_best, section in scored if answers_best or score >= scored[0][0] - _MAX_BEHIND_BEST
    ]


def _turns_and_replies(sections: Sequence[Section]) -> tuple[list[int], set[int]]:
    """For each section, the count of prompts so far. And the positions of the replies that end a turn."""
    turns: list[int] = []
    replies: dict[int, int] = {}
    prompts: set[int] = set()
    for section in sections:
        message = section.message
        if _is_prompt(message):
            prompts.add(message.position)
        elif message.is_dialogue:
            replies[len(prompts)] = message.position
        turns.append(len(prompts))
    return turns, set(replies.values())


def _is_prompt(message: NumberedMessage) -> bool:
    return message.role == "user" and message.is_dialogue


def _prior(section: Section, query: Query) -> float:
    """What a section is worth, whatever its words."""
    message = section.message
    prior = _LENGTH_BONUS * math.log(section.stop - section.start + 10) - _DEPTH_PENALTY * math.log(1 + section.index)
    if _is_prompt(message):
        is_typed = len(message.text) <= _MAX_TYPED_CHARS
        prior += _USER_BONUS + _ASKED_FOR_USER_BONUS * (is_typed and query.asks_what_user_said)
    elif message.aside or message.kind not in ("text", "tool_call"):
        prior -= _SECONDHAND_PENALTY
    return prior - (_CODE_PENALTY * section.code_share or _LOG_PENALTY * _is_log(section.text))


def _is_log(text: str) -> bool:
    """Whether it has many lines that mostly start alike, as pasted output does. A list's markers don't count."""
    starts = [line.lstrip(" -*|#")[:3] for line in text.split("\n") if line.strip()]
    return len(starts) >= _MIN_LOG_LINES and len(set(starts)) * 3 <= len(starts)


def is_narration(message: NumberedMessage) -> bool:
    """Whether it only announces the tool call that follows, as "Now let me run the tests:" does."""
    text = message.text
    return message.role == "assistant" and len(text) <= _MAX_NARRATION_CHARS and _NARRATION.search(text) is not None

"""What the user wants: the goal, and the later requests that moved it on."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile, zip_longest

from chronicle.activity.edits import is_edit
from chronicle.activity.plans import proposed_plan
from chronicle.handoff.quoting import Quotation, quote_plan, quote_prompt
from chronicle.model import EXTRACT_SEPARATOR
from chronicle.progress.cues import ASKS_FOR_WORK, OPENER
from chronicle.progress.numbers import numbered_choices
from chronicle.progress.undoing import asks_to_undo
from chronicle.progress.work import Exchange
from chronicle.text.english import key_terms
from chronicle.text.titles import carried_plan, is_real_request

_MIN_REQUEST_TERMS = 4
_MIN_PROBLEM_TERMS = 10
_MAX_FOLLOW_UPS = 3
_MAX_QUESTIONS = 3
_MAX_ANSWER_CHARS = 120
_MAX_CHORE_CHARS = 200
_MIN_WORD_SHARE = 0.7  # Of the tokens of prose. A log has more paths and numbers.

# Keeping a branch in order, or checking the agent's tools, is seldom what the work is for.
_CHORE = re.compile(
    rf"\W*{OPENER}(?:(?:can|could) (?:you|we) |let's |we need to )?(?:please )?"
    r"(?:rebase|commit|push|pull|merge|amend|force[- ]push|(?:open|create) an? (?:\w+ )?(?:pr|pull request|branch)"
    r"|(?:update|bring it up to date) (?:again|from|with)|do you have access|are you able)\b",
    re.IGNORECASE,
)
_ITEM_NUMBER = re.compile(r"^\d\d?\W|\b(?:options?|suggestions?) \d|\d(?:,| and) ?\d\b", re.IGNORECASE)
_CHANGE_OF_MIND = re.compile(
    rf"\W*{OPENER}(?:forget (?:that|it|about|the)|scratch that|change of plans?|new (?:task|goal)|start over)\b",
    re.IGNORECASE,
)


def find_goals(exchanges: Sequence[Exchange]) -> list[Quotation]:
    """The goal, and then up to three later requests."""
    start, goal = _last_fresh_start(exchanges)
    if goal is None:
        return []
    rest = exchanges[start + 1 :]
    # Where nothing was edited, the questions are the work.
    chosen = _main_requests(rest) if any(each.has_edits for each in exchanges) else _last_questions(rest)
    later = (quote_prompt(each, each.prompt) for each in chosen if each.prompt)
    return [goal, *{each.text: each for each in later if each.text != goal.text}.values()]


def _last_questions(exchanges: Sequence[Exchange]) -> list[Exchange]:
    asked = [each for each in exchanges if each.prompt and _has_subject(each.prompt.text)]
    return asked[-_MAX_QUESTIONS:]


def _main_requests(exchanges: Sequence[Exchange]) -> list[Exchange]:
    """In order: the first request to bring edits, the one that brought most, and the last."""
    # The work that follows "yes" or a question belongs to the last request that said what to do.
    work: Counter[Exchange] = Counter()
    request, distance = None, 0
    for exchange, following in zip_longest(exchanges, exchanges[1:]):
        request, distance = (exchange, 0) if _says_what_to_do(exchange) else (request, distance + 1)
        if distance > _MAX_FOLLOW_UPS or (distance and _starts_other_work(exchange)):
            request = None
        is_cut_short = following is None and not exchange.reply and exchange is request
        if request and (is_cut_short or exchange.edited_files) and not (following and asks_to_undo(following)):
            work[request] += sum(map(is_edit, exchange.steps))
    chosen = {*list(work)[:1], *(each for each, _ in work.most_common(1)), *list(work)[-1:]}
    return [each for each in work if each in chosen]


def _last_fresh_start(exchanges: Sequence[Exchange]) -> tuple[int, Quotation | None]:
    """The last agreed plan or change of mind, or else the first real request, with the index of its exchange."""
    found: tuple[int, Quotation | None] = 0, None
    for at, exchange in enumerate(exchanges):
        if prompt := exchange.prompt:
            is_fresh = carried_plan(prompt.text) or (_CHANGE_OF_MIND.match(prompt.text) and _has_subject(prompt.text))
            if is_fresh or (found[1] is None and _can_open(exchange, exchanges[at + 1 :])):
                found = at, quote_prompt(exchange, prompt)
        for call in exchange.steps:
            if (plan := proposed_plan(call)) and call.tool and call.tool.outcome == "ok":
                found = at, quote_plan(exchange, call, plan)
    # A conversation that starts in the middle of its work has lost its request.
    if found[1] or (exchanges and exchanges[0].prompt is None):
        return found
    prompts = [(at, quote_prompt(each, each.prompt)) for at, each in enumerate(exchanges) if each.prompt]
    return min(prompts, key=lambda each: not is_real_request(each[1].text), default=found)


def _can_open(exchange: Exchange, following: Sequence[Exchange]) -> bool:
    """Even a chore or a bare slash command is the goal, if edits come of it before anything else is asked."""
    prompt = exchange.prompt
    if prompt is None or EXTRACT_SEPARATOR in prompt.key or _is_numbered_answer(prompt.text):
        return False
    if is_real_request(prompt.text) and not _is_chore(prompt.text):
        return True
    answers = takewhile(lambda each: not (each.prompt and is_real_request(each.prompt.text)), following)
    is_task = is_real_request(prompt.text) or prompt.text.startswith("/")
    return is_task and any(each.has_edits for each in (exchange, *answers))


def _is_numbered_answer(prompt: str) -> bool:
    return len(prompt) < _MAX_ANSWER_CHARS and _ITEM_NUMBER.search(prompt) is not None


def _starts_other_work(exchange: Exchange) -> bool:
    """Whether it is a chore, or a remark with a subject of its own that the agent answered with edits."""
    if (prompt := exchange.prompt) is None:
        return False
    is_answer = quote_prompt(exchange, prompt).about or len(key_terms(prompt.text[:500])) < _MIN_REQUEST_TERMS - 1
    return _is_chore(prompt.text) or (exchange.has_edits and not is_answer)


def _says_what_to_do(exchange: Exchange) -> bool:
    """Whether a reader could tell the task from the prompt, unlike from "do both", a question or a pasted log."""
    prompt = exchange.prompt
    said = exchange.work.statements(prompt)[: 1 if EXTRACT_SEPARATOR in prompt.key else 3] if prompt else []
    if not (prompt and said) or _is_chore(prompt.text) or said[0].text[:12] not in prompt.text[:60].replace("**", ""):
        return False
    choices = numbered_choices(prompt.text, exchange.before)
    if not choices and _is_numbered_answer(prompt.text):
        return False
    text = " ".join((*(each.text for each in said), *choices))
    if any(ASKS_FOR_WORK.search(each.wording) for each in said):
        return _has_subject(text)
    # A description of a problem, such as a reviewer's, asks for a fix.
    is_prose = sum(word.strip(".,:()'").isalpha() for word in text.split()) >= _MIN_WORD_SHARE * len(text.split())
    is_remark = EXTRACT_SEPARATOR in prompt.key or any(each.is_question for each in said)
    return is_prose and not is_remark and len(key_terms(text)) >= _MIN_PROBLEM_TERMS


def _is_chore(prompt: str) -> bool:
    return len(prompt) < _MAX_CHORE_CHARS and _CHORE.match(prompt) is not None


def _has_subject(text: str) -> bool:
    return len(key_terms(text[:500])) >= _MIN_REQUEST_TERMS

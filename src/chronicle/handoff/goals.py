"""What the user wants: the goal, and the later requests that moved it on."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile, zip_longest

from chronicle.activity.edits import is_edit
from chronicle.activity.plans import proposed_plan
from chronicle.activity.shell import is_read_only, working_steps
from chronicle.activity.tickets import is_ticket_call
from chronicle.activity.writing import is_document, written_text
from chronicle.handoff.quoting import Quotation, quote_plan, quote_prompt
from chronicle.model import EXTRACT_SEPARATOR, NumberedMessage
from chronicle.progress.cues import ASKS_FOR_WORK, IMPERATIVE, OPENER
from chronicle.progress.numbers import is_numbered_answer, numbered_choices
from chronicle.progress.undoing import asks_to_undo, typed_statements
from chronicle.progress.work import Exchange
from chronicle.text.english import key_terms, matter_terms
from chronicle.text.titles import carried_plan, is_real_request

_MIN_REQUEST_TERMS = 4
_MIN_PROBLEM_TERMS = 10
_MAX_FOLLOW_UPS = 3
_MAX_QUESTIONS = 3
_MAX_CHORE_CHARS = 200
_MIN_WORD_SHARE = 0.7  # Of the tokens of prose. A log has more paths and numbers.

_GIT_REQUEST = re.compile(
    rf"\W*{OPENER}(?:(?:can|could) (?:you|we) |let's |we need to )?(?:please )?"
    r"(?:rebase|commit|push|pull|merge|amend|force[- ]push|update|bring"
    r"|(?:open|create|draft) (?:an? )?(?:\w+ )?(?:pr|pull request|branch))\b",
    re.IGNORECASE,
)
_ONLY_GIT = re.compile(r"\b(?:commit|rebase|amend)\b", re.IGNORECASE)
_PLAN_FILE = re.compile(r"(?:^|[/_-])plans?[/._-]", re.IGNORECASE)
_CHANGE_OF_MIND = re.compile(
    rf"\W*{OPENER}(?:forget (?:that|it|about|the)|scratch that|change of plans?|new (?:task|goal)|start over)\b",
    re.IGNORECASE,
)


def find_goals(exchanges: Sequence[Exchange]) -> list[Quotation]:
    """The last agreed plan or change of mind, or else the first real request, and then up to three later requests."""
    starts = list(_fresh_starts(exchanges))
    if (start := starts[-1] if starts else opening_request(exchanges)) is None:
        return []
    rest = exchanges[exchanges.index(start[0]) + 1 :]
    # Where nothing was edited, the questions are the work.
    chosen = _main_requests(rest) if any(each.has_edits for each in exchanges) else _last_questions(rest)
    quotations = [start[1], *(quote_prompt(each, each.prompt) for each in chosen if each.prompt)]
    return list({each.text: each for each in reversed(quotations)}.values())[::-1]


def opening_request(exchanges: Sequence[Exchange]) -> tuple[Exchange, Quotation] | None:
    """The first prompt that sets a task, or else the first that says anything."""
    if (task := first_task(exchanges)) and task.prompt:
        return task, quote_prompt(task, task.prompt)
    if exchanges and exchanges[0].prompt is None:  # It starts in the middle of its work, so its request is lost.
        return None
    asked = ((each, quote_prompt(each, each.prompt)) for each in exchanges if each.prompt)
    return min(asked, key=lambda each: not is_real_request(each[1].text), default=None)


def first_task(exchanges: Sequence[Exchange]) -> Exchange | None:
    """None if there were only greetings, chores and passing questions."""
    asked = [each for each in exchanges if each.prompt]
    return next((each for at, each in enumerate(asked) if _can_open(each, iter(asked[at + 1 :]))), None)


def _fresh_starts(exchanges: Sequence[Exchange]) -> Iterator[tuple[Exchange, Quotation]]:
    coding = [at for at, each in enumerate(exchanges) if not all(map(is_document, each.edited_files))]
    for at, exchange in enumerate(exchanges):
        prompt = exchange.prompt
        if prompt and (carried_plan(prompt.text) or (_CHANGE_OF_MIND.match(prompt.text) and _says_enough(prompt.text))):
            yield exchange, quote_prompt(exchange, prompt)
        for call in exchange.steps:
            # A plan in a file is agreed once a later prompt leads to code. After code, it may only be a record.
            if plan := _approved_plan(call) or (_plan_in_file(call, exchange) if coding and at < coding[0] else ""):
                yield exchange, quote_plan(exchange, call, plan)


def _approved_plan(call: NumberedMessage) -> str:
    return proposed_plan(call) if call.tool and call.tool.outcome == "ok" else ""


def _plan_in_file(call: NumberedMessage, exchange: Exchange) -> str:
    """A whole plan that the call wrote into the project. An app's own plan files are drafts until approved."""
    written = call.tool.writes if call.tool else ()
    names = (name for name in exchange.edited_files if _PLAN_FILE.search(name))
    text = written_text(call) if written and any(written[0].replace("\\", "/").endswith(name) for name in names) else ""
    return text if text.startswith("# ") else ""


def _last_questions(exchanges: Sequence[Exchange]) -> list[Exchange]:
    asked = [each for each in exchanges if each.prompt and _says_enough(each.prompt.text) and not _is_chore(each)]
    return asked[-_MAX_QUESTIONS:]


def _main_requests(exchanges: Sequence[Exchange]) -> list[Exchange]:
    """In order: the first request to bring edits, the one that brought most, the last, and a new task after that."""
    edit_counts: Counter[Exchange] = Counter()
    new_task: list[Exchange] = []
    credited: set[Exchange] = set()
    for request, *follow_ups in _requests(exchanges):
        credited.update((request, *follow_ups))
        kept = [each for each, after in zip_longest([request, *follow_ups], follow_ups) if not _undoes(after)]
        if count := sum(is_edit(step) for each in kept if _changes_project(each) for step in each.steps):
            edit_counts[request], new_task = count, []
        elif _is_new_task(request, is_last=request is exchanges[-1]):
            new_task = [request]
    worked_on = [*edit_counts, *_last_report_of_a_problem(exchanges, credited)]
    chosen = {*worked_on[:1], *(each for each, _ in edit_counts.most_common(1)), *worked_on[-1:], *new_task}
    return [each for each in exchanges if each in chosen]


def _last_report_of_a_problem(exchanges: Sequence[Exchange], credited: set[Exchange]) -> list[Exchange]:
    """The prompt behind the last edits, if no request explains them: a question or a pasted log, say."""
    edited = [at for at, each in enumerate(exchanges) if _changes_project(each) and not _is_chore(each)]
    if not edited or any(map(asks_to_undo, exchanges[edited[-1] : edited[-1] + 2])):
        return []
    leading = takewhile(lambda each: each not in credited, exchanges[edited[-1] :: -1][:_MAX_FOLLOW_UPS])
    return [each for each in leading if each.prompt and _says_enough(each.prompt.text) and not _is_chore(each)][:1]


def _is_new_task(request: Exchange, is_last: bool) -> bool:
    """Whether a request that brought no edits was cut short, or asks for something of substance, such as a design."""
    if is_last and not request.reply:
        return True
    orders = (each.text for each in typed_statements(request) if IMPERATIVE.match(each.wording))
    ran_commands = any(step.tool and not is_read_only(step.tool.command) for step in request.steps)
    return not ran_commands and len(matter_terms(" ".join(orders))) >= _MIN_REQUEST_TERMS


def _requests(exchanges: Sequence[Exchange]) -> Iterator[list[Exchange]]:
    """Each prompt that says what to do, with the answers and questions that follow it, whose work belongs to it."""

    def follows_up(exchange: Exchange) -> bool:
        return asks_to_undo(exchange) or not (_says_what_to_do(exchange) or _starts_other_work(exchange))

    for at, exchange in enumerate(exchanges):
        if _says_what_to_do(exchange) and (exchange.has_edits or not any(map(is_ticket_call, exchange.steps))):
            yield [exchange, *takewhile(follows_up, exchanges[at + 1 : at + 1 + _MAX_FOLLOW_UPS])]


def _changes_project(exchange: Exchange) -> bool:
    return any(not (is_document(path) and _PLAN_FILE.search(path)) for path in exchange.edited_files)


def _undoes(exchange: Exchange | None) -> bool:
    return exchange is not None and asks_to_undo(exchange)


def _can_open(exchange: Exchange, following: Iterator[Exchange]) -> bool:
    """Even a chore or a bare slash command is the goal, if edits come of it before anything else is asked."""
    prompt = exchange.prompt
    if prompt is None or EXTRACT_SEPARATOR in prompt.key or is_numbered_answer(prompt.text):
        return False
    is_passing_question = prompt.text.rstrip().endswith("?") and len(key_terms(prompt.text)) < _MIN_REQUEST_TERMS - 1
    if is_real_request(prompt.text) and not (is_passing_question or _is_chore(exchange)):
        return True
    answers = takewhile(lambda each: not (each.prompt and is_real_request(each.prompt.text)), following)
    is_task = is_real_request(prompt.text) or prompt.text.startswith("/")
    return is_task and any(each.has_edits for each in (exchange, *answers))


def _starts_other_work(exchange: Exchange) -> bool:
    """Whether it is a chore, or a remark with a subject of its own that the agent answered with edits."""
    if (prompt := exchange.prompt) is None:
        return False
    is_answer = quote_prompt(exchange, prompt).about or len(key_terms(prompt.text[:500])) < _MIN_REQUEST_TERMS - 1
    return _is_chore(exchange) or (exchange.has_edits and not is_answer)


def _says_what_to_do(exchange: Exchange) -> bool:
    """Whether a reader could tell the task from the prompt, unlike from "do both", a question or a pasted log."""
    prompt = exchange.prompt
    said = exchange.work.statements(prompt)[: 1 if EXTRACT_SEPARATOR in prompt.key else 3] if prompt else []
    if not (prompt and said) or said[0].text[:12] not in prompt.text[:60].replace("**", "") or _is_chore(exchange):
        return False
    choices = numbered_choices(prompt.text, exchange.before, in_tables=True)
    if not choices and is_numbered_answer(prompt.text):
        return False
    text = " ".join((*(each.text for each in said), *choices))
    if any(ASKS_FOR_WORK.search(each.wording) for each in said):
        return _says_enough(text)
    # A description of a problem, such as a reviewer's, asks for a fix. This needs no English.
    words = [word for word in text.split() if word.strip(".,:()'").isalpha() or not word.isascii()]
    is_remark = EXTRACT_SEPARATOR in prompt.key or any(each.is_question for each in said)
    return (
        len(words) >= _MIN_WORD_SHARE * len(text.split())
        and not is_remark
        and len(key_terms(text)) >= _MIN_PROBLEM_TERMS
    )


def _is_chore(exchange: Exchange) -> bool:
    """Whether it only keeps a branch in order. "Merge the duplicate records" starts alike, but Git plays no part."""
    prompt = exchange.prompt
    if prompt is None or len(prompt.text) >= _MAX_CHORE_CHARS or not _GIT_REQUEST.match(prompt.text):
        return False
    # Splitting a commit or resolving a conflict takes edits.
    calls = takewhile(lambda step: _ONLY_GIT.search(prompt.text[:30]) or not is_edit(step), exchange.steps)
    steps = (step for call in calls if call.tool for step in working_steps(call.tool.command))
    return not matter_terms(prompt.text) or any(
        each.program in ("git", "gh") and not each.only_prints for each in steps
    )


def _says_enough(text: str) -> bool:
    return len(key_terms(text[:500])) >= _MIN_REQUEST_TERMS

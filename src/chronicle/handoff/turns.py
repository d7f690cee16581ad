"""The turns of some work: what was asked, and how each ended."""

import re
from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct

from chronicle.activity.git import Commit
from chronicle.activity.plans import proposed_plan
from chronicle.handoff.checks import last_test_outcome
from chronicle.handoff.quoting import Quotation, quote_prompt
from chronicle.handoff.reports import turn_outcome
from chronicle.model import Outcome
from chronicle.paths import basename
from chronicle.progress.numbers import is_numbered_answer, numbered_items
from chronicle.progress.work import Exchange
from chronicle.text.titles import plan_heading

_MAX_TURNS = 100  # More than a digest has room for.
_SHORT_REPLY_CHARS = 80
_MIN_LIST_ITEMS = 4
_NAMES_A_CHOICE = re.compile(r"(?:^|[.,] |\b[Oo]ption |\b(?:do|with) )(?:\d|[A-HJ])(?![\w'-]|\.\d)|\b\d and \d\b")
_MAX_CHOICE_CHARS = 200
_PLAN_PATH = re.compile(r"[/\\]plans[/\\][^/\\]+\.md$")


class TurnActions(Struct, frozen=True):
    """What a turn's calls did."""

    files: list[str]
    tests: Outcome  # Of its last run, if that came after its edits to code.
    commits: list[str]  # Those that its reply doesn't name.
    plan: Quotation | None  # The plan that it proposed, unless the turn went on to carry it out.
    has_reply: bool


class DigestTurn(Struct, frozen=True):
    request: Quotation | None
    outcome: Quotation | None
    actions: TurnActions | None  # Unless a reply tells of them.
    is_choice_next: bool  # Whether the next prompt picks an option that the end of this reply may explain.
    is_goal: bool  # Whether it set a later goal, or led up to one.
    is_quoted: bool  # Whether the digest opens with its request.
    rank: int | None  # Among the turns that set a goal or made lasting edits. The lowest matters most.


def earlier_turns(
    exchanges: Sequence[Exchange],
    opening: Sequence[Quotation | None],
    later_goals: Sequence[Quotation],
    lasting: Sequence[Exchange],
    commits: Sequence[Commit],
) -> list[DigestTurn]:
    turns = []
    ranks = {each: rank for rank, each in enumerate(lasting, 1)}
    goals = [each for each in exchanges if any(goal.message is each.prompt for goal in later_goals)]
    for each, following in pairwise(exchanges[-_MAX_TURNS:]):
        if _is_retyped(each, following) and not each.has_edits:
            continue
        outcome = _list_chosen_from(each, following) or turn_outcome(each)
        is_told = outcome and each.reply and len(outcome.text) > _SHORT_REPLY_CHARS
        # A request such as "then fix it" is explained by the discussion before it.
        is_goal = each in goals or (not each.has_edits and (following in goals or following in lasting[:1]))
        turn = DigestTurn(
            request=quote_prompt(each, each.prompt) if each.prompt else None,
            outcome=outcome,
            actions=None if is_told else turn_actions(each, commits),
            is_choice_next=_is_unexplained_choice(following),
            is_goal=is_goal,
            is_quoted=any(goal and goal.message is each.prompt for goal in opening),
            rank=0 if each in goals else len(ranks) + 1 if is_goal else ranks.get(each),
        )
        turns.append(turn)
    return turns


def turn_actions(exchange: Exchange, commits: Sequence[Commit]) -> TurnActions:
    steps, said = set(map(id, exchange.steps)), exchange.reply.text if exchange.reply else ""
    return TurnActions(
        files=sorted(set(map(basename, exchange.edited_files))),
        tests=last_test_outcome(exchange),
        commits=[each.hash for each in commits if id(each.message) in steps and each.hash[:7] not in said],
        plan=None if exchange.edited_files else _plan(exchange),
        has_reply=exchange.reply is not None,
    )


def _plan(exchange: Exchange) -> Quotation | None:
    call = next((step for step in reversed(exchange.steps) if proposed_plan(step)), None)
    if call is None or call.tool is None:
        return None
    # Claude Code reports a refusal also when the user takes the plan to a fresh conversation.
    verdict = {"ok": "approved", "declined": "not approved here"}.get(call.tool.outcome, "unanswered")
    paths = [path for step in exchange.steps if step.tool for path in step.tool.writes if _PLAN_PATH.search(path)]
    about = ", ".join([verdict, *(f"saved as {path}" for path in paths[-1:])])
    plan = proposed_plan(call)
    heading, _, rest = plan.partition("\n")
    text = f"“{plan_heading(plan)}”\n{rest}" if heading.startswith("#") else plan
    return Quotation(exchange.work.conversation, call, text, about)


def _is_unexplained_choice(exchange: Exchange) -> bool:
    prompt = exchange.prompt
    if prompt is None or len(prompt.text) > _MAX_CHOICE_CHARS or not _NAMES_A_CHOICE.search(prompt.text):
        return False
    return not quote_prompt(exchange, prompt).about


def _is_retyped(exchange: Exchange, following: Exchange) -> bool:
    prompt, again = exchange.prompt, following.prompt
    return bool(prompt and again and not exchange.reply and again.text.startswith(prompt.text.rstrip(".?! ")))


def _list_chosen_from(exchange: Exchange, following: Exchange) -> Quotation | None:
    """The titles in a list that the user then answered by number, since the items not chosen may still be wanted."""
    if not (exchange.reply and following.prompt and is_numbered_answer(following.prompt.text)):
        return None
    items = numbered_items(following.prompt.text, exchange.reply.text)
    text = "\n".join(f"{number}. {title}" for number, title in items.items())
    is_list = len(items) >= _MIN_LIST_ITEMS
    return Quotation(exchange.work.conversation, exchange.reply, text, "listing", is_list=True) if is_list else None

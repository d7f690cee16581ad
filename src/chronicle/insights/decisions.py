"""Finding decisions: choices that the user made or approved, and did not take back in the same conversation.

What an agent says by itself is no decision, unless it labels it as one.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from chronicle.activity.plans import proposed_plan
from chronicle.insights.choices import answered_choice
from chronicle.insights.rulings import stated_decisions
from chronicle.model import EXTRACT_SEPARATOR, ConversationInfo, NumberedMessage
from chronicle.paths import basename
from chronicle.text.english import key_terms, matter_terms, term_overlap
from chronicle.text.splitter import shorten
from chronicle.text.statements import Statement, statements
from chronicle.text.titles import carried_plan, plan_heading

DecisionEvidence = Literal["plan", "answer", "statement", "refusal"]

_MIN_SAME_MATTER_OVERLAP = 0.6
_MAX_CHARS = 600
_MAX_PLAN_DECISIONS = 3
_MAX_APPROACH_CHARS = 260
_APPROACH_HEADING = re.compile(r"(?:[\w-]+ )?(?:approach|solution|fix|decision)(?::|$)")
_GOAL_HEADING = re.compile(r"(?:goal|summary|overview)\W*$")
_DECISIONS_HEADING = re.compile(r"(?:\w+ ){0,2}decisions\W*$")
# A plan with such a heading names its choice, where "Fix the login" names only a task.
_CHANGE_OF_COURSE = re.compile(
    r"(?:[\w+ -]+: )?(?:replace|remove|drop|move|use|switch|change|invert|migrate|rename"
    r"|consolidate|merge|split|inline)\b",
    re.IGNORECASE,
)
_ORDER = re.compile(r"(?!(?:The|An?|This|There|It|Currently|When|We|Our)\b)[A-Z][a-z]+ ")  # Not a statement of fact.
# Agents list any detail of a design under "Decisions". A real one has an alternative or a reason.
_ARGUES = re.compile(r"\b(?:instead|rather|not|over|unlike|because|since|so that|to avoid)\b")
_CHORE = re.compile(r"\b(?:tests?|review|evaluation|docs?|documentation|issues)\b|\.md\b", re.IGNORECASE)
_TAKES_BACK = re.compile(
    r"^\W*(?:\w+\W+)?(?:actually|wait|hang on|hold on|nah|nope)\b"
    r"|\b(?:never ?mind|scratch that|on second thoughts?|changed my mind|change of plans?|roll (?:it |that )?back"
    r"|revert|undo|go back to|put \w+(?: \w+)? back)\b",
    re.IGNORECASE,
)


class Decision(Struct, frozen=True):
    conversation: ConversationInfo
    message: NumberedMessage
    text: str
    evidence: DecisionEvidence


def approved_plan(message: NumberedMessage) -> str:
    """The plan that the user handed to the agent or approved with this message, or an empty string."""
    if message.tool:
        return proposed_plan(message) if message.tool.outcome == "ok" else ""
    return carried_plan(message.text) if message.role == "user" else ""


def find_decisions(conversation: ConversationInfo, messages: Sequence[NumberedMessage]) -> list[Decision]:
    """In order. The messages are the dialogue and the tool calls."""
    decisions: list[Decision] = []
    last_prompt = 0
    before: NumberedMessage | None = None  # The last message of the dialogue.
    call: NumberedMessage | None = None  # The last tool call since then.
    for message in (each for each in messages if not each.aside):
        is_prompt = message.is_dialogue and message.role == "user"
        if is_prompt and decisions and not approved_plan(message) and _TAKES_BACK.search(message.text, 0, 400):
            decisions = [each for each in decisions if not _is_taken_back(each, message, last_prompt)]
        for text, evidence in _decisions_in(message, before, call):
            _add(decisions, Decision(conversation, message, shorten(text, _MAX_CHARS), evidence))
        before, call = (message, None) if message.is_dialogue else (before, message)
        last_prompt = message.position if is_prompt else last_prompt
    return decisions


def _decisions_in(
    message: NumberedMessage, before: NumberedMessage | None, call: NumberedMessage | None
) -> Iterator[tuple[str, DecisionEvidence]]:
    if plan := approved_plan(message):
        yield from ((text, "plan") for text in _plan_decisions(replace(message, text=plan)))
    elif not message.is_dialogue:
        return
    elif (
        message.role == "user"
        and before
        and before.role == "assistant"
        and (choice := answered_choice(before, message))
    ):
        yield choice, "answer"
    else:
        refused = _refused_edit(message, before, call)
        for text in stated_decisions(message, answers_agent=before is not None, has_context=bool(refused)):
            yield (f"Refused {refused}: “{text}”", "refusal") if refused else (text, "statement")


def _refused_edit(message: NumberedMessage, before: NumberedMessage | None, call: NumberedMessage | None) -> str:
    """The edit that the user refused with these words, as the agent announced it, or an empty string."""
    tool = call.tool if call and EXTRACT_SEPARATOR in message.key else None
    if not (call and tool and tool.outcome == "declined" and tool.writes):
        return ""
    said = statements(before)[-1:] if before and before.role == "assistant" and call.step == 1 else []
    announced = [f" (“{each.text.rstrip(':.')}”)" for each in said if len(matter_terms(each.text)) > 1]
    return "".join([f"an edit to `{basename(tool.writes[0])}`", *announced])


def _plan_decisions(plan: NumberedMessage) -> Iterator[str]:
    """The plan's approach, and the decisions that it lists. A plan that only lists tasks has none."""
    heading, parts = plan_heading(plan.text).rstrip("."), statements(plan)
    goal = "" if _CHORE.search(heading) else _opening_of(plan, _GOAL_HEADING)
    # The heading outlasts the details, which the user often changes as the work goes on.
    if _CHANGE_OF_COURSE.match(heading) and len(matter_terms(heading)) > 1:
        yield heading
    elif approach := _opening_of(plan, _APPROACH_HEADING) or (goal if _ORDER.match(goal) else ""):
        yield f"{heading}: {approach}"
    listed = [each for each in parts if each.marker and not each.nested and _DECISIONS_HEADING.match(each.heading)]
    argued = [each for each in listed if _ARGUES.search(each.wording)]
    yield from (f"{heading}: {each.text}" for each in argued[:_MAX_PLAN_DECISIONS])


def _opening_of(plan: NumberedMessage, heading: re.Pattern[str]) -> str:
    """The first sentence of the section with such a heading, unless it only leads in to a list or to code."""
    for section in re.split(r"(?m)^#{2,3} +", plan.text)[1:]:
        title, _, body = section.partition("\n")
        if heading.match(title.lower()):
            prose: list[Statement] = statements(replace(plan, text=body.partition("\n#")[0]))
            first = next((each for each in prose if not re.match(r"files?:", each.wording)), None)
            if first and not first.marker and first.text.endswith(".") and len(first.text) <= _MAX_APPROACH_CHARS:
                return first.text
    return ""


def _is_taken_back(decision: Decision, prompt: NumberedMessage, last_prompt: int) -> bool:
    """A retraction is about the user's last message, or about whatever it names."""
    if decision.evidence != "plan" and decision.message.position == last_prompt:
        return True
    return len(matter_terms(prompt.text[:400]) & matter_terms(decision.text)) >= 2


def _add(decisions: list[Decision], new: Decision) -> None:
    """A later decision on the same matter replaces the earlier, whether it restates or reverses it."""
    terms = key_terms(new.text)
    for old in [each for each in decisions if each.message is not new.message]:
        if term_overlap(terms, key_terms(old.text)) >= _MIN_SAME_MATTER_OVERLAP:
            decisions.remove(old)
    decisions.append(new)

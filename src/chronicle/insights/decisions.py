"""Finding decisions: choices that the user made or approved, and did not take back in the same conversation.

What an agent says by itself is no decision, unless it labels it as one.
"""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from chronicle.activity.plans import proposed_plan
from chronicle.insights.choices import answered_choice
from chronicle.insights.rulings import stated_decisions
from chronicle.model import EXTRACT_SEPARATOR, ConversationInfo, NumberedMessage
from chronicle.paths import basename
from chronicle.progress.cues import OPENER
from chronicle.progress.undoing import UNDO, asks_to_undo_all, typed_statements
from chronicle.progress.work import Exchange, Work
from chronicle.text.english import key_terms, matter_terms, term_overlap
from chronicle.text.splitter import shorten
from chronicle.text.statements import Statement, statements
from chronicle.text.titles import carried_plan, plan_heading

DecisionEvidence = Literal["plan", "answer", "statement", "correction", "refusal"]

_MIN_RESTATEMENT_OVERLAP = 0.8
_MIN_OBJECTION_OVERLAP = 0.5
_MAX_CHARS = 600
_MAX_PLAN_DECISIONS = 3
_MAX_APPROACH_CHARS = 260
_APPROACH_HEADING = re.compile(r"(?:[\w-]+ )?(?:approach|solution|fix|decision)(?::|$)")
_DECISIONS_HEADING = re.compile(r"(?:\w+ ){0,2}decisions\W*$")
# A plan with such a heading says what is given up, where "Fix the login" names only a task.
_CHANGE_OF_COURSE = re.compile(
    r"(?:[\w+ -]+: )?(?:replace|remove|drop|move|switch|migrate|rename|(?:change|use) .*\b(?:from|instead|default))\b",
    re.IGNORECASE,
)
# Agents list any detail of a design under "Decisions". A real one has an alternative or a reason.
_ARGUES = re.compile(r"\b(?:instead|rather|unlike|because|so that|to avoid)\b")
# These take back whatever came last, without naming it.
_SECOND_THOUGHTS = re.compile(
    rf"{OPENER}(?:(?:actually|wait|hang on|hold on|no|nah|nope)\W*)+$"
    r"|.*\b(?:never ?mind(?! the)|scratch that|forget (?:that|it)\W*$|on second thoughts?"
    r"|changed my mind|change of plans?)"
)
_DANGLING_INSTEAD = re.compile(
    r"\b(?:use|go with|switch to|try)\b.*\binstead\b(?! of)|\bi'd rather\b|^no,? (?:let'?s )?use\b"
)
# The group `it` is what is being given up.
_OBJECTIONS = (
    re.compile(
        rf"(?:(?:^|, ){OPENER}(?:{UNDO}|(?:let'?s )?(?:drop|ditch|replace|forget))|instead of|rather than|get rid of"
        r"|, not|(?:don't|do not|let's not|no longer) (?:need|want|use)|(?:away|switch|move) from)"
        r" (?P<it>.+?)(?= with |[,;]|$)"
    ),
    re.compile(r"(?:^|[,;])(?P<it>[^,;]+) (?:(?:is|are|was) too|(?:doesn't|won't|didn't) work)\b"),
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


def find_decisions(work: Work) -> list[Decision]:
    """In order."""
    decisions: list[Decision] = []
    before: NumberedMessage | None = None  # The last message of the dialogue.
    call: NumberedMessage | None = None  # The last tool call since then.
    for exchange in work.exchanges:
        if decisions and exchange.prompt and not approved_plan(exchange.prompt):
            decisions = [each for each in decisions if not _is_taken_back(each, exchange)]
        for message in (each for each in (exchange.prompt, *exchange.steps) if each and not each.aside):
            for text, evidence in _decisions_in(message, before, call):
                new = Decision(work.conversation, message, shorten(text, _MAX_CHARS), evidence)
                decisions = [*(each for each in decisions if not _replaces(new, each)), new]
            before, call = (message, None) if message.is_dialogue else (before, message)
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
        for text, is_choice in stated_decisions(message, answers_agent=before is not None, has_context=bool(refused)):
            if refused:
                yield f"Refused {refused}: “{text}”", "refusal"
            else:
                yield text, "statement" if is_choice else "correction"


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
    # The heading outlasts the details, which the user often changes as the work goes on.
    if _CHANGE_OF_COURSE.match(heading) and len(matter_terms(heading)) > 1:
        yield heading
    elif approach := _approach_of(plan):
        yield f"{heading}: {approach}"
    listed = [each for each in parts if each.marker and not each.nested and _DECISIONS_HEADING.match(each.heading)]
    argued = [each for each in listed if _ARGUES.search(each.wording)]
    yield from (f"{heading}: {each.text}" for each in argued[:_MAX_PLAN_DECISIONS])


def _approach_of(plan: NumberedMessage) -> str:
    """The first sentence of its section on the approach, unless it only leads in to a list or to code."""
    for section in re.split(r"(?m)^#{2,3} +", plan.text)[1:]:
        title, _, body = section.partition("\n")
        if _APPROACH_HEADING.match(title.lower()):
            prose: list[Statement] = statements(replace(plan, text=body.partition("\n#")[0]))
            first = next((each for each in prose if not re.match(r"files?:", each.wording)), None)
            if first and not first.marker and first.text.endswith(".") and len(first.text) <= _MAX_APPROACH_CHARS:
                return first.text
    return ""


def _is_taken_back(decision: Decision, exchange: Exchange) -> bool:
    """A retraction is about the user's last message, or about whatever it objects to."""
    said = [each for each in typed_statements(exchange) if not each.is_question or "can you" in each.wording]
    previous = exchange.before
    if previous and (decision.message is previous.prompt or decision.message in previous.steps):
        if asks_to_undo_all(exchange) or any(_SECOND_THOUGHTS.match(each.wording) for each in said):
            return True
        # After a plan, "use a loop instead" is about a detail of the work.
        if decision.evidence != "plan" and any(_DANGLING_INSTEAD.search(each.wording) for each in said):
            return True
    chosen = _chosen_part(decision)
    objections = ((each, cue.search(each.wording)) for each in said for cue in _OBJECTIONS)
    rejected = (matter_terms(each.text[found.start("it") : found.end("it")]) for each, found in objections if found)
    return any(
        term_overlap(each, matter_terms(chosen)) >= _MIN_OBJECTION_OVERLAP or _first_term(chosen) in each
        for each in rejected
    )


def _chosen_part(decision: Decision) -> str:
    """Its text without the question that it answers, or the alternatives that it turns down."""
    return re.split(r"” over “|instead of|rather than|, not | against ", decision.text.rpartition(" → ")[2])[0]


def _first_term(text: str) -> str:
    """What a short decision chooses, as "Redis" in "let's use Redis for the queue"."""
    return next((min(terms) for word in text.split() if (terms := matter_terms(word))), "")


def _replaces(new: Decision, old: Decision) -> bool:
    """Whether it restates the old one, or makes another choice for the same purpose."""
    if new.message is old.message:
        return False
    if " → " in new.text and " → " in old.text:
        return new.text.partition(" → ")[0] == old.text.partition(" → ")[0]
    purpose, old_purpose = (matter_terms(each.text.partition(" for ")[2]) for each in (new, old))
    is_restated = term_overlap(key_terms(new.text), key_terms(old.text)) >= _MIN_RESTATEMENT_OVERLAP
    return is_restated or (bool(purpose) and purpose == old_purpose)

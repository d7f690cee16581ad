"""Finding to-dos: work that someone noted for later, and whether it was then done."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from chronicle.archive.reading import Archive
from chronicle.insights import cues
from chronicle.insights.prose import ConversationFacts, read_facts
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.text.english import key_terms, term_overlap, without_verbs
from chronicle.text.statements import Statement

# How much two statements' terms must overlap for them to be about the same to-do.
_REPEAT_OVERLAP = 0.7
_ECHO_OVERLAP = 0.35  # When the agent's reply says the user's to-do back.
_CANCEL_OVERLAP = 0.5
# The share of a to-do's objects that a report of finished work must name.
_REPORT_SHARE = 0.5
_LATER_REPORT_SHARE = 0.75  # When the report is in a later conversation.

_CLAUSE_END = re.compile(r"[,;] (?:but|though|although|so|and|which)\b|; ")


class Todo(Struct):
    conversation: ConversationInfo
    message: NumberedMessage
    text: str
    terms: frozenset[str]
    done: bool = False
    from_plan: bool = False  # For a step of the agent's own plan, only the plan says whether it is done.
    last_turn: int = 0  # Where it was last mentioned as a to-do.
    done_in: tuple[ConversationInfo, NumberedMessage] | None = None  # The message that reported it as done.


def find_todos(archive: Archive, conversations: Sequence[ConversationInfo], until: float | None = None) -> list[Todo]:
    """Return the to-dos of conversations that are given newest first, in that order, as they stood at `until`."""
    order = {conversation.id: index for index, conversation in enumerate(conversations)}
    todos = track_todos(read_facts(archive, conversation, until) for conversation in reversed(conversations))
    return sorted(todos, key=lambda todo: order[todo.conversation.id])


def track_todos(conversations: Iterable[ConversationFacts]) -> list[Todo]:
    """The conversations must be oldest first, because a later one in the same project may repeat or finish a to-do."""
    todos: list[Todo] = []
    for facts in conversations:
        reports, conversation = _ReportIndex(facts), facts.conversation
        new = _todos_in(facts, reports)
        for old in [todo for todo in todos if not todo.done and _in_same_project(conversation, todo.conversation)]:
            if any(len(todo.terms & old.terms) >= _REPEAT_OVERLAP * len(todo.terms | old.terms) for todo in new):
                todos.remove(old)
            elif len(without_verbs(old.terms)) > 1:
                messages = reports.about(old, _LATER_REPORT_SHARE)
                _mark_done(
                    old, conversation, [each for each in messages if (each.time or 0) >= (old.message.time or 0)]
                )
        todos += new
    return todos


def finished_work(statement: Statement) -> str:
    """The clauses of a statement that report something as done."""
    if statement.has_checkbox or statement.is_question:
        return statement.text if statement.marker == "done" else ""
    is_listed_as_done = statement.marker and cues.REPORT_HEADING.match(statement.heading)
    if not (is_listed_as_done or cues.REPORT.search(statement.wording)):
        return ""
    ends = [*(match.start() for match in _CLAUSE_END.finditer(statement.wording)), len(statement.text)]
    clauses = map(slice, [0, *ends], ends)
    return "".join(statement.text[clause] for clause in clauses if not cues.UNDONE.search(statement.wording[clause]))


class _ReportIndex:
    """A conversation's reports of finished work, indexed by their terms."""

    def __init__(self, facts: ConversationFacts) -> None:
        self._by_term: dict[str, list[tuple[NumberedMessage, frozenset[str]]]] = defaultdict(list)
        for statement in facts.statements:
            terms = key_terms(finished_work(statement))
            for term in terms:
                self._by_term[term].append((statement.message, terms))

    def about(self, todo: Todo, min_share: float) -> list[NumberedMessage]:
        """The messages with a report that names at least this share of the to-do's objects."""
        wanted, min_terms = without_verbs(todo.terms), 2 if len(todo.terms) > 2 else 1
        return [
            message
            for term in wanted
            for message, terms in self._by_term.get(term, ())
            if len(wanted & terms) >= min_share * len(wanted) and len(todo.terms & terms) >= min_terms
        ]


# Following the to-dos of one conversation


def _todos_in(facts: ConversationFacts, reports: _ReportIndex) -> list[Todo]:
    conversation = facts.conversation
    todos = [
        Todo(conversation, step.first_seen, step.text, key_terms(step.text), step.state == "done", from_plan=True)
        for step in facts.plan
        if step.state != "dropped"
    ]
    lists: dict[int, list[Todo]] = defaultdict(list)  # The to-dos that are list items, by turn.
    for statement, text in _todo_statements(facts.statements):
        message, terms, done = statement.message, key_terms(text), statement.marker == "done"
        if same := next((todo for todo in todos if _is_same_todo(todo, message, terms)), None):
            same.done = same.done if same.from_plan else done
            same.last_turn = message.turn
        elif terms and (not done or "[x]" in message.text.lower()):  # Lines that start with ✅ are a report.
            todos.append(Todo(conversation, message, text, terms, done, last_turn=message.turn))
            if statement.marker:
                lists[message.turn].append(todos[-1])
    for todo in todos:
        if not (todo.done or todo.from_plan):
            later = [message for message in reports.about(todo, _REPORT_SHARE) if message.turn > todo.last_turn]
            _mark_done(todo, conversation, later)
    _mark_whole_lists_done(facts, lists)
    return sorted(_without_cancelled(todos, facts), key=lambda todo: todo.message.position)


def _in_same_project(one: ConversationInfo, other: ConversationInfo) -> bool:
    return bool(one.folder.project) and one.folder.project == other.folder.project


def _is_same_todo(todo: Todo, message: NumberedMessage, terms: frozenset[str]) -> bool:
    if todo.message is message:
        return todo.terms == terms
    is_reply = not todo.from_plan and todo.message.role == "user" and message.turn == todo.message.turn + 1
    return term_overlap(without_verbs(todo.terms), without_verbs(terms)) >= (
        _ECHO_OVERLAP if is_reply else _REPEAT_OVERLAP
    )


def _mark_done(todo: Todo, conversation: ConversationInfo, reports: Sequence[NumberedMessage]) -> None:
    """Mark the to-do as done in the first of the reports, if there are any."""
    if reports:
        todo.done, todo.done_in = True, (conversation, min(reports, key=lambda message: message.position))


def _mark_whole_lists_done(facts: ConversationFacts, lists: dict[int, list[Todo]]) -> None:
    """A report such as "all three are done" finishes the latest list before it."""
    for statement in facts.statements if lists else ():
        turn, wording = statement.message.turn, statement.wording
        if statement.by_user or not cues.ALL_DONE.match(wording) or cues.UNDONE.search(wording):
            continue
        list_turn = max((earlier for earlier in lists if earlier < turn), default=0)
        prompt_turns = [each.turn for each in facts.dialogue if list_turn <= each.turn < turn and each.role == "user"]
        # A bare "Done." refers to the last request, so it counts only if the list itself was that request.
        if len(prompt_turns) <= 1 and (not wording.startswith("done") or prompt_turns == [list_turn]):
            for todo in lists.get(list_turn, ()):
                if not todo.done and todo.last_turn < turn:
                    _mark_done(todo, facts.conversation, [statement.message])


def _without_cancelled(todos: list[Todo], facts: ConversationFacts) -> Iterator[Todo]:
    cancellations = [
        (statement.message.turn, without_verbs(key_terms(statement.text[cue.end() :])))
        for statement in (facts.statements if todos else ())
        if statement.by_user and (cue := cues.CALLED_OFF.search(statement.wording))
    ]
    for todo in todos:
        later = (terms for turn, terms in cancellations if turn > todo.message.turn)
        if todo.done or not any(term_overlap(terms, todo.terms) >= _CANCEL_OVERLAP for terms in later):
            yield todo


# Recognizing a statement as a to-do


def _todo_statements(statements: Sequence[Statement]) -> Iterator[tuple[Statement, str]]:
    """Each statement that notes a to-do, with the text to show for it."""
    how_to_turn, how_to_came_first = 0, False
    for previous, statement in zip([None, *statements], statements, strict=False):
        message = statement.message
        before = previous if previous and previous.message is message else None
        if statement.by_user and cues.HOW_TO.match(statement.wording):
            how_to_turn, how_to_came_first = message.turn, before is None
        # The answer to "how do I…?" is a set of instructions. Only a labelled to-do counts there, or a reminder if
        # the prompt began with something else.
        answers_how_to = how_to_turn and not statement.by_user and message.turn == how_to_turn + 1
        is_instruction = answers_how_to and (how_to_came_first or not cues.REMINDER.search(statement.wording))
        in_last_message = message is statements[-1].message
        text = _labelled_todo(statement) or ("" if is_instruction else _implied_todo(statement, in_last_message))
        if not text:
            continue
        if len(key_terms(text)) < 2 and not statement.marker:
            # "Let's do that later" means nothing without the sentence before it.
            if before is None or len(key_terms(before.text)) < 2:
                continue
            text = f"{before.text} {text}"
        yield statement, text


def _labelled_todo(statement: Statement) -> str:
    """The text of a to-do that has a checkbox or a label such as "TODO:", or ""."""
    wording = statement.wording
    if statement.has_checkbox:
        is_template = cues.TEMPLATE_BOX.match(wording) or "template" in statement.heading
        return "" if is_template or statement.marker == "dropped" else statement.text
    if label := cues.TODO_LABEL.match(wording):
        return "" if cues.NOTHING_TO_DO.search(wording[label.end() :]) else statement.text[label.end() :]
    return ""


def _implied_todo(statement: Statement, in_last_message: bool) -> str:
    """The text of a to-do that only its phrasing or its list's heading marks as one, or ""."""
    wording = statement.wording
    is_lead_in = wording.endswith(":") and not statement.marker
    if is_lead_in or statement.has_checkbox or (statement.is_question and "remind" not in wording):
        return ""
    if not (_is_in_todo_list(statement) or _is_deferred(statement, in_last_message)):
        return ""
    if cues.NOTHING_TO_DO.search(wording):
        return ""
    if not statement.by_user and (cues.OFFER.search(wording) or cues.ADVICE.search(wording)):
        return ""
    return statement.text_after(cues.TODO_PREAMBLE).rstrip(":?")


def _is_in_todo_list(statement: Statement) -> bool:
    heading = statement.heading
    if statement.nested or (heading and cues.NOT_A_PLAN.search(heading)):
        return False
    if heading and cues.TODO_HEADING.search(heading):
        return bool(statement.marker or cues.IMPERATIVE.match(statement.wording))
    if statement.marker != "number" or not cues.IMPERATIVE.match(statement.wording):
        return False
    # An agent's numbered steps are instructions as often as they are a plan, so they need more evidence.
    return statement.by_user or bool(cues.PLAN_HEADING.search(heading)) or statement.message.text.startswith("1")


def _is_deferred(statement: Statement, in_last_message: bool) -> bool:
    wording = statement.wording
    if cues.OBLIGATION.search(wording) or ("yet" in wording and cues.NOT_YET.search(wording)):
        return True
    if later := cues.LATER.search(wording):
        # In a request, a time after a colon or comma is part of what is asked for, and not when to do it.
        is_request = cues.IMPERATIVE.match(wording) and not re.search("[:,]", wording[10 : later.start()])
        if is_request or cues.INTENTION.search(wording):
            return True
    if statement.by_user:
        return bool(cues.OWN_TASK.search(wording))
    # What an agent says that it will do next, it does at once, unless the conversation ends there.
    return bool(cues.HANDED_OVER.match(wording) or (in_last_message and cues.NEXT_MOVE.match(wording)))

"""Action items: work that someone noted for later, and whether it was then done."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from chronicle.archive.reading import Archive
from chronicle.insights import cues
from chronicle.insights.prose import Statement
from chronicle.insights.transcript import Transcript, read
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.text.english import key_terms, objects, overlap

_REPEATED = 0.7  # The overlap at which two statements are one item...
_ECHOED = 0.35  # ...or at which a reply only says it back.
_REPORTED = 0.5  # The share of an item's objects that a report must name...
_REPORTED_ELSEWHERE = 0.75  # ...or a report in a later conversation.
_CLAUSE_END = re.compile(r"[,;] (?:but|though|although|so|and|which)\b|; ")
_BOXES = ("open", "done", "dropped")


class Todo(Struct):
    conversation: ConversationInfo
    message: NumberedMessage
    text: str
    terms: frozenset[str]
    done: bool = False
    planned: bool = False  # It is a step of the agent's own plan, whose word on it is final.
    last_turn: int = 0  # Where it was last said to be open.
    done_in: tuple[ConversationInfo, NumberedMessage] | None = None


class _Reports:
    """The statements of a conversation that say work is finished, by the terms that they name."""

    def __init__(self, transcript: Transcript) -> None:
        self.conversation = transcript.conversation
        self._naming: dict[str, list[tuple[NumberedMessage, frozenset[str]]]] = defaultdict(list)
        for statement in transcript.said:
            terms = key_terms(finished_work(statement))
            for term in terms:
                self._naming[term].append((statement.message, terms))

    def of(self, todo: Todo, share: float) -> list[NumberedMessage]:
        wanted = objects(todo.terms)
        return [
            message
            for term in wanted
            for message, terms in self._naming.get(term, ())
            if len(wanted & terms) >= share * len(wanted)
            and len(todo.terms & terms) >= (2 if len(todo.terms) > 2 else 1)
        ]


def find_todos(archive: Archive, conversations: Sequence[ConversationInfo]) -> list[Todo]:
    """Give the conversations newest first, and their items come in that order too."""
    order = {conversation.id: place for place, conversation in enumerate(conversations)}
    found = action_items(read(archive, conversation) for conversation in reversed(conversations))
    return sorted(found, key=lambda todo: order[todo.conversation.id])


def action_items(transcripts: Iterable[Transcript]) -> list[Todo]:
    """Give the conversations oldest first: a later one of the same project may repeat an item, or settle it."""
    found: list[Todo] = []
    for transcript in transcripts:
        reports, conversation = _Reports(transcript), transcript.conversation
        own = _own_items(transcript, reports)
        for earlier in [each for each in found if not each.done and _continues(conversation, each.conversation)]:
            if any(len(each.terms & earlier.terms) >= _REPEATED * len(each.terms | earlier.terms) for each in own):
                found.remove(earlier)
            elif len(objects(earlier.terms)) > 1:
                said = reports.of(earlier, _REPORTED_ELSEWHERE)
                _settle(
                    earlier, conversation, [each for each in said if (each.time or 0) >= (earlier.message.time or 0)]
                )
        found += own
    return found


def finished_work(statement: Statement) -> str:
    """The clauses of a statement that report something as done."""
    if statement.marker in _BOXES or statement.is_question:
        return statement.text if statement.marker == "done" else ""
    is_listed = statement.marker and cues.REPORT_HEADING.match(statement.heading)
    if not (is_listed or cues.REPORT.search(statement.wording)):
        return ""
    ends = [*(each.start() for each in _CLAUSE_END.finditer(statement.wording)), len(statement.text)]
    clauses = map(slice, [0, *ends], ends)
    return "".join(statement.text[each] for each in clauses if not cues.UNDONE.search(statement.wording[each]))


def _continues(later: ConversationInfo, earlier: ConversationInfo) -> bool:
    return bool(later.folder.project) and later.folder.project == earlier.folder.project


def _settle(todo: Todo, conversation: ConversationInfo, reports: Sequence[NumberedMessage]) -> None:
    if reports:
        todo.done, todo.done_in = True, (conversation, min(reports, key=lambda message: message.position))


def _own_items(transcript: Transcript, reports: _Reports) -> list[Todo]:
    conversation = transcript.conversation
    todos = [
        Todo(conversation, step.first_seen, step.text, key_terms(step.text), step.state == "done", planned=True)
        for step in transcript.plan
        if step.state != "dropped"
    ]
    listed: dict[int, list[Todo]] = defaultdict(list)
    for statement, text in _noted(transcript):
        message, terms, done = statement.message, key_terms(text), statement.marker == "done"
        if same := next((each for each in todos if _is_same(each, message, terms)), None):
            same.done = same.done if same.planned else done
            same.last_turn = message.turn
        elif terms and (not done or "[x]" in message.text.lower()):  # A row of check marks is a report, not a list.
            todos.append(Todo(conversation, message, text, terms, done, last_turn=message.turn))
            if statement.marker:
                listed[message.turn].append(todos[-1])
    for todo in todos:
        if not (todo.done or todo.planned):
            _settle(todo, conversation, [each for each in reports.of(todo, _REPORTED) if each.turn > todo.last_turn])
    _settle_whole_lists(transcript, listed)
    kept = _not_called_off(todos, transcript)
    return sorted(kept, key=lambda todo: todo.message.position)


def _is_same(todo: Todo, message: NumberedMessage, terms: frozenset[str]) -> bool:
    if todo.message is message:
        return todo.terms == terms
    is_reply = not todo.planned and todo.message.role == "user" and message.turn == todo.message.turn + 1
    return overlap(objects(todo.terms), objects(terms)) >= (_ECHOED if is_reply else _REPEATED)


def _settle_whole_lists(transcript: Transcript, listed: dict[int, list[Todo]]) -> None:
    """A report such as "all three are done" settles the latest list before it."""
    for statement in transcript.said if listed else ():
        turn = statement.message.turn
        if statement.by_user or not cues.ALL_DONE.match(statement.wording) or cues.UNDONE.search(statement.wording):
            continue
        start = max((each for each in listed if each < turn), default=0)
        prompts = [each for each in transcript.dialogue if start <= each.turn < turn and each.role == "user"]
        # A bare "Done." after some other request is about that request.
        if len(prompts) <= 1 and (not statement.wording.startswith("done") or prompts[:1] == _at(transcript, start)):
            for todo in listed.get(start, ()):
                if not todo.done and todo.last_turn < turn:
                    _settle(todo, transcript.conversation, [statement.message])


def _at(transcript: Transcript, turn: int) -> list[NumberedMessage]:
    return [message for message in transcript.dialogue if message.turn == turn]


def _not_called_off(todos: list[Todo], transcript: Transcript) -> Iterator[Todo]:
    refusals = [
        (each.message.turn, objects(key_terms(each.text[cue.end() :])))
        for each in (transcript.said if todos else ())
        if each.by_user and (cue := cues.CALLED_OFF.search(each.wording))
    ]
    for todo in todos:
        later = (terms for turn, terms in refusals if turn > todo.message.turn)
        if todo.done or not any(overlap(terms, todo.terms) >= 0.5 for terms in later):
            yield todo


def _noted(transcript: Transcript) -> Iterator[tuple[Statement, str]]:
    """Each statement that notes a to-do, with the text to show for it."""
    said, asked_how, asked_only_how = transcript.said, 0, False
    for place, statement in enumerate(said):
        if statement.by_user and cues.HOW_TO.match(statement.wording):
            asked_how = statement.message.turn
            asked_only_how = not place or said[place - 1].message is not statement.message
        # What an agent says to "how do I...?" is a recipe, but for what it labels or reminds of.
        is_answer = asked_how and not statement.by_user and statement.message.turn == asked_how + 1
        is_recipe = is_answer and (asked_only_how or not cues.REMINDER.search(statement.wording))
        is_last = statement.message is said[-1].message
        if not (text := _labelled(statement) or ("" if is_recipe else _implied(statement, is_last))):
            continue
        if len(key_terms(text)) < 2 and not statement.marker:
            # "Let's do that later" means nothing without what came before.
            before = said[place - 1]
            if not place or before.message is not statement.message or len(key_terms(before.text)) < 2:
                continue
            text = f"{before.text} {text}"
        yield statement, text


def _labelled(statement: Statement) -> str:
    wording = statement.wording
    if statement.marker in _BOXES:
        is_form = cues.TEMPLATE_BOX.match(wording) or "template" in statement.heading
        return "" if is_form or statement.marker == "dropped" else statement.text
    if label := cues.TODO_LABEL.match(wording):
        return "" if cues.NOTHING_TO_DO.search(wording[label.end() :]) else statement.text[label.end() :]
    return ""


def _implied(statement: Statement, is_last: bool) -> str:
    wording = statement.wording
    is_lead_in = wording.endswith(":") and not statement.marker
    if is_lead_in or statement.marker in _BOXES or (statement.is_question and "remind" not in wording):
        return ""
    if not (_is_listed(statement) or _is_put_off(statement, is_last)) or cues.NOTHING_TO_DO.search(wording):
        return ""
    if not statement.by_user and (cues.OFFER.search(wording) or cues.ADVICE.search(wording)):
        return ""
    return statement.without(cues.TODO_PREAMBLE).rstrip(":?")


def _is_listed(statement: Statement) -> bool:
    heading = statement.heading
    if statement.nested or (heading and cues.NOT_A_PLAN.search(heading)):
        return False
    if heading and cues.TODO_HEADING.search(heading):
        return bool(statement.marker or cues.IMPERATIVE.match(statement.wording))
    if statement.marker != "number" or not cues.IMPERATIVE.match(statement.wording):
        return False
    # An agent's numbered steps are as often a recipe as a plan.
    return statement.by_user or bool(cues.PLAN_HEADING.search(heading)) or statement.message.text.startswith("1")


def _is_put_off(statement: Statement, is_last: bool) -> bool:
    wording = statement.wording
    if cues.OBLIGATION.search(wording) or ("yet" in wording and cues.NOT_YET.search(wording)):
        return True
    if later := cues.LATER.search(wording):
        # In a request, a time that comes after a colon or comma belongs to what is asked for.
        is_request = cues.IMPERATIVE.match(wording) and not re.search("[:,]", wording[10 : later.start()])
        if is_request or cues.INTENTION.search(wording):
            return True
    if statement.by_user:
        return bool(cues.OWN_TASK.search(wording))
    # An agent does at once what it says it will do, unless the conversation stops there.
    return bool(cues.HANDED_OVER.match(wording) or (is_last and cues.NEXT_MOVE.match(wording)))

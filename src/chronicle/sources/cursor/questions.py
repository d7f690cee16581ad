"""The agent's questions to the user, and the answers. The editor and the CLI write the answers differently."""

import re
from collections.abc import Iterator

from chronicle.sources.kit.revision import named_values

_ARGUMENT_ORDER = {"title": 0, "id": 1, "prompt": 2, "label": 2}
_CLI_HEADING = "User questions responses:"
_SELECTED = re.compile(r"Selected option\(s\) (.*?)(?:, freeform: (.*))?", re.DOTALL)


def is_question_tool(name: str) -> bool:
    return name in ("ask_question", "AskQuestion")


def in_reading_order(arguments: object, depth: int = 4) -> object:
    """Put each id before its text and a question before its options, because the call's text has no nesting."""
    if depth and isinstance(arguments, list):
        return [in_reading_order(element, depth - 1) for element in arguments]
    if isinstance(arguments, dict):
        names = sorted(arguments, key=lambda name: _ARGUMENT_ORDER.get(name, 3))
        return {name: in_reading_order(arguments[name], depth - 1) if depth else arguments[name] for name in names}
    return arguments


def answered(call: str, result: str) -> Iterator[tuple[str, str]]:
    """Yield each question with its answer, given the texts of the call and of its result."""
    questions = _questions(call)
    given = _cli_answers(result, list(questions)) if result.startswith(_CLI_HEADING) else _editor_answers(result)
    for question_id, chosen, typed in given:
        question, labels = questions.get(question_id, ("", {}))
        choice = ", ".join(labels[option] for option in chosen if option in labels)
        yield question, "\n".join(filter(None, (choice, typed)))


def _questions(call: str) -> dict[str, tuple[str, dict[str, str]]]:
    """Return, by id, each question and the labels of its options."""
    questions: dict[str, tuple[str, dict[str, str]]] = {}
    labels: dict[str, str] = {}
    last_id = ""
    for name, value in named_values(call, "title|id|prompt|label|allow_?[mM]ultiple"):
        if name == "id":
            last_id = value
        elif name == "prompt":
            labels = {}
            questions[last_id] = value, labels
        elif name == "label":
            labels[last_id] = value
    return questions


def _editor_answers(result: str) -> list[tuple[str, list[str], str]]:
    given: list[tuple[str, list[str], str]] = []
    for name, value in named_values(result, "questionId|selectedOptionIds?|freeformText"):
        if name == "questionId":
            given.append((value, [], ""))
        elif given and name == "freeformText":
            given[-1] = *given[-1][:2], value
        elif given:
            given[-1][1].append(value)
    return given


def _cli_answers(result: str, question_ids: list[str]) -> Iterator[tuple[str, list[str], str]]:
    for name, value in named_values(result, f"Question (?:{'|'.join(map(re.escape, question_ids))})"):
        question_id = name.removeprefix("Question ")
        if selected := _SELECTED.fullmatch(value):
            yield question_id, selected[1].split(", "), selected[2] or ""
        elif value != "No answer provided":
            yield question_id, [], value

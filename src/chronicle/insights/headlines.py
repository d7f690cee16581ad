"""Naming work for a reader who was not there: by a plan, a pull request, a commit, a branch or the request."""

import re
from collections.abc import Iterable

from chronicle.progress.undoing import typed_statements
from chronicle.progress.work import SHARED_BRANCH, Exchange
from chronicle.text.english import VAGUE_TERMS, WORK_VERBS, key_terms, matter_terms
from chronicle.text.statements import Statement

_MAX_LINE_CHARS = 130
_MAX_READ_SENTENCES = 4
_MIN_TITLE_WORDS = 4
_POLITE_OPENING = re.compile(
    r"(?:(?:ok|okay|so|and|also|now|then|yeah|yes|great|hi|hey|hmm+|q|question|please|but|alright)[ ,:!-]+)*"
    r"(?P<ask>(?:can|could|would) (?:you|we)(?: please| also)?|let'?s|i(?:'d| would)? (?:like|want"
    r"|need)(?: you)? to)? ?"
)
_CLAUSE_END = re.compile(
    r"[,;:] | [-—–(]|,? (?:(?:can|could|would) (?:you|we)|so|because|based on|I'm|I've) ", re.IGNORECASE
)
_FOR_ME = re.compile(r" for me\b| me(?= an? )|,? please\b")
# These ask for a look at something, and say nothing of what was then changed.
_INQUIRY = re.compile(
    r"(?:(?:take |have )?(?:a )?look|(?:double.)?check|review|explain|tell|show|help|read|see|compare|investigate|debug"
    r"|brainstorm|think|talk|discuss|figure|find|confirm|verify|ask|try|run|do|go|start|continue|get|keep|work"
    r"|use .*(?:skill|plugin|sub-?agent)s?"
    r"|wh(?:at|y|ere|en|ich|o)|how|is|are|does|did|can|should)\b",
    re.IGNORECASE,
)
# What only someone in the conversation could follow: a pronoun, an item's number, a link, a place on disk, a key.
_NEEDS_CONTEXT = re.compile(
    r"\b(?:this|these|those|them|it|here|there|again|above|following|specified|both|other|something)\b"
    r"|\bthat(?=\W*$| (?:to|in|for|as|with)\b)|^\w+ (?:that|#?\d)\b|\blines? \d|\w:\d|:$"
    r"|://|(?<![\w.])(?:~|[A-Z]:)?[/\\][\w.]+[/\\]|\S{45}|\[(?:masked|redacted)",
    re.IGNORECASE,
)
_PERSONAL = re.compile(r"\b(?:i|me|my|we|us|you|let'?s)\b", re.IGNORECASE)
_CHORES = {
    "review feedback": re.compile(r"\b(?:(?:pr|review|open|\w*bot) comments?|feedback|respond)\b"),
    "code review": re.compile(r"\breview(?:ing)?\b|\blook at the (?:changes|last commit)"),
    "merges": re.compile(r"\b(?:conflicts?|rebas(?:e|ing)|merge|origin)\b"),
    "failing checks": re.compile(
        r"\blint(?:er|ing)?\b|\b(?:tests?|build|ci)\b.*\bfail\w*|\bfix .*\b(?:tests?|build)\b"
    ),
}
_MERGING = re.compile(r"\bgit (?:merge|rebase|pull|cherry-pick|add|commit)\b")
_COMMIT_TYPE = re.compile(
    r"^(feat|fix|perf|refactor|docs|test|chore|build|ci|style)(?:\([^()]*\))?!?: *", re.IGNORECASE
)
_HOUSEKEEPING = re.compile(
    r"(?:\w+(?:\([^()]*\))?: )?(?:merge (?:remote|branch|pull|origin|main|master)|fixup!|squash!|wip\b|\w+fmt\b"
    r"|.* after (?:a |the )?(?:rebase|merge)$|review feedback|(?:address|apply)\w* .*\b(?:review|feedback|comments)\b"
    r"|(?:fix|update|clarify) (?:\w+ )?comments?\b"
    r"|(?:(?:fix|resolve|apply|run|correct)\w*:? (?:an? |\S+ )?)?(?:\w*lint(?:er|ing)?|\w*fmt|formatting|typos?|rebase)"
    r"(?:$| (?:in|after|from|errors?|issues?|warnings?|failures?|fix\w*|and)\b))",
    re.IGNORECASE,
)
# A date before the name, and the random letters that an app adds to a branch of its own.
_BRANCH_DATE = re.compile(r"^\d{4}-?\d\d-?\d\d[-_]")
_APP_BRANCH = re.compile(r"((?:claude|codex|cursor|copilot|dependabot)/.+)[-_](?=\w*[\dA-Z])\w{4,}")
_TICKET = re.compile(r"([a-z]{2,10}-\d+)(?:[-_]|$)", re.IGNORECASE)
_SHOWN_TICKET = re.compile(r"(?:^| \()([A-Z]{2,10}-\d+)\)?$")
# A call, or a name in camel case. One with only two capitals, such as GitHub, is as often a product's.
_CODE_NAME = re.compile(r"\w\(\)|\b[a-z]{2,}\.?[A-Z][a-z]|\b[a-z]\.[A-Z][a-z]|\b(?:[A-Z][a-z]+){2}[A-Z]")
_PLAN_LABEL = re.compile(r"(?: [-—–]|:)? (?:implementation )?plan$", re.IGNORECASE)


def capitalized(text: str) -> str:
    """A name such as `useCart` or src/cart.py stays as it is."""
    first_word = text.partition(" ")[0].rstrip(",:").replace("'", "")
    return text[0].upper() + text[1:] if first_word.isalpha() and first_word.islower() else text


def is_task(line: str) -> bool:
    return line.partition(" ")[0].lower().rstrip(":") in WORK_VERBS


def names_code(line: str) -> bool:
    return _CODE_NAME.search(line) is not None


def without_plan_label(heading: str) -> str:
    """Once it is carried out, "Coupon Codes Plan" is "Coupon Codes". "Add a yearly plan" stays as it is."""
    rest = _PLAN_LABEL.sub("", heading)
    return rest if " " in rest and not is_task(heading) else heading


def stands_alone(line: str) -> bool:
    """Whether it is short and impersonal, and a reader needs nothing else to follow it."""
    return is_clear(line) and not _PERSONAL.search(line)


def is_clear(line: str) -> bool:
    """Whether it is short, and points at nothing outside itself."""
    return len(line) <= _MAX_LINE_CHARS and bool(matter_terms(line)) and not _NEEDS_CONTEXT.search(line)


def task_line(exchange: Exchange) -> str:
    """The change that the prompt asks for, as a title. Empty unless one of its sentences can serve as that."""
    said = typed_statements(exchange)[:_MAX_READ_SENTENCES]
    for sentence in said:
        text = _FOR_ME.sub("", sentence.text_after(_POLITE_OPENING))
        is_order = is_task(text) or ((opening := _POLITE_OPENING.match(sentence.wording)) and opening["ask"])
        if _INQUIRY.match(text) or sentence.marker or not (is_order or _is_whole_remark(sentence)):
            continue
        for line in (text, _CLAUSE_END.split(text)[0]) if is_order else (text,):
            # A later sentence leans on the earlier ones, so it must say more.
            needed = (1 if is_order else 2) if sentence is said[0] else 3
            is_enough = len(matter_terms(line) - VAGUE_TERMS) >= needed and len(key_terms(line)) > 1
            if is_enough and stands_alone(line) and line.count("`") % 2 == 0:
                return capitalized(line.rstrip("?.! "))
    return ""


def _is_whole_remark(sentence: Statement) -> bool:
    """A prompt of one line, in any language, is as good as a title."""
    return sentence.text == sentence.message.text.strip() and not sentence.is_question


def question_line(exchange: Exchange) -> str:
    """What the prompt wants to know, if a reader could follow it."""
    lines = (each.text_after(_POLITE_OPENING) for each in typed_statements(exchange)[:_MAX_READ_SENTENCES])
    return capitalized(next((line for line in lines if is_clear(line)), ""))


def chore_of(exchange: Exchange) -> str:
    """The kind of routine that it is, such as "merges". A prompt that has a subject of its own is no chore."""
    commands = [step.tool.command for step in exchange.steps if step.tool]
    if exchange.prompt is None or not commands:
        return ""
    opening = _CLAUSE_END.split(exchange.prompt.text[:200].lower().partition("\n")[0].lstrip("/"))[0]
    for name, cue in _CHORES.items():
        if cue.search(opening) and (name != "merges" or any(map(_MERGING.search, commands))):
            return "" if matter_terms(re.sub(r"\S*[/:]\S*", "", cue.sub("", opening))) else name
    return ""


def change_line(subject: str) -> str:
    """A commit's subject or a pull request's title, without a prefix such as `feat(cart):`."""
    kind = _COMMIT_TYPE.match(subject)
    text = subject[kind.end() if kind else 0 :] or subject
    names_only_the_fault = kind and kind[1].lower() == "fix" and not is_task(text)
    return f"Fix: {text}" if names_only_the_fault else capitalized(text)


def is_housekeeping(subject: str) -> bool:
    """Whether a commit only keeps other work in order."""
    return not subject or _HOUSEKEEPING.match(subject) is not None


def branch_line(branch: str, texts: Iterable[str]) -> str:
    """`ana/shop-12-coupon-codes` becomes "Coupon codes (SHOP-12)", if one of the texts shows SHOP-12 to be a ticket.

    A branch that all work shares has no such name, and neither has one such as `ana/fix`.
    """
    if SHARED_BRANCH.fullmatch(branch) or SHARED_BRANCH.fullmatch(branch.rpartition("/")[2]):
        return ""
    name = _BRANCH_DATE.sub("", (by_app[1] if (by_app := _APP_BRANCH.fullmatch(branch)) else branch).rpartition("/")[2])
    ticket = ""
    if (found := _TICKET.match(name)) and any(found[1].upper() in text for text in (branch, *texts)):
        ticket, name = found[1].upper(), name[found.end() :]
    words = capitalized(re.sub(r"_+|-(?!\d+-)", " ", name).strip())
    plain = re.sub(r"[\d-]", "", words)
    if len(plain.split()) < 2 and not matter_terms(plain):
        return ticket
    return f"{words} ({ticket})" if ticket else words


def ticket_of(branch: str) -> str:
    """The ticket in a branch's line, or an empty string."""
    return found[1] if (found := _SHOWN_TICKET.search(branch)) else ""


def reads_as_title(branch: str) -> bool:
    """Whether a branch's line says what the work is, as "Fix invoice rounding" does and "Better invoices" doesn't."""
    words = branch.split()
    has_ticket = bool(ticket_of(branch)) and len(words) > 1
    return has_ticket or is_task(branch) or sum(map(str.isalpha, words)) >= _MIN_TITLE_WORDS

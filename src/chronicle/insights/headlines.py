"""Naming work for a reader who was not there: by a plan, a pull request, a commit, a branch or the request."""

import re

from chronicle.model import NumberedMessage
from chronicle.progress.work import SHARED_BRANCH
from chronicle.text.english import WORK_VERBS, matter_terms
from chronicle.text.splitter import shorten
from chronicle.text.statements import statements
from chronicle.text.titles import carried_plan, plan_heading

# A lead-in whose sentence only the list after it completes.
DANGLING = re.compile(r"\b(?:as|with|that|to|by|for|in|of|is|are|\w+ing):$")

_MAX_REQUEST_CHARS = 180
_MAX_READ_SENTENCES = 6
_ENOUGH_TERMS = 4
_POLITE_OPENING = re.compile(
    r"(?:(?:ok|okay|so|and|also|now|then|yeah|yes|great|hi|hey|hmm+|q|question|please|but|alright)[ ,:!-]+)*"
    r"(?P<ask>(?:can|could|would) (?:you|we)(?: please| also)?|let'?s|i(?:'d| would)? (?:like|want"
    r"|need)(?: you)? to)? ?"
)
_SECOND_CLAUSE = re.compile(r",? (?:can|could|would) (?:you|we) |, (?:i|it|this|but|maybe|ideally)\b", re.IGNORECASE)
_PASTED = re.compile(r"""[^\w`"'“(/@]""")  # A line from a terminal starts with a symbol.
_FOR_ME = re.compile(r" for me\b| me(?= an? )|,? please\b")
_SLASH_COMMAND = re.compile(r"^/[\w:-]+\W*")
_CHORES = {
    "review feedback": re.compile(
        r"\b(?:pr|review|bot|open|copilot|bugbot) (?:comments?|feedback)|\b(?:this|some|the) feedback\b"
        r"|\bcomments on the pr\b|\b(?:low|medium|high) severity\b"
    ),
    "code review": re.compile(
        r"^/\S*review|\breview(?:ing)? (?:\w+ ){0,3}(?:changes?|branch|pr|pull request|diff|https?)\b"
        r"|\blook at the (?:changes|last commit)"
    ),
    "merges": re.compile(r"\b(?:merge )?conflicts\b|\brebas(?:e|ing)\b|\b(?:merge|update) (?:from|with|main|origin)\b"),
    "failing checks": re.compile(
        r"\blint(?:er|ing)?\b|\bfix (?:\w+ ){0,3}(?:tests?|build)\b|\bfailing tests?\b"
        r"|\b(?:tests?|build|ci) (?:\w+ ){0,3}fail|--- fail"
    ),
}
_COMMIT_TYPE = re.compile(
    r"^(feat|fix|perf|refactor|docs|test|chore|build|ci|style)(?:\([^()]*\))?!?: *", re.IGNORECASE
)
_HOUSEKEEPING = re.compile(
    r"^(?:merge (?:remote|branch|pull|origin|main|master)|fixup!|squash!|wip\b|review feedback"
    r"|(?:address|apply)\w* .*\b(?:review|feedback|comments)\b|(?:fix|update|clarify) (?:\w+ )?comments?\b)"
    r"|\b(?:no)?lint(?:er|ing)?\b|\bformatting\b|\btypos?\b|\brebase\b",
    re.IGNORECASE,
)
# A date before the name, and the random letters that some apps add after it.
_BRANCH_NOISE = re.compile(r"^\d{4}-?\d\d-?\d\d[-_]|[-_](?=\w*\d)(?=\w*[a-zA-Z])[A-Za-z0-9]{5,}$")
_TICKET = re.compile(r"^([a-z]{2,10})-(\d+)[-_](?=.)", re.IGNORECASE)


def capitalized(text: str) -> str:
    """A name such as `useCart` or src/cart.py stays as it is."""
    first_word = text.partition(" ")[0].rstrip(",:").replace("'", "")
    return text[0].upper() + text[1:] if first_word.isalpha() and first_word.islower() else text


def chore_of(prompt: NumberedMessage) -> str:
    """The kind of routine that a prompt asks for, such as "merges", or an empty string."""
    opening = "" if carried_plan(prompt.text) else prompt.text[:200].lower()
    return next((name for name, pattern in _CHORES.items() if pattern.search(opening)), "")


def request_line(prompt: NumberedMessage) -> str:
    """The sentence that says what is wanted, as an order if it is a polite one. Empty if none says enough."""
    if plan := carried_plan(prompt.text):
        return shorten(plan_heading(plan), _MAX_REQUEST_CHARS)
    best, most = "", 1
    typed = (each for each in statements(prompt)[:_MAX_READ_SENTENCES] if not _PASTED.match(each.text))
    for sentence in typed:
        asks = (opening := _POLITE_OPENING.match(sentence.wording)) and opening["ask"]
        text = _SLASH_COMMAND.sub("", sentence.text_after(_POLITE_OPENING))
        if (tail := _SECOND_CLAUSE.search(text)) and _substance(text[: tail.start()]) >= _ENOUGH_TERMS:
            text = text[: tail.start()]
        # Later sentences lean on earlier ones, or are pasted, so one must say more to win.
        weight = min(_substance(text), _ENOUGH_TERMS) - (1 if best and not asks else 0)
        if (
            weight > most
            and (not text.endswith(":") or (asks and not DANGLING.search(text)))
            and not (best and sentence.marker)
        ):
            best, most = _FOR_ME.sub("", text).rstrip("?:. ") if asks else text, weight
    return capitalized(shorten(best, _MAX_REQUEST_CHARS))


def is_task(line: str) -> bool:
    return line.partition(" ")[0].lower().rstrip(":") in WORK_VERBS


def _substance(text: str) -> int:
    return len(matter_terms(" ".join(word for word in text.split() if "/" not in word)))


def change_line(subject: str) -> str:
    """A commit's subject or a pull request's title, without a prefix such as `feat(cart):`."""
    kind = _COMMIT_TYPE.match(subject)
    text = subject[kind.end() if kind else 0 :] or subject
    names_only_the_fault = kind and kind[1].lower() == "fix" and not is_task(text)
    return f"Fix: {text}" if names_only_the_fault else capitalized(text)


def is_housekeeping(subject: str) -> bool:
    """Whether a commit only keeps other work in order."""
    return not subject or _HOUSEKEEPING.search(_COMMIT_TYPE.sub("", subject)) is not None


def branch_line(branch: str) -> str:
    """`ana/shop-12-coupon-codes` becomes "Coupon codes (SHOP-12)". A branch that all work shares has no such name."""
    if SHARED_BRANCH.fullmatch(branch) or SHARED_BRANCH.fullmatch(name := branch.rpartition("/")[2]):
        return ""
    name = _BRANCH_NOISE.sub("", name)
    ticket = _TICKET.match(name)
    words = re.sub("[-_]+", " ", name[ticket.end() if ticket else 0 :]).strip()
    if not ticket and re.fullmatch(r"[a-zA-Z]* ?\d*", words) and not words.isalpha():
        return ""
    return capitalized(words) + (f" ({ticket[1].upper()}-{ticket[2]})" if ticket else "")

"""Choosing the agent's words that best explain an error or its remedy."""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from chronicle.activity.edits import FileEdit
from chronicle.activity.signatures import GENERIC_WORDS, error_message
from chronicle.model import NumberedMessage
from chronicle.recall.bearing import Bearing
from chronicle.recall.context import EXPLANATION
from chronicle.recall.remedies import FixStep
from chronicle.text.splitter import split_into_sentences
from chronicle.text.words import stem, subject_terms

# What a sentence scores.
_NAMES_ERROR = 1.5
_HAS_ERROR_WORDS = 1
_HAS_ONE_ERROR_WORD = 0.5
_PER_EDIT_WORD = 0.75  # For up to two.
_EXPLAINS = 1
_ANNOUNCES = -1
_IS_FRAGMENT = -2
# What the place of its reply adds.
_BESIDE_THE_CHANGE = 1.5
_WITHOUT_A_CHANGE = -1.5
_PER_TURN_EARLIER = -0.5  # For up to four. An early guess may have been given up.
_IN_A_REPORT = -0.5
_MIN_SCORE = 2

_MAX_BRIEF_SENTENCES = 3
_MAX_EXCERPT_CHARS = 350
_MIN_ITEM_TERMS = 6  # A shorter heading or item of a list means nothing by itself.
_MIN_CLOSING_TERMS = 4  # More than "all tests pass".
_LIST_ITEM = re.compile(r"[-*|#]|\d+\.")
_LOOKING = re.compile(
    r"(?i)\b(?:let me|let's|i'll) (?:\w+ )?(?:check|look|see|read|(?:re-?)?run|verify|find|try|examine|debug)\b"
)
_REMEDY = re.compile(r"(?i)\b(?:fix|caus|because|resolv|was\b|were\b)")
_REMOVAL = re.compile(r"(?i)\b(?:remov|delet|skip|renam|replac)")
_ANNOUNCEMENT = re.compile(r"(?i)(?:\w+[,.!] )?(?:(?:now|first) )?(?:let me|let's|i'll|i will|now)\b")
_CAUSE = re.compile(
    r"(?i)\b(?:issue|problem|bug|error|failure|cause) is\b|\bneeds? to\b|\bsince\b|\bso (?:the|it|we|I)\b"
)
_COMMON_TERMS = frozenset(map(stem, GENERIC_WORDS | {"test", "file", "value", "type", "use", "func", "function"}))


class Remark(Struct, frozen=True):
    message: NumberedMessage
    text: str  # The part of it that is about the error.


def best_remark(
    bearing: Bearing, replies: Iterable[NumberedMessage], changes: Sequence[FixStep], span: range
) -> Remark | None:
    """`span` has the positions from the failure to the deciding run."""
    judge = _Judge(bearing, changes, span)
    ranked = [found for reply in replies if (found := judge.rank(reply))]
    return max(reversed(ranked), key=lambda each: each[0])[1] if ranked else None


def remark_on_removal(replies: Iterable[NumberedMessage], removal: FixStep) -> Remark | None:
    """Why the agent removed or skipped a test, if it said so as it did."""
    for reply in (each for each in replies if each.turn == removal.message.turn):
        sentences = _sentences(reply)
        if (at := next((at for at, each in enumerate(sentences) if _REMOVAL.search(each)), None)) is not None:
            return Remark(reply, _excerpt(sentences, at))
    return None


def closing_remark(later: Sequence[NumberedMessage], failure: NumberedMessage, passed_at: int) -> Remark | None:
    """A short last reply of the agent's, straight after a quick fix, can only be about that fix."""
    reply, following, *_ = [*(each for each in later if each.position > passed_at), None, None]
    if not reply or reply.role != "assistant" or not reply.is_dialogue or (following and following.role != "user"):
        return None
    is_brief = len(_sentences(reply)) <= _MAX_BRIEF_SENTENCES and len(reply.text) <= _MAX_EXCERPT_CHARS
    says_something = len(subject_terms(reply.text)) >= _MIN_CLOSING_TERMS
    return Remark(reply, reply.text) if is_brief and says_something and reply.turn <= failure.turn + 2 else None


def without_announcements(remark: Remark) -> str:
    """Its sentences that say more than what the agent is about to do. A numbered plan is about other errors too."""
    if re.search(r" 1\. .* 2\. ", remark.text):
        return ""
    return " ".join(each for each in split_into_sentences(remark.text) if not _ANNOUNCEMENT.match(each))


class _Judge:
    def __init__(self, bearing: Bearing, changes: Sequence[FixStep], span: range) -> None:
        self._bearing, self._span = bearing, span
        edits = [each for each in changes if isinstance(each, FileEdit)]
        self._edit_terms = _terms(" ".join(line for edit in edits for line in (*edit.added[:10], *edit.removed[:10])))
        self._error_terms = _terms(error_message(bearing.site.line))
        self._turns = {each.message.turn for each in changes}

    def rank(self, reply: NumberedMessage) -> tuple[tuple[bool, float], Remark] | None:
        """None if the reply is not about the error."""
        sentences = _sentences(reply)
        statements = [each for each in sentences if not _LOOKING.search(each)]
        is_report, is_brief = reply.position > self._span.stop, len(sentences) <= _MAX_BRIEF_SENTENCES
        is_on_topic = self._bearing.is_only_error and (is_brief or not is_report)
        # A closing report covers all the work, so it counts only where it speaks of a fix.
        scores = [
            self._of_sentence(each, is_on_topic) if is_brief or not is_report or _REMEDY.search(each) else 0
            for each in statements
        ]
        if (top := max(scores, default=0)) <= 0:
            return None
        # The words just before a change say why it is made, and a short reply after it says what it was.
        said = set(subject_terms(reply.text[:1000]))
        sums_up = is_brief and len(said & (self._edit_terms | self._error_terms)) * 3 >= len(said)
        is_reaction = reply.position <= self._span.start + 2 and top in scores[:_MAX_BRIEF_SENTENCES]
        if reply.turn in self._turns or (is_on_topic and (sums_up or (is_reaction and not self._turns))):
            place = _BESIDE_THE_CHANGE
        elif not self._turns:
            place = _WITHOUT_A_CHANGE
        elif reply.turn > max(self._turns) and not is_report:
            return None  # The agent has moved on.
        else:
            place = _PER_TURN_EARLIER * min(max(0, min(self._turns) - reply.turn - 1), 4)
        if (score := top + place + _IN_A_REPORT * is_report) < _MIN_SCORE:
            return None
        # An explanation that ends in "let me check" is a guess, and gives way to any that doesn't.
        is_settled = is_report or reply.turn in self._turns or not _LOOKING.search(sentences[-1])
        return (is_settled, score), Remark(reply, _excerpt(statements, scores.index(top)))

    def _of_sentence(self, sentence: str, is_on_topic: bool) -> float:
        """Unless the talk is known to be on this error, the sentence must name it."""
        said = set(subject_terms(sentence))
        shared = len(said & self._error_terms)
        about = _NAMES_ERROR * self._bearing.is_named_in(sentence)
        about += _HAS_ERROR_WORDS * (shared >= min(2, len(self._error_terms)) > 0)
        if not (about or is_on_topic):
            return 0
        return (
            about
            + _HAS_ONE_ERROR_WORD * (shared == 1)
            + _PER_EDIT_WORD * min(len(said & self._edit_terms), 2)
            + _EXPLAINS * bool(EXPLANATION.search(sentence) or _CAUSE.search(sentence))
            + _ANNOUNCES * bool(_ANNOUNCEMENT.match(sentence))
            + _IS_FRAGMENT * (_LIST_ITEM.match(sentence) is not None and len(said) < _MIN_ITEM_TERMS)
        )


def _terms(text: str) -> set[str]:
    return set(subject_terms(text)) - _COMMON_TERMS


def _sentences(reply: NumberedMessage) -> list[str]:
    return split_into_sentences(re.sub(r"(?s)```.*?```", "", reply.text[:8000]))


def _excerpt(sentences: list[str], best: int) -> str:
    if len(whole := " ".join(sentences)) <= _MAX_EXCERPT_CHARS:
        return whole
    # An item of a list stands alone. Prose goes on with its explanation.
    kept = [sentences[best]]
    for sentence in sentences[best + 1 : best + 4]:
        is_next_item = _LIST_ITEM.match(sentence) and not kept[-1].endswith(":")
        if is_next_item or _ANNOUNCEMENT.match(sentence) or len(" ".join([*kept, sentence])) > _MAX_EXCERPT_CHARS:
            break
        kept.append(sentence)
    return " ".join(kept)

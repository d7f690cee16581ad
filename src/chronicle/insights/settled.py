"""The decisions for a report: those that an outsider can follow, and that nobody came back to."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice

from msgspec import Struct

from chronicle.insights.choices import short_name
from chronicle.insights.decisions import Decision
from chronicle.insights.headlines import capitalized, is_clear, names_code
from chronicle.insights.outcomes import restates
from chronicle.insights.pieces import PieceOfWork
from chronicle.text.english import VAGUE_TERMS, matter_terms, term_overlap

_MAX_PER_PIECE = 2
_MAX_PER_PROJECT = 5
_MAX_READ_CHARS = 600
_MIN_RETURN_OVERLAP = 0.5


class Settled(Struct, frozen=True):
    piece: PieceOfWork
    decision: Decision
    text: str


def settled_decisions(pieces: Sequence[PieceOfWork]) -> list[Settled]:
    """Those of the first pieces, and of each its first, which set the course."""
    subject_of = cache(_subject)
    prompts = [(piece, prompt) for piece in pieces for each in piece.summaries for prompt in each.prompts]

    def is_reopened(own: PieceOfWork, decision: Decision, text: str) -> bool:
        """A change of mind can be worded in any way, so any return to the subject counts as one."""
        subject, chosen = _subject(text), _subject(text.rpartition(" → ")[2])
        for piece, prompt in prompts:
            if (prompt.time or 0, prompt.position) > (decision.message.time or 0, decision.message.position):
                said = subject_of(prompt.text)
                if term_overlap(subject, said) >= _MIN_RETURN_OVERLAP or (piece is own and chosen & said):
                    return True
        return False

    def settled_in(piece: PieceOfWork) -> Iterator[Settled]:
        # A later conversation on the same work can overturn a choice without naming it.
        for decision in piece.summaries[-1].decisions:
            if (text := _line(decision, piece)) and not is_reopened(piece, decision, text):
                yield Settled(piece, decision, text)

    return list(islice((each for one in pieces for each in islice(settled_in(one), _MAX_PER_PIECE)), _MAX_PER_PROJECT))


def _subject(text: str) -> frozenset[str]:
    return matter_terms(text[:_MAX_READ_CHARS]) - VAGUE_TERMS


def _line(decision: Decision, piece: PieceOfWork) -> str:
    """Empty unless it stands alone. An approved plan is told as work, and a correction means little to an outsider."""
    if decision.evidence == "statement":
        is_news = not (piece.steps and restates(decision.text, piece.name) and piece.size != "question")
        is_plain = is_clear(decision.text) and not names_code(decision.text)
        return f"“{capitalized(decision.text)}”" if is_news and is_plain else ""
    question, arrow, answer = decision.text.partition(" → ")
    if decision.evidence != "answer" or not arrow or piece.size == "other":
        return ""
    line = f"{question} → {short_name(answer)}"
    # A question that is not about the work's own subject is about a detail of it.
    is_central = _subject(question) & _subject(piece.name)
    return line if is_central and is_clear(line) and "`" not in line and not names_code(line) else ""

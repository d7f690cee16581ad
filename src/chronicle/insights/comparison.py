"""What two conversations share, and what is distinctive to each."""

import math

from msgspec import Struct

from chronicle.archive.filters import about
from chronicle.archive.reading import EVERYTHING, Archive, Chat
from chronicle.errors import UsageError
from chronicle.insights.account import Account, accounts
from chronicle.insights.phrases import Phrase, Phrases
from chronicle.insights.scope import rows

_MOST_SUBJECTS = 8
_CANDIDATES = 20
_IN_PASSING = 0.5  # For each word, the weight of what was said only once.


class Side(Struct, frozen=True):
    account: Account
    subjects: list[str]  # Those that the other never names.
    files: list[str]  # Those that only this one changed.


class Comparison(Struct, frozen=True):
    sides: tuple[Side, Side]
    shared_subjects: list[str]
    shared_files: list[str]


def compare(archive: Archive, one: Chat, other: Chat) -> Comparison:
    if one.id == other.id:
        raise UsageError(f"Both names mean the conversation {one.id}. Name two different ones.")
    first, second = accounts(archive, [one, other])
    phrases = Phrases()
    ours, theirs = (phrases.weigh(chat.title, archive.dialogue(chat)) for chat in (one, other))
    same_project = one.folder.project == other.folder.project
    shared_files = [path for path in first.files if same_project and path in second.files]

    def side(account: Account, own: dict[Phrase, float], opposite: dict[Phrase, float]) -> Side:
        alone = {phrase: weight for phrase, weight in own.items() if phrase not in opposite}
        files = [path for path in account.files if path not in shared_files]
        return Side(account, _most_telling(archive, phrases, alone), files)

    shared = {phrase: math.sqrt(weight * theirs[phrase]) for phrase, weight in ours.items() if phrase in theirs}
    sides = side(first, ours, theirs), side(second, theirs, ours)
    return Comparison(sides, _most_telling(archive, phrases, shared), shared_files)


def _most_telling(archive: Archive, phrases: Phrases, weights: dict[Phrase, float]) -> list[str]:
    """The weightiest that are rare in the rest of the history, no word twice."""
    total = archive.count()
    names = [phrase for phrase in weights if phrases.is_name(phrase) and weights[phrase] > _IN_PASSING * len(phrase)]
    names.sort(key=lambda phrase: (-weights[phrase], -len(phrase)))

    def worth(phrase: Phrase) -> float:
        spread = len(rows(archive, EVERYTHING, about(phrases.spelling(phrase))))
        return weights[phrase] * len(phrase) * math.log(2 + total / max(spread, 1))

    chosen: list[Phrase] = []
    for phrase in sorted(names[:_CANDIDATES], key=worth, reverse=True):
        if all(set(phrase).isdisjoint(each) for each in chosen):
            chosen.append(phrase)
    return [phrases.spelling(phrase) for phrase in chosen[:_MOST_SUBJECTS]]

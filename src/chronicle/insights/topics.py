"""Topics, drawn from what the person's own conversations keep coming back to."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from chronicle.archive.filters import Filters, about, among
from chronicle.archive.reading import Archive, Chat
from chronicle.insights.phrases import Phrase, Phrases
from chronicle.insights.scope import across_projects, rows

MOST_TOPICS = 30
_SAMPLE = 200  # Conversations that propose topics. All of them are then searched for each.
_OPENING_TURNS = 10
_SUBSTANTIAL = 1.0  # The weight of a phrase that the user said, or that the agent kept saying.
_MANY_CHATS = 12  # With fewer, a subject of one conversation is a topic too.
_PAIR_BONUS = 1.6
_SHORTLIST = 20  # Candidates for each topic.
_ALIKE = 0.75


class Topic(Struct, frozen=True):
    name: str
    rows: list[int]  # Of the conversations that the `topic` filter selects for that name, newest first.


class TopicIndex(Struct, frozen=True):
    topics: list[Topic]
    untagged: list[int]
    total: int


def topic_index(archive: Archive, filters: Filters, most: int = MOST_TOPICS) -> TopicIndex:
    filters = across_projects(filters)
    everything = rows(archive, filters)
    sample = chats_at(archive, everything[:: math.ceil(len(everything) / _SAMPLE) or 1])
    names = topic_names(archive, sample, min(most, 4 + len(sample) * 2 // 3))
    topics = [Topic(name, rows(archive, filters, about(name))) for name in names]
    tagged = {row for topic in topics for row in topic.rows}
    topics.sort(key=lambda topic: -len(topic.rows))
    return TopicIndex(
        [topic for topic in topics if topic.rows], [row for row in everything if row not in tagged], len(everything)
    )


def chats_at(archive: Archive, wanted: Sequence[int]) -> list[Chat]:
    return archive.chats(also=among("c.row", wanted))


def topic_names(archive: Archive, chats: Sequence[Chat], most: int) -> list[str]:
    """The phrases that best stand for these conversations. Each favours those that no earlier one covers."""
    phrases = Phrases()
    weighed = [phrases.weigh(chat.title, archive.dialogue(chat, 1, _OPENING_TURNS)) for chat in chats]
    candidates = dict(_candidates(weighed, phrases))
    shortlist = heapq.nlargest(_SHORTLIST * most, candidates, key=lambda phrase: sum(candidates[phrase].values()))
    candidates = {phrase: candidates[phrase] for phrase in shortlist}
    covered: Counter[int] = Counter()
    names: list[str] = []
    while candidates and len(names) < most:
        best = max(candidates, key=lambda each: sum(w / (2 + covered[at]) for at, w in candidates[each].items()))
        members = candidates.pop(best)
        if len(members) == 1 and min(covered[place] for place in members) > 1:
            continue
        names.append(phrases.spelling(best))
        covered.update(members.keys())
        candidates = {
            phrase: others
            for phrase, others in candidates.items()
            if set(phrase).isdisjoint(best) or len(others.keys() & members.keys()) < _ALIKE * len(others)
        }
    return names


def _candidates(weighed: list[dict[Phrase, float]], phrases: Phrases) -> Iterator[tuple[Phrase, dict[int, float]]]:
    """Each phrase with its worth in each conversation that names it."""
    found: dict[Phrase, dict[int, float]] = defaultdict(dict)
    for place, weights in enumerate(weighed):
        for phrase, weight in weights.items():
            found[phrase][place] = weight
    least = 2 if len(weighed) >= _MANY_CHATS else 1
    for phrase, weights_by_chat in found.items():
        strong = {place: weight for place, weight in weights_by_chat.items() if weight >= _SUBSTANTIAL}
        if strong and len(weights_by_chat) >= least and phrases.is_name(phrase):
            # What every conversation mentions in passing tells none apart.
            worth = math.log(1 + len(weighed) / len(weights_by_chat)) * len(strong) / len(weights_by_chat)
            worth *= (_PAIR_BONUS if len(phrase) > 1 else 1) * (1 if len(strong) > 1 else 0.6)
            yield phrase, {place: weight * worth for place, weight in weights_by_chat.items()}

"""Topics: the phrases that the user's conversations keep returning to."""

import heapq
import math
import time
from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import Struct

from chronicle.archive.filters import Filters
from chronicle.archive.reading import Archive
from chronicle.archive.select import across_projects, conversation_ids
from chronicle.insights.phrases import PhraseCounter, Stems
from chronicle.model import ConversationInfo

MAX_TOPICS = 30

_SAMPLE_SIZE = 200  # Topics are chosen from this many conversations, and then searched for in all of them.
_OPENING_TURNS = 10
_STRONG_WEIGHT = 1.0  # A phrase reaches this if the user said it once, or the agent several times.
_SMALL_SAMPLE = 12  # In a smaller sample, a phrase from a single conversation can be a topic.
_TWO_WORD_BONUS = 1.6
_SINGLE_CONVERSATION_PENALTY = 0.6
_CANDIDATES_PER_TOPIC = 20
# A phrase duplicates a topic if it shares a word with it, and at least this share of its conversations.
_DUPLICATE_SHARE = 0.75

_Scores = dict[int, float]
"""A phrase's score in each conversation that has it, keyed by the conversation's index in the sample."""


class Topic(Struct, frozen=True):
    name: str
    ids: list[str]  # The conversations that the `topic` filter selects for this name, newest first.


class TopicIndex(Struct, frozen=True):
    topics: list[Topic]  # Those with the most conversations come first.
    untagged: list[str]  # The ids of the conversations that have none of the topics.
    total: int
    built_at: float


def build_topic_index(archive: Archive, filters: Filters, limit: int) -> TopicIndex:
    filters = across_projects(filters)
    all_ids = conversation_ids(archive, filters)
    stride = math.ceil(len(all_ids) / _SAMPLE_SIZE) or 1
    sample = archive.conversations(Filters(ids=tuple(all_ids[::stride])))
    names = topic_names(archive, sample, min(limit, 4 + len(sample) * 2 // 3))
    topics = [Topic(name, ids) for name in names if (ids := conversation_ids(archive, filters, name))]
    topics.sort(key=lambda topic: -len(topic.ids))
    tagged = {each for topic in topics for each in topic.ids}
    return TopicIndex(topics, [each for each in all_ids if each not in tagged], len(all_ids), time.time())


def topic_names(archive: Archive, conversations: Sequence[ConversationInfo], limit: int) -> list[str]:
    """Pick the phrases that best describe the conversations. Each pick favors those that earlier picks left out."""
    counter = PhraseCounter()
    weights = [counter.weigh(each.title, archive.dialogue(each, 1, _OPENING_TURNS)) for each in conversations]
    scored = _score_phrases(weights, counter)
    candidates = dict(heapq.nlargest(_CANDIDATES_PER_TOPIC * limit, scored.items(), lambda item: sum(item[1].values())))
    topic_counts: Counter[int] = Counter()  # How many of the picked topics each conversation has.

    def gain(phrase: Stems) -> float:
        return sum(score / (2 + topic_counts[index]) for index, score in candidates[phrase].items())

    names: list[str] = []
    while candidates and len(names) < limit:
        best = max(candidates, key=gain)
        members = candidates.pop(best).keys()
        if len(members) == 1 and all(topic_counts[index] > 1 for index in members):
            continue
        names.append(counter.spelling(best))
        topic_counts.update(members)
        candidates = {
            phrase: scores
            for phrase, scores in candidates.items()
            if set(phrase).isdisjoint(best) or len(scores.keys() & members) < _DUPLICATE_SHARE * len(scores)
        }
    return names


def _score_phrases(weights: list[dict[Stems, float]], counter: PhraseCounter) -> dict[Stems, _Scores]:
    """Score the phrases that could be topics, given the weights of each conversation's phrases."""
    by_phrase: dict[Stems, _Scores] = defaultdict(dict)
    for index, conversation_weights in enumerate(weights):
        for phrase, weight in conversation_weights.items():
            by_phrase[phrase][index] = weight
    min_conversations = 2 if len(weights) >= _SMALL_SAMPLE else 1
    scored = {}
    for phrase, mentions in by_phrase.items():
        strong = sum(weight >= _STRONG_WEIGHT for weight in mentions.values())
        if strong and len(mentions) >= min_conversations and counter.is_noun_phrase(phrase):
            # A phrase that every conversation mentions in passing distinguishes none of them.
            factor = math.log(1 + len(weights) / len(mentions)) * strong / len(mentions)
            factor *= (_TWO_WORD_BONUS if len(phrase) > 1 else 1) * (1 if strong > 1 else _SINGLE_CONVERSATION_PENALTY)
            scored[phrase] = {index: weight * factor for index, weight in mentions.items()}
    return scored

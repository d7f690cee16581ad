"""Topics, drawn from what the person's own conversations keep coming back to."""

import heapq
import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from msgspec import Struct

from chronicle.archive.filters import Filters
from chronicle.archive.reading import Archive
from chronicle.archive.select import across_projects
from chronicle.archive.topics import conversation_ids
from chronicle.insights.prose import statements
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.text.english import GENERAL_WORDS, WORK_VERBS
from chronicle.text.words import stem

Phrase = tuple[str, ...]
"""The stems of its words."""

_TITLE_WEIGHT = 3.0
_WEIGHTS = {"user": 1.0, "assistant": 0.4}
_MOST_FROM_DIALOGUE = 3.0
_NOUN_SHARE = 0.3  # Of a word's uses, those that must show it to be a noun.
_MOST_CHARS = 1500  # Of each message.
_SKIPPED = re.compile(r"\[(?:masked|redacted)[^\]]*\]|(?<!\S)\S*[/\\=@]\S*|\b\w+['’](?!s\b)\w+", re.IGNORECASE)
_TOKEN = re.compile(r"[\u30a1-\u30fc]{3,}|[\u4e00-\u9fff]{2,4}|[^\W\u3000-\u9fff]+(?:\.\w+)*(?:\+\+|#)?|[^\s-]")
_PLURAL = re.compile(r"[a-z]+[^sui]s")
_NO_NOUN = re.compile(r"[A-Z]?[a-z]*(?:[^e]ed|[^bp]ly)|[A-Z]?[a-z]|[a-z]{2}")
_DETERMINERS = frozenset(["the", "a", "an", "our", "my", "your", "their", "its", "every", "each", "it", "them"])
_BEFORE_A_NOUN = _DETERMINERS - {"it", "them"} | {"of", "for", "with", "in", "on", "about", "from", "this", "new"}
_ONLY_VERBS = WORK_VERBS - {"audit", "benchmark", "build", "deploy", "email", "profile", "release", "sync"}
_GENERAL = frozenset(map(stem, GENERAL_WORDS))


class Phrases:
    """Learns from the text itself which words are nouns, and how each phrase is usually spelt."""

    def __init__(self) -> None:
        self._spellings: dict[Phrase, Counter[str]] = defaultdict(Counter)
        self._uses: Counter[str] = Counter()
        self._as_noun: Counter[str] = Counter()

    def weigh(self, title: str, dialogue: Iterable[NumberedMessage]) -> dict[Phrase, float]:
        weights: dict[Phrase, float] = defaultdict(float)
        for message in dialogue:
            prose = "\n".join(each.text + " ." for each in statements(message))[:_MOST_CHARS]
            for phrase in self._found_in(prose):
                weights[phrase] = min(weights[phrase] + _WEIGHTS[message.role], _MOST_FROM_DIALOGUE)
        for phrase in set(self._found_in(title, is_title=True)):
            weights[phrase] += _TITLE_WEIGHT
        return dict(weights)

    def is_name(self, phrase: Phrase) -> bool:
        """Whether it ends in a noun, and is not just a verb that can also be one."""
        is_noun = self._as_noun[phrase[-1]] >= _NOUN_SHARE * self._uses[phrase[-1]]
        return is_noun and (len(phrase) > 1 or self.spelling(phrase) not in _ONLY_VERBS)

    def spelling(self, phrase: Phrase) -> str:
        return self._spellings[phrase].most_common(1)[0][0]

    def _found_in(self, text: str, is_title: bool = False) -> Iterator[Phrase]:
        run: list[str] = []
        before = "."
        for token in [*_TOKEN.findall(_SKIPPED.sub(" . ", text)), "."]:
            if _can_name(token):
                # A capital that only opens a sentence or adorns a title is not part of the spelling.
                opens = is_title or (not run and before in ".?!:")
                run.append(token.lower() if opens and token.istitle() and token.isalpha() else token)
                continue
            if run:
                yield from self._phrases_of(_nouns(run, token.lower()), is_title or before.lower() in _BEFORE_A_NOUN)
            run, before = [], token

    def _phrases_of(self, run: list[str], is_nominal: bool) -> Iterator[Phrase]:
        stems = [stem(word.lower()) for word in run]
        for place, word in enumerate(run):
            self._uses[stems[place]] += 1
            self._as_noun[stems[place]] += is_nominal or not word.islower()
            pairs = place and word.isascii() and run[place - 1].lower() not in WORK_VERBS
            for start in range(place - bool(pairs), place + 1):
                phrase = tuple(stems[start : place + 1])
                self._spellings[phrase][" ".join(run[start : place + 1])] += 1
                yield phrase


def _nouns(run: list[str], following: str) -> list[str]:
    """A run of words without its verb, which follows a plural ("retries flood") or takes an object ("ignores my")."""
    for place, word in enumerate(run[:-1]):
        if _PLURAL.fullmatch(word):
            return run[: place + 1]
    takes_object = following in _DETERMINERS or (following == "to" and len(run) > 1 and run[-1].endswith("s"))
    return run[:-1] if takes_object and run[-1].islower() else run


@lru_cache(maxsize=20_000)
def _can_name(token: str) -> bool:
    if not token[0].isalpha() or not 1 < len(token) < 40 or sum(map(str.isdigit, token)) > 3:
        return False
    return not _NO_NOUN.fullmatch(token) and stem(token.lower()) not in _GENERAL


MAX_TOPICS = 30
_SAMPLE = 200  # Conversations that propose topics. All of them are then searched for each.
_OPENING_TURNS = 10
_SUBSTANTIAL = 1.0  # The weight of a phrase that the user said, or that the agent kept saying.
_MANY_CHATS = 12  # With fewer, a subject of one conversation is a topic too.
_PAIR_BONUS = 1.6
_SHORTLIST = 20  # Candidates for each topic.
_ALIKE = 0.75


class Topic(Struct, frozen=True):
    name: str
    ids: list[str]  # Of the conversations that the `topic` filter selects for that name, newest first.


class TopicIndex(Struct, frozen=True):
    topics: list[Topic]
    untagged: list[str]
    total: int
    built_at: float


def build_topic_index(archive: Archive, filters: Filters, most: int = MAX_TOPICS) -> TopicIndex:
    filters = across_projects(filters)
    everything = conversation_ids(archive, filters)
    sample = archive.conversations(Filters(ids=tuple(everything[:: math.ceil(len(everything) / _SAMPLE) or 1])))
    names = topic_names(archive, sample, min(most, 4 + len(sample) * 2 // 3))
    topics = [Topic(name, conversation_ids(archive, filters, name)) for name in names]
    tagged = {row for topic in topics for row in topic.ids}
    topics.sort(key=lambda topic: -len(topic.ids))
    return TopicIndex(
        [topic for topic in topics if topic.ids],
        [row for row in everything if row not in tagged],
        len(everything),
        time.time(),
    )


def topic_names(archive: Archive, conversations: Sequence[ConversationInfo], most: int) -> list[str]:
    """The phrases that best stand for these conversations. Each favours those that no earlier one covers."""
    phrases = Phrases()
    weighed = [
        phrases.weigh(conversation.title, archive.dialogue(conversation, 1, _OPENING_TURNS))
        for conversation in conversations
    ]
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

"""Topics: the subjects that tell conversations apart.

Titles and branch names propose them, because there someone named the work. The index then shows whether conversations
dwell on a phrase, as on a subject, or only drop it in passing, as with the words of the daily routine.
"""

import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from chronicle.archive.conditions import REAL_CONVERSATION
from chronicle.archive.filters import NO_FILTERS, Filters
from chronicle.archive.reading import Archive
from chronicle.archive.select import ConversationNames, across_projects, conversation_names, matching_rows
from chronicle.archive.subjects import Mentions
from chronicle.insights.phrases import Stems, named_phrases
from chronicle.model import ConversationInfo

MAX_TOPICS = 30

_MAX_NAMES = 600  # Topics are proposed by this many conversations, and then looked for in all of them.
_MAX_PHRASES = 200
_SHORT_BRANCH_WORDS = 3
# How many matching passages may be read from the index.
_PASSAGES_PER_CONVERSATION = 400
_MAX_PASSAGES = 50_000
_CHEAP_PASSAGES = 1000
_FEW_CONVERSATIONS = 12  # Among fewer, a single one can have a topic, and it is chance which words most of them use.
_MAX_MENTION_SHARE = 0.5  # Of all conversations.
_MAX_MAIN_SUBJECT_SHARE = 0.65  # The same, if most of those that mention a phrase are named after it.
_MIN_ABOUT_SHARE = 0.1  # Of those that mention a phrase.
_MIN_CONFIRMED_SHARE = 0.4  # Of the conversations named after a phrase, at least this share must be about it.
_MIN_NAMED_SHARE = 0.08  # Of the conversations that mention a phrase, at least this share must be named after it.
# A word that is often used in passing is a subject all the same, if several titles have it and few are about it.
_MIN_TITLES = 2
_MAX_ABOUT_SHARE = 0.1  # Of all conversations.
_DUPLICATE_SHARE = 0.65  # A topic adds nothing if an earlier one has this share of its conversations.
_NAME_SHARE = 0.6  # A word is a piece of a longer name if this share of the conversations named after it use that.

_TITLE = re.compile(r"[A-Z][^?]*[^.?…]")

_Named = ConversationNames | ConversationInfo


class Topic(Struct, frozen=True):
    name: str
    ids: list[str]  # The conversations that the `topic` filter selects for this name, newest first.


class TopicIndex(Struct, frozen=True):
    topics: list[Topic]  # Those with the most conversations come first.
    untagged: list[str]  # The ids of the conversations that have none of the topics.
    total: int
    built_at: float


class _Candidate(Struct):
    spellings: Counter[str]
    rows: set[int]  # The conversations that are named after it.
    names: dict[str, set[int]]  # Their distinct titles and branches. Ten conversations on one branch name it once.

    @property
    def spelling(self) -> str:
        return self.spellings.most_common(1)[0][0]

    def is_in_titles(self, mentions: Mentions) -> bool:
        """Whether several whole titles have it, and not only the opening words of prompts. "Tracking" is a verb."""
        titles = [name for name, rows in self.names.items() if rows & mentions.named and _TITLE.fullmatch(name)]
        return len(titles) >= _MIN_TITLES and not self.spelling.endswith("ing")


def build_topic_index(archive: Archive, filters: Filters, limit: int) -> TopicIndex:
    conversations = conversation_names(archive, across_projects(filters))
    topics = find_topics(archive, conversations, limit)
    tagged = {each for topic in topics for each in topic.ids}
    untagged = [each.id for each in conversations if each.id not in tagged]
    return TopicIndex(topics, untagged, len(conversations), time.time())


def main_subjects(archive: Archive, conversations: Sequence[_Named], limit: int) -> list[str]:
    """The names of the topics that several of these conversations share."""
    topics = find_topics(archive, conversations, limit) if len(conversations) > 1 else []
    return [topic.name for topic in topics if len(topic.ids) > 1]


def find_topics(archive: Archive, conversations: Sequence[_Named], limit: int) -> list[Topic]:
    """The main topics of these conversations. Those with the most conversations come first."""
    own = {each.row for each in conversations}
    sample = conversations[:: 1 + len(conversations) // _MAX_NAMES]
    candidates = _candidates(archive, sample)
    chosen: dict[Stems, set[int]] = {}
    for phrase, about in _best_first(archive, candidates, {each.row for each in sample}):
        if not any(_repeats(phrase, about & own, *earlier) for earlier in chosen.items()):
            chosen[phrase] = about & own
        if len(chosen) == limit:
            break
    topics = [
        Topic(candidates[phrase].spelling, [each.id for each in conversations if each.row in rows])
        for phrase, rows in chosen.items()
    ]
    return sorted(topics, key=lambda topic: -len(topic.ids))


def _best_first(
    archive: Archive, candidates: dict[Stems, _Candidate], sample: set[int]
) -> Iterator[tuple[Stems, set[int]]]:
    """The phrases that pass as topics, each with the conversations that are about it."""
    is_few = len(archive.conversations(limit=_FEW_CONVERSATIONS, also=REAL_CONVERSATION)) < _FEW_CONVERSATIONS
    phrases = [phrase for phrase in _whole_names(candidates) if is_few or len(candidates[phrase].rows) > 1]
    budget = min(_PASSAGES_PER_CONVERSATION * len(sample), _MAX_PASSAGES)
    scores = {
        phrase: _score(phrase, candidates[phrase], archive.subjects.mentions(candidates[phrase].spelling), sample)
        for phrase in _affordable(archive, {phrase: candidates[phrase] for phrase in phrases}, budget)
    }
    passing = [phrase for phrase, score in scores.items() if score > (0 if is_few else 1)]
    visible = set(matching_rows(archive, NO_FILTERS) if passing else ())
    for phrase in sorted(
        passing, key=lambda phrase: (-scores[phrase], -len(phrase), candidates[phrase].spelling.islower())
    ):
        name = candidates[phrase].spelling
        mentions, about = archive.subjects.mentions(name), archive.subjects.about(name)
        if is_few or _tells_apart(candidates[phrase], mentions, about & visible, visible):
            yield phrase, about


def _tells_apart(candidate: _Candidate, mentions: Mentions, about: set[int], visible: set[int]) -> bool:
    anywhere = len(mentions.anywhere & visible)
    if 2 * len(mentions.named & visible) > anywhere:
        return len(about) <= _MAX_MAIN_SUBJECT_SHARE * len(visible)
    if len(about) <= _MAX_ABOUT_SHARE * len(visible) and candidate.is_in_titles(mentions):
        return True
    return anywhere <= min(_MAX_MENTION_SHARE * len(visible), len(about) / _MIN_ABOUT_SHARE)


def _affordable(archive: Archive, candidates: dict[Stems, _Candidate], budget: int) -> Iterator[Stems]:
    """The phrases to look up. In a large archive, those that many titles and few passages have go first."""
    most_named = sorted(candidates, key=lambda phrase: (-len(candidates[phrase].rows), -len(phrase)))
    costs = {
        phrase: 1 + archive.subjects.count_passages(candidates[phrase].spelling) for phrase in most_named[:_MAX_PHRASES]
    }
    # A word in a third of all passages tells no conversations apart, and would use up the budget.
    likely = [phrase for phrase, cost in costs.items() if cost <= _CHEAP_PASSAGES or 3 * cost <= archive.passage_count]
    for phrase in sorted(likely, key=lambda phrase: costs[phrase] / len(candidates[phrase].rows) ** 2):
        if costs[phrase] <= budget:
            budget -= costs[phrase]
            yield phrase


def _score(phrase: Stems, candidate: _Candidate, mentions: Mentions, sample: set[int]) -> float:
    """How many conversations are about the phrase, discounted by how many only mention it. Named ones count double."""
    named = len(mentions.named & candidate.rows)
    share = min(1, named * len(phrase) / max(1, len(mentions.anywhere & sample)))
    others = len((mentions.named | mentions.frequent) & sample) - named
    if named * len(phrase) < _MIN_CONFIRMED_SHARE * len(candidate.rows) or share < _MIN_NAMED_SHARE:
        if not candidate.is_in_titles(mentions):
            return 0
        share = max(share, _MIN_NAMED_SHARE)
    return (named + min(others, named) / 2) * math.sqrt(share)


def _candidates(archive: Archive, conversations: Sequence[_Named]) -> dict[Stems, _Candidate]:
    rows_by_name = defaultdict(set)
    for each in conversations:
        for name in (each.title, _branch_words(each.branch)):
            rows_by_name[name].add(each.row)
    candidates: dict[Stems, _Candidate] = defaultdict(lambda: _Candidate(Counter(), set(), {}))
    for name, rows in rows_by_name.items():
        for phrase, spelling in named_phrases(archive.mask(name)):
            candidate = candidates[phrase]
            candidate.spellings[spelling] += 1
            candidate.rows |= rows
            candidate.names[name] = rows
    return candidates


def _branch_words(branch: str) -> str:
    """Without a person or a kind of work before a slash, or the verb that opens a long name."""
    words = branch.rpartition("/")[2].replace("-", " ").replace("_", " ").split()
    return " ".join(words[1:] if len(words) > _SHORT_BRANCH_WORDS and not words[1].isdigit() else words)


def _whole_names(candidates: dict[Stems, _Candidate]) -> Iterator[Stems]:
    """The phrases, except words that mostly come as part of a longer name."""
    pieces = {
        (word,)
        for phrase, longer in candidates.items()
        if len(phrase) > 1 and len(longer.names) > 1
        for word in phrase
        if (word,) in candidates and len(longer.names) >= _NAME_SHARE * len(candidates[(word,)].names)
    }
    return (phrase for phrase in candidates if phrase not in pieces)


def _repeats(phrase: Stems, rows: set[int], earlier: Stems, earlier_rows: set[int]) -> bool:
    """Whether a topic is another name for an earlier one, or a narrower wording of it."""
    shared = len(rows & earlier_rows)
    if len(rows) <= 2 and shared == len(rows):
        return True
    is_related = len(earlier_rows) <= 1.5 * len(rows) or not set(phrase).isdisjoint(earlier)
    return is_related and shared >= _DUPLICATE_SHARE * len(rows)

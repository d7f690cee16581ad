"""The nouns and two-word names in a conversation, weighted by how likely each is to be its subject."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from chronicle.archive.reading import Entry
from chronicle.insights.english import GENERAL_WORDS, WORK_VERBS
from chronicle.insights.prose import statements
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

    def weigh(self, title: str, dialogue: Iterable[Entry]) -> dict[Phrase, float]:
        weights: dict[Phrase, float] = defaultdict(float)
        for entry in dialogue:
            prose = "\n".join(each.text + " ." for each in statements(entry))[:_MOST_CHARS]
            for phrase in self._found_in(prose):
                weights[phrase] = min(weights[phrase] + _WEIGHTS[entry.role], _MOST_FROM_DIALOGUE)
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

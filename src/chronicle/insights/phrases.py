"""Finding the noun phrases in a conversation, which are its candidate topics."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise

from chronicle.model import NumberedMessage
from chronicle.text.english import GENERAL_TERMS, ROUTINE_WORDS, SOFTWARE_WORDS, WORK_VERBS
from chronicle.text.statements import statements
from chronicle.text.words import STOP_WORDS, stem, terms

Stems = tuple[str, ...]
"""A phrase of one or two words, as their stems."""

_TITLE_WEIGHT = 3.0
_MENTION_WEIGHTS = {"user": 1.0, "assistant": 0.4}
_MAX_DIALOGUE_WEIGHT = 3.0
_MIN_NOUN_SHARE = 0.3  # A word counts as a noun if this share of its uses look like a noun's.
_MAX_MESSAGE_CHARS = 1500
# Masked secrets, paths, URLs, assignments and contractions.
_SKIPPED = re.compile(r"\[(?:masked|redacted)[^\]]*\]|(?<!\S)\S*[/\\=@]\S*|\b\w+['’](?!s\b)\w+", re.IGNORECASE)
# A run of katakana, a few Han characters, a word such as `Node.js` or `C++`, or one punctuation mark.
_TOKEN = re.compile(r"[\u30a1-\u30fc]{3,}|[\u4e00-\u9fff]{2,4}|[^\W\u3000-\u9fff]+(?:\.\w+)*(?:\+\+|#)?|[^\s-]")
_PLURAL = re.compile(r"[a-z]+[^sui]s")
# Past participles, adverbs and very short words.
_NOT_A_NOUN = re.compile(r"[A-Z]?[a-z]*(?:[^e]ed|[^bp]ly)|[Hh]idden|[Bb]roken|[Ww]ritten|[A-Z]?[a-z]|[a-z]{2}")
_DETERMINERS = frozenset(["the", "a", "an", "our", "my", "your", "their", "its", "every", "each", "it", "them"])
_BEFORE_A_NOUN = _DETERMINERS - {"it", "them"} | {"of", "for", "with", "in", "on", "about", "from", "this", "new"}
_ONLY_VERBS = WORK_VERBS - {"audit", "benchmark", "build", "deploy", "email", "profile", "release", "sync"}
# The commonest function words of German, Dutch, French, Spanish, Portuguese and Italian, unless English has the noun.
_FOREIGN_WORDS = (
    "der die das dem ein eine einen einem einer und oder aber nicht ist sind wird ich wir sie mir mit von für auf aus",
    "als bei nach zum zur wie warum wenn dass auch noch bitte kann kannst soll habe mein meine diese machen",
    "het een niet zijn voor naar waarom hoe kun kunt deze dit dat ook maar graag",
    "les des une est sont pas que qui dans avec sur pourquoi peux peut nous vous mon cette mais faire merci plaît",
    "los las del una por para con qué cómo como puedes puede está este esta pero hacer favor porque",
    "uma não com dos você pode isso meu mais fazer gli della che non perché puoi questo questa sono nel",
)
_FOREIGN = frozenset(" ".join(_FOREIGN_WORDS).split())
_ROUTINE_TERMS = frozenset(map(stem, ROUTINE_WORDS))
_VAGUE_TERMS = frozenset(map(stem, SOFTWARE_WORDS | _ONLY_VERBS))
_ENDS_A_NAME = frozenset(["branch", "commit", "conflict"])  # Routine words, as in "release branch".
_BEFORE_A_VERB = frozenset(["i", "we", "you", "to", "please", "can", "should"])
# A ticket's number, as in `SHOP-12` and the branch `shop-12-coupons`, a file's name, and a word that was cut off.
_NOT_A_NAME = re.compile(r"\b[A-Z]{2,10}-\d+\b|^[a-z]{2,10} \d+\b|\S+\.(?!js\b)[a-z]{2,4}\b|\S*…")
_SUBCOMMAND = re.compile(r"""[`"]([a-z][\w-]+ [a-z][\w-]+)(?=[`" ])""")


def named_phrases(name: str) -> Iterator[tuple[Stems, str]]:
    """The words and pairs of words in a title that could name a subject, each with its spelling."""
    for command in _SUBCOMMAND.findall(name):
        if _ROUTINE_TERMS.isdisjoint(stems := tuple(terms(command))) and STOP_WORDS.isdisjoint(command.split()):
            yield stems, command
    tokens = _TOKEN.findall(_SKIPPED.sub(" . ", _NOT_A_NAME.sub(" . ", name)))
    # One capital after the first, as in "Trip to Lisbon", is more likely a name's.
    is_title_case = sum(map(str.istitle, tokens[1:])) > 1 and not any(each.islower() and each[4:] for each in tokens)
    before, modifier = ".", ""  # The token before, and the same if it can start a pair.
    for token, after in pairwise([*tokens, "."]):
        word = token.lower() if token.istitle() and token.isalpha() and (is_title_case or before in ".?!:") else token
        term = stem(word.lower())
        is_verb = word.islower() and (before in _BEFORE_A_VERB or after.lower() in _DETERMINERS)
        is_noun = _may_be_noun(token) and not is_verb
        if is_noun and term not in _ROUTINE_TERMS and term not in _VAGUE_TERMS:
            yield (term,), word
        if is_noun and modifier and word.isascii() and (term in _ENDS_A_NAME or term not in _ROUTINE_TERMS):
            pair = stem(modifier.lower()), term
            if not _VAGUE_TERMS.issuperset(pair):
                yield pair, f"{modifier} {word}"
        is_gerund = before == "." and token.endswith("ing")  # As in "Resolving team conflicts".
        can_modify = is_noun and not is_gerund and term not in _ROUTINE_TERMS and word not in _ONLY_VERBS
        before, modifier = token.lower(), word if can_modify else ""


class PhraseCounter:
    """Weighs phrases, and learns from the same texts which words are nouns and how each phrase is usually spelled."""

    def __init__(self) -> None:
        self._spellings: dict[Stems, Counter[str]] = defaultdict(Counter)
        self._uses: Counter[str] = Counter()
        self._noun_uses: Counter[str] = Counter()

    def weigh(self, title: str, dialogue: Iterable[NumberedMessage]) -> dict[Stems, float]:
        """Weigh each phrase of one conversation by how often, and by whom, it was said."""
        weights: dict[Stems, float] = defaultdict(float)
        for message in dialogue:
            prose = "\n".join(statement.text + " ." for statement in statements(message))[:_MAX_MESSAGE_CHARS]
            for phrase in self._extract(prose):
                weights[phrase] = min(weights[phrase] + _MENTION_WEIGHTS[message.role], _MAX_DIALOGUE_WEIGHT)
        for phrase in set(self._extract(title, is_title=True)):
            weights[phrase] += _TITLE_WEIGHT
        return dict(weights)

    def is_noun_phrase(self, phrase: Stems) -> bool:
        """Whether it ends in a noun, and is not a lone word such as "fix" that is mostly a verb."""
        is_noun = self._noun_uses[phrase[-1]] >= _MIN_NOUN_SHARE * self._uses[phrase[-1]]
        return is_noun and (len(phrase) > 1 or self.spelling(phrase) not in _ONLY_VERBS)

    def spelling(self, phrase: Stems) -> str:
        return self._spellings[phrase].most_common(1)[0][0]

    def _extract(self, text: str, is_title: bool = False) -> Iterator[Stems]:
        run: list[str] = []  # Consecutive words that may be nouns.
        before = "."
        for token in [*_TOKEN.findall(_SKIPPED.sub(" . ", text)), "."]:
            if _may_be_noun(token):
                # A capital at the start of a sentence or in a title is not part of the spelling.
                ignore_capital = is_title or (not run and before in ".?!:")
                run.append(token.lower() if ignore_capital and token.istitle() and token.isalpha() else token)
                continue
            if run:
                in_noun_position = is_title or before.lower() in _BEFORE_A_NOUN
                yield from self._count_phrases(_without_verb(run, token.lower()), in_noun_position)
            run, before = [], token

    def _count_phrases(self, run: list[str], in_noun_position: bool) -> Iterator[Stems]:
        """Record and yield each word of the run, and each pair of adjacent words."""
        stems = [stem(word.lower()) for word in run]
        for index, word in enumerate(run):
            self._uses[stems[index]] += 1
            self._noun_uses[stems[index]] += in_noun_position or not word.islower()
            forms_pair = index and word.isascii() and run[index - 1].lower() not in WORK_VERBS
            for start in range(index - bool(forms_pair), index + 1):
                phrase = tuple(stems[start : index + 1])
                self._spellings[phrase][" ".join(run[start : index + 1])] += 1
                yield phrase


def _without_verb(run: list[str], following: str) -> list[str]:
    """Cut a run of words at its verb, which follows a plural ("retries flood") or takes an object ("ignores my")."""
    for index, word in enumerate(run[:-1]):
        if _PLURAL.fullmatch(word):
            return run[: index + 1]
    takes_object = following in _DETERMINERS or (following == "to" and len(run) > 1 and run[-1].endswith("s"))
    return run[:-1] if takes_object and run[-1].islower() else run


@lru_cache(maxsize=20_000)
def _may_be_noun(token: str) -> bool:
    if not token[0].isalpha() or not 1 < len(token) < 40 or sum(map(str.isdigit, token)) > 3:
        return False
    if token.lower() in _FOREIGN and not token.isupper():
        return False
    return not _NOT_A_NOUN.fullmatch(token) and stem(token.lower()) not in GENERAL_TERMS

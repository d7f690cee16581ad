"""Telling whether a command, or the agent's label for it, is what a query asks for."""

import re
from collections.abc import Iterator

from chronicle.text.words import STOP_WORDS, stem, terms, words

_MAX_TERMS = 12
_MIN_SUFFIX_CHARS = 4  # So that `test` finds `pytest`, but `go` doesn't find `cargo`.
_MIN_ABBREVIATION_CHARS = 3
_FLAG = re.compile(r"(?<!\S)--?[A-Za-z][\w-]*")
_SHORT_FLAG = re.compile(r"(?<!\S)-[A-Za-z]{1,3}(?!\S)")
_QUESTION_TERMS = frozenset(terms("run command use execute invoke way"))
# A query for a task starts with a verb, and the agent may have chosen another.
_LOOKING_VERBS = frozenset(terms("find check detect search look scan list show see view get inspect print display"))
_VERB_GROUPS = [
    frozenset(terms(verbs))
    for verbs in (
        "open create make new add submit raise",
        "delete remove clean drop clear rm",
        "start launch serve boot up",
        "stop kill down",
        "build compile",
        "update upgrade bump",
        "undo revert rollback",
        "publish release deploy ship",
    )
]


class Purpose:
    def __init__(self, query: str) -> None:
        self.flags = set(_FLAG.findall(query))
        given = words(_SHORT_FLAG.sub(" ", query)) or words(query)
        meant = [word for word in given if word not in STOP_WORDS] or given
        meant = [word for word in meant if stem(word) not in _QUESTION_TERMS] or meant
        self._words = list({stem(word): word for word in meant}.values())[:_MAX_TERMS]
        self.terms = list(map(stem, self._words))
        verb = self.terms[0] if len(self.terms) > 1 else ""
        self._is_verb_optional = verb in _LOOKING_VERBS and len(self.terms) > 2
        groups = () if self._is_verb_optional else (_LOOKING_VERBS, *_VERB_GROUPS)
        self._verbs = next((group for group in groups if verb in group), frozenset())
        # A substring test rules out most calls far faster than masking and tokenizing them would. It skips the verb,
        # the letters that stemming may have changed, and `csharp` and `fsharp`, which are spelled with # in the text.
        self._acronyms = list(self._find_acronyms())
        self._hints = [
            [
                term[:_MIN_ABBREVIATION_CHARS] if len(term) > 3 else term[:-1],
                *(each for each, span in self._acronyms if at in span),
            ]
            for at, term in enumerate(self.terms)
            if not term.endswith(("sharp", "pp")) and not (at == 0 and (self._verbs or self._is_verb_optional))
        ]

    def may_be_in(self, text: str) -> bool:
        lowered = text.lower()
        return not text.isascii() or all(any(hint in lowered for hint in hints) for hints in self._hints)

    def has_flags(self, command: str) -> bool:
        """A flag is no word: `-D` is not `-d`."""
        return not self.flags or self.flags <= set(_FLAG.findall(command))

    def is_named_in(self, text: str) -> bool:
        """Whether the text has the query's own words."""
        present = set(terms(text))
        return all(_has(term, present) for term in self.terms)

    def is_described_by(self, gist: str, label: str = "") -> bool:
        """As `is_named_in`, allowing for another verb, for `pr` as "pull request", and for `dup` as "duplicate".

        With a label, the verb must be the label's, and the program's name is not enough to make up for a word.
        """
        program, *rest = gist.split() or [""]
        verbs = _verbs_in(label or " and ".join((program, *rest[:2])))
        if self._verbs and self._verbs.isdisjoint(verbs):
            return False
        if self._is_verb_optional and verbs.isdisjoint(_LOOKING_VERBS):
            # To reply to a remark on duplicate code is no way to find any, so the command must have one of the words.
            is_hinted = any(hint in gist for hints in self._hints for hint in hints)
            if not is_hinted or any(verbs & group for group in _VERB_GROUPS):
                return False
        own = rest if label else [program, *rest]
        present = set(terms(" ".join((label, *own))))
        short = [word for word in own[:4] if len(word) >= _MIN_ABBREVIATION_CHARS]
        found = {
            at
            for at, (term, word) in enumerate(zip(self.terms, self._words, strict=True))
            if _has(term, present) or any(word.startswith(each) and len(word) > len(each) + 3 for each in short)
        }
        found.update(at for acronym, span in self._acronyms if acronym in present and acronym != program for at in span)
        if self._is_verb_optional or self._verbs:
            found.add(0)
        return len(found) == len(self.terms)

    def names_program(self, program: str) -> bool:
        """Not of `find` in "find duplicate code", where it is only a verb."""
        return self.terms[:1] == terms(program)[:1] and (len(self.terms) == 1 or self.terms[0] not in _LOOKING_VERBS)

    def _find_acronyms(self) -> Iterator[tuple[str, range]]:
        first = 1 if self._verbs or self._is_verb_optional else 0
        for span in (range(at, at + length) for length in (2, 3) for at in range(first, len(self.terms) - length + 1)):
            if (acronym := "".join(self.terms[at][0] for at in span)) not in STOP_WORDS:
                yield acronym, span


def _verbs_in(text: str) -> set[str]:
    """Only a clause's first word is its verb: to list the open tickets is no way to open one."""
    return {term for clause in re.split(r",| and | then ", text) for term in terms(clause)[:1]}


def _has(term: str, present: set[str]) -> bool:
    return term in present or (len(term) >= _MIN_SUFFIX_CHARS and any(word.endswith(term) for word in present))

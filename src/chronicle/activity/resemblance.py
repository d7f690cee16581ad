"""Recognizing the same kind of error when it is about other names: another function, variable, type or module."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

from chronicle.activity.diagnostics import failed_test, rules_in
from chronicle.activity.signatures import GENERIC_WORDS, error_message
from chronicle.text.words import words

_MAX_TOKENS = 60
_PREFIX_WORDS = 7  # Two lines that start with this many words in common are of one kind, however they continue.
_MAX_FIXED_WORDS = 14
_MIN_SHARE_WITH_RULE = 0.6
_MIN_SHARE = 0.7  # Of a long message, whose names may be ordinary words.
_TOKEN = re.compile(r"""(?<!\w)(?:`[^`]*`|"[^"]*"|'[^']*'|‘[^’]*’)|[\w@$*&][\w@$./\\*-]*(?<![.-])(?:\([^()]*\))?|:""")
_NAME = re.compile(r"""[`"'‘]|.*(?:[\d_./\\(@$*]|[a-z][A-Z])""")
# These look like names, but say what kind of error it is.
_KIND = re.compile(r"[A-Z]{1,4}\d{3,5}|[45]\d\d|(?:\w+\.)*\w*(?:Error|Exception|Warning)|ERR_\w+")
# A failed comparison is of no kind: its cause has nothing to do with that of another.
_COMPARISON = re.compile(r"(?i)\bassert|\bwant\b|\bexpected\b.*\b(?:got|to (?:be|equal))\b|\bshould\b")
_IDENTIFIER = re.compile(r"[A-Za-z_$][\w$]+")


class _Token(NamedTuple):
    text: str  # In lower case.
    is_name: bool
    may_be_name: bool  # By its place or its capital letter.


class ErrorShape:
    """An error's wording, apart from the names in it."""

    def __init__(self, line: str) -> None:
        self._tokens, self._rules = _tokens(error_message(line)), rules_in(line)
        self._wording = [token.text for token in self._tokens if not token.is_name]
        self.fixed_words = [token.text for token in self._tokens if not token.may_be_name][:_MAX_FIXED_WORDS]
        is_comparison = _COMPARISON.search(line) and not self._rules
        if is_comparison or failed_test(line) or GENERIC_WORDS.issuperset(self.fixed_words):
            self.fixed_words = []

    @property
    def lookups(self) -> list[list[str]]:
        """Sets of words, of which a text with such an error is likely to have one in full."""
        fixed = [word for word in words(" ".join(self.fixed_words)) if word not in GENERIC_WORDS]
        # One of the words may be a name, but hardly one in each third of them.
        thirds = [fixed[start::3] for start in range(3)] if len(fixed) >= 6 else []
        with_rule = [[*words(" ".join(self._rules)), word] for word in fixed[:2]] if self._rules else []
        return [each for each in (fixed[:_PREFIX_WORDS], *thirds, *with_rule) if each]

    def may_be_in(self, lowered: str) -> bool:
        if self._rules and all(rule.lower() in lowered for rule in self._rules):
            return bool(self.fixed_words)
        present = [word in lowered for word in self.fixed_words]
        is_long = len(present) > _PREFIX_WORDS
        return bool(present) and (
            all(present[:_PREFIX_WORDS]) or (is_long and sum(present) >= _MIN_SHARE * len(present))
        )

    def likeness(self, line: str) -> float:
        """0 for another kind of error, and otherwise up to 1, by how many of the names are the same too."""
        other, rules = _tokens(error_message(line)), rules_in(line)
        if not self.fixed_words or (self._rules and rules and not set(self._rules) <= set(rules)):
            return 0
        matcher = SequenceMatcher(None, [each.text for each in self._tokens], [each.text for each in other], False)
        wording = [token.text for token in other if not token.is_name]
        is_same_kind = (
            (len(wording) >= _PREFIX_WORDS and wording[:_PREFIX_WORDS] == self._wording[:_PREFIX_WORDS])
            or (self._rules and rules and SequenceMatcher(None, self._wording, wording).ratio() >= _MIN_SHARE_WITH_RULE)
            or (len(self._wording) > _PREFIX_WORDS and self._has_wording_of(wording))
            or all(
                tag == "equal" or _differ_in_names(self._tokens[start:end], other[other_start:other_end])
                for tag, start, end, other_start, other_end in matcher.get_opcodes()
            )
        )
        return matcher.ratio() if is_same_kind else 0

    def _has_wording_of(self, wording: list[str]) -> bool:
        """Whether they start alike, and differ only in single words here and there."""
        matcher = SequenceMatcher(None, self._wording, wording, False)
        changes = [each for each in matcher.get_opcodes() if each[0] != "equal"]
        is_scattered = all(
            start >= 2 and end - start <= 1 and other_end - other <= 2 for _, start, end, other, other_end in changes
        )
        return is_scattered and matcher.ratio() >= _MIN_SHARE


def names_in(line: str) -> set[str]:
    """The identifiers that an error is about. Of `os.Chmod`, that is `Chmod`."""
    message = error_message(line)
    found = set()
    for text, token in zip((each for each in _TOKEN.findall(message) if each != ":"), _tokens(message), strict=False):
        if token.may_be_name and (parts := _IDENTIFIER.findall(text.partition("(")[0] or text)):
            is_phrase = text[0] in "`\"'‘" and re.search("[ /-]", text)
            found.add(text.strip("`\"'‘’") if is_phrase else text if text[0] == "/" else parts[-1])
    return {name for name in found if name.lower() not in GENERIC_WORDS}


def _tokens(message: str) -> list[_Token]:
    texts = _TOKEN.findall(message)[:_MAX_TOKENS]
    tokens = []
    for at, text in enumerate(texts):
        if text != ":":
            is_kind = _KIND.fullmatch(text) is not None
            is_name = not is_kind and _NAME.match(text) is not None
            # As in `undefined: total` and `total: command not found`.
            is_set_apart = (at == len(texts) - 1 and texts[at - 1] == ":") or (
                at == 0 and texts[1:2] == [":"] and len(texts) > 3
            )
            is_capitalized = at > 0 and texts[at - 1] != ":" and text[0].isupper()
            may_be_name = not is_kind and not text.isupper() and (is_set_apart or is_capitalized)
            tokens.append(_Token(text.lower(), is_name, is_name or may_be_name))
    return tokens


def _differ_in_names(ours: list[_Token], theirs: list[_Token]) -> bool:
    if ours and len(ours) == len(theirs):
        return all(
            (one.may_be_name or other.may_be_name)
            and not any(_KIND.fullmatch(each.text.upper()) for each in (one, other))
            for one, other in zip(ours, theirs, strict=True)
        )
    return all(token.is_name for token in (*ours, *theirs))

"""Words as developers type them: the one tokenizer behind the index, queries and snippets.

Deleting from the index takes the very terms that were put in, so any change to them must raise VERSION.
"""

import re
import threading
import unicodedata
from collections.abc import Callable
from itertools import filterfalse

import Stemmer

VERSION = 1

_CACHE_SIZE = 100_000
_LONGEST_IDENTIFIER = 64
# Bytes are split and hashed several times faster than strings. Those past ASCII are left to `_plain_words`.
_SPACED = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256))
# C++, C# and F#. Each pattern starts with its sign, which the engine finds far sooner than a letter.
_PLUS_PLUS = re.compile(rb"\+\+(?<=\b[cC]\+\+)")
_SHARP = re.compile(rb"#(?<=\b[cCfF]#)(?!\w)")
_CAMEL_HUMP = re.compile(r"[A-Z]+s?\d*(?![a-z])|[A-Z]?[a-z]+\d*")
_UNSPACED = "\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff"

_local = threading.local()


def is_unspaced(word: str) -> bool:
    """Whether it is Chinese, Japanese or Korean, whose words are indexed as characters and pairs of them."""
    return word[0] > "\u3040" and re.match(f"[{_UNSPACED}]", word) is not None


def stem(word: str) -> str:
    if len(word) <= 2 or not word.isascii():
        return word
    if not hasattr(_local, "stemmer"):
        # Porter's algorithm is frozen, so no upgrade of the library can strand an index.
        _local.stemmer = Stemmer.Stemmer("porter", 0)
    stemmed: str = _local.stemmer.stemWord(word)
    return stemmed


def _plain_words(token: str) -> list[str]:
    """Lower-case words without accents: an identifier whole, then by its parts."""
    if token.isascii():
        return [token.lower(), *_humps(token)]
    bare = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f\ufe0f]", "", unicodedata.normalize("NFKD", token)))
    spaced = "".join(letter if unicodedata.category(letter)[0] in "LMN" else " " for letter in bare)
    words: list[str] = []
    for run in re.findall(f"[{_UNSPACED}]+|[^ {_UNSPACED}]+", spaced):
        if is_unspaced(run):
            # Each character, then its pair, so that any stretch of the run is a phrase.
            words.extend(run[at // 2 : at // 2 + 1 + at % 2] for at in range(2 * len(run) - 1))
        else:
            words.extend((run.casefold(), *(_humps(run) if run.isascii() else ())))
    return words


def _humps(word: str) -> list[str]:
    if word[1:].islower() or word.isupper() or len(word) > _LONGEST_IDENTIFIER:
        return []
    humps = _CAMEL_HUMP.findall(word)
    looks_random = len(humps) > 3 and len(word) < 2.5 * len(humps)
    return [] if len(humps) < 2 or looks_random else [hump.lower() for hump in humps if len(hump) > 1]


class _Cache(dict[bytes, bytes]):
    """Token to terms. Looking up through `map` keeps the per-word work out of Python."""

    def __init__(self, finish: Callable[[str], str]) -> None:
        self._finish = finish

    def __missing__(self, token: bytes) -> bytes:
        if len(self) > _CACHE_SIZE:
            self.clear()
        found = self[token] = " ".join(map(self._finish, _plain_words(token.decode()))).encode()
        return found


_stemmed = _Cache(stem).__getitem__
_unstemmed = _Cache(str).__getitem__


def _tokens(data: bytes) -> list[bytes]:
    if b"+" in data:
        data = _PLUS_PLUS.sub(b"pp", data)
    if b"#" in data:
        data = _SHARP.sub(b"sharp", data)
    return data.translate(_SPACED).split()


def index_text(text: str) -> bytes:
    """The text's stemmed terms in order, with spaces between."""
    return b" ".join(map(_stemmed, _tokens(text.encode(errors="replace"))))


def terms(text: str) -> list[str]:
    return index_text(text).decode().split()


def words(text: str) -> list[str]:
    """As `terms`, but unstemmed."""
    return b" ".join(map(_unstemmed, _tokens(text.encode(errors="replace")))).decode().split()


def vocabulary(text: str) -> bytes:
    """The distinct unstemmed words of bulky text, in no order and any letter case."""
    data = text.encode(errors="replace")
    # Agents read the same lines again and again.
    tokens = set(_tokens(b"\n".join(set(data.split(b"\n")))))
    compound = set(filterfalse(bytes.isdigit, filterfalse(bytes.islower, tokens)))
    if not data.isascii():
        compound.update(filterfalse(bytes.isascii, tokens))
    tokens -= compound
    return b" ".join((*tokens, *map(_unstemmed, compound)))


_BY_CLASS = (
    "a an the this that these those each every any some all both few more most other such own same no nor not only",
    "i me my myself we us our ours ourselves you your yours yourself yourselves he him his himself she her hers",
    "herself it its itself they them their theirs themselves",
    "what which who whom whose when where why how",
    "am is are was were be been being have has had having do does did doing will would shall should can could",
    "about above after against at before below between by down during for from in into of off on out over through",
    "to under until up with",
    "and but if or because as while so than then once again further here there now just too very",
    # What is left of contractions.
    "s t d ll m re ve don didn doesn isn aren wasn weren hasn haven hadn wouldn couldn shouldn",
)
STOP_WORDS = frozenset(" ".join(_BY_CLASS).split())


def subject_terms(text: str) -> list[str]:
    """The stemmed terms of the text, in order, without stop words."""
    return [stem(word) for word in words(text) if word not in STOP_WORDS]

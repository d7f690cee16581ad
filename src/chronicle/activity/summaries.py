"""Recognizing the lines that say that something failed but not why, such as `make: *** [all] Error 1`.

Every failure of a tool ends in the same few lines, so two outputs that share one have nothing in common.
"""

import re

_STOCK_PHRASE = re.compile(
    r"could not compile|aborting due to|[Cc]ommand failed(?! to)|ELIFECYCLE|A complete log|\] Error \d|^Traceback"
    r"|too many errors"
    r"|returned (?:non-zero|\d+) exit status|^npm \S+ (?:path|command|code(?! E[A-Z]))|^> Task \S+ FAILED"
    r"|^FAIL\s+\S+(?:\s+\(?[\d.]+ ?s\)?|\s+\[\w+ failed\])?$|^(?:\S+ ERROR )?(?:Run|See|Try) .* for |^\* \S+: \d+$"
    r"|^(?:Automatic )?merge failed;|Execution failed for task '[^']*'\.$"
)
# Labels, paths and amounts tell one failure from another no better than these words do.
_INCIDENTAL = re.compile(r"^\[[^\]]*\]|^(?:npm|yarn|pnpm|mise|g?make)\b|\b\d[\d.:]*(?: ?m?[sm])?\b")
_STATUS_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a an and in of the too many with e err error errors exception fail failed failing failure failures fatal "
        "exit exited code status non zero build command compilation job process run script step task test tests "
        "suites check checks lint completed finished found checked source file files issue issues problem problems "
        "warning warnings passed skipped deselected total result",
    )
)
# What an assertion library prints for every test, as in `Error: Should be true`.
_ASSERTION_WORDS = frozenset(
    re.findall(
        r"\w+",
        "an assertion be but empty equal equality error expect expected false got is nil not null object received "
        "should to tobe toequal true unexpected value",
    )
)
# What systems, runtimes and parsers say for a thousand causes.
_COMMONPLACE = re.compile(
    r"(?i)permission denied|not permitted|no such file|not found|connection (?:refused|reset)|timed? ?out|deadline"
    r"|segmentation fault|\bkilled\b|out of (?:range|bounds|memory)|nil pointer|null ?(?:pointer|reference)|NoneType"
    r"|of (?:undefined|null)|is not a function|unexpected (?:token|end|eof)|syntax|pars(?:e|ing)\b|by zero"
    r"|\bHTTP\W*[45]\d\d|\bAssertionError\b|\b(?:Type|Key|Index|Attribute|Name|Reference|Value)Error(?:\W+\w+){0,5}\W*$"
    r"|object (?:is not|has no)|unsupported operand|invalid literal"
)
_PARTICULAR = re.compile(r"command not found|[A-Za-z\d]_[A-Za-z]|\b(?!\w*(?:Error|Exception|Type)\b)[A-Z]?[a-z]+[A-Z]")


def is_commonplace(message: str) -> bool:
    """Whether two errors with this message are likely to be unrelated."""
    return _COMMONPLACE.search(message) is not None and not _PARTICULAR.search(message)


def names_no_error(line: str) -> bool:
    if _STOCK_PHRASE.search(line):
        return True
    words = set(re.findall(r"\w+", line.lower()))
    return words <= _ASSERTION_WORDS or set(re.findall(r"\w+", _INCIDENTAL.sub(" ", line).lower())) <= _STATUS_WORDS

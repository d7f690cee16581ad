"""A message as the statements that its author made, without the code, logs and quotations between them."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from chronicle.model import NumberedMessage

Marker = Literal["", "bullet", "number", "open", "done", "dropped"]

_LONGEST_LINE = 2000
_LONGEST_HEADING = 160
_MOST_STATEMENTS = 300  # More than that is a pasted document, of which only the ends are its sender's words.
_FENCE = re.compile(r"```|~~~")
_ITEM = re.compile(r"(?:([-*+•])|\d{1,2}[.)])\s+|(?=\[[ xX-]\] |[✅☐☑⬜] )")
_BOX = re.compile(r"(\[[ xX-]\]|[✅☐☑⬜])\s+")
_BOXES: dict[str, Marker] = {"[ ]": "open", "☐": "open", "⬜": "open", "[-]": "dropped"}
_HEADING = re.compile(r"#{1,6} +(?!(?:TODO|FIXME)\S*[: ] ?[a-z])(.+)|\*\*([^*]+)\*\*:?$")
_NOT_PROSE = re.compile(
    r"""[>|$<{}@#]|//|/\*|--\ |[-+]\S|\*/                # Quotations, tables, shells, comments and diffs.
    |\S+:\d+[:\s]|\[?\d{4}-\d\d-\d\d[T\ ]\d|\[?\d\d:\d\d:\d\d   # Search results and logs.
    |\[?(?:INFO|WARN|WARNING|ERROR|DEBUG|FATAL|FAILED|Traceback)\b|(?:warning|error|hint|help|npm\ \w+)[:\[!]
    |[\w.]+(?:Error|Exception|Warning):|[\w.\[\]]+\ ?[-+:]?=|File\ "|at\ \S+\ ?\(   # Tracebacks and code.
    |(?:def|fn|func|const|import|return|raise)\ .*[(=]""",
    re.VERBOSE,
)
_TRAILING_COMMENT = re.compile(r"\s(?:#|//|/\*|<!--) ?(?:TODO|FIXME)")
_QUOTED = re.compile(r"`[^`]*`|\"[^\"]*\"|“[^”]*”")
_SENTENCE_END = re.compile(r"(?<=[.?!])(?<!e\.g\.)(?<!i\.e\.)(?<!\bvs\.)(?<!etc\.) +|(?<=[。！？])")
_LINK = re.compile(r"\[([^\[\]]+)\]\([^()\s]+\)")
_BOLD = re.compile(r"(?<![\w/*`])\*\*(?=[^\s/*])([^*]+)\*\*")


class Statement(Struct, frozen=True):
    """A sentence, or a whole item of a list."""

    text: str
    wording: str  # The text in lower case, with what it quotes blanked: cues are sought here, at the same offsets.
    message: NumberedMessage
    marker: Marker = ""
    heading: str = ""  # The wording of what introduces its list or section.
    nested: bool = False

    @property
    def is_question(self) -> bool:
        return self.wording.rstrip(") ").endswith(("?", "？"))

    @property
    def by_user(self) -> bool:
        return self.message.role == "user"

    def without(self, preamble: re.Pattern[str]) -> str:
        found = preamble.match(self.wording)
        return self.text[found.end() if found else 0 :] or self.text


def statements(message: NumberedMessage) -> list[Statement]:
    found: list[Statement] = []
    heading, in_list = "", False
    for indent, line in _lines(message.text):
        marker, text = _list_item(line)
        if not marker and (title := _HEADING.match(line)):
            heading, in_list = _wording(plain(title[1] or title[2])), False
        elif (indent >= 4 and not marker) or not _is_prose(text, marker):
            continue
        elif marker:
            text = plain(text)
            found.append(Statement(text, _wording(text), message, marker, heading, nested=in_list and indent >= 2))
            in_list = True
        else:
            found += _sentences(plain(text), message, "" if in_list else heading)
            if not (in_list and indent):
                leads_in = found[-1].text.endswith((":", "：")) or (len(text) < 30 and text[-1].isalnum())
                heading, in_list = found[-1].wording[-_LONGEST_HEADING:] if leads_in else "", False
    half = _MOST_STATEMENTS // 2
    return found if len(found) <= _MOST_STATEMENTS else found[:half] + found[-half:]


def plain(text: str) -> str:
    """Without Markdown's emphasis and link targets."""
    if "](" in text:
        text = _LINK.sub(r"\1", text)
    return _BOLD.sub(r"\1", text) if "**" in text else text


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line outside fenced code, stripped, with its indent."""
    fence = ""
    for line in text.split("\n"):
        stripped = line.strip()
        if fence:
            fence = "" if stripped.startswith(fence) and not stripped.strip(fence[0]) else fence
        elif _FENCE.match(stripped) and "```" not in stripped.lstrip("`"):
            fence = stripped[: len(stripped) - len(stripped.lstrip(stripped[0]))]
        elif stripped:
            yield len(line[: line.index(stripped[0])].expandtabs(4)), stripped[:_LONGEST_LINE]


def _list_item(line: str) -> tuple[Marker, str]:
    if not (item := _ITEM.match(line)):
        return "", line
    text = line[item.end() :]
    if box := _BOX.match(text):
        return _BOXES.get(box[1], "done"), text[box.end() :]
    return "bullet" if item[1] else "number", text


def _is_prose(text: str, marker: Marker) -> bool:
    if not any(map(str.isalpha, text)) or text.endswith(("{", ");")):
        return False
    if ("TODO" in text or "FIXME" in text) and _TRAILING_COMMENT.search(_QUOTED.sub("", text)):
        return False
    return bool(marker and text[0] not in "#/") or not _NOT_PROSE.match(text)


def _wording(text: str) -> str:
    lowered = text.lower() if text.isascii() else "".join(letter.lower()[0] for letter in text).replace("’", "'")
    return _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), lowered)


def _sentences(text: str, message: NumberedMessage, heading: str) -> Iterator[Statement]:
    wording, start = _wording(text), 0
    for end, onward in [*(each.span() for each in _SENTENCE_END.finditer(wording)), (len(text), 0)]:
        if end > start:
            yield Statement(text[start:end], wording[start:end], message, heading=heading)
        start = onward

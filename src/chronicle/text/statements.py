"""The statements in a message: its sentences and list items, without code, logs and quotations."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from chronicle.model import NumberedMessage

Marker = Literal["", "bullet", "number", "open", "done", "dropped"]

_MAX_LINE_CHARS = 2000
_MAX_HEADING_CHARS = 160
_MAX_STATEMENTS = 300  # A message with more is a pasted document, and only its ends are the sender's own words.
_FENCE = re.compile(r"```|~~~")
_LIST_MARKER = re.compile(r"(?:([-*+•])|\d{1,2}[.)])\s+|(?=\[[ xX-]\] |[✅☐☑⬜] )")
_CHECKBOX = re.compile(r"(\[[ xX-]\]|[✅☐☑⬜])\s+")
_CHECKBOX_MARKERS: dict[str, Marker] = {"[ ]": "open", "☐": "open", "⬜": "open", "[-]": "dropped"}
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
_SENTENCE_END = re.compile(r"[.?!。！？](?:(?<=[。！？])|(?<!e\.g\.)(?<!i\.e\.)(?<!\bvs\.)(?<!etc\.) +)")
_LINK = re.compile(r"\[([^\[\]]+)\]\([^()\s]+\)")
_BOLD = re.compile(r"(?<![\w/*`])\*\*(?=[^\s/*])([^*]+)\*\*")


class Statement(Struct, frozen=True):
    """A sentence, or a whole item of a list."""

    text: str
    wording: str  # What cues are matched against: the text in lower case with quotations blanked, at the same offsets.
    message: NumberedMessage
    marker: Marker = ""
    heading: str = ""  # The wording of the heading or sentence that introduces its list or section.
    nested: bool = False  # Whether it is an item of a sublist.

    @property
    def is_question(self) -> bool:
        return self.wording.rstrip(") ").endswith(("?", "？"))

    @property
    def has_checkbox(self) -> bool:
        return self.marker in ("open", "done", "dropped")

    @property
    def by_user(self) -> bool:
        return self.message.role == "user"

    def text_after(self, preamble: re.Pattern[str]) -> str:
        """The text without a leading match of the pattern, unless nothing would be left."""
        found = preamble.match(self.wording)
        return self.text[found.end() if found else 0 :] or self.text


def statements(message: NumberedMessage) -> list[Statement]:
    """Split a message into sentences and list items, skipping everything that is not prose."""
    found: list[Statement] = []
    heading, in_list = "", False
    for indent, line in _lines_outside_code(message.text):
        marker, text = _split_list_marker(line)
        if not marker and (title := _HEADING.match(line)):
            heading, in_list = _normalize(_strip_markdown(title[1] or title[2])), False
        elif (indent >= 4 and not marker) or not _is_prose(text, marker):
            continue
        elif marker:
            text = _strip_markdown(text)
            found.append(Statement(text, _normalize(text), message, marker, heading, nested=in_list and indent >= 2))
            in_list = True
        else:
            found += _sentences(_strip_markdown(text), message, "" if in_list else heading)
            if not (in_list and indent):
                is_lead_in = found[-1].text.endswith((":", "：")) or (len(text) < 30 and text[-1].isalnum())
                heading, in_list = found[-1].wording[-_MAX_HEADING_CHARS:] if is_lead_in else "", False
    half = _MAX_STATEMENTS // 2
    return found if len(found) <= _MAX_STATEMENTS else found[:half] + found[-half:]


def _strip_markdown(text: str) -> str:
    """Remove bold markers and link targets."""
    if "](" in text:
        text = _LINK.sub(r"\1", text)
    return _BOLD.sub(r"\1", text) if "**" in text else text


def _lines_outside_code(text: str) -> Iterator[tuple[int, str]]:
    """Each line outside fenced code, stripped, with its indent."""
    fence = ""
    for line in text.split("\n"):
        stripped = line.strip()
        if fence:
            fence = "" if stripped.startswith(fence) and not stripped.strip(fence[0]) else fence
        elif _FENCE.match(stripped) and "```" not in stripped.lstrip("`"):
            fence = stripped[: len(stripped) - len(stripped.lstrip(stripped[0]))]
        elif stripped:
            yield len(line[: line.index(stripped[0])].expandtabs(4)), stripped[:_MAX_LINE_CHARS]


def _split_list_marker(line: str) -> tuple[Marker, str]:
    if not (item := _LIST_MARKER.match(line)):
        return "", line
    text = line[item.end() :]
    if box := _CHECKBOX.match(text):
        return _CHECKBOX_MARKERS.get(box[1], "done"), text[box.end() :]
    return "bullet" if item[1] else "number", text


def _is_prose(text: str, marker: Marker) -> bool:
    if not any(map(str.isalpha, text)) or text.endswith(("{", ");")):
        return False
    if ("TODO" in text or "FIXME" in text) and _TRAILING_COMMENT.search(_QUOTED.sub("", text)):
        return False
    return bool(marker and text[0] not in "#/") or not _NOT_PROSE.match(text)


def _normalize(text: str) -> str:
    """Make a statement's wording. It keeps the text's length, although a few letters grow in lower case."""
    if len(lowered := text.lower()) != len(text):
        lowered = "".join(letter.lower()[0] for letter in text)
    lowered = lowered.replace("’", "'")
    return _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), lowered)


def _sentences(text: str, message: NumberedMessage, heading: str) -> Iterator[Statement]:
    wording, start = _normalize(text), 0
    breaks = [(match.start() + 1, match.end()) for match in _SENTENCE_END.finditer(wording)]
    for end, next_start in [*breaks, (len(text), 0)]:
        if end > start:
            yield Statement(text[start:end], wording[start:end], message, heading=heading)
        start = next_start

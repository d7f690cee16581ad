"""The lines of the picker's screen, laid out for a given size."""

import re
from collections.abc import Sequence

from prompt_toolkit.formatted_text import StyleAndTextTuples as Line
from rich.cells import cell_len
from rich.text import Text

from chronicle.api.conversations import source_label
from chronicle.api.picker import Choice
from chronicle.api.search import Highlighter
from chronicle.cli.output import console
from chronicle.model import NumberedMessage
from chronicle.render.text import allocate, pluralize
from chronicle.text.dates import local_day
from chronicle.text.encoding import strip_control_chars
from chronicle.text.splitter import shorten

# The terminal's own colours suit its theme, and nothing depends on colour alone.
ACCENT, FAINT = "ansimagenta", "dim"
_MATCH, _SELECTED = f"bold underline {ACCENT}", "reverse"

_MIN_TITLE_CELLS = 30
_LABEL_CELLS = 8
_FOCUS_WEIGHT = 4  # The share of the preview that the match or last message gets, beside 1 for each other message.


def fit(text: str, width: int, pad: bool = False) -> str:
    """One line of at most `width` cells, which can't control the terminal."""
    line = Text(strip_control_chars(shorten(text, 4 * max(1, width))))
    line.truncate(max(1, width), overflow="ellipsis", pad=pad)
    return line.plain


def choice_line(choice: Choice, is_selected: bool, highlighter: Highlighter, width: int) -> Line:
    """The title, and as many of its details as leave room for it."""
    conversation, details = choice.conversation, ""
    columns = (local_day(conversation.ended), 10), (conversation.folder.name, 16), (conversation.source, 12)
    for text, cells in columns:
        if width - cell_len(details) - cells - 4 >= _MIN_TITLE_CELLS:
            details += "  " + fit(text, cells, pad=True)
    title = fit(conversation.title, width - cell_len(details) - 2, pad=True)
    if is_selected:
        return [(_SELECTED, f"> {title}{details}")]
    return [("", "  "), *_marked(title, highlighter), (FAINT, details)]


def rule_line(choice: Choice | None, width: int) -> Line:
    """The rule above the preview, which names the conversation."""
    label = ""
    if choice:
        each, folder = choice.conversation, choice.conversation.folder
        place = f"{folder.host}:{folder.path}" if folder.host else folder.path
        facts = each.id, source_label(each.source), pluralize(each.message_count, "message"), place, each.branch
        label = f"── {fit(' · '.join(filter(None, facts)), width - 5)} "
    return [(FAINT, label + "─" * (width - cell_len(label)))]


def preview_lines(
    choice: Choice, messages: Sequence[NumberedMessage], highlighter: Highlighter, width: int, height: int
) -> list[Line]:
    """The part of one message that has the match, or else the end of the last, and the start of the others."""
    if not messages:
        return []
    focus = choice.match.message if choice.match else messages[-1]
    if height < 3 * len(messages):
        messages = [focus]
    wrapped = []
    for message in messages:
        text, offset = strip_control_chars(message.text).strip(), 0
        if message.position == focus.position:
            offset = _match_offset(text, choice.match.text, highlighter) if choice.match else len(text)
        wrapped.append(_wrap_around(text, offset, max(2, width - _LABEL_CELLS - 2), height))
    weights = [_FOCUS_WEIGHT if message.position == focus.position else 1 for message in messages]
    shares = allocate([len(lines) for lines, _ in wrapped], weights, height - len(messages) + 1)

    shown: list[Line] = []
    for message, (lines, at), share in zip(messages, wrapped, shares, strict=True):
        top = max(0, min(at - share // 3, len(lines) - share))
        for number, line in enumerate(lines[top : top + share]):
            before = "… " if number == 0 and top > 0 else "  "
            after = " …" if number == share - 1 and top + share < len(lines) else ""
            label = (_speaker(message) if number == 0 else "").ljust(_LABEL_CELLS - 2)
            shown.append([(ACCENT, label), (FAINT, before), *_marked(line, highlighter), (FAINT, after)])
        shown.append([])
    return shown[:height]


def _speaker(message: NumberedMessage) -> str:
    if message.tool or message.role == "tool":
        return "tool"
    return "you" if message.role == "user" and message.is_dialogue else "agent"


def _match_offset(text: str, quote: str, highlighter: Highlighter) -> int:
    """Where the quote's first marked word is. A quote has lost its line breaks, and may start in mid-word."""
    opening = re.findall(r"\w+", quote)[:12]
    found = re.search(r"\W+".join(opening), text)
    start = found.start() if found else 0
    spans = highlighter.spans(text[start : start + 4 * len(quote)] if found else text)
    return start + spans[0][0] if spans else start


def _wrap_around(text: str, offset: int, width: int, height: int) -> tuple[list[str], int]:
    """Wrap enough of a text to fill the screen on each side of an offset. Also return the line that has the offset."""
    start, stop = max(0, offset - width * height), offset + width * height
    before = _wrap(text[start:offset] + re.split(r"(?<=.)\s", text[offset : offset + width] + " ")[0], width)
    return _wrap(text[start:stop], width), max(0, len(before) - 1)


def _wrap(text: str, width: int) -> list[str]:
    lines = (line.plain.rstrip() for line in Text(text).wrap(console(), width, tab_size=4))
    return [line for line in lines if line]


def _marked(text: str, highlighter: Highlighter) -> Line:
    line: Line = []
    done = 0
    for start, end in highlighter.spans(text):
        line += [("", text[done:start]), (_MATCH, text[start:end])]
        done = end
    return [*line, ("", text[done:])]

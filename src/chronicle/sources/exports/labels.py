"""Finding the lines of a text that say who speaks."""

import re
from collections.abc import Iterator

from msgspec import Struct

from chronicle.sources.exports.generic import ASSISTANTS, ROLES, USERS

_NAME = rf"(?:[^\x00-\u2000\w]{{1,8}} ?)?(?P<name>{'|'.join((*USERS, *ASSISTANTS, 'system'))})"
_NOTE = r"(?: ?[(\[](?P<note>[^()\[\]]{1,80})[)\]]| [-–—·|@] (?P<time>[^*]{0,20}\d[^*]{0,40}?))?"
_STAMP = r"(?:\[(?P<stamp>\d[^\]]{3,40})\] )?"
_BOLD_END = r"(?:[:：](?:\*\*|__)|(?:\*\*|__)(?: ?\((?P<after>[^()]{1,80})\))?(?:[:：]|$))"
_STYLES = {
    style: re.compile(pattern, re.IGNORECASE)
    for style, pattern in {
        "said": rf"(?:#{{1,6}} +)?\**{_NAME} said[:：]?\**$",
        "heading": rf"#{{1,6}} +\**{_NAME}[:：]?\**{_NOTE}[:：]?\**(?: #+)?$",
        "bold": rf"{_STAMP}(?:\*\*|__){_NAME}{_NOTE}{_BOLD_END}",
        "plain": rf"{_STAMP}{_NAME}{_NOTE} ?(?::(?!\S)|：)",
    }.items()
}
# These are ordinary words too, as in "Response: 404". They count only where a role has no clearer name.
_VAGUE = {"you", "me", "prompt", "agent", "model", "response", "cursor"}
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})(.*)")
_LONGEST_LABEL = 200


class Label(Struct):
    line: int
    name: str
    note: str = ""  # What stands beside the name: often the time.
    text: str = ""  # The start of the message, where that shares the line.

    @property
    def role(self) -> str:
        return ROLES[self.name]


def labels(lines: list[str], start: int = 0) -> list[Label]:
    """The labels of the first style in which both sides speak. Those in other styles are text."""
    by_style: dict[str, list[Label]] = {}
    for number in outside_fences(lines, start):
        line = lines[number][: _LONGEST_LABEL + 1].replace("\xa0", " ").rstrip()
        for style, pattern in _STYLES.items():
            if (found := pattern.match(line, 0, _LONGEST_LABEL)) and found["name"].isascii():
                parts = found.groupdict()
                note = next((parts[key] for key in ("stamp", "time", "note", "after") if parts.get(key)), "")
                label = Label(number, found["name"].lower(), note, lines[number][found.end() :].lstrip())
                by_style.setdefault(style, []).append(label)
                break
    for candidates in by_style.values():
        clear = {label.role for label in candidates if label.name not in _VAGUE}
        chosen = [label for label in candidates if label.name not in _VAGUE or label.role not in clear]
        if {"user", "assistant"} <= {label.role for label in chosen}:
            return chosen
    return []


def outside_fences(lines: list[str], start: int = 0) -> Iterator[int]:
    """The numbers of the lines that aren't code. A fence that never closes is text."""
    fences = {number: found for number, line in enumerate(lines) if (found := _FENCE.match(line, 0, _LONGEST_LABEL))}
    closable, longest = set(), {"`": 0, "~": 0}
    for number, found in reversed(fences.items()):
        mark = found[1]
        if len(mark) <= longest[mark[0]]:
            closable.add(number)
        if not found[2].strip():
            longest[mark[0]] = max(longest[mark[0]], len(mark))

    opened = ""
    for number in range(start, len(lines)):
        fence = fences.get(number)
        if opened:
            if fence and fence[1].startswith(opened) and not fence[2].strip():
                opened = ""
        elif fence and number in closable:
            opened = fence[1]
        elif lines[number]:
            yield number


def turns(lines: list[str], found: list[Label]) -> Iterator[tuple[Label, str]]:
    """Each label with its message, less the rule that may stand before the next."""
    for label, end in zip(found, [*(each.line for each in found[1:]), len(lines)], strict=False):
        text = "\n".join([label.text, *lines[label.line + 1 : end]]).strip("\n").rstrip()
        above, _, last = text.rpartition("\n")
        yield label, (above.rstrip() if last.strip() in ("---", "***", "___") else text)

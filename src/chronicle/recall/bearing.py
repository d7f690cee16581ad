"""Scoring how closely an edit or a command is tied to an error, and cutting an edit to the lines that are."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher, get_close_matches
from typing import NamedTuple

from msgspec.structs import replace

from chronicle.activity.diagnostics import ErrorSite, rules_in
from chronicle.activity.edits import FileEdit, line_key
from chronicle.activity.resemblance import names_in
from chronicle.activity.shell import split_command, steps
from chronicle.model import NumberedMessage
from chronicle.paths import canonical

# How surely a change is about the error.
SAME_FILE = 1
NAMED = 2
NEXT_TO_THE_LINE = 5
AT_THE_LINE = 7

_MAX_COMPARED_LINES = 600
_MAX_HUNKS = 2
_LONG_FILE_LINES = 40
_MAX_WHOLE_LINES = 2
_MAX_WHOLE_ADDED_LINES = 4
_OPENING_CHARS = 350
_MIN_SOURCE_CHARS = 4
_MIN_NEARBY_CHARS = 16
_MIN_QUOTED_CHARS = 20
_PLACEHOLDER = re.compile(r"%[-+#.\d]*[a-zA-Z]|\$?\{[^}]*\}|\\.")
_DEFINITION = re.compile(r"(?m)^(?:\w+ )?(?:func(?:tion)?|def|fn|class|type|struct) (?:\([^)]*\) )?(\w+)")
_DIRECTIVE = re.compile(r"^\S+\w:\w|\b(?:no(?:lint|qa|sec)|ignore|disable)\b")
_SMALL_EDIT_LINES = 7


class EditExcerpt(FileEdit):
    """Some of an edit's changed lines. One that only moved is on both sides."""

    context: list[str] = []  # The line that an added comment is about.

    @property
    def added(self) -> list[str]:
        return self.new

    @property
    def removed(self) -> list[str]:
        return self.old


class _Hunk(NamedTuple):
    score: int
    removed: list[str]
    added: list[str]
    after: list[str]


class Bearing:
    def __init__(
        self, site: ErrorSite, output: str, is_only_error: bool, replies: Iterable[NumberedMessage] = ()
    ) -> None:
        self.site, self._output, self.is_only_error = site, output, is_only_error
        self._source = line_key(site.source)
        rules = rules_in(site.line)
        # Git quotes the subject of a commit that conflicts, which says nothing about the conflict.
        lines = () if "CONFLICT" in output and not site.is_static else (site.line, *site.details)
        names = set().union(*map(names_in, lines)) - {*rules, site.test}
        self._nearby = {key for key in map(line_key, site.nearby) if len(key) >= _MIN_NEARBY_CHARS}
        self._complaints = "\n".join((site.line, *site.details)) if site.test else ""
        self._names = [_whole_word(name) for name in names]
        self._marks = [_whole_word(name) for name in (*rules, site.test) if name]
        # A test is usually named after the function that it tests.
        subject = re.match(r"(?:test_(\w{6,})|Test([^\W_]{6,}))?", site.test)
        own_names = [re.escape(each) for each in (site.test, *(subject.groups() if subject else ())) if each]
        self._test_or_subject = re.compile(rf"(?i)\b(?:func|def|fn|function)\b.*\b(?:{'|'.join(own_names)})\(")
        # When several tests fail, the agent says which one it turns to.
        mention = re.compile(rf"\b(?:{'|'.join(own_names)})\b")
        announcing = (each for each in replies if site.test and not is_only_error and each.is_dialogue)
        self._announced_turns = {each.turn for each in announcing if mention.search(each.text[:_OPENING_CHARS])}
        self._conflicts = () if site.file else tuple(re.findall(r"(?m)^CONFLICT .* in (\S+)$", output))

    def of_edit(self, edit: FileEdit) -> int:
        """0 if nothing ties the edit to the error."""
        edit = self._with_replaced_source(edit)
        if self.site.is_compile_error and all(map(is_comment, (*edit.added, *edit.removed))) and edit.added:
            return 0
        if edit.path.endswith(".md") and not self._is_in_file(edit.path):
            return 0  # Notes quote errors.
        is_same_file = self._is_in_file(edit.path) or edit.path.endswith(self._conflicts)
        if is_same_file and any(line.startswith("<<<<<<<") for line in edit.removed):
            return AT_THE_LINE
        score = SAME_FILE * is_same_file + self._of_lines(edit.removed, edit.added, is_same_file)
        if (
            self.site.test
            and score < NEXT_TO_THE_LINE
            and (edit.message.turn in self._announced_turns or any(map(self._test_or_subject.search, edit.old)))
        ):
            return NEXT_TO_THE_LINE
        if not is_same_file or score >= AT_THE_LINE:
            return score
        if self._has_source(edit.old):
            return score + NEXT_TO_THE_LINE - SAME_FILE
        return score + NAMED * bool(self._nearby & set(map(line_key, edit.old)))

    def of_command(self, command: str, worked: bool) -> int:
        if len(command) > 8 and split_command(command).command in self._output:  # The error advised it.
            return AT_THE_LINE
        # A file that is only read is not changed.
        acting = " ".join(step.text.partition(">")[2] if step.is_passive else step.text for step in steps(command))
        file = re.escape(self.site.file_name)
        names_file = worked and bool(file) and re.search(rf"(?<![\w-]){file}\b", acting) is not None
        if re.search(r"--ours|--theirs", acting) and (names_file or any(each in acting for each in self._conflicts)):
            return AT_THE_LINE
        return NAMED * (names_file or any(name.search(acting) for name in self._names))

    def focus(self, edit: FileEdit) -> EditExcerpt:
        """The edit with only its parts that are about the error, if any are."""
        edit = self._with_replaced_source(edit)
        if resolution := _resolution(edit):
            return resolution
        old, new = edit.old[:_MAX_COMPARED_LINES], edit.new[:_MAX_COMPARED_LINES]
        hunks = []
        for start, end, new_start, new_end in _changed_spans(old, new):
            removed, added = old[start:end], new[new_start:new_end]
            while removed and added and removed[-1] == added[-1]:
                removed, added = removed[:-1], added[:-1]
            is_adjacent = self._has_source(old[max(0, start - 1) : end + 1])
            score = self._of_lines(removed, added, self._is_in_file(edit.path)) + NAMED * is_adjacent
            hunks.append(_Hunk(score, removed, added, old[end : end + 1]))
        hunks = list({(*hunk.removed, "", *hunk.added): hunk for hunk in reversed(hunks)}.values())[::-1]
        hunks = [hunk for hunk in hunks if not self._is_prose(hunk)] or hunks
        best = max((hunk.score for hunk in hunks), default=0)
        if not best and not edit.old and len(edit.new) > _LONG_FILE_LINES:
            return EditExcerpt(edit.message, edit.path, edit.outcome)  # The start of a whole file would say nothing.
        kept = [hunk for hunk in hunks if hunk.score * 4 > best * 3][:_MAX_HUNKS] or hunks
        if any(hunk.removed for hunk in hunks) and len(edit.added) + len(edit.removed) <= _SMALL_EDIT_LINES:
            kept = hunks
        elif kept and not any(hunk.added for hunk in kept):  # What replaces the lines may come a little later.
            kept += [hunk for hunk in hunks[hunks.index(kept[-1]) + 1 :][:1] if not hunk.removed]
        removed = self._telling([line for hunk in kept for line in hunk.removed])
        added = [line for hunk in kept for line in hunk.added]
        added = self._telling(added) if len(added) > _MAX_WHOLE_ADDED_LINES else added
        after = kept[0].after if len(kept) == 1 and not removed and all(map(is_comment, added)) else []
        return EditExcerpt(edit.message, edit.path, edit.outcome, removed, added, after)

    def is_named_in(self, text: str) -> bool:
        """Whether the text has one of the error's names, its rule or its test."""
        return any(each.search(text) for each in (*self._names, *self._marks))

    def _is_prose(self, hunk: _Hunk) -> bool:
        """Whether it changes only comments, and none that is addressed to a linter or that one complained of."""
        lines = (*hunk.removed, *hunk.added)
        is_directive = any(mark.search(line) for mark in self._marks for line in lines) or any(
            map(_DIRECTIVE.search, lines)
        )
        return all(map(is_comment, lines)) and not is_directive and "comment" not in self.site.line.lower()

    def _with_replaced_source(self, edit: FileEdit) -> FileEdit:
        """Writing a whole file shows no old lines. If the offending one is gone, the nearest one replaced it."""
        if edit.old or not self._source or not self._is_in_file(edit.path) or self._has_source(edit.new):
            return edit
        successors = get_close_matches(self.site.source, edit.new[:_MAX_COMPARED_LINES], n=1)
        return replace(edit, old=[self.site.source], new=successors) if successors else edit

    def _is_in_file(self, path: str) -> bool:
        # A program may give the path from another folder, such as its package's.
        file = canonical(self.site.file).lstrip("./")
        return bool(file) and (f"/{path}".endswith(f"/{file}") or file.endswith(path.lstrip("/")))

    def _has_source(self, lines: Iterable[str]) -> bool:
        """An edit may quote only a part of the line."""
        keys = [key for key in map(line_key, lines) if len(key) >= _MIN_SOURCE_CHARS]
        return any(key == self._source or (len(keys) == 1 and key in self._source) for key in keys)

    def _of_lines(self, removed: Sequence[str], added: Sequence[str], is_same_file: bool) -> int:
        before, after = "\n".join(removed), "\n".join(added)
        names = sum(bool(name.search(before) or name.search(after)) for name in self._names)
        # Where a name was missing or unwanted, the edit that brings or takes it says more than one that only has it.
        is_decisive = any(bool(name.search(before)) != bool(name.search(after)) for name in self._names)
        is_marked = any(mark.search(after) and not mark.search(before) for mark in self._marks)
        defined = set(_DEFINITION.findall(after)) - set(_DEFINITION.findall(before))
        defines_name = self.site.is_compile_error and any(
            name.fullmatch(each) for name in self._names for each in defined
        )
        at_the_line = (is_same_file and self._has_source(removed)) or any(map(self._prints_complaint, removed))
        return (
            AT_THE_LINE * at_the_line
            + NAMED * is_marked
            + defines_name
            + min(names + 1 + (is_decisive and not is_same_file), 3) * bool(names)
        )

    def _prints_complaint(self, line: str) -> bool:
        """Whether the line of code has the text with which the test failed."""
        literal = re.search(r'"([^"]{1,300})"', line) if self._complaints else None
        pieces = [piece.strip() for piece in _PLACEHOLDER.split(literal[1])] if literal else []
        return len("".join(pieces)) >= _MIN_QUOTED_CHARS and all(piece in self._complaints for piece in pieces)

    def _telling(self, lines: list[str]) -> list[str]:
        """Only a few lines of a long change are shown, so they must be the right ones."""
        if len(lines) <= _MAX_WHOLE_LINES:
            return lines
        code = [line for line in lines if not is_comment(line) or any(mark.search(line) for mark in self._marks)]
        patterns = (*self._names, *self._marks)
        first = next((at for at, line in enumerate(code) if line_key(line) == self._source), None)
        complaint = next((at for at, line in enumerate(code) if self._prints_complaint(line)), None)
        if complaint is not None:
            first = max(0, complaint - 1)  # The line before it has the condition.
        elif first is None:
            first = next((at for at, line in enumerate(code) if any(each.search(line) for each in patterns)), 0)
        return code[first:] or lines


def is_comment(line: str) -> bool:
    return line.startswith(("//", "# ", "* ", "/*", "*/", "-- ")) or line in ("#", "*")


def _changed_spans(old: list[str], new: list[str]) -> list[tuple[int, int, int, int]]:
    """Where each change starts and ends on both sides. Two with only a bracket between them are one."""
    spans: list[tuple[int, int, int, int]] = []
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new, False).get_opcodes():
        if tag == "equal":
            continue
        if spans and not re.search(r"\w", "".join(old[spans[-1][1] : start])):
            spans[-1] = spans[-1][0], end, spans[-1][2], new_end
        else:
            spans.append((start, end, new_start, new_end))
    return spans


def _resolution(edit: FileEdit) -> EditExcerpt | None:
    """For an edit that resolves a conflict: the lines that took its place, although most were on one of its sides."""
    markers = [at for at, line in enumerate(edit.old) if line.startswith(("<<<<<<<", ">>>>>>>"))]
    if len(markers) < 2 or any(line.startswith("<<<<<<<") for line in edit.new):
        return None
    around = {*edit.old[: markers[0]], *edit.old[markers[-1] :]}
    kept = [line for line in edit.new if line not in around]
    conflict = f"{edit.old[markers[0]]} … {edit.old[markers[-1]]}"
    return EditExcerpt(edit.message, edit.path, edit.outcome, [conflict], kept) if kept else None


def _whole_word(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")

"""Finds the tool calls in the JavaScript that Codex's `exec` tool runs, and those arguments that are constants."""

import re
from typing import Any

from msgspec import Struct

# Every closing quote is optional, so that an unfinished string is passed over once.
_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)
    |"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|`(?:[^`\\$]++|\\.|\$\{[^{}]*+\}|\$)*+`?
    |(?<=[(,=])\ ?/(?![/*])(?:[^/\\\n]|\\.){1,200}+/
    |[\w$]+|=>|\S""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u\{[0-9a-fA-F]{1,5}\}|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|\r\n|.)|\$\{([^{}]*)\}", re.DOTALL)
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": "", "\r\n": ""}
_OPENERS, _CLOSERS = frozenset("([{"), frozenset(")]}")
_OPERATORS = frozenset(".([?|&*-/%<>=")
_DECLARATIONS = ("const", "let", "var")
_BRANCHES = frozenset({"if", "else", "while", "switch", "catch", "?", "&", "|"})
_MAX_DEPTH = 20
_MAX_ROUNDS = 100  # The values of a longer loop count as computed. Each use of its variable costs this much.
_MAX_GROWTH = 4  # How much longer than the script a string may be. Constants could otherwise double it on every line.


class ScriptCall(Struct):
    name: str
    argument: Any  # Whatever is computed is None, here or further in.
    printed_at: int | None  # The token at which its whole result is first used, if it is.
    is_conditional: bool = False  # Whether the script can run to its end without making the call.
    may_go_unprinted: bool = False


class _Each(Struct):
    """A loop's variable, and the values that it takes."""

    values: list[Any]


def find_calls(code: str) -> list[ScriptCall]:
    """Return the calls of `tools.NAME(...)`, in the order in which they are written."""
    try:
        return _Reader(code).read_calls()
    except RecursionError:
        return []


class _Reader:
    def __init__(self, code: str) -> None:
        self._tokens: list[str] = [token for token in _TOKEN.findall(code) if not token.startswith(("//", "/*"))]
        self._count = len(self._tokens)
        self._tokens += [""] * 8  # So that looking ahead is always safe.
        self._max_length = len(code) * _MAX_GROWTH
        self._variables: dict[str, Any] = {}
        self._ends: dict[int, int] = {}  # By the index of each opening bracket, the index after its closing one.
        opened = []
        for at, token in enumerate(self._tokens):
            if token in _OPENERS:
                opened.append(at)
            elif token in _CLOSERS and opened:
                self._ends[opened.pop()] = at + 1
        self._receivers: list[str] = []  # The variables that get the results of the next calls, last first.
        self._unprinted: dict[str, list[ScriptCall]] = {}  # By the variable that has their result.

    def read_calls(self) -> list[ScriptCall]:
        tokens, calls, conditional = self._tokens, [], self._find_conditional()
        for at in range(self._count):
            token, following = tokens[at], tokens[at + 1]
            if token in self._unprinted and self._is_whole_result(at):
                for call in self._unprinted.pop(token):
                    call.printed_at = at
                    call.may_go_unprinted |= at in conditional
            if token == "tools" and following == "." and tokens[at + 3] == "(":
                calls += self._read_call(at, is_conditional=at in conditional)
            elif token in _DECLARATIONS:
                self._read_declaration(at + 1)
            elif token in self._variables and (following in ("=", "+") and "=" in tokens[at + 1 : at + 3]):
                if tokens[at - 1] not in _DECLARATIONS:
                    self._variables[token] = None  # Which value it has depends on the path taken.
            elif token == "[" or token in self._variables:
                self._read_map(at)
        return calls

    def _find_conditional(self) -> set[int]:
        """Return the tokens that are in a branch, or after a branch that may jump past them."""
        found, start, end = set(), 0, 0
        for at, token in enumerate(self._tokens[: self._count]):
            following = self._tokens[at + 1]
            if start <= at < end:
                found.add(at)
                if token == "throw" or (token, following) == ("exit", "("):
                    end = self._count
                elif token in ("return", "break", "continue"):
                    end = self._skip_to(end, ())
            elif at >= end and token in _BRANCHES and following not in (".", ":"):
                has_condition = following == "(" and token.isalpha() and token != "else"
                start = self._ends.get(at + 1, at + 1) if has_condition else at + 1
                is_block = self._tokens[start] == "{" and token.isalpha()
                end = self._ends.get(start, start) if is_block else self._skip_to(start, (";", ",", *_DECLARATIONS))
        return found

    def _skip_to(self, at: int, stops: tuple[str, ...]) -> int:
        """Return the index of the next stop outside brackets, or of the bracket that closes around `at`."""
        while at < self._count and self._tokens[at] not in stops and self._tokens[at] not in _CLOSERS:
            at = self._ends.get(at, at + 1)
        return at

    def _read_call(self, at: int, *, is_conditional: bool) -> list[ScriptCall]:
        arguments = _expand(self._expression(at + 4)[0])
        place = None if self._is_discarded(at) else at
        calls = [ScriptCall(self._tokens[at + 2], each, place, is_conditional, is_conditional) for each in arguments]
        for call in calls if self._receivers else ():
            # In a loop, one variable gets every result.
            name = self._receivers.pop() if len(self._receivers) > 1 or call is calls[-1] else self._receivers[0]
            call.printed_at = None
            self._unprinted.setdefault(name, []).append(call)
        return calls

    def _is_discarded(self, at: int) -> bool:
        """Whether the call is a statement by itself, or only a member of its result is taken."""
        tokens, end = self._tokens, self._ends.get(at + 3, self._count)
        is_statement = tokens[at - 2] in ("", ";", "{", "}", ")", "else")
        return tokens[at - 1] == "await" and (is_statement or tokens[end : end + 2] == [")", "."])

    def _is_whole_result(self, at: int) -> bool:
        """Whether a variable is used as it is, or to copy its exit code into an object."""
        before, after = self._tokens[at - 1], self._tokens[at + 1]
        if after == ".":
            return before == ":" and self._tokens[at + 2] == "exit_code"
        is_member = before == "." and self._tokens[at - 2] != "."
        return after in (",", ")", "]", "}") and not is_member

    def _read_declaration(self, start: int) -> None:
        at = self._ends.get(start, start + 1)
        names = self._tokens[start + 1 : at - 1 : 2] if self._tokens[start] == "[" else [self._tokens[start]]
        source = "Promise" if self._tokens[start] == "[" else "tools"
        is_result = self._tokens[at : at + 3] == ["=", "await", source] and self._tokens[start] != "{"
        self._receivers = names[::-1] if is_result else []
        for name in names:
            self._unprinted.pop(name, None)
        value = self._expression(at + 1)[0] if self._tokens[at] in ("=", "of") else None
        if self._tokens[at] == "of":
            self._bind_loop(start, value)
        elif self._tokens[start].isidentifier():
            self._variables[self._tokens[start]] = value

    def _read_map(self, start: int) -> None:
        """Note the variable of `LIST.map(NAME => ...)`, if that starts here."""
        at = self._ends.get(start, start + 1)
        if self._tokens[at : at + 3] == [".", "map", "("]:
            name_at = next((each for each in (at + 3, at + 4) if self._tokens[each] not in ("async", "(")), at + 5)
            self._bind_loop(name_at, self._operand(start, 0)[0])

    def _bind_loop(self, at: int, values: Any) -> None:
        """Note a loop's variables. The token at `at` is a name, or starts `[a, b]` or `{a, b}`."""
        token = self._tokens[at]
        each = _Each(values) if isinstance(values, list) and len(values) <= _MAX_ROUNDS else None
        if token.isidentifier():
            self._variables[token] = each
        elif token in ("[", "{") and at in self._ends:
            inside = self._tokens[at + 1 : self._ends[at] - 1]
            known = each if set(inside[1::2]) <= {","} else None
            for index, name in enumerate(inside[::2]):
                self._variables[name] = _member(known, index if token == "[" else name)

    def _expression(self, at: int, depth: int = 0) -> tuple[Any, int]:
        """Return the value that starts at this token, and the index after as much as was read."""
        value, at = self._operand(at, depth)
        while self._tokens[at] == "+":
            other, at = self._operand(at + 1, depth)
            value = self._join("", [value, other])
        if isinstance(value, list) and self._tokens[at : at + 3] == [".", "join", "("]:
            separator, at = self._operand(at + 3, depth)
            value, at = self._join(separator, value), at + 1
        return (None if self._tokens[at] in _OPERATORS else value), min(at, self._count)

    def _operand(self, at: int, depth: int) -> tuple[Any, int]:
        token = self._tokens[at]
        if at >= self._count:
            return None, self._count
        if token in _OPENERS:
            is_literal = token != "(" and depth < _MAX_DEPTH and at in self._ends
            return (self._collection(at, depth + 1) if is_literal else None), self._ends.get(at, self._count)
        if self._tokens[at : at + 3] == ["String", ".", "raw"]:
            raw = self._tokens[at + 3]
            return (raw[1:-1] if raw.startswith("`") and "${" not in raw else None), at + 4
        if token[0] in "'\"`":
            return self._string(token), at + 1
        if isinstance(each := self._variables.get(token), _Each) and self._tokens[at + 1] == ".":
            return _member(each, self._tokens[at + 2]), at + 3
        is_number = token.isascii() and token.isdigit() and len(token) < 20
        return (int(token) if is_number else self._variables.get(token)), at + 1

    def _collection(self, start: int, depth: int) -> Any:
        members: dict[Any, Any] = {}
        at, end, is_list = start + 1, self._ends[start] - 1, self._tokens[start] == "["
        while at < end:
            name = len(members) if is_list else self._tokens[at].strip("'\"")
            members[name], at = self._expression(at + 2 if not is_list and self._tokens[at + 1] == ":" else at, depth)
            while at < end and self._tokens[at] != ",":
                members[name], at = None, self._ends.get(at, at + 1)
            at += 1
        return list(members.values()) if is_list else members

    def _string(self, token: str) -> str | None:
        if len(token) < 2 or token[-1] != token[0]:
            return None
        parts: list[Any] = []
        at, is_template = 1, token[0] == "`"
        while match := _ESCAPE.search(token, at, len(token) - 1):
            parts.append(token[at : match.start()])
            at = match.end()
            if match[1]:
                parts.append(_unescape(match[1]))
            elif is_template:
                parts.append(self._variables.get(match[2].strip()))
            else:
                parts.append("$")
                at = match.start() + 1
        text = self._join("", [*parts, token[at:-1]])
        # A character above U+FFFF may be written as two escapes.
        return text and text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _join(self, separator: Any, parts: list[Any]) -> str | None:
        if not isinstance(separator, str) or not all(isinstance(part, str) for part in parts):
            return None
        length = sum(len(part) + len(separator) for part in parts)
        return separator.join(parts) if length <= self._max_length else None


def _unescape(escape: str) -> str:
    if escape[0] in "ux" and len(escape) > 1:
        return chr(int(escape[1:].strip("{}"), 16))
    return _CONTROLS.get(escape, escape)


def _member(each: _Each | None, key: int | str) -> _Each | None:
    """Return the values that one member of a loop's variable takes."""
    if each is None:
        return None
    members: list[Any] = [dict(enumerate(value)) if isinstance(value, list) else value for value in each.values]
    return _Each([value.get(key) if isinstance(value, dict) else None for value in members])


def _expand(argument: Any) -> list[Any]:
    """Return the argument once for each round of the loop that it depends on."""
    if isinstance(argument, _Each):
        return argument.values
    if isinstance(argument, dict):
        loops = {name: value.values for name, value in argument.items() if isinstance(value, _Each)}
        if len(set(map(len, loops.values()))) == 1:
            return [argument | dict(zip(loops, values, strict=True)) for values in zip(*loops.values(), strict=True)]
    return [argument]

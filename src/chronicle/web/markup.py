"""Recalled text as HTML. It is hostile input: nothing in it may run, load, or pass for part of the page."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape
from pygments import lexers, token
from pygments.lexer import Lexer

from chronicle.search.results import SearchResults
from chronicle.search.snippets import spans_in
from chronicle.text.encoding import strip_control_chars

NO_MARKS = SearchResults([])

# Lexers are regular expressions, and some take very long over a long line.
_HIGHLIGHTED_CHARS = 20_000
_HIGHLIGHTED_LINE_CHARS = 500
_MOST_BRACKETS = 300  # Looking for links among thousands that never close takes seconds.
_COLOURS = {
    token.Comment: "comment",
    token.Keyword: "keyword",
    token.Operator.Word: "keyword",
    token.String: "string",
    token.Number: "number",
    token.Name.Function: "name",
    token.Name.Class: "name",
    token.Name.Tag: "name",
    token.Name.Decorator: "name",
    token.Generic.Inserted: "added",
    token.Generic.Deleted: "removed",
    token.Generic.Subheading: "comment",
}
_WEB_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
_CITATION = re.compile(r"\(([0-9a-f]{12}), message ([0-9]+)\)")
_CODE_SPAN = re.compile(r"`([^`\n]+)`")


def marked(text: str, marks: SearchResults = NO_MARKS) -> Markup:
    """Plain text, with a search's words marked."""
    text = strip_control_chars(text)
    pieces, reached = [], 0
    for start, end in spans_in(text, marks):
        pieces += [escape(text[reached:start]), Markup("<mark>{}</mark>").format(text[start:end])]
        reached = end
    return Markup().join([*pieces, text[reached:]])


def snippet(text: str, marks: SearchResults = NO_MARKS) -> Markup:
    """A line cut out of Markdown. Only its code spans can still be trusted to be whole."""
    pieces = (marked(piece, marks) for piece in _CODE_SPAN.split(text))
    return Markup().join(Markup("<code>{}</code>").format(each) if at % 2 else each for at, each in enumerate(pieces))


def highlighted(code: str, language: str = "", marks: SearchResults = NO_MARKS) -> Markup:
    code, language = strip_control_chars(code).removesuffix("\n"), language.lower()
    is_modest = len(code) <= _HIGHLIGHTED_CHARS and max(map(len, code.split("\n"))) <= _HIGHLIGHTED_LINE_CHARS
    tokens = list(_lexer(language).get_tokens(f"{code}\n")) if is_modest and language in _languages() else []
    # Some lexers drop or add text, and colour matters less than that.
    is_faithful = "".join(text for _, text in tokens) == f"{code}\n"
    inner = Markup().join(_coloured(tokens, marks)) if is_faithful else marked(code, marks)
    return Markup('<pre tabindex="0"><code>{}</code></pre>').format(inner)


def prose(text: str, marks: SearchResults = NO_MARKS, typed: bool = False) -> Markup:
    """Markdown. What a person `typed` or pasted keeps its line breaks, indentation and backslashes."""
    parser = _parser(typed, with_links=text.count("[") <= _MOST_BRACKETS)
    return Markup(parser.render(strip_control_chars(text), {"marks": marks}))


def citing(note: Markup) -> Markup:
    """A rendered note, with its citations as links to their messages."""
    return Markup(_CITATION.sub(r'(<a href="/c/\1?at=\2#m\2">message \2</a>)', str(note)))


FILTERS = (marked, snippet, highlighted, prose, citing)


@cache
def _languages() -> frozenset[str]:
    return frozenset(alias for _, aliases, _, _ in lexers.get_all_lexers(plugins=False) for alias in aliases) - {"raw"}


@cache
def _lexer(language: str) -> Lexer:
    return lexers.get_lexer_by_name(language, stripnl=False)


def _coloured(tokens: Sequence[tuple[Any, str]], marks: SearchResults) -> Iterator[Markup]:
    """All but the line break at the end, which was only for the lexer."""
    left = sum(len(text) for _, text in tokens) - 1
    for kind, text in tokens:
        colour = next((_COLOURS[each] for each in reversed(kind.split()) if each in _COLOURS), "")
        inner = marked(text[: max(left, 0)], marks)
        left -= len(text)
        yield Markup(f'<span class="is-{colour}">{inner}</span>') if colour else inner


@cache
def _parser(typed: bool, with_links: bool) -> MarkdownIt:
    parser = MarkdownIt("js-default", {"html": False}, renderer_cls=_Renderer)
    # A reference's definition would vanish from the page, and with it whatever only looks like one.
    parser.disable("reference")
    if typed:
        parser.disable(["newline", "escape", "entity", "lheading"])
    return parser if with_links else parser.disable(["link", "image"])


class _Renderer(RendererHTML):
    def text(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return str(marked(tokens[idx].content, env["marks"]))

    def code_inline(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return f"<code>{marked(tokens[idx].content, env['marks'])}</code>"

    def fence(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        language = next(iter(re.findall(r"[\w+#-]+", tokens[idx].info)), "")
        code = highlighted(tokens[idx].content, language, env["marks"])
        return f'<div class="code">{code}<button type="button" data-copy>Copy</button></div>'

    code_block = fence

    def image(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        picture = tokens[idx]
        return str(Markup('<span class="image">Image: {} {}</span>').format(picture.content, picture.attrs["src"]))

    def link_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """Agents also link to files, which would lead nowhere, or into this site."""
        target = str(tokens[idx].attrs["href"])
        followed = ' href="{0}" target="_blank" rel="noopener noreferrer"' if _WEB_LINK.match(target) else ""
        return str(Markup(f'<a{followed} title="{{0}}">').format(target))

    def renderToken(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        each = tokens[idx]
        if each.markup == "__":
            return each.markup  # Far more often `__init__.py` than bold.
        if each.type.startswith("heading"):
            each.tag = f"h{min(6, int(each.tag[1]) + 2)}"
        if alignment := each.attrs.pop("style", None):  # The content security policy forbids style attributes.
            each.attrs["class"] = str(alignment).replace("text-align:", "align-")
        return super().renderToken(tokens, idx, options, env)

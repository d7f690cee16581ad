import re
from html import unescape

from hypothesis import given
from hypothesis import strategies as st

from chronicle.api.search import Highlighter
from chronicle.web.markup import code_html, markdown

PIECES = [*"<>\"'`*_[]()!&\\#|-: \n", "```", "script", "javascript:", "http://a", "onerror=", "&lt;", "html\n", "\n\n"]
hostile = st.lists(st.sampled_from(PIECES), max_size=60).map("".join)


def text_of(html):
    return unescape(re.sub(r"<[^>]*>", "", html))


@given(hostile, st.booleans())
def test_markdown_makes_no_active_element_or_unsafe_link(text, typed):
    html = str(markdown(text, Highlighter(terms=frozenset({"script"})), typed))
    assert not re.search(r"<(script|img|iframe|style)|<[^>]* href=\"(?!http)", html)
    assert all(re.fullmatch(r'/?\w+( [a-z-]+(="[^"]*")?)*', tag) for tag in re.findall(r"<([^>]*)>", html))


@given(hostile, st.sampled_from(["html", "python", "bash", "diff", "console", "irc", "robotframework", "nonesuch"]))
def test_highlighting_changes_no_character(code, language):
    assert text_of(str(code_html(code, language))) == code.removesuffix("\n")


def test_code_is_coloured_and_a_search_is_marked_inside_it():
    html = markdown("```python\ndef retry(): ...\n```", Highlighter(terms=frozenset({"retri"})))
    assert '<span class="is-keyword">def</span> <span class="is-name"><mark>retry</mark></span>' in html


def test_what_a_person_pasted_is_shown_as_they_pasted_it():
    pasted = 'Traceback:\n  File "C:\\app\\__init__.py", line 2\n    a &amp; b\n=====\n[error]: missing'
    assert text_of(str(markdown(pasted, typed=True))).strip() == pasted


def test_a_flood_of_brackets_is_shown_as_it_is():
    flood = "![" * 5000 + "[a](https://docs.invalid)"
    assert text_of(str(markdown(flood))).strip() == flood

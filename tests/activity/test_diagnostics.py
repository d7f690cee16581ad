import pytest
from hypothesis import given
from hypothesis import strategies as st

from chronicle.activity.command_parts import command_parts
from chronicle.activity.diagnostics import error_site, output_lines
from chronicle.activity.resemblance import ErrorShape, names_in

# An output, a word of its error's line, and that error's file, line number, code and test.
SITES = {
    "gcc": ("a.c:4:9: error: 'n' undeclared\n    4 |   f(n);\n      |     ^", "undeclared", ("a.c", 4, "f(n);", "")),
    "rustc": (
        "error[E0425]: no value\n --> src/a.rs:4:5\n  |\n4 |  f(n);\n  |    ^ here",
        "E0425",
        ("src/a.rs", 4, "f(n);", ""),
    ),
    "eslint": (
        "/shop/a.js\n  3:1  error  x\n  9:7  error  'n' is unused  no-unused-vars",
        "'n'",
        ("/shop/a.js", 9, "", ""),
    ),
    "mypy in compose": ("api-1  | a.py:3: error: Bad type  [arg-type]", "Bad", ("a.py", 3, "", "")),
    "python": (
        'File "/shop/a.py", line 3, in f\nFile "/x/site-packages/b.py", line 9, in g\nKeyError: 1',
        "KeyError",
        ("/shop/a.py", 3, "", ""),
    ),
    "pytest": ("____ test_total ____\n>  assert total\nE  assert 0", "E ", ("", 0, "", "test_total")),
    "jest": ("● cart › adds tax\nTypeError: x\nat f (src/a.js:8:2)", "TypeError", ("src/a.js", 8, "", "adds tax")),
    "a log of a test that passes": (
        "=== RUN   TestA\n a_test.go:3: oops\n--- PASS: TestA",
        "oops",
        ("a_test.go", 3, "", ""),
    ),
}
# An error, one of its kind about other names, and one of another kind.
KINDS = [
    ("KeyError: 'sku'", "KeyError: 'price'", "IndexError: 'sku'"),
    ("a.go:1:2: undefined: total", "b.go:9:9: undefined: NewCart", "b.go:9:9: total redeclared in this block"),
    ("bash: pnpm: command not found", "zsh: command not found: yarn", "bash: pnpm: Permission denied"),
    (
        "a.ts(4,7): error TS2322: Type 'string' is not assignable to type 'number'.",
        "b.ts(1,1): error TS2322: Type 'Cart | null' is not assignable to type 'Cart'.",
        "a.ts(4,7): error TS2345: Type 'string' is not assignable to type 'number'.",
    ),
    (
        "AttributeError: 'NoneType' object has no attribute 'sku'",
        "E   AttributeError: 'dict' object has no attribute 'total'",
        "TypeError: 'NoneType' object is not callable",
    ),
    (
        "Error: connect ECONNREFUSED db.local",
        "Error: connect ECONNREFUSED 10.0.0.7",
        "Error: connect ETIMEDOUT db.local",
    ),
    (
        "a.go:1:2: func old is unused (unused)",
        "b.go:1:2: func tax is unused (unused)",
        "a.go:1:2: func old is long (funlen)",
    ),
]


@pytest.mark.parametrize(("output", "word", "expected"), SITES.values(), ids=SITES)
def test_the_output_around_an_error_gives_its_place(output, word, expected):
    lines = output_lines(output)
    site = error_site(lines, next(at for at, line in enumerate(lines) if word in line))
    assert (site.file, site.line_number, site.source, site.test) == expected


@pytest.mark.parametrize(("error", "alike", "other"), KINDS)
def test_an_error_resembles_its_own_kind_only(error, alike, other):
    shape = ErrorShape(error)
    assert shape.may_be_in(alike.lower())
    assert (shape.likeness(alike) > 0, shape.likeness(other)) == (True, 0)


@pytest.mark.parametrize("error", ["--- FAIL: TestTotal (0.1s)", "AssertionError: assert total == 3"])
def test_a_failed_test_resembles_no_other(error):
    assert ErrorShape(error).likeness(error.replace("otal", "ax")) == 0


@given(st.text("aE:/.1 \n'`\"(|^->&;<$", max_size=60))
def test_any_text_can_be_read_as_an_output_and_as_a_command(text):
    lines = output_lines(text)
    for at, line in enumerate(lines):
        assert error_site(lines, at).line == line
        assert 0 <= ErrorShape(line).likeness(lines[0]) <= 1
        assert all(name in line for name in names_in(line))
    assert command_parts(text)

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chronicle.activity.diffs import diff_of
from chronicle.sources.kit.tools import ToolCalls

SIGNS = {"file": "=", "gap": "@", "note": "#", "context": " ", "removed": "-", "added": "+"}
BLOCKS = "<<<<<<< SEARCH\na\nb\n=======\na\nc\n>>>>>>> REPLACE"
PATCH = "*** Begin Patch\n*** Update File: f\n@@ def total():\n a\n-b\n+c\n*** Add File: g\n+d\n*** End Patch"


def shown(name, arguments):
    diff = diff_of(ToolCalls().call(name, arguments))
    return diff and [SIGNS[line.kind] + line.text for line in diff.lines]


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        (
            "Edit",
            {"path": "f", "old_string": "a\nb", "new_string": "a\nc", "all": True},
            ["=f", " a", "-b", "+c", "#all: True"],
        ),
        (
            "MultiEdit",
            {"path": "f", "edits": [{"old_string": "a", "new_string": "b"}] * 2},
            ["=f", "-a", "+b", "@", "-a", "+b"],
        ),
        ("replace", {"new_string": "a\nc", "old_string": "a\nb", "path": "f"}, ["=f", " a", "-b", "+c"]),
        (
            "multi_replace",
            {"path": "f", "chunks": [{"ReplacementContent": "a\nc", "StartLine": 1, "TargetContent": "a\nb"}] * 2},
            ["=f", "#StartLine: 1", " a", "-b", "+c", "@", "#StartLine: 1", " a", "-b", "+c"],
        ),
        ("Edit", {"path": "f", "old_string": "a\r\nb\r\n", "new_string": "a\r\nc"}, ["=f", " a", "-b", "+c"]),
        ("Edit", {"path": "f", "old_string": "a\r\nb", "new_string": "a\r\nb\r\nc"}, ["=f", " a", " b", "+c"]),
        ("Edit", {"path": "f", "old_string": "a\r\nb", "new_string": "a\nb"}, ["=f", "-a", "+a", " b"]),
        (
            "Edit",
            {"path": "f", "old_string": "a\rb\nc", "new_string": "a\rd\nc"},
            ["=f", "-a\ufffdb", "+a\ufffdd", " c"],
        ),
        ("Edit", {"path": "f", "old_string": "\x1b[1m", "new_string": "\x1b[2m"}, ["=f", "-\ufffd[1m", "+\ufffd[2m"]),
        (
            "MultiEdit",
            {"path": "f", "edits": [{"new": "a"}, {"old": "b\nc", "new": "b\nd"}, {"old": "e"}]},
            ["=f", "+a", "@", " b", "-c", "+d", "@", "-e"],
        ),
        ("Write", {"path": "f", "content": BLOCKS}, ["=f", *(f"+{line}" for line in BLOCKS.split("\n"))]),
        (
            "Edit",
            {"path": "f", "old_string": "---- SEARCH\na", "new_string": "---- SEARCH\nb"},
            ["=f", " ---- SEARCH", "-a", "+b"],
        ),
        ("Write", {"path": "f", "content": "  a\n\n++b"}, ["=f", "+  a", "+", "+++b"]),
        ("apply_patch", PATCH, ["=f", "@def total():", " a", "-b", "+c", "=g", "+d"]),
        ("apply_diff", {"path": "f", "diff": BLOCKS}, ["=f", " a", "-b", "+c"]),
        ("replace_in_file", {"path": "f", "content": BLOCKS}, ["=f", " a", "-b", "+c"]),
        ("edit", {"path": "f", "diff": "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-b\n+c"}, ["=f", "-b", "+c"]),
        ("delete_file", {"path": "f"}, None),
        ("Bash", {"command": "-a\n+b"}, None),
    ],
)
def test_every_notation_of_an_edit_gives_the_same_kind_of_diff(name, arguments, expected):
    assert shown(name, arguments) == expected


texts = st.lists(st.sampled_from(["a", "b", " c", "-- d", "+e", "@@ f", "}"]), min_size=1, max_size=12)


@settings(derandomize=True)
@given(texts, texts)
def test_both_sides_can_be_read_back(old, new):
    lines = shown("Edit", {"path": "file", "old_string": "\n".join(old), "new_string": "\n".join(new)})
    if old == new:
        assert lines is None
    else:
        assert [[line[1:] for line in lines if line[0] in signs] for signs in ("- ", "+ ")] == [old, new]

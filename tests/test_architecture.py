"""The design rules that import-linter can't see, because they are about calls rather than imports."""

import re
from collections import defaultdict
from pathlib import Path

import pytest

import chronicle

PACKAGE = Path(chronicle.__file__).parent
SOURCES = {path.relative_to(PACKAGE).as_posix(): path.read_text("utf-8") for path in PACKAGE.rglob("*.py")}

# What each rule is about, the code that shows it, and the only places where that code may be.
CONFINED = {
    "SQL": (r"\.execute(many|script)?\(", ("archive/", "sources/", "files.py")),
    "SQL conditions": (r"\b(condition|one_of)\(", ("archive/",)),
    "the archive's connection": (r"archive\._db\b", ("archive/",)),
    "opening the archive through a context": (r"\b(ctx|call)\.archive\(", ("api/",)),
}


@pytest.mark.parametrize(("pattern", "places"), CONFINED.values(), ids=CONFINED)
def test_code_stays_in_its_layer(pattern, places):
    found = [name for name, text in SOURCES.items() if re.search(pattern, text)]

    assert found
    assert [name for name in found if not name.startswith(places)] == []


def test_rendering_does_not_read_the_clock():
    rendering = {name: text for name, text in SOURCES.items() if name.startswith("render/")}

    assert rendering
    assert [name for name, text in rendering.items() if re.search(r"\.(now|today)\(", text)] == []


def _type_aliases(text):
    return re.findall(r"^(_?[A-Z][a-z]\w*) = ", text, re.MULTILINE)


def test_no_class_name_has_two_meanings():
    places = defaultdict(list)
    for name, text in SOURCES.items():
        for class_name in re.findall(r"^class (\w+)", text, re.MULTILINE) + _type_aliases(text):
            places[class_name].append(name)
    del places["Arguments"]  # Each tool's module declares its own.

    assert {name: found for name, found in places.items() if len(found) > 1} == {}

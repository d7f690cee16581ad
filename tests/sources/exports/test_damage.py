import gzip
import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from chronicle import limits
from chronicle.errors import UnreadableError
from chronicle.model import Conversation
from chronicle.sources.exports import read_text, read_value
from chronicle.sources.exports.native import as_json
from support.cases import CASES
from support.exports import chatgpt, claude_ai, only, plain, read, said, titled, zipped

TEXTS = ('Why does {"a": [1]} fail?', "A \\ is missing.")
LAYOUTS = {"array": ("[", ", ", "]"), "lines": ("", "\n", "\n"), "wrapper": ('{"conversations": [\n', ",\n", "\n]}")}
PATTERNS = ("chatgpt-*/**/conversations*.json", "claude-ai-*/**/conversations.json", "generic-*/import/*.json")
VALUES = [json.loads(path.read_bytes()) for pattern in PATTERNS for path in sorted(CASES.glob(pattern))]
VALUES.append(as_json(next(read_value(VALUES[1], "sample"))))
PROSE = [
    path.read_text("utf-8") for path in sorted([*CASES.glob("markdown-*/import/*"), *CASES.glob("aider-*/home/*")])
]

builders = st.sampled_from([chatgpt, claude_ai, titled])
layouts = st.sampled_from(list(LAYOUTS.values()))
junk = st.text('{}[]",:\\\n\0 a1#/', max_size=6)


def conversations(results):
    with suppress(UnreadableError):
        return [result for result in results if isinstance(result, Conversation)]
    return []


def whole_titles(text):
    return [
        conversation.title
        for conversation in conversations(read_text(text, "sample"))
        if said(conversation) == list(TEXTS)
    ]


def splice(text, data, insert):
    start = data.draw(st.integers(0, len(text)))
    return text[:start] + insert + text[data.draw(st.integers(start, len(text))) :]


@settings(max_examples=100)
@given(builders, layouts, junk, st.data())
def test_damage_to_one_conversation_never_costs_the_others(build, layout, insert, data):
    opening, between, closing = layout
    entries = [json.dumps(build(name, *TEXTS)) for name in "ABCD"]
    hit = data.draw(st.integers(0, 3))
    entries[hit] = splice(entries[hit], data, insert)
    survivors = whole_titles(opening + between.join(entries) + closing)
    assert set("ABCD") - {"ABCD"[hit]} <= set(survivors)


@given(builders, layouts, st.data())
def test_a_truncated_file_keeps_every_conversation_before_the_cut(build, layout, data):
    opening, between, closing = layout
    entries = [json.dumps(build(name, *TEXTS)) for name in "ABC"]
    text = opening + between.join(entries) + closing
    cut = text[: data.draw(st.integers(0, len(text)))]
    assert whole_titles(cut) == [name for name, entry in zip("ABC", entries, strict=True) if entry in cut]


def all_positions(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from all_positions(value[key])


@settings(max_examples=100)
@given(
    st.sampled_from(VALUES), st.sampled_from([None, True, -1, 1e400, "", "\ud83d", [], [[7]], {}, {"a": {}}]), st.data()
)
def test_a_value_of_the_wrong_type_crashes_no_parser(sample, wrong, data):
    sample = json.loads(json.dumps(sample))
    spots = list(all_positions(sample))
    container, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    container[key] = wrong
    found = conversations(read_value([sample, titled("Last", *TEXTS)], "sample"))
    assert found[-1].title == "Last"
    assert json.dumps(list(map(as_json, found)), ensure_ascii=False).encode()


@settings(max_examples=100)
@given(st.sampled_from(PROSE), st.text("#*_`~<>-: \n(1", max_size=6), st.data())
def test_damaged_prose_gives_only_messages_that_have_text(text, insert, data):
    for conversation in conversations(read_text(splice(text, data, insert), "sample")):
        assert all(message.text for message in conversation.messages if message.is_dialogue)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(st.booleans(), st.binary(max_size=4), st.data())
def test_a_damaged_zip_or_gzip_is_read_or_refused(home, as_zip, insert, data):
    content = json.dumps([chatgpt("A", *TEXTS)]).encode()
    packed = zipped({"in.zip": zipped({"conversations.json": content})}) if as_zip else gzip.compress(content, mtime=0)
    start = data.draw(st.integers(0, len(packed)))
    with suppress(UnreadableError):
        found, problems = read(home.write("export", packed[:start] + insert + packed[start + len(insert) :]))
        assert problems or list(map(said, found)) == [list(TEXTS)]


def test_a_truncated_gzip_gives_what_came_before_the_cut(home):
    packed = gzip.compress(json.dumps([chatgpt(f"Chat {n}", *TEXTS) for n in range(200)]).encode())
    found, problems = read(home.write("export.json.gz", packed[: len(packed) * 3 // 4]))
    assert len(found) > 100
    assert "download it again" in problems[-1]


@pytest.mark.parametrize(
    "damaged", ['{"role": "user", "cont', '{"request": {"messages": [{"role": "user", "text": "x"}']
)
def test_a_damaged_line_is_reported_by_its_number(home, damaged):
    first, second = map(json.dumps, plain(*TEXTS))
    [conversation], [problem] = read(home.write("log.jsonl", f"{first}\n{damaged}\n{second}\n"))
    assert said(conversation) == list(TEXTS)
    assert problem.startswith("line 2: not valid JSON")


def test_an_entry_without_a_mapping_is_named(home):
    found, problems = read(home.write("export.json", [{"title": "Lost", "mapping": None}, chatgpt("Kept", *TEXTS)]))
    assert ([conversation.title for conversation in found], problems) == (
        ["Kept"],
        ["entry 1 ('Lost') has no messages"],
    )


def test_json_that_only_a_strict_parser_rejects_is_read(home):
    text = '[{"role": "user", "content": "half \\ud83d an\temoji", "score": NaN, "seed": 123456789012345678901234}]'
    assert said(only(home.write("chat.json", text))) == ["half \ufffd an\temoji"]


@pytest.mark.parametrize("shift", range(0, 90, 3))
def test_it_makes_no_difference_where_the_window_ends(shift):
    tail = '{"role": "user", "n": -1.5e10, "ok": false, "content": "\\ud83d\\ude00"}]'
    [conversation] = read_text("[" + json.dumps(plain("first")[0]).ljust(limits.MB - shift) + "," + tail, "sample")
    assert said(conversation) == ["first", "😀"]

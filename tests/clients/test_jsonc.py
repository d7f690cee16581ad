import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chronicle.clients import jsonc
from chronicle.clients.config_file import ConfigError, ConfigFile

ENTRY = {"command": "C:\\Users\\Zoë\\chronicle.exe", "args": ["serve"]}
KEYS = ("mcpServers", "chronicle")

gaps = st.lists(
    st.sampled_from([" ", "\t", "\n", "\r\n", "\n    ", '// a "note", } \n', "//\r\n", "/* ], // */", "/*\n*/"]),
    max_size=3,
).map("".join)
strings = st.text(alphabet='ab/*,}]"\\é ', max_size=5)


@st.composite
def json_texts(draw, value):
    """Format the value as a human might, with comments, odd spacing and trailing commas."""
    if not isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    pairs = value.items() if isinstance(value, dict) else [(None, item) for item in value]
    members = [
        draw(gaps)
        + ("" if key is None else json.dumps(key) + draw(gaps) + ":" + draw(gaps))
        + draw(json_texts(item))
        + draw(gaps)
        for key, item in pairs
    ]
    inside = ",".join(members) + (draw(st.sampled_from(["", ","])) if members else "") + draw(gaps)
    return f"{{{inside}}}" if isinstance(value, dict) else f"[{inside}]"


values = st.recursive(
    st.none() | st.booleans() | st.integers() | strings,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(strings, inner, max_size=2),
    max_leaves=4,
)


@st.composite
def documents(draw):
    known = {
        "mcpServers": st.none() | st.dictionaries(strings, values, max_size=3),
        "list": st.lists(values, max_size=3),
    }
    data = draw(st.fixed_dictionaries({}, optional=known)) | draw(st.dictionaries(strings, values, max_size=2))
    body = draw(json_texts(data)) if data or draw(st.booleans()) else ""
    ending = draw(st.sampled_from(["", "// the end"]))
    return data, draw(st.sampled_from(["", "\ufeff"])) + draw(gaps) + body + draw(gaps) + ending


@given(documents())
def test_comments_and_trailing_commas_change_no_value(document):
    data, text = document
    assert jsonc.loads(text) == data


@pytest.mark.parametrize("into_list", [False, True])
@settings(max_examples=40)
@given(document=documents())
def test_an_insert_is_undone_byte_for_byte(tmp_path_factory, into_list, document):
    data, text = document
    keys = ("list", len(data.get("list", []))) if into_list else KEYS
    path = tmp_path_factory.mktemp("settings") / "mcp.json"
    path.write_bytes(text.encode())

    config = ConfigFile(path)
    config.put(keys, ENTRY)
    assert config.get(*keys) == ENTRY
    config.delete(keys)

    assert not config.changed


@given(documents(), st.data())
def test_any_member_can_be_deleted_without_touching_the_others(document, choices):
    data, text = document
    if data:
        key = choices.draw(st.sampled_from(sorted(data)))
        assert jsonc.loads(jsonc.delete(text, (key,))) == {name: data[name] for name in data if name != key}


def test_an_insert_follows_the_files_style():
    text = '{\r\n\t"a": {\r\n\t\t"b": 1 // why\r\n\t}\r\n}'
    assert jsonc.put(text, ("a", "c"), {"d": 2}) == (
        '{\r\n\t"a": {\r\n\t\t"b": 1, // why\r\n\t\t"c": {\r\n\t\t\t"d": 2\r\n\t\t}\r\n\t}\r\n}'
    )


def test_a_delete_keeps_the_comments_around_the_member():
    text = '{\n  // first\n  "a": 1, // beside\n  // second\n  "b": 2\n}'
    assert jsonc.delete(text, ("a",)) == '{\n  // first\n  // beside\n  // second\n  "b": 2\n}'


def test_the_last_of_duplicate_keys_is_updated_and_all_are_deleted():
    text = '{"a": 1, "b": 0, "a": 2}'
    assert jsonc.put(text, ("a",), 3) == '{"a": 1, "b": 0, "a": 3}'
    assert jsonc.delete(text, ("a",)) == '{"b": 0}'


@pytest.mark.parametrize(
    "text", ['{"a": 1', "{,}", '{"a": 1,,}', "{'a': 1}", "{} {}", "/* open", "[]", '{"a" 1}', "\f"]
)
def test_a_damaged_file_is_refused(home, text):
    with pytest.raises(ConfigError, match="left alone"):
        ConfigFile(home.write("mcp.json", text))

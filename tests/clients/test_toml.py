import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chronicle.clients import toml

ENTRY = {"command": "C:\\Users\\Zoë\\chronicle.exe", "args": ["serve"], "env": {"CHRONICLE_BASE_DIR": "/a 'b'"}}
KEYS = ("mcp_servers", "chronicle")
TOP = [
    "# my settings",
    "",
    'model = "o9"  # the best',
    '"odd = key" = 1',
    "notes = '''\n[mcp_servers.chronicle]\ncommand = 1\n'''",
    "grid = [\n  [1],\n  # two\n  [2],\n]",
]
TABLES = ["[mcp_servers.other]\ncommand='x'", "[ profiles . 'a.b' ] # odd", "[[rules]]\na = 1", "# last", "  "]


@given(
    st.lists(st.sampled_from(TOP), unique=True),
    st.lists(st.sampled_from(TABLES), unique=True),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\n", "\n\n"]),
    st.sampled_from(["", "\ufeff"]),
)
def test_an_insert_is_undone_byte_for_byte(top, tables, newline, ending, bom):
    text = bom + ("\n".join(top + tables) + ending).replace("\n", newline)
    added = toml.put(text, KEYS, ENTRY)
    assert added.startswith(text)
    assert toml.loads(added)["mcp_servers"]["chronicle"] == ENTRY
    assert toml.delete(added, KEYS) == text


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers = { other = { command = "x" } } # inline\n',
        "mcp_servers = {}\r\n",
        'mcp_servers.other.command = "x"\n',
        '[mcp_servers]\nother = { command = "x" }\n',
    ],
)
def test_an_insert_is_undone_however_the_servers_table_is_written(text):
    added = toml.put(text, KEYS, ENTRY)
    assert tomllib.loads(added)["mcp_servers"]["chronicle"] == ENTRY
    assert toml.delete(added, KEYS) == text


def test_a_delete_keeps_the_comment_above_the_next_table():
    ours = '\n[mcp_servers."chronicle"]\ncommand = "c"\n\n[mcp_servers.chronicle.env]\nA = "b"\n'
    theirs = "\n# Needed for work\n[mcp_servers.other]\ncommand = 'x'\n"
    assert toml.delete("a = 1\n" + ours + theirs, KEYS) == "a = 1\n" + theirs


def test_changing_one_value_keeps_the_rest_of_its_table():
    text = '[mcp_servers.chronicle]\r\ncommand = "old" # mine\r\nrequired = true\r\n\r\n[b]\r\n\r\n[mcp_servers.c]\r\n'
    assert toml.put(text, (*KEYS, "command"), "new") == text.replace("old", "new")

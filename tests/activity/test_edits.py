from chronicle.activity.edits import edits, relative_path, touched_paths
from chronicle.model import NumberedMessage, ToolCall


def call(text="", **details):
    return NumberedMessage("assistant", text, kind="tool_call", tool=ToolCall("Edit", **details))


def test_a_patch_is_split_by_file_and_a_failed_edit_is_left_out():
    patch = "*** Update File: a.py\n same\n-old\n+new\n*** Add File: /tmp/b.py\n+first"
    messages = [call(patch, writes=("a.py", "/tmp/b.py"), folder="api"), call("+x", writes=("c.py",), outcome="failed")]
    assert [(edit.path, edit.removed, edit.added) for edit in edits(messages, "/shop")] == [
        ("/shop/api/a.py", ["old"], ["new"]),
        ("/tmp/b.py", [], ["first"]),
    ]


def test_a_path_counts_as_changed_only_if_a_write_to_it_succeeded():
    messages = [call(reads=("a.py", "b.py")), call(writes=("a.py",)), call(writes=("c.py",), outcome="failed")]
    touched = touched_paths(messages, "/shop", expand_home=True)
    assert touched == {"/shop/a.py": True, "/shop/b.py": False, "/shop/c.py": False}


def test_the_home_folder_is_expanded_only_on_request(home):
    messages = [call(reads=("~/notes.md",))]
    assert list(touched_paths(messages, "", expand_home=True)) == [(home.path / "notes.md").as_posix()]
    assert list(touched_paths(messages, "", expand_home=False)) == ["~/notes.md"]


def test_only_a_path_inside_the_root_is_made_relative():
    paths = ["/shop/src/a.py", "/shop", "/shopping/a.py"]
    assert [relative_path(path, "/shop") for path in paths] == ["src/a.py", ".", "/shopping/a.py"]

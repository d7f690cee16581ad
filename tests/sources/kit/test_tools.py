import pytest

from chronicle.sources.kit.tools import ToolCalls, shell_command, stated_outcome

PATCH = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n-old\n+new\n*** Add File: c d.py\n+x\n*** End Patch"


def call(name, arguments):
    return ToolCalls().call(name, arguments, "1")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Bash", {"command": "make test"}),
        ("shell", '{"command": ["bash", "-lc", "make test"]}'),
        ("exec_command", {"cmd": "make test"}),
        ("run_command", {"CommandLine": "make test"}),
        ("local_shell", {"command": ["make", "test"]}),
    ],
)
def test_a_command_reads_as_it_would_be_typed(name, arguments):
    message = call(name, arguments)
    assert message.text == message.tool.command == "make test"


def test_the_words_of_a_command_keep_their_quoting():
    assert shell_command(["git", "commit", "-m", "two words"]) == "git commit -m 'two words'"


def test_an_edit_reads_as_a_diff_and_names_its_file():
    edit = call("Edit", {"replace_all": False, "file_path": "a.py", "old_string": "a\nb\n", "new_string": "c\n"})
    assert edit.text == "a.py\n-a\n-b\n+c"
    assert (edit.tool.writes, edit.tool.reads) == (("a.py",), ())


@pytest.mark.parametrize(
    ("name", "arguments"), [("apply_patch", PATCH), ("shell", {"command": ["apply_patch", PATCH]})]
)
def test_a_patch_names_every_file_that_it_changes(name, arguments):
    assert call(name, arguments).tool.writes == ("a.py", "b.py", "c d.py")


def test_writing_about_a_patch_changes_only_the_file_written():
    assert call("Write", {"file_path": "notes.md", "content": PATCH}).tool.writes == ("notes.md",)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Read", {"file_path": "src/a.py"}),
        ("str_replace_editor", {"command": "view", "path": "src/a.py"}),
        ("Bash", {"command": "sed -n '1,20p' src/a.py | grep b.c"}),
    ],
)
def test_looking_at_a_file_reads_it_and_changes_nothing(name, arguments):
    tool = call(name, arguments).tool
    assert (tool.reads, tool.writes) == (("src/a.py",), ())


def test_a_plan_reads_as_a_checklist():
    steps = [{"content": "Find it", "status": "completed"}, {"content": "Fix it", "status": "in_progress"}]
    assert call("TodoWrite", {"todos": steps}).text == "- [x] Find it\n- [ ] Fix it (in progress)"


def test_results_find_their_calls_in_any_order():
    tool_calls = ToolCalls()
    first, second = tool_calls.call("Bash", {"command": "a"}, "1"), tool_calls.call("Bash", {"command": "b"}, "2")
    assert tool_calls.result("no", "2", outcome="failed").tool is second.tool
    assert (first.tool.outcome, second.tool.outcome) == ("unknown", "failed")


@pytest.mark.parametrize(
    ("output", "outcome"),
    [("Exit code: 0\nfine", "ok"), ("x" * 999 + "\nProcess exited with code 2", "failed"), ("fine", "unknown")],
)
def test_an_exit_code_in_the_output_gives_the_outcome(output, outcome):
    assert stated_outcome(output) == outcome


def test_arguments_nested_too_deeply_cost_only_their_text():
    arguments = {}
    for _ in range(5000):
        arguments = {"inner": arguments}
    assert "nested" in call("Odd", arguments).text

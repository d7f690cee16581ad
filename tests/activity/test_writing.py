import pytest
from hypothesis import given
from hypothesis import strategies as st

from chronicle.activity.writing import subagent_report, written_text
from chronicle.sources.kit.tools import ToolCalls

HEREDOC_COMMIT = """git add -A && git commit -m "$(cat <<'EOF'
Cap the retries

They flooded the queue.

Co-Authored-By: A Model <model@example.com>
EOF
)" && git status"""
PATCH = "*** Begin Patch\n*** Update File: docs/queue.md\n@@\n context\n-Five tries.\n+Three tries.\n*** End Patch"


def call(name, arguments, outcome="ok"):
    message = ToolCalls().call(name, arguments)
    message.tool.outcome = outcome
    return message


def result(name, text):
    calls = ToolCalls()
    calls.call(name, {}, "1")
    return calls.result(text, "1")


@pytest.mark.parametrize(
    ("name", "arguments", "text"),
    [
        ("Bash", {"command": HEREDOC_COMMIT}, "Cap the retries\n\nThey flooded the queue."),
        ("Bash", {"command": "git -C shop commit -am 'Cap the retries'"}, "Cap the retries"),
        ("shell", {"command": 'gh pr create --title "Cap it" --body "It flooded."'}, "Cap it\nIt flooded."),
        ("Bash", {"command": "python -m 'http.server' && git status"}, ""),
        ("Bash", {"command": "git commit -m 'Fix-up: cap it' && cat > a.py <<EOF\nx = 1\nEOF"}, "Fix-up: cap it"),
        ("Bash", {"command": "git commit -F - <<EOF\nCap it\n\nSigned-off-by: A Model\nEOF"}, "Cap it"),
        ("Bash", {"command": "git log --grep commit -m 'x'"}, ""),
        ("mcp__tracker__get_post_comments", {"title": "Cap it"}, ""),
        ("update_history", {"title": "Cap it"}, ""),
        ("Write", {"file_path": "PLAN.md", "content": "# Plan\n- Cap it"}, "# Plan\n- Cap it"),
        ("Edit", {"file_path": "a.rst", "old_string": "Kept", "new_string": "Kept\nAdded"}, "Added"),
        ("apply_patch", PATCH, "Three tries."),
        ("Write", {"file_path": "queue.py", "content": "TRIES = 3"}, ""),
        ("ExitPlanMode", {"plan": "Cap the retries."}, "Cap the retries."),
        ("mcp__tracker__create_issue", {"title": "Cap it"}, "title: Cap it"),
        ("mcp__tracker__list_issues", {"query": "retries"}, ""),
    ],
)
def test_the_prose_in_a_call(name, arguments, text):
    assert written_text(call(name, arguments)) == text


def test_of_refused_calls_only_a_plan_counts():
    assert written_text(call("ExitPlanMode", {"plan": "Cap it."}, "declined")) == "Cap it."
    assert written_text(call("Bash", {"command": "git commit -m 'Cap it'"}, "declined")) == ""
    assert written_text(call("Write", {"file_path": "PLAN.md", "content": "Cap it."}, "declined")) == ""


def test_a_report_comes_without_the_apps_bookkeeping():
    text = "The cap is missing.\nagentId: a1 (to resume)\n<usage>total_tokens: 9\ntool_uses: 1</usage>"
    assert subagent_report(result("Task", text)) == "The cap is missing."
    assert subagent_report(result("Agent", "Async agent launched successfully.")) == ""
    assert subagent_report(result("Read", "The cap is missing.")) == ""


@given(st.lists(st.sampled_from(["git commit", " -m ", '"', "'", "<<EOF", "\n", "EOF", "\\", "$(", "x"])).map("".join))
def test_a_message_is_made_of_the_commands_own_text(command):
    assert all(line in command for line in written_text(call("Bash", {"command": command})).split("\n"))

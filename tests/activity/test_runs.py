import pytest
from hypothesis import given
from hypothesis import strategies as st

from chronicle.activity.diagnostics import error_site
from chronicle.activity.retries import FailedRun
from chronicle.activity.runs import command_run, runs
from chronicle.activity.shell import is_read_only
from chronicle.model import NumberedMessage, ToolCall


def run(command, output=""):
    return command_run(NumberedMessage("assistant", command, tool=ToolCall("Bash", command=command)), output, "/shop")


def retries(failed, later, errors="FAILED tests/test_a.py::test_x", output=""):
    return FailedRun(run(failed, errors), error_site(errors.split("\n"), 0)).is_retried_by(run(later, output))


@pytest.mark.parametrize(
    ("failed", "later"),
    [
        ("pytest -q", "cd /shop && uv run pytest -x 2>&1 | tail -20"),
        ("python -m pytest tests/test_a.py::test_x", ".venv/bin/pytest tests"),
        ("pytest tests/test_a.py -k slow", "pytest"),
        ("pytest", "pytest tests/test_a.py"),
        ("go test ./cart/...", "go test ./..."),
        ("pnpm build", "NODE_OPTIONS='--a --b' pnpm build"),
        ("kubectl rollout restart api", "kubectl --context staging rollout restart api"),
        ("pip install lxml==4.1", "pip3 install lxml==5.2"),
        ("npm run build", "rm -rf dist && npm run build"),
    ],
)
def test_a_command_that_repeats_the_failed_work_is_a_retry(failed, later):
    assert retries(failed, later)


@pytest.mark.parametrize(
    ("failed", "later"),
    [
        ("pytest", "ls"),
        ("pytest", "pytest --version"),
        ("pytest", "pytest -k 'not test_x'"),
        ("pytest -q", "pytest -q tests/test_b.py"),
        ("pytest", "echo pytest"),
        ("npm run build", "npm run lint"),
        ("npm run build && npm test", "npm run build"),
        ("cd web && npm test", "cd api && npm test"),
        ("python a.py", "python b.py"),
        ("python -c 'import lxml'", "python -c 'print(1)'"),
        ("python - <<E\nimport lxml\nE", "python - <<E\nprint(1)\nE"),
        ("git push", "git pull"),
    ],
)
def test_a_command_that_does_other_work_is_not_a_retry(failed, later):
    assert not retries(failed, later)


def test_a_command_that_ran_in_the_wrong_folder_is_retried_in_the_right_one():
    assert retries("npm test", "cd web && npm test", "ENOENT: no such file package.json")


def test_calls_without_ids_are_paired_with_their_own_results():
    tests, build, lint = (ToolCall("Bash", command=command) for command in ("cd api && pytest", "make", "ruff"))
    steps = [
        *(("tool_call", tool, "") for tool in (tests, build, lint)),
        ("tool_result", build, "built"),
        ("tool_result", tests, "2 failed"),
    ]
    messages = [
        NumberedMessage("tool", text, kind=kind, tool=tool, position=position)
        for position, (kind, tool, text) in enumerate(steps)
    ]
    assert [(each.folder, each.output) for each in runs(messages, "/shop")] == [
        ("/shop/api", "2 failed"),
        ("/shop", "built"),
        ("/shop", ""),
    ]


@pytest.mark.parametrize(
    ("command", "read_only"),
    [
        ("cd web && git diff | head", True),
        ("ls 2>&1; echo ---; cat a 2>/dev/null", True),
        ("echo A=1 >> .env", False),
        ("sed -i s/a/b/ cart.py", False),
        ("cat a | python check.py", False),
    ],
)
def test_a_command_is_read_only_if_none_of_its_steps_changes_anything(command, read_only):
    assert is_read_only(command) == read_only


@given(st.text("ab -=|&;<>'\"\\\n$()#2", max_size=40))
def test_any_command_is_a_retry_of_itself(command):
    assert retries(command, command)
    assert not retries(f"make {command}", "ls")

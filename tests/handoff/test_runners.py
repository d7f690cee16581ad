import pytest
from hypothesis import given
from hypothesis import strategies as st

from chronicle.handoff.runners import suite_runs

TEST_RUNS = [
    "python -m pytest -c ci.ini",
    "uv run --with hypothesis pytest",
    "npx jest -c jest.config.js",
    "yarn vitest",
    "npm run build && npm test",
    "dotnet test -c Release",
    "./gradlew build integrationTest",
    "cargo nextest run",
    "docker compose run web pytest",
    "python manage.py test",
    "bash scripts/run_tests.sh",
    "node --test",
]
OTHERS = [
    "mypy src tests",
    "npx eslint src test",
    "uv add --dev pytest",
    "pnpm add -D vitest",
    "pip show pytest",
    "createdb test",
    "rails db:migrate RAILS_ENV=test",
    "npm run lint:test",
    "pytest --collect-only",
    "docker build -t test .",
    "go vet ./test",
]


@pytest.mark.parametrize("command", [*TEST_RUNS, *OTHERS])
def test_a_command_runs_tests_by_its_program_or_target_and_not_by_an_operand(command):
    assert bool(suite_runs(command)) == (command in TEST_RUNS)


@given(st.lists(st.sampled_from(" ".join([*TEST_RUNS, *OTHERS]).split()), max_size=8).map(" ".join))
def test_any_run_includes_itself(command):
    assert all(run.includes(run) for run in suite_runs(command))

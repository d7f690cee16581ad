from chronicle.api.recall import commands
from chronicle.render.answer import for_agent
from chronicle.render.recall import commands_answer, commands_json
from support.transcripts import Call, Run
from support.work import SHOP


def ask(history, query="", **viewer):
    found = commands(history.context(**viewer), query)
    return commands_json(found), for_agent(commands_answer(found))


def listed(history, query="", **viewer):
    return [each["command"] for each in ask(history, query, **viewer)[0]["commands"]]


def test_each_command_that_worked_comes_once_and_a_failed_one_is_not_offered(each_app):
    works = Run("uv run alembic upgrade head", "done")
    each_app.add("Go", Run("alembic upgrade head", "not found", failed=True), Run("cat alembic.ini", "x"), works, "Ok")
    each_app.add("Again", works, Run("uv run alembic heads", "4c1e"), Run("make", ""), "Ok")
    found, text = ask(each_app, "alembic")
    best, other = found["commands"]
    assert (best["command"], best["count"], best["folder"]) == (works.command, 2, SHOP)
    assert (best["last_used"][:10], other["command"]) == ("2026-03-02", "uv run alembic heads")
    assert [each["command"] for each in found["failed"]] == ["alembic upgrade head"]
    assert (
        text.index("Worked:") < text.index(works.command) < text.index("never seen to work") < text.index("$ alembic")
    )


def test_a_failure_behind_a_pipe_is_a_failure(each_app):
    each_app.add("Go", Run("pytest -q 2>&1 | tail -3", "2 failed in 1s"), Run("pytest -x | head -1", "start"), "Ok")
    found, text = ask(each_app, "pytest")
    assert [(each["command"], each["outcome"]) for each in found["commands"]] == [("pytest -x", "unknown")]
    assert "None was seen to work" in text


def test_a_task_finds_its_commands_by_part_of_a_word_the_agents_label_or_the_request(history):
    labelled = Call("Bash", {"command": "make ship", "description": "Deploy to staging"}, "ok")
    history.add("Get on with it", Run("pytest -q", "ok"), Run("git commit -m 'add tests'"), labelled, "Done.")
    history.add("Apply the migrations", Run("alembic upgrade head"), "Done.", "Tidy up", Run("make clean"), "Done.")
    assert listed(history, "how do I run the tests") == ["pytest -q"]
    assert listed(history, "deploy staging") == ["make ship"]
    assert listed(history, "run migrations") == ["alembic upgrade head"]
    assert 'No command was found for "terraform"' in ask(history, "terraform")[1]


def test_this_project_ranks_first_and_is_the_only_one_without_a_query(history):
    history.add("Go", Run("make shop"), "Ok")
    history.add("Go", Run("make blog"), Run("make blog"), "Ok", folder="/home/dev/blog")
    assert listed(history, "make") == ["make shop", "make blog"]
    assert listed(history) == ["make shop"]


def test_checkouts_share_a_count_but_folders_do_not(history):
    first, second = history.repository("shop", "dev/shop"), history.repository("copy", "dev/shop")
    history.add("Go", Run("cd web && npm test"), Run("npm test"), "Ok", folder=first)
    history.add("Go", Run("cd web && npm test 2>&1"), "Ok", folder=second)
    found = ask(history, "npm", folder=first)[0]["commands"]
    assert [(each["folder"], each["count"]) for each in found] == [
        (f"{second.as_posix()}/web", 2),
        (first.as_posix(), 1),
    ]


def test_a_command_that_has_stopped_working_says_so(history):
    history.add(
        "Go", Run("make docs"), Run("make docs"), Run("make docs", "no rule", failed=True), Run("make site"), "Ok"
    )
    assert listed(history, "make") == ["make site", "make docs"]
    assert "its latest run failed" in ask(history, "make")[1]


def test_secrets_are_neither_shown_nor_found(history):
    history.add("Go", Run("DB_PASSWORD=hunter2hunter2x make seed"), "Ok")
    assert listed(history, "seed") == ["DB_PASSWORD=[REDACTED] make seed"]
    assert listed(history, "hunter2hunter2x") == []


def test_long_commands_fit_in_4_kb(history):
    history.add("Go", *(Run(f"make {n} {'目标 ' * 400}") for n in range(30)), "Ok")
    assert len(ask(history, "make")[1].encode()) <= 4000

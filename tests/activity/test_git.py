"""Which commits and pull requests a conversation is said to have made."""

import random

import pytest

from chronicle.activity.git import git_work
from chronicle.activity.runs import with_real_outcomes
from chronicle.model import NumberedMessage
from chronicle.sources.kit.tools import ToolCalls
from support.transcripts import Call, Run

MADE = "[tax 1a2b3c4] Round the tax\n 1 file changed, 2 insertions(+)"
HERE_DOCUMENT = '"$(cat <<\'EOF\'\nRound the tax\n\nIt\'s "late" (again); && so on.\nEOF\n)"'
URL = "https://github.com/acme/shop/pull/12"


def work(*steps):
    calls, messages = ToolCalls(), []
    for number, step in enumerate(steps):
        name, arguments = ("Bash", {"command": step.command}) if isinstance(step, Run) else step[:2]
        messages.append(calls.call(name, arguments, str(number)))
        messages.append(calls.result(step.output, str(number), outcome="failed" if step.failed else "ok"))
    numbered = [
        NumberedMessage(each.role, each.text, kind=each.kind, tool=each.tool, position=position)
        for position, each in enumerate(with_real_outcomes(messages))
    ]
    return git_work(numbered, "/work/shop")


@pytest.mark.parametrize(
    ("steps", "commit_hash", "branch"),
    [
        ([Run("git commit -m 'Round the tax'", MADE)], "1a2b3c4", "tax"),
        ([Run(f"git add . && git commit -m {HERE_DOCUMENT} && git push", f"{MADE}\nerror: x", True)], "1a2b3c4", "tax"),
        (
            [Run("git -C api -c user.name=A commit -F msg", MADE.replace("tax ", "tax (root-commit) "))],
            "1a2b3c4",
            "tax",
        ),
        ([Run("bash -lc 'git cherry-pick 9f8e7d6'", MADE)], "1a2b3c4", "tax"),
        ([Run("git commit -qam 'Round the tax'")], "", ""),
        ([Run(f"git commit -m {HERE_DOCUMENT} 2>&1 | tail -1", " 1 file changed, 2 insertions(+)")], "", ""),
        ([Run("git commit -q -F - <<EOF\nRound the tax\nEOF\ngit rev-parse --short HEAD", "1a2b3c4")], "1a2b3c4", ""),
        ([Run("git commit -qm 'Round the tax' && git push", "To host:shop\n ! [rejected] tax", True)], "", ""),
        (
            [
                Run("git commit -q --message='Round the tax'"),
                Run("git log --oneline", "9f8e7d6 Later\n1a2b3c4 (HEAD -> tax) Round the tax"),
            ],
            "1a2b3c4",
            "",
        ),
        ([Call("mcp__git__git_commit", {"message": "Round the tax"}, "Committed as 1a2b3c4")], "1a2b3c4", ""),
    ],
)
def test_a_commit_is_read_however_it_was_made(steps, commit_hash, branch):
    [commit] = work(*steps).commits
    assert (commit.hash, commit.subject, commit.branch) == (commit_hash, "Round the tax", branch)


@pytest.mark.parametrize(
    "run",
    [
        Run("git log --oneline", "1a2b3c4 Round the tax"),
        Run("grep -r 'git commit -m' logs", MADE),
        Run("git commit -qm 'Round the tax'", "lint: 2 problems", True),
        Run("git commit -m 'Round the tax' | tail -1", "nothing to commit, working tree clean"),
        Run("git commit -m 'Round the tax' 2>&1 | tail -3", "ruff.....Failed\n- hook id: ruff"),
        Run("git commit --dry-run -m 'Round the tax'"),
        Run("git rebase --continue", MADE.replace("[tax", "[detached HEAD")),
        Run("cd /tmp/try && git commit -m 'Round the tax'", MADE),
        Run("mkdir ../try && cd ../try && git init && git commit -m 'Round the tax'", MADE),
    ],
)
def test_a_commit_that_was_seen_refused_or_thrown_away_was_not_made(run):
    assert work(run).commits == []


def test_an_amended_commit_is_one_commit():
    amend = Run("git commit --amend --no-edit", MADE.replace("1a2b3c4", "5d6e7f8"))
    [commit] = work(Run("git commit -m 'Round the tax'", MADE), amend).commits
    assert (commit.hash, commit.amended) == ("5d6e7f8", ("1a2b3c4",))


@pytest.mark.parametrize(
    "step",
    [
        Run(f"git push && gh pr create --title 'Fix tax' --body {HERE_DOCUMENT}", f"remote: {URL[:-2]}new/tax\n{URL}"),
        Run("glab mr create -t 'Fix tax'", "!12 Fix tax\n https://gitlab.com/acme/web/shop/-/merge_requests/12"),
        Run("gh api repos/acme/shop/pulls -f title='Fix tax'", f'{{"body": "See {URL}3", "html_url": "{URL}"}}'),
        Call("mcp__github__create_pull_request", {"title": "Fix tax"}, f'{{"url":"{URL}"}}'),
    ],
)
def test_a_pull_request_is_read_however_it_was_opened(step):
    assert [(each.number, each.title) for each in work(step).pull_requests] == [(12, "Fix tax")]


@pytest.mark.parametrize(
    "run",
    [
        Run("gh pr edit 12 --title 'Fix tax'", URL),
        Run("gh pr create --fill", f'a pull request for branch "tax" already exists:\n{URL}', True),
    ],
)
def test_a_pull_request_that_existed_was_not_opened(run):
    assert work(run).pull_requests == []


def test_any_command_line_can_be_read():
    pieces = ["git ", "commit ", "-C ", "-m ", "'", '"', "<<EOF\n", "<<7", "EOF\n", "$(", ")", "&& ", "cd ", "x ", "\\"]
    chance = random.Random(1)
    for _ in range(500):
        command = "".join(chance.choices(pieces, k=chance.randrange(1, 12)))
        assert work(Run(command, "fatal: bad usage", True)).commits == []

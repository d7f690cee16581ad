"""One repository is one project, whatever folder it was in."""

import shutil
import subprocess

import pytest

from chronicle.paths import remote_name


@pytest.fixture
def git(home):
    if not shutil.which("git"):
        pytest.skip("git is not on the PATH")

    def run(*args):
        identity = ["-c", "user.name=dev", "-c", "user.email=dev@example.com"]
        subprocess.run(["git", *identity, *map(str, args)], check=True, capture_output=True, env=home.env)

    return run


def titles(home, *flags):
    return sorted(chat["title"] for chat in home.conversations(*flags))


def test_worktrees_clones_and_subfolders_stay_one_project_after_they_are_deleted(home, chronicle, git):
    shop, tree, clone = (home.path / name for name in ("shop", "refunds", "second"))
    for folder, remote in ((shop, "git@example.com:acme/shop.git"), (clone, "https://me:pw@example.com/acme/shop")):
        git("init", folder)
        git("-C", folder, "remote", "add", "origin", remote)
    git("-C", shop, "commit", "--allow-empty", "-m", "start")
    git("-C", shop, "worktree", "add", tree)
    home.claude_session("main", "ok", folder=shop)
    home.claude_session("subfolder", "ok", folder=shop / "gone/deep")
    home.claude_session("worktree", "ok", folder=tree)
    home.claude_session("nested", "ok", folder=shop / ".claude/worktrees/gone")
    home.claude_session("clone", "ok", folder=clone)
    home.codex_session("never seen", "ok", folder="/tmp/gone/x", remote="ssh://git@example.com:22/acme/shop.git")
    home.claude_session("other", "ok", folder=home.path / "blog")
    chronicle("sync")
    shutil.rmtree(tree)

    expected = ["clone", "main", "nested", "never seen", "subfolder", "worktree"]
    for name in (shop, tree, "shop", "acme/shop", "git@example.com:acme/shop.git"):
        assert titles(home, "--project", name) == expected
    assert [(row["name"], row["conversations"]) for row in home.json("stats")["projects"]] == [("shop", 6), ("blog", 1)]


def test_a_setting_joins_a_renamed_folder_to_its_new_name(home, chronicle):
    home.claude_session("before", "ok", folder="/home/dev/cart")
    home.claude_session("after", "ok", folder="/home/dev/shop")
    assert titles(home, "--project", "/home/dev/shop") == ["after"]
    home.write(".chronicle/settings.toml", '[renamed_folders]\n"/home/dev/cart" = "/home/dev/shop"\n')
    assert titles(home, "--project", "/home/dev/shop") == ["after", "before"]
    assert len(home.json("stats")["projects"]) == 1


def test_a_home_folder_kept_in_git_is_not_everyones_project(home, git):
    git("init", home.path)
    home.claude_session("one", "ok", folder=home.path / "shop")
    home.claude_session("two", "ok", folder=home.path / "blog")
    assert titles(home, "--project", home.path / "shop") == ["one"]


@pytest.mark.parametrize(
    "url",
    ["git@Example.com:acme/shop.git", "https://u:p@example.com/acme/shop/", "ssh://git@example.com:2222/acme/shop.git"],
)
def test_a_remote_has_one_name(url):
    assert remote_name(url) == "example.com/acme/shop"

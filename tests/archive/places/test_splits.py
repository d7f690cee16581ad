"""Folders that only look related stay apart, since a project is what `prune` deletes and what is private."""

import pytest

SHOP, DOCS = "https://example.com/acme/shop", "https://example.com/acme/docs"
APP_WORKTREE = ".codex/worktrees/ab12/shop"


@pytest.mark.parametrize(
    ("guest", "remote"),
    [
        ("shop-docs", DOCS),
        ("shop-docs", SHOP),
        ("shop-docs", None),
        ("shop.worktrees/docs", SHOP),
        (APP_WORKTREE, SHOP),
    ],
)
@pytest.mark.parametrize(("exists", "branch"), [(True, ""), (True, "main"), (False, "")])
def test_a_plain_folder_is_no_repository(places, home, guest, remote, exists, branch):
    if exists:
        (home.path / "shop").mkdir()
    places.add("host", home.path / "shop", branch=branch)
    places.add("guest", home.path / guest, branch="docs", remote=remote)
    assert places.titles("--project", home.path / "shop") == ["host"]


@pytest.mark.parametrize(
    "guest", ["shop-docs", "shop.worktrees/docs", "shop/worktrees/docs", "shop/.worktrees/docs", APP_WORKTREE]
)
@pytest.mark.parametrize(("remote", "projects"), [(SHOP, {"shop": 2}), (DOCS, {"shop": 1, "docs": 1})])
def test_a_remote_must_be_named_like_a_repository_whose_own_is_unknown(places, guest, remote, projects):
    places.add("host", "/home/dev/shop")
    places.add("guest", f"/home/dev/{guest}", branch="docs", remote=remote)
    assert places.projects() == projects


def test_claude_codes_own_worktree_folder_needs_no_such_name(places):
    places.add("host", "/home/dev/till")
    places.add("guest", "/home/dev/till/.claude/worktrees/vat", branch="vat", remote=SHOP)
    assert places.projects() == {"shop": 2}


@pytest.mark.parametrize(("host", "guest"), [("", SHOP), (SHOP, "")])
def test_codex_shows_that_a_checkout_had_no_remote(places, home, host, guest):
    home.codex_session("host", "ok", folder="/home/dev/personal/shop", branch="main", remote=host)
    home.codex_session("guest", "ok", folder=f"/home/dev/{APP_WORKTREE}", branch="vat", remote=guest)
    assert len(places.projects()) == 2


def test_a_worktree_of_a_second_remote_undoes_a_merge(places):
    places.add("host", "/home/dev/shop")
    places.add("acme", f"/home/dev/{APP_WORKTREE}", remote=SHOP)
    assert places.projects() == {"shop": 2}
    places.add("rival", "/home/dev/.codex/worktrees/cd34/shop", remote="https://example.com/rival/shop")
    assert places.titles("--project", "/home/dev/shop") == ["host"]


def test_a_folder_in_a_repository_has_no_worktrees_beside_it(places):
    places.add("root", "/home/dev/mono")
    places.add("part", "/home/dev/mono/shop")
    places.add("other", "/home/dev/mono/shop-vat", branch="vat")
    assert places.titles("--project", "/home/dev/mono/shop") == ["part"]


def test_a_worktree_that_came_before_its_repository_joins_it(places, home):
    places.add("guest", "/home/dev/conductor/workspaces/shop/oslo", branch="vat")
    home.run("sync")
    places.add("host", "/home/dev/shop")
    assert places.projects() == {"shop": 2}


@pytest.mark.parametrize("remote", [SHOP, None])
@pytest.mark.parametrize("exists", [True, False])
def test_a_shared_folder_of_worktrees_takes_in_no_neighbours(places, home, agent, exists, remote):
    code = home.path / "code"
    if exists:
        places.repository("code/shop", "acme/shop" if remote else "")
        (code / "taxes").mkdir()
    places.add("Secret code", code, branch="")
    places.add("Secret taxes", code / "taxes", branch="")
    places.add("Secret blog", code / "blog")
    places.add("Secret shop", code / "shop")
    places.add("Secret tree", code / ".worktrees/shop-fix", branch="fix", remote=remote)
    assert places.projects() == {"shop": 2, "code": 1, "taxes": 1, "blog": 1}
    for path in ("shop", ".worktrees/shop-fix"):
        assert places.titles("--project", code / path) == ["Secret shop", "Secret tree"]
    home.run("private", code / "shop")
    found = agent.call("search_history", query="secret")
    assert ["Secret taxes" in found, "Secret tree" in found] == [True, False]


@pytest.mark.parametrize(("exists", "remote"), [(True, None), (False, SHOP)])
def test_worktrees_in_a_shared_folder_are_not_one_project(places, home, exists, remote):
    if exists:
        (home.path / "code").mkdir()
    for name in ("one", "two", "three"):
        places.add(name, home.path / "code/.worktrees" / name, branch=name, remote=remote if name == "one" else None)
    assert len(places.projects()) == 3


def test_only_a_folder_that_was_seen_on_a_branch_takes_in_those_inside_it(places):
    places.add("tree", "/home/dev/shop/.worktrees/vat", branch="vat")
    places.add("web", "/home/dev/shop/web")
    assert places.titles("--project", "/home/dev/shop/.worktrees/vat") == ["tree"]
    places.add("root", "/home/dev/shop")
    assert places.projects() == {"shop": 3}


@pytest.mark.parametrize("inner", ["vendor/docs", ".worktrees/docs"])
def test_a_deleted_clone_gives_no_remote_to_the_repository_around_it(places, inner):
    shop = places.repository("shop")
    places.add("host", shop)
    places.add("clone", shop / inner, remote=DOCS)
    assert places.projects() == {"shop": 1, "docs": 1}
    assert places.titles("--project", shop / inner) == ["clone"]

"""A deleted worktree belongs to its repository if there is evidence for that, and only then."""

import shutil
import sqlite3
from contextlib import closing

import pytest

SHOP = "/home/dev/shop"


@pytest.mark.parametrize("subfolder", ["", "/web"])
@pytest.mark.parametrize(
    ("root", "branch"),
    [
        (f"{SHOP}/.worktrees/fix", "main"),
        (f"{SHOP}/.worktrees/fix/rounding", "main"),
        (f"{SHOP}/.worktrees/ann/fix/web", "ann/fix/web"),
        (f"{SHOP}/.claude/worktrees/fix/rounding", "worktree-fix+rounding"),
        (f"{SHOP}/.claude/worktrees/one/.claude/worktrees/two", "worktree-two"),
        (f"{SHOP}/.codex/worktrees/fix/rounding", "fix/rounding"),
        (f"{SHOP}/worktrees/fix/rounding", "fix/rounding"),
        ("/home/dev/.codex/worktrees/4f2a/shop", "HEAD"),
        ("/home/dev/.codex/worktrees/4f2a/shop/.claude/worktrees/two", "worktree-two"),
        ("/home/dev/.cursor/worktrees/shop/xqz", ""),
        ("/home/dev/.claude-worktrees/shop/calm-otter", "calm-otter"),
        ("/home/dev/conductor/workspaces/shop/oslo", "ann/rounding"),
        ("/home/dev/.worktrees/shop/fix/rounding", "fix/rounding"),
        ("/home/dev/shop.worktrees/fix", "rounding"),
        ("/home/dev/shop.worktrees/fix/rounding", "fix/rounding"),
        ("/home/dev/shop-fix-rounding", "fix/rounding"),
        ("/home/dev/shop-rounding", "fix/rounding"),
    ],
)
def test_a_worktree_joins_its_repository_with_its_files(places, root, branch, subfolder):
    places.add("main", SHOP, "web/cart.py", "cart.py")
    places.add("tree", root + subfolder, f"{root}/web/cart.py", branch=branch)
    assert places.projects() == {"shop": 2}
    assert places.titles("--file", f"{SHOP}/web/cart.py") == ["main", "tree"]
    assert places.titles("--file", f"{root}/web/cart.py") == ["main", "tree"]
    assert places.titles("--file", f"{SHOP}/cart.py") == ["main"]


@pytest.mark.parametrize(
    ("folder", "branch", "file", "remote"),
    [
        ("/home/dev/shop-admin", "main", "web/cart.py", None),
        ("/home/dev/shop-admin", "", "web/cart.py", None),
        ("/home/dev/shop-admin", "feature/login", "web/cart.py", None),
        ("/home/dev/shop-admin", "feature/admin", "src/other.py", None),
        ("/home/dev/shop-admin", "admin", "web/cart.py", "https://example.com/acme/admin"),
        ("/home/dev/shop.worktrees/fix", "", "web/cart.py", None),
        ("/home/dev/worktrees/shop/notes", "main", "web/cart.py", None),
        ("/home/dev/.codex/worktrees/4f2a/shop", "main", "web/cart.py", "https://example.com/other/shop"),
        ("/home/dev/.cursor/worktrees/blog/xqz", "main", "web/cart.py", None),
    ],
)
def test_a_name_is_not_enough(places, folder, branch, file, remote):
    places.add("main", SHOP, "web/cart.py", "src/a.py", branch="feature/login", remote="https://example.com/acme/shop")
    places.add("other", folder, file, branch=branch, remote=remote)
    assert len(places.projects()) == 2
    assert places.titles("--project", SHOP) == ["main"]


def test_a_project_that_is_called_worktrees_holds_none(places):
    for folder in ("/home/dev/git", "/home/dev/git-worktrees", "/home/dev/git-worktrees/src"):
        places.add(folder, folder)
    assert places.titles("--project", "git") == ["/home/dev/git"]


def test_a_worktree_folder_in_the_home_folder_is_not_one_project(places):
    places.add("one", "/home/dev/.worktrees/shop/a")
    places.add("two", "/home/dev/.worktrees/blog/b")
    assert len(places.projects()) == 2


def test_a_file_is_found_when_nothing_shows_where_the_worktrees_name_ends(places, home):
    places.add("subfolder", f"{SHOP}/.worktrees/fix/web", "cart.py")
    places.add("slash", f"{SHOP}/.worktrees/feat/vat", "web/cart.py")
    assert places.titles("--file", f"{SHOP}/web/cart.py") == ["slash", "subfolder"]
    assert len(home.json("blame", "web/cart.py", "--project", "shop")["hits"]) == 2


def test_files_count_in_a_worktree_that_no_conversation_started_in(places):
    places.add("slash", SHOP, ".worktrees/fix/rounding/web/cart.py")
    places.add("subagent", SHOP, ".claude/worktrees/agent-a1/web/cart.py")
    places.add("app", SHOP, "/home/dev/.cursor/worktrees/shop/xqz/web/cart.py")
    places.add("deeper", SHOP, ".worktrees/one/old/web/cart.py")
    assert places.titles("--file", f"{SHOP}/web/cart.py") == ["app", "slash", "subagent"]
    assert places.titles("--file", f"{SHOP}/cart.py") == []


@pytest.mark.parametrize("name", ["elsewhere/spike", "shop/wt/spike"])
def test_gits_leftover_entry_places_a_worktree_for_good(places, home, name):
    shop = places.repository("shop", "acme/shop")
    tree = places.worktree(shop, home.path / name)
    shutil.rmtree(tree)
    places.add("main", shop)
    places.add("tree", tree / "web", "cart.py")
    assert places.projects() == {"shop": 2}
    shutil.rmtree(shop)
    places.add("later", "/home/dev/blog")
    assert places.titles("--file", shop / "web/cart.py") == ["tree"]


def test_a_repository_with_no_conversation_is_found_beside_its_worktree(places, home):
    shop = places.repository("shop", "acme/shop")
    shutil.rmtree(places.worktree(shop, home.path / "shop-2"))
    places.add("tree", home.path / "shop-2", "cart.py")
    assert places.titles("--project", "acme/shop", "--file", shop / "cart.py") == ["tree"]


def test_what_git_said_outlives_the_worktree(places, home):
    shop = places.repository("shop")
    places.add("tree", places.worktree(shop, shop / ".worktrees/fix") / "web", "cart.py", branch="fix/web")
    home.run("sync")
    shutil.rmtree(shop)
    places.add("later", "/home/dev/blog")
    assert places.titles("--file", shop / "web/cart.py") == ["tree"]
    assert places.titles("--file", shop / "cart.py") == []


def test_a_second_repository_of_the_same_name_undoes_a_merge(places):
    places.add("work", "/home/dev/work/shop")
    places.add("tree", "/home/dev/.cursor/worktrees/shop/xqz")
    assert places.projects() == {"shop": 2}
    places.add("play", "/home/dev/play/shop")
    assert sorted(places.projects().values()) == [1, 1, 1]


def test_a_worktree_is_as_private_as_its_repository_even_after_that_is_pruned(places, home, agent):
    main = places.add("Secret main", SHOP)
    places.add("Secret tree", "/home/dev/shop-vat", branch="vat")
    home.write(".chronicle/settings.toml", f'private_folders = ["{SHOP}"]')
    home.run("prune", main.stem, "--yes")
    places.add("Secret blog", "/home/dev/blog")
    found = agent.call("search_history", query="secret")
    assert "Secret blog" in found
    assert "Secret tree" not in found


def test_an_earlier_releases_folders_are_placed_at_the_next_sync(places, home):
    tree = places.worktree(places.repository("blog"), home.path / "drafts")
    places.add("main", SHOP)
    places.add("slash", f"{SHOP}/.worktrees/fix/rounding", "tax.py", branch="fix/rounding")
    places.add("lower", "c:\\users\\dev\\till")
    places.add("upper", "C:\\Users\\Dev\\Till")
    places.add("by git", tree)
    home.run("sync")
    with closing(sqlite3.connect(home.path / ".chronicle/chronicle.db")) as db, db:
        db.execute("DELETE FROM meta WHERE key IN ('regrouped', 'folder_certainty')")
        db.execute("UPDATE folders SET worktree = ? WHERE path LIKE '%rounding'", (f"{SHOP}/.worktrees/fix",))
        db.execute("UPDATE folders SET project = path WHERE path LIKE '%till'")
    for gone in (".claude", "drafts", "blog"):
        shutil.rmtree(home.path / gone)
    assert places.projects() == {"shop": 2, "Till": 2, "blog": 1}
    assert places.titles("--file", f"{SHOP}/tax.py") == ["slash"]

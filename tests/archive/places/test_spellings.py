"""Windows and WSL spell one folder in many ways."""

import random

import pytest

from chronicle.archive.places.layouts import find_layout
from chronicle.paths import IGNORES_CASE, below, canonical, comparable, moved, spellings

SPELLINGS = ["C:\\Users\\Émile\\Shop", "c:\\users\\émile\\shop", "/mnt/c/Users/émile/shop"]


@pytest.mark.parametrize("typed", SPELLINGS)
def test_every_spelling_is_one_project_with_the_same_files(places, home, typed):
    for title, folder, file in zip("abc", SPELLINGS, ["Src/Été.py", "src/été.py", "SRC/ÉTÉ.py"], strict=True):
        places.add(title, folder, file)
    places.add("d", "C:\\USERS\\ÉMILE\\SHOP\\.worktrees\\Fix\\Vat", "src/été.py", branch="fix/vat")
    places.add("e", "D:\\Users\\Émile\\Blog", "src/other.py")
    assert {name.lower(): count for name, count in places.projects().items()} == {"shop": 4, "blog": 1}
    assert places.titles("--project", typed) == list("abcd")
    for file in (f"{typed}/src/Été.py", "Src\\été.py"):
        assert places.titles("--file", file) == list("abcd")
        assert len(home.json("blame", file, "--project", "shop")["hits"]) == 4


def test_case_matters_in_a_linux_path(places):
    places.add("upper", "/mnt/data/Shop", "Cart.py")
    places.add("lower", "/mnt/data/shop", "cart.py")
    assert places.projects() == {"Shop": 1, "shop": 1}
    assert places.titles("--project", "Shop") == ["upper"]
    assert places.titles("--file", "cart.py") == ["lower"]
    assert IGNORES_CASE or places.titles("--file", "/mnt/data/shop/Cart.py") == []


def test_a_private_folder_is_private_in_every_spelling(places, home, agent):
    places.add("Secret inside", SPELLINGS[1])
    places.add("Secret visit", "/home/dev/blog", f"{SPELLINGS[2]}/a.py")
    places.add("Secret public", "/home/dev/blog")
    home.write(".chronicle/settings.toml", f"private_folders = ['{SPELLINGS[0]}']")
    found = agent.call("search_history", query="secret")
    assert ["inside" in found, "visit" in found, "public" in found] == [False, False, True]


@pytest.mark.parametrize("typed", SPELLINGS)
def test_the_private_command_takes_every_spelling(places, home, agent, typed):
    places.add("Secret inside", SPELLINGS[0])
    home.run("private", typed)
    assert "inside" not in agent.call("search_history", query="secret")
    home.run("private", "--undo", SPELLINGS[1])
    assert "inside" in agent.call("search_history", query="secret")


@pytest.mark.parametrize("typed", SPELLINGS)
@pytest.mark.parametrize("way", ["prune", "exclude"])
def test_a_project_is_pruned_or_excluded_in_every_spelling(places, home, typed, way):
    for folder in SPELLINGS:
        places.add("shop", folder)
    places.add("other", f"{SPELLINGS[0]}-admin")
    if way == "prune":
        home.run("sync")
        home.run("prune", "--project", typed, "--yes")
    else:
        home.write(".chronicle/settings.toml", f"exclude_projects = ['{typed}']")
    assert places.titles() == ["other"]


def test_random_paths_keep_their_parts():
    chance = random.Random(7)
    names = ["a", "İ", "ß", "Shop", ".worktrees", "worktrees", ".codex", "x.worktrees", "mnt", "c"]
    for _ in range(2000):
        start = chance.choice(["C:", "/mnt/c", "//host/share", "/home/dev", "/srv"])
        folder = canonical("/".join([start, *chance.choices(names, k=chance.randrange(3))]))
        rest = "/".join(chance.choices(names, k=chance.randrange(1, 4)))
        for spelling in spellings(folder):
            path = f"{spelling}/{rest}"
            assert comparable(spelling) == comparable(folder)
            assert (below(path, folder), moved(path, folder, "/new")) == (rest, f"/new/{rest}")
            layout = find_layout(path, lambda _: chance.random() < 0.5)
            assert not layout or (layout.root(len(layout.names)) == path and path.startswith(layout.owner))

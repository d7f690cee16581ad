"""A project's name means only that project."""

import random

from chronicle.archive.places.names import distinct_names


def test_each_shown_name_selects_its_own_project(places, home):
    folders = ["/srv/work/shop", "/srv/play/shop", "/old/srv/play/shop", "/srv/blog", "/srv/blog-admin"]
    for folder in folders:
        places.add(folder, folder)
    places.add("remote", "/srv/clone", remote="git@example.com:acme/shop.git")
    names = ["work/shop", "srv/play/shop", "old/srv/play/shop", "blog", "blog-admin", "acme/shop"]
    assert sorted(places.projects()) == sorted(names)
    for name, title in zip(names, [*folders, "remote"], strict=True):
        assert places.titles("--project", name) == [title]
        assert f"\t{name}\t" in home.run("list", "--project", name)
    assert len(places.titles("--project", "shop")) == 4
    assert len(places.titles("--project", "blo")) == 2


def test_a_private_project_changes_no_name_and_no_match_for_an_agent(places, home, agent):
    for folder in ("/srv/work/shop", "/srv/secret/shop", "/srv/secret/blog", "/srv/work/blog-admin"):
        places.add("Totals", folder)
    home.write(".chronicle/settings.toml", 'private_folders = ["/srv/secret"]')
    assert " · shop · " in agent.call("search_history", query="totals", project="shop")
    assert " · blog-admin · " in agent.call("search_history", query="totals", project="blog")
    assert "work/shop" in places.projects()


def test_random_projects_get_distinct_names():
    chance = random.Random(3)
    for _ in range(500):
        parents = (
            "/".join([chance.choice(["", "a"]), *chance.choices("aAb", k=chance.randrange(3))]) for _ in range(5)
        )
        projects = {f"{parent}/shop" for parent in parents}
        names = distinct_names(projects)
        assert len(projects) == 1 or len(set(names.values())) == len(projects)

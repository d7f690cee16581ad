import os

import pytest

from support.receipts import CLOSED, old_receipt, save, status


def stale(agent):
    return status(agent).get("stale", [])


def test_a_receipt_goes_stale_by_content_and_not_by_time(home, agent):
    cart = home.write("shop/src/cart.py", "old")
    times = cart.stat().st_atime_ns, cart.stat().st_mtime_ns
    save(agent, stale_if=[{"file_path": "src/cart.py"}])
    os.utime(cart, (4_000_000_000,) * 2)
    assert status(agent)["next_safe_action"] == "Run the tests"

    home.write(cart, "new")
    os.utime(cart, ns=times)
    found = status(agent)
    assert (found["status"], found["stale"]) == ("blocked/stale", ["src/cart.py changed"])
    assert "src/cart.py" in found["next_safe_action"]
    assert found["next_safe_action"].endswith("Run the tests")

    home.write(cart, "old")
    assert stale(agent) == []
    cart.unlink()
    assert stale(agent) == ["src/cart.py vanished"]


def test_strings_globs_and_folders_name_what_appeared_changed_or_vanished(home, agent, shop):
    for name in ("src/a.py", "src/deep/er/b.py", "docs/guide.md", "app/[id]/page.tsx", "whole.txt"):
        home.write(shop / name, "one")
    watched = [
        {"glob_pattern": "src/**/*.py"},
        "docs/",
        "app/[id]/page.tsx",
        "later.txt",
        str(shop / "whole.txt"),
        7,
        None,
    ]
    assert "Nothing matches later.txt" in save(agent, stale_if=watched)
    for name in ("src/notes.txt", "src/node_modules/x.py", "src/.cache/y.py", "other/a.py", "docs/__pycache__/z.pyc"):
        home.write(shop / name, "unwatched")
    assert stale(agent) == []

    for name in ("src/deep/new.py", "docs/guide.md", "app/[id]/page.tsx", "later.txt", "whole.txt"):
        home.write(shop / name, "two")
    (shop / "src/deep/er/b.py").unlink()
    assert stale(agent) == [
        "src/deep/er/b.py vanished",
        "src/deep/new.py appeared",
        "docs/guide.md changed",
        "app/[id]/page.tsx changed",
        "later.txt appeared",
        "whole.txt changed",
    ]


def test_a_path_starts_at_the_working_folder_or_else_at_the_worktree(home, agent, shop):
    files = [home.write(shop / name, "one") for name in ("web/app.js", "Makefile", "app.js")]
    save(agent, stale_if=["app.js", "Makefile"], project=str(shop / "web"))
    for file in files:
        home.write(file, "two")
    assert stale(agent) == ["web/app.js changed", "Makefile changed"]


def test_files_outside_the_worktree_are_not_watched(home, agent):
    outside = home.write("elsewhere/key.txt", "one")
    assert "Not watched" in save(agent, stale_if=["../elsewhere/*"])
    home.write(outside, "two")
    assert stale(agent) == []


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes and symlinks")
def test_a_named_pipe_or_a_symlink_loop_does_not_hang_the_check(home, agent, shop):
    os.mkfifo(shop / "pipe")
    (shop / "loop").symlink_to(shop)
    save(agent, stale_if=["pipe", "**"])
    home.write(shop / "new.txt", "one")
    assert stale(agent) == ["new.txt appeared"]


def test_a_closed_receipt_blocks_again_when_a_watched_file_changes(home, agent):
    cart = home.write("shop/cart.py", "old")
    save(agent, stale_if=["cart.py"], **CLOSED)
    assert not status(agent)["blocked"]
    home.write(cart, "new")
    assert status(agent)["blocked"]


def test_a_legacy_receipt_goes_stale_by_modification_time(home, agent):
    files = [home.write(name, "one") for name in ("shop/cart.py", ".chronicle/src/a.py", "elsewhere/b.py")]
    watched = [{"file_path": str(files[0])}, {"glob_pattern": "src/**/*.py"}, str(files[2]), "gone.py"]
    old_receipt(home, "old", 3_000_000_000, invalidation={"stale_if": watched})
    assert stale(agent) == []
    for file in files:
        os.utime(file, (3_000_000_001,) * 2)
    assert stale(agent) == ["cart.py changed", "src/a.py changed"]

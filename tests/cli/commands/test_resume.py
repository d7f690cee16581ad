import os

import pytest

from support.apps import FakeApp


@pytest.fixture
def shop(home):
    (folder := home.path / "shop $(touch x) & more").mkdir()
    return folder


def test_run_starts_the_app_in_the_conversations_folder_and_ends_as_it_does(home, shop):
    session = home.claude_session("Why?", "Because.", folder=shop).stem
    app = FakeApp(home, "claude", then="sys.exit(7)")
    assert home.attempt("resume", session, "--run", env=app.env).returncode == 7
    assert app.started == {"arguments": ["--resume", session], "folder": str(shop), "pwd": str(shop)}


def test_run_names_a_missing_app(home, shop):
    home.claude_session("Why?", "Because.", folder=shop)
    done = home.attempt("resume", "--run", env={"PATH": str(shop)})
    assert (done.returncode, "`claude` command is not on the PATH" in done.stderr) == (1, True)


def test_run_names_a_missing_folder(home):
    home.claude_session("Why?", "Because.", folder=home.path / "gone")
    app = FakeApp(home, "claude")
    done = home.attempt("resume", "--run", env=app.env)
    assert (done.returncode, app.started) == (1, None)
    assert f"{home.path / 'gone'}, is gone" in done.stderr


def test_run_never_takes_the_app_from_the_working_folder(home):
    planted = FakeApp(home, "claude", folder="shop")
    home.claude_session("Why?", "Because.", folder=home.path / "shop")
    done = home.attempt("resume", "--run", cwd=home.path / "shop", env={"PATH": f".{os.pathsep}"})
    assert (done.returncode, planted.started) == (1, None)


@pytest.mark.process
@pytest.mark.skipif(os.name == "nt", reason="Windows can't send SIGINT to one process")
def test_ctrl_c_is_left_to_the_app(home, shop):
    home.claude_session("Why?", "Because.", folder=shop)
    app = FakeApp(
        home, "claude", then="os.kill(os.getppid(), 2); import time; time.sleep(0.5); os.kill(os.getpid(), 15)"
    )
    assert home.attempt("resume", "--run", env=app.env).returncode == 128 + 15

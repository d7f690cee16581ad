import gc
import os
from unittest.mock import patch

import pytest
from hypothesis import settings

from support import in_process
from support.home import Home, commands_with_own_process
from support.work import APPS, History

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")

gc.set_threshold(200_000)  # As the command does. At the default, the collector takes much of the time.


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, because the tests of processes spend much of their time waiting."""
    return min((os.cpu_count() or 1) + 1, 8)


def pytest_collection_modifyitems(items):
    """Run the files that start processes first, so that the workers end on short files and finish together."""
    slow = {item.path for item in items if item.get_closest_marker("process")}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(scope="session", autouse=True)
def _session_home(tmp_path_factory):
    """Shared fixtures, and threads that run between two tests, get a scratch home folder too."""
    scratch = Home(tmp_path_factory.mktemp("session").resolve())
    with in_process.environment(scratch.env, scratch.path), patch.object(Home, "own_process", ()):
        yield


@pytest.fixture(autouse=True)
def home(request, tmp_path):
    """Every test lives in a scratch home folder, so that none can touch the user's history or settings."""
    scratch = Home(tmp_path.resolve() / "home")
    in_process.clear_module_state()
    commands = commands_with_own_process(request.node)
    with in_process.environment(scratch.env, scratch.path), patch.object(Home, "own_process", commands):
        yield scratch


@pytest.fixture
def chronicle(home):
    """Run the command and return its stdout. It must succeed; use `home.attempt` for one that may fail."""
    return home.run


@pytest.fixture
def agent(home):
    """A real MCP client, connected to a server that runs in the home folder."""
    with home.agent() as connected:
        yield connected


@pytest.fixture(params=APPS)
def each_app(home, request):
    return History(home, request.param)


@pytest.fixture
def history(home):
    return History(home)

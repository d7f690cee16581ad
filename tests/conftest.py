from unittest.mock import patch

import pytest
from hypothesis import settings

from support import in_process
from support.home import Home

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _session_home(tmp_path_factory):
    """Shared fixtures, and threads that run between two tests, get a scratch home folder too."""
    scratch = Home(tmp_path_factory.mktemp("session").resolve())
    with in_process.environment(scratch.env, scratch.path), patch.object(Home, "real_processes", False):
        yield


@pytest.fixture(autouse=True)
def home(request, tmp_path):
    """Every test lives in a scratch home folder, so that none can touch a person's history or settings."""
    scratch = Home(tmp_path.resolve() / "home")
    in_process.clear_module_state()
    marked = bool(request.node.get_closest_marker("process"))
    with in_process.environment(scratch.env, scratch.path), patch.object(Home, "real_processes", marked):
        yield scratch


@pytest.fixture
def chronicle(home):
    """Run the command and give its stdout. It must succeed; `home.attempt` is for those that may not."""
    return home.run


@pytest.fixture
def agent(home):
    """A real MCP client, connected to a server that runs in the home folder."""
    with home.agent() as connected:
        yield connected

import os

import pytest
from hypothesis import settings

from support.home import Home

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test lives in a scratch home folder, so that none can touch a person's history or settings."""
    scratch = Home(tmp_path.resolve() / "home")
    for name in set(os.environ) - set(scratch.env) - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in scratch.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(scratch.path)
    return scratch


@pytest.fixture
def chronicle(home):
    """Run the real command and give its stdout. It must succeed; `home.attempt` is for those that may not."""
    return home.run


@pytest.fixture
def agent(home):
    """A real MCP client, connected over stdio to a server that runs in the home folder."""
    with home.agent() as connected:
        yield connected

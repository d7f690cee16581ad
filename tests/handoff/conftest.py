import pytest

from support.receipts import repository


@pytest.fixture
def shop(home):
    return repository(home, "shop")


@pytest.fixture
def agent(home, shop):
    """Here the agent works in a repository."""
    with home.agent(shop) as connected:
        yield connected

import pytest

from support.receipts import repository


@pytest.fixture
def shop(home):
    return repository(home, "shop")


@pytest.fixture
def agent(home, shop):
    """An MCP client whose server runs in the `shop` repository."""
    with home.agent(shop) as connected:
        yield connected

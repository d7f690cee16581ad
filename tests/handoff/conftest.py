import pytest

from chronicle.api.handoff import digest
from chronicle.render.digest import digest_json, digest_text
from support.receipts import repository


@pytest.fixture
def shop(home):
    return repository(home, "shop")


@pytest.fixture
def agent(home, shop):
    """An MCP client whose server runs in the `shop` repository."""
    with home.agent(shop) as connected:
        yield connected


@pytest.fixture
def describe(history):
    def describe(name, as_text=False):
        found = digest(history.context(), name)
        return digest_text(found) if as_text else digest_json(found)

    return describe

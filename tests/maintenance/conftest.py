import pytest


@pytest.fixture(autouse=True)
def no_clients_on_the_path(home):
    """Hide any installed clients, or `doctor` would warn that Chronicle is not set up in them."""
    home.env["PATH"] = str(home.path / "bin")

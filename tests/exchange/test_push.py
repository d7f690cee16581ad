"""What `push` refuses before it sends anything. The tests with a hub are in tests/hub."""

import socket

import pytest

from chronicle.errors import ChronicleError, UsageError
from chronicle.remote import protocol
from chronicle.remote.push import hub_address
from support.machines import WITH_TOKEN


@pytest.mark.parametrize("url", ["http://hub.example", "http://192.0.2.1:8750", "http://127.0.0.1.example", "HTTP://a"])
def test_plain_http_beyond_loopback_needs_the_flag(url):
    with pytest.raises(UsageError, match="--allow-http"):
        hub_address(url)
    assert hub_address(url, allow_http=True).scheme == "http"


@pytest.mark.parametrize("url", ["http://127.0.0.1:1", "http://LOCALHOST/", "http://[::1]:1", "https://hub.example/a"])
def test_loopback_and_tls_need_no_flag(url):
    assert hub_address(url).geturl() == url


@pytest.mark.parametrize(
    "url",
    ["", "hub:8750", "ftp://a", "https://", "https://a:x", "https://[", "https://a b", "https://a..b", "https://u:p@a"],
)
def test_what_is_no_hubs_url_is_bad_usage(url):
    with pytest.raises(UsageError, match="URL"):
        hub_address(url)


@pytest.mark.parametrize(("token", "fault"), [("", "is not set"), ("a" * 31, "too short"), ("é" * 32, "character")])
def test_a_token_that_cannot_serve_is_refused(monkeypatch, token, fault):
    monkeypatch.setenv("CHRONICLE_TOKEN", token)
    with pytest.raises(ChronicleError, match=fault):
        protocol.from_environment()


def test_an_unreachable_hub_is_explained(home):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = home.attempt("push", f"http://127.0.0.1:{deaf.getsockname()[1]}", env=WITH_TOKEN)
    assert done.returncode == 1
    assert done.stderr.startswith("Error: Can't reach the hub at http://127.0.0.1:")

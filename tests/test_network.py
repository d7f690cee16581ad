"""Where a request may go, and how much of a reply is read. tests/hub/test_proxy.py covers TLS."""

import pytest

from chronicle import network
from support.machines import WITH_TOKEN
from support.notes_model import NotesModel

PROXY_VARIABLES = ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY")


@pytest.fixture
def server():
    with NotesModel() as server:
        yield server


@pytest.fixture
def proxy():
    """A second server. It answers like the first, and records what was sent through it."""
    with NotesModel() as proxy:
        proxy.env = dict.fromkeys(PROXY_VARIABLES, f"http://127.0.0.1:{proxy.server_port}")
        yield proxy


def post(url, use_proxy=False):
    return network.post(url, b"{}", {}, connect_timeout=60, timeout=60, max_reply_bytes=100, use_proxy=use_proxy)


def test_a_redirect_is_returned_and_not_followed(server):
    server.answer = lambda body: (307, {"Location": f"{server.url}/elsewhere"}, "")
    reply = post(server.url)
    assert (reply.status, reply.headers["location"], len(server.requests)) == (307, f"{server.url}/elsewhere", 1)


def test_a_long_reply_is_cut_at_the_limit(server):
    server.answer = lambda body: (200, {}, "x" * 1_000_000)
    assert post(server.url).body == b"x" * 100


def test_a_compressed_reply_is_not_expanded(server):
    server.answer = lambda body: (200, {"Content-Encoding": "gzip"}, "as sent")
    assert post(server.url).body == b"as sent"


def test_the_configured_proxy_is_used_unless_the_host_is_exempt(server, proxy, monkeypatch):
    monkeypatch.setenv("http_proxy", f"127.0.0.1:{proxy.server_port}")
    monkeypatch.setenv("all_proxy", f"socks5://127.0.0.1:{proxy.server_port}")
    post(server.url, use_proxy=True)
    assert (len(proxy.requests), len(server.requests)) == (1, 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    post(server.url, use_proxy=True)
    assert (len(proxy.requests), len(server.requests)) == (1, 1)


def test_an_unusable_proxy_is_explained(server, monkeypatch):
    monkeypatch.setenv("http_proxy", f"gopher://127.0.0.1:{server.server_port}")
    with pytest.raises(network.RequestError, match="proxy"):
        post(server.url, use_proxy=True)


def test_notes_for_a_local_endpoint_bypass_the_proxy(home, chronicle, server, proxy):
    home.claude_session("why the timeouts?", "The pool is too small.")
    chronicle("knowledge", "configure", "--url", server.url, "--model", "tiny")
    chronicle("knowledge", "build", "--project", "shop", env=proxy.env)
    assert (len(proxy.requests), len(server.requests)) == (0, 1)


def test_a_push_bypasses_the_proxy(home, server, proxy):
    server.answer = lambda body: (401, {}, "")
    done = home.attempt("push", server.url, env=WITH_TOKEN | proxy.env)
    assert "refused the token" in done.stderr
    assert proxy.requests == []

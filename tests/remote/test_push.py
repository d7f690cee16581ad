"""The client side of a push. The tests with a real hub are in tests/hub."""

import socket
import threading

import pytest

from chronicle.errors import ChronicleError, UsageError
from chronicle.remote import protocol, send
from chronicle.remote.push import parse_hub_url
from support.machines import WITH_TOKEN, push
from support.notes_model import NotesModel


@pytest.mark.parametrize("url", ["http://hub.example", "http://192.0.2.1:8750", "http://127.0.0.1.example", "HTTP://a"])
def test_plain_http_beyond_loopback_needs_the_flag(url):
    with pytest.raises(UsageError, match="--allow-http"):
        parse_hub_url(url)
    assert parse_hub_url(url, allow_http=True).scheme == "http"


@pytest.mark.parametrize("url", ["http://127.0.0.1:1", "http://LOCALHOST/", "http://[::1]:1", "https://hub.example/a"])
def test_loopback_and_tls_need_no_flag(url):
    assert parse_hub_url(url).geturl() == url


@pytest.mark.parametrize(
    "url",
    ["", "hub:8750", "ftp://a", "https://", "https://a:x", "https://[", "https://a b", "https://a..b", "https://u:p@a"],
)
def test_an_invalid_url_is_a_usage_error(url):
    with pytest.raises(UsageError, match="URL"):
        parse_hub_url(url)


@pytest.mark.parametrize(("token", "fault"), [("", "is not set"), ("a" * 31, "too short"), ("é" * 32, "character")])
def test_an_unusable_token_is_refused(monkeypatch, token, fault):
    monkeypatch.setenv("CHRONICLE_TOKEN", token)
    with pytest.raises(ChronicleError, match=fault):
        protocol.read_token()


def test_an_unreachable_hub_is_explained(home):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        done = home.attempt("push", f"http://127.0.0.1:{not_listening.getsockname()[1]}", env=WITH_TOKEN)
    assert done.returncode == 1
    assert done.stderr.startswith("Error: Can't reach the hub at http://127.0.0.1:")


def test_the_next_batch_is_built_while_the_hub_stores_this_one(home, monkeypatch):
    home.claude_session("first", "Yes.")
    home.claude_session("second", "Yes.")
    monkeypatch.setattr(send, "_BATCH_CONVERSATIONS", 1)
    batches, built_all = send.Outbox.batches, threading.Event()

    def watched_batches(outbox, wanted):
        first, second = batches(outbox, wanted)
        yield first
        built_all.set()
        yield second

    def answer(frame):
        message = protocol.decode(frame)
        if isinstance(message, protocol.Offers):
            reply = protocol.Wanted([offer.id for offer in message.offers], message.sender.name)
        else:
            reply = protocol.BatchResult(received=1, added=int(built_all.wait(30)), updated=0)
        return 200, {"Content-Type": protocol.MEDIA_TYPE}, protocol.encode(reply)

    monkeypatch.setattr(send.Outbox, "batches", watched_batches)
    with NotesModel() as hub:
        hub.answer = answer
        assert push(home, hub.url)["added"] == 2


@pytest.mark.parametrize(
    ("reply", "explanation"),
    [
        ((200, {"Content-Type": "text/html"}, "<p>Welcome"), "is not a Chronicle hub"),
        ((404, {}, ""), "is not a Chronicle hub (HTTP 404)"),
        ((308, {"Location": "/elsewhere"}, ""), "redirects to /elsewhere"),
        ((503, {"Content-Type": "text/plain; charset=utf-8"}, "The disk is full.\n"), "HTTP 503: The disk is full."),
        ((502, {"Content-Type": "text/html"}, "<p>Bad gateway"), "Run the push again"),
    ],
)
def test_an_unexpected_reply_is_explained(home, reply, explanation):
    with NotesModel() as server:
        server.answer = lambda frame: reply
        done = home.attempt("push", server.url, env=WITH_TOKEN)
    assert (done.returncode, explanation in done.stderr, len(server.requests)) == (1, True, 1)

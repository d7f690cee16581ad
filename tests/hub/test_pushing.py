import http.client
import subprocess
from collections import Counter
from contextlib import ExitStack, closing

import pytest

from chronicle import settings
from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import open_archive
from chronicle.model import Conversation, Message
from chronicle.remote import protocol
from chronicle.remote.protocol import ConversationCopy, EndOfBatches, Sender, TransferBatch
from support.home import COMMAND
from support.machines import TOKEN, WITH_TOKEN, http_agent, hub, machine, push, running, wait_until
from support.transcripts import Run

SHARED = "11111111-2222-4333-8444-555555555555"


def conversations_in(home):
    with open_archive(settings.load(home.base), Viewer("person")) as archive:
        return archive.conversations()


@pytest.mark.process(commands=["hub"])
def test_three_machines_push_at_once_and_one_is_killed_midway(home, tmp_path):
    laptop, desk, server = senders = [machine(tmp_path, name) for name in ("laptop", "desk", "server")]
    for number in range(8):  # Each is large enough to fill a batch.
        server.claude_session(f"read log {number}", Run("cat log", "worker is idle\n" * 140_000), "All quiet.")
    laptop.codex_session("why do webhook retries pile up?", "The backoff never grows.")
    laptop.claude_session("plan the move", "Step one.", session=SHARED)
    desk.claude_session("plan the move", "Step one.", "and then?", "Step two.", session=SHARED)

    with hub(home) as running_hub:
        with ExitStack() as stack:
            command = [COMMAND, "push", running_hub.url]
            *others, killed = [
                stack.enter_context(running(command, sender, WITH_TOKEN, stdout=subprocess.DEVNULL))
                for sender in senders
            ]
            wait_until(lambda: any(info.host == "server" for info in conversations_in(home)))
            killed.kill()
            assert [process.wait(120) for process in others] == [0, 0]
        assert 0 < push(server, running_hub.url)["sent"] < 8
        assert [push(sender, running_hub.url)["sent"] for sender in senders] == [0, 0, 0]

        assert Counter(info.host for info in conversations_in(home)) == {"server": 8, "laptop": 1, "desk": 1}
        with http_agent(running_hub.url) as agent:
            assert [hit["host"] for hit in agent.search("webhook retries")] == ["laptop"]
            assert agent.search("webhook retries", host=["desk"]) == []
            assert "Step two." in agent.call("get_chat_logs", chat_id=SHARED)


def post(server, body, headers=None):
    with closing(http.client.HTTPConnection(server.address, timeout=60)) as connection:
        connection.request("POST", "/ingest", body, {"Authorization": f"Bearer {TOKEN}"} | (headers or {}))
        reply = connection.getresponse()
        return reply.status, reply.read().decode(errors="replace")


def batch(*sources):
    messages = [Message("user", "Hi")]
    copies = [
        ConversationCopy("b" * 24, Conversation(source=source, external_id="one", messages=messages, host="a"))
        for source in sources
    ]
    return protocol.encode(TransferBatch(Sender("a" * 32, "a"), copies))


def test_bad_input_is_explained_and_stores_nothing(home, tmp_path):
    laptop = machine(tmp_path, "laptop")
    laptop.codex_session("Hi", "Hello")
    with hub(home) as server:
        wrong = laptop.attempt("push", server.url, env={"CHRONICLE_TOKEN": "x" * 32})
        assert (wrong.returncode, "refused the token" in wrong.stderr) == (1, True)
        for body in (b"", b"{}", batch("codex")[:-1], batch("codex", "no-such-app"), protocol.encode(EndOfBatches())):
            status, text = post(server, body)
            assert (status, "None of it was stored" in text) == (400, True)
        status, text = post(server, b"", {"Content-Length": str(protocol.MAX_FRAME_BYTES + 1)})
        assert (status, "limit of 64 MB" in text) == (413, True)
        assert post(server, iter([bytes(1 << 20)] * 64 + [b"0"]))[0] == 413
        assert conversations_in(home) == []
        assert post(server, batch("codex"))[0] == 200
        assert len(conversations_in(home)) == 1


def test_every_path_but_health_needs_the_token_and_the_page_is_read_only(home):
    home.claude_session("plan the move", "Step one.", session=SHARED)
    with hub(home) as server:
        assert server.request("/health").text == '{"status":"ok"}'
        for path in ("/", "/mcp", "/ingest", "/health/", "/anything"):
            for headers in ({}, {"Authorization": f"Bearer {TOKEN[:-1]}"}):
                assert [server.request(path, headers, form).status for form in (None, {})] == [401, 401]
        assert 'name="token"' in server.request("/", {"Accept": "text/html"}).text
        wait_until(lambda: conversations_in(home))
        assert "plan the move" in server.ask("/").text
        assert server.ask(f"/c/{SHARED}/edit", form={"title": "Changed"}).status == 403


@pytest.mark.parametrize("env", [{}, {"CHRONICLE_TOKEN": "short"}])
def test_a_hub_does_not_start_without_a_token(home, env):
    done = home.attempt("hub", "--port", 0, env=env)
    assert (done.returncode, done.stdout) == (1, "")
    assert "CHRONICLE_TOKEN" in done.stderr

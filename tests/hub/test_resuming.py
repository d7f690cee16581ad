import os

import pytest

from support.machines import http_agent, hub, machine, push


def test_resume_names_the_machine_only_for_another_machines_conversation(home, tmp_path):
    laptop = machine(tmp_path, "laptop")
    laptop.claude_session("why does checkout time out?", "The pool is too small.", session="abc-123")
    with hub(home) as server:
        push(laptop, server.url)
    here, there = home.attempt("resume", "abc-123"), laptop.attempt("resume", "abc-123")
    assert "claude --resume abc-123" in there.stdout
    assert here.stdout == there.stdout
    assert "is on laptop. Run this there" in here.stderr
    assert "laptop" not in there.stderr


@pytest.mark.parametrize(
    ("folder", "command"),
    [
        pytest.param(r"C:\Zoë's shop", r"cd 'C:\Zoë''s shop'; claude --resume abc-123", id="Windows"),
        pytest.param(
            "/mnt/c/shop",
            "cd /mnt/c/shop && claude --resume abc-123",
            id="WSL",
            marks=pytest.mark.skipif(os.name == "nt", reason="on Windows, every command is for PowerShell"),
        ),
    ],
)
def test_the_command_is_for_the_other_machines_shell(home, tmp_path, folder, command):
    laptop = machine(tmp_path, "laptop")
    laptop.claude_session("why does checkout time out?", "The pool.", session="abc-123", folder=folder)
    with hub(home) as server:
        push(laptop, server.url)
    assert home.run("resume", "abc-123").strip() == command


def test_a_digest_from_the_hub_names_the_machine(home, tmp_path):
    laptop = machine(tmp_path, "laptop")
    laptop.claude_session("why does checkout time out?", "The pool is too small.", session="abc-123")
    with hub(home) as server:
        push(laptop, server.url)
        with http_agent(server.url) as agent:
            assert "@laptop" in agent.call("get_chat_logs", chat_id="abc-123", view="handoff")


def test_a_link_to_a_websites_chat_names_no_machine(home):
    messages = [{"role": "user", "text": "Which queue?"}]
    chat = {"chronicle": 1, "source": "chatgpt", "external_id": "abc-123", "messages": messages}
    home.run("import", home.write("chat.json", chat))
    with hub(home) as server:
        page = server.ask("/c/abc-123").text
    assert "https://chatgpt.com/c/abc-123" in page
    assert "Resume on" not in page

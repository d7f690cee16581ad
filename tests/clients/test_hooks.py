import os
import subprocess
import sys

import pytest

from chronicle.clients import hooks, install
from chronicle.clients.config_file import ConfigFile
from chronicle.clients.launcher import Launcher
from chronicle.clients.registry import find_client


@pytest.mark.process
@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
def test_a_shell_runs_the_hook_with_special_characters_in_its_paths(home):
    program = home.write("Zoë's $tuff (old)/chronicle", '#!/bin/sh\nprintf "%s|%s" "$CHRONICLE_BASE_DIR" "$*"')
    program.chmod(0o700)
    launcher = Launcher((str(program),), {"CHRONICLE_BASE_DIR": "/a `b` 'c'"})
    command = hooks.shell_command(find_client("claude").hooks, launcher)
    assert subprocess.check_output(command, shell=True) == b"/a `b` 'c'|hook"


@pytest.mark.parametrize(
    ("name", "program", "env", "expected"),
    [
        ("codex", r"C:\bin\chronicle.exe", {}, "C:/bin/chronicle.exe hook"),
        ("claude", r"C:\My Tools\chronicle.exe", {}, "'C:/My Tools/chronicle.exe' hook"),
        (
            "gemini",
            r"C:\O'Neil\chronicle.exe",
            {"CHRONICLE_BASE_DIR": r"D:\a"},
            r"$env:CHRONICLE_BASE_DIR = 'D:\a'; & 'C:/O''Neil/chronicle.exe' hook",
        ),
    ],
)
def test_on_windows_a_hook_is_quoted_for_its_clients_shell(monkeypatch, name, program, env, expected):
    monkeypatch.setattr(sys, "platform", "win32")
    client, launcher = find_client(name), Launcher((program,), env)
    install.add(client, launcher, with_hooks=True)
    assert hooks.find_commands(ConfigFile(client.hooks.file)) == [expected]


def test_hooks_follow_the_installation_when_it_moves(home):
    client = find_client("claude")
    install.add(client, Launcher(("/old/chronicle",)), with_hooks=True)
    install.add(client, Launcher(("/new/python", "-m", "chronicle")))
    text = client.hooks.file.read_text("utf-8")
    assert text.count("/new/python -m chronicle hook") == 3
    assert "/old/" not in text


def test_removal_keeps_a_hook_that_shares_our_group(home):
    group = '{"hooks": {"SessionStart": [{"hooks": [%s{"command": "my-chronicle hook"}]}]}}'
    file = home.write(".claude/settings.json", group % '{"command": "/bin/chronicle hook"}, ')
    install.remove(find_client("claude"))
    assert file.read_text("utf-8") == group % ""

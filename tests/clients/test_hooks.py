import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from chronicle.clients import hooks, install
from chronicle.clients.config_file import ConfigFile
from chronicle.clients.launcher import Launcher
from chronicle.clients.registry import find_client
from support.home import COMMAND
from support.receipts import repository
from support.snapshot import snapshot


@pytest.mark.process
@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
def test_a_shell_runs_the_hook_with_special_characters_in_its_paths(home):
    program = home.write("Zoë's $tuff (old)/chronicle", '#!/bin/sh\nprintf "%s|%s" "$CHRONICLE_BASE_DIR" "$*"')
    program.chmod(0o700)
    launcher = Launcher((str(program),), {"CHRONICLE_BASE_DIR": "/a `b` 'c'"})
    command = hooks.shell_command(launcher)
    assert subprocess.check_output(command, shell=True) == b"/a `b` 'c'|hook"


def installed_hooks(name):
    """Each event's hook, from a file that has only Chronicle's."""
    events = json.loads(find_client(name).hooks.file.read_bytes())["hooks"]
    return {event: item.get("hooks", [item])[0] for event, [item] in events.items()}


@pytest.mark.parametrize(
    ("name", "timeouts"),
    [
        ("claude", {"SessionStart": 10, "PreCompact": 10, "SessionEnd": 10, "PostToolUse": 5, "PostToolUseFailure": 5}),
        ("codex", {"SessionStart": None, "PreCompact": None, "SessionEnd": 3, "PostToolUse": 5}),
        ("gemini", {"SessionStart": 10_000, "SessionEnd": 10_000, "AfterTool": 5_000}),
        ("cursor", {"sessionStart": None, "stop": None, "sessionEnd": None, "postToolUse": 5, "postToolUseFailure": 5}),
        ("copilot", {"sessionStart": 10, "sessionEnd": 10, "postToolUse": 5}),
    ],
)
def test_each_client_gets_its_own_events_and_timeouts(chronicle, name, timeouts):
    chronicle("add", name, "--hooks")
    key = "timeoutSec" if name == "copilot" else "timeout"
    assert {event: hook.get(key) for event, hook in installed_hooks(name).items()} == timeouts


@pytest.mark.parametrize(
    ("name", "shell", "other"),
    [
        ("claude", "Bash", "Read"),
        ("claude", "PowerShell", "Edit"),
        ("codex", "Bash", "apply_patch"),
        ("gemini", "run_shell_command", "read_file"),
        ("cursor", "Shell", "Read"),
        ("copilot", "powershell", "view"),
    ],
)
def test_a_hook_follows_commands_and_no_other_tool(chronicle, name, shell, other):
    chronicle("add", name, "--hooks")
    events = json.loads(find_client(name).hooks.file.read_bytes())["hooks"]
    [matcher] = {item["matcher"] for event, [item] in events.items() if "Tool" in event}
    assert re.fullmatch(matcher, shell)
    assert not re.search(matcher, other)


def test_cursor_and_claude_code_get_the_same_command_so_that_cursor_runs_it_once(chronicle):
    chronicle("add", "claude", "cursor", "--hooks")
    assert len({hook["command"] for name in ("claude", "cursor") for hook in installed_hooks(name).values()}) == 1


@pytest.mark.process(commands=[])
@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "cursor"])
def test_hooks_from_before_the_failed_command_hook_are_reported_and_completed(home, chronicle, name):
    chronicle("add", name, "--hooks")
    file, current = find_client(name).hooks.file, installed_hooks(name)
    settings = json.loads(file.read_bytes())
    settings["hooks"] = {event: items for event, items in settings["hooks"].items() if "Tool" not in event}
    home.write(file, settings)
    assert re.search(rf"lacks the hook.*chronicle add {name}", chronicle("doctor"), re.DOTALL)
    chronicle("add", name)
    assert installed_hooks(name) == current


@pytest.mark.parametrize(("flags", "is_added"), [(["--yes", "--no-hooks"], False), (["--no-hooks"], False), ([], True)])
def test_an_update_adds_the_hook_for_commands_unless_told_not_to(home, chronicle, flags, is_added):
    home.write(".claude/settings.json", {"hooks": {"SessionStart": [{"hooks": [{"command": "chronicle hook"}]}]}})
    chronicle("setup", *flags, stdin="\n\nclaude\n")
    assert ("PostToolUse" in installed_hooks("claude")) == is_added


def test_doctor_does_not_take_recall_at_a_prompt_for_the_other_hooks(chronicle):
    chronicle("add", "claude", "--prompt-recall")
    assert "Hooks are on" not in chronicle("doctor")


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "cursor", "copilot"])
def test_an_installation_without_hooks_gets_none_from_an_update(home, chronicle, name):
    chronicle("add", name)
    chronicle("add", name)
    assert not hooks.find_commands(ConfigFile(find_client(name).hooks.file))


@pytest.mark.parametrize(
    ("name", "program", "base", "command", "shell"),
    [
        ("codex", r"C:\bin\chronicle.exe", "", "C:/bin/chronicle.exe hook", None),
        ("claude", r"C:\bin\chronicle.exe", r"D:\a", "C:/bin/chronicle.exe hook --base-dir D:/a", None),
        ("claude", r"C:\My Tools\chronicle.exe", "", "& 'C:/My Tools/chronicle.exe' hook", "powershell"),
        ("claude", r"C:\bin\chronicle.exe", r"D:\a b", "C:/bin/chronicle.exe hook --base-dir 'D:/a b'", "powershell"),
        ("copilot", r"C:\My Tools\chronicle.exe", "", "& 'C:/My Tools/chronicle.exe' hook", None),
        ("gemini", r"C:\O'N\chronicle.exe", r"D:\O'N", "& 'C:/O''N/chronicle.exe' hook --base-dir 'D:/O''N'", None),
    ],
)
def test_on_windows_a_hook_suits_each_shell_that_may_run_it(home, monkeypatch, name, program, base, command, shell):
    monkeypatch.setattr(sys, "platform", "win32")
    client = find_client(name)
    install.add(client, Launcher((program,), {"CHRONICLE_BASE_DIR": base} if base else {}), with_hooks=True)
    assert {(hook["command"], hook.get("shell")) for hook in installed_hooks(name).values()} == {(command, shell)}
    install.remove(client)
    assert snapshot(home) == {}


@pytest.mark.process
@pytest.mark.skipif(not shutil.which("pwsh") or os.name == "nt", reason="needs pwsh, and a symlink to the program")
@pytest.mark.parametrize("wrapper", ["%s", "$input | & { $input | %s }"], ids=["plain", "as Cursor does"])
def test_powershell_runs_the_windows_command(home, chronicle, monkeypatch, wrapper):
    folder, shop = home.path / "Zoë’s $tuff (o'ld) `a`", repository(home, "shop")
    home.codex_session("Charge a fee.", "Begun.", folder=shop)
    chronicle("sync", env={"CHRONICLE_BASE_DIR": str(folder)})
    shutil.rmtree(home.path / ".codex")
    (folder / "chronicle").symlink_to(COMMAND)
    with monkeypatch.context() as patched:
        patched.setattr(sys, "platform", "win32")
        command = hooks.shell_command(Launcher((str(folder / "chronicle"),), {"CHRONICLE_BASE_DIR": str(folder)}))
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    event = json.dumps({"hook_event_name": "SessionStart", "cwd": str(shop)}).encode()
    shell = ["pwsh", "-NoProfile", "-NonInteractive", "-Command", wrapper % command]
    assert b"Charge a fee." in subprocess.check_output(shell, input=event, env=home.env | quiet)


def group(command, **fields):
    return [{"hooks": [{"type": "command", "command": command, **fields}]}]


@pytest.mark.process(commands=[])
@pytest.mark.parametrize(
    ("name", "event", "fields", "fault"),
    [("codex", "SessionEnd", {}, "has no timeout"), ("gemini", "PreCompress", {"timeout": 10_000}, "delays every")],
)
def test_an_earlier_releases_hooks_are_reported_updated_and_removed(home, chronicle, name, event, fields, fault):
    chronicle("add", name, "--hooks")
    file, current = find_client(name).hooks.file, installed_hooks(name)
    settings = json.loads(file.read_bytes())
    settings["hooks"][event] = group(current["SessionEnd"]["command"], **fields)
    home.write(file, settings)
    assert re.search(f"{event} hook {fault}.*chronicle add {name}", chronicle("doctor"), re.DOTALL)

    assert "hooks updated" in chronicle("add", name)
    assert json.loads(file.read_bytes())["hooks"].get(event, []) == (
        [{"hooks": [current[event]]}] if event in current else []
    )
    assert fault not in chronicle("doctor")

    home.write(file, settings)
    chronicle("remove", name)
    assert not file.exists() or b"chronicle" not in file.read_bytes()


@pytest.mark.parametrize(
    ("name", "old"),
    [
        ("claude", "'C:/My Tools/chronicle.exe' hook"),
        ("claude", "CHRONICLE_BASE_DIR='D:\\a' C:/bin/chronicle.exe hook"),
        ("gemini", "$env:CHRONICLE_BASE_DIR = 'D:\\a'; & 'C:/My Tools/chronicle.exe' hook"),
    ],
)
def test_an_earlier_releases_windows_command_is_a_fault_until_it_is_replaced(home, monkeypatch, name, old):
    monkeypatch.setattr(sys, "platform", "win32")
    client = find_client(name)
    file = home.write(client.hooks.file, {"hooks": {"SessionStart": group(old, timeout=7)}})
    assert "Windows shells" in hooks.find_fault(ConfigFile(file), client.hooks)
    install.add(client, Launcher((r"C:\My Tools\chronicle.exe",)))
    assert hooks.find_fault(ConfigFile(file), client.hooks) == ""
    assert installed_hooks(name)["SessionStart"] == installed_hooks(name)["SessionEnd"] | {"timeout": 7}


def test_a_compression_hook_that_the_user_limited_is_kept(home, chronicle):
    limited = [group("chronicle hook")[0] | {"matcher": "manual"}]
    home.write(".gemini/settings.json", {"hooks": {"PreCompress": limited}})
    chronicle("add", "gemini")
    assert "PreCompress" in installed_hooks("gemini")


def test_hooks_follow_the_installation_when_it_moves(home):
    client = find_client("claude")
    install.add(client, Launcher(("/old/chronicle",)), with_hooks=True)
    install.add(client, Launcher(("/new/python", "-m", "chronicle")))
    text = client.hooks.file.read_text("utf-8")
    assert text.count("/new/python -m chronicle hook") == len(client.hooks.events)
    assert "/old/" not in text


def test_removal_keeps_a_hook_that_shares_our_group(home):
    group = '{"hooks": {"SessionStart": [{"hooks": [%s{"command": "my-chronicle hook"}]}]}}'
    file = home.write(".claude/settings.json", group % '{"command": "/bin/chronicle hook"}, ')
    install.remove(find_client("claude"))
    assert file.read_text("utf-8") == group % ""


PROMPT_EVENTS = [("claude", "UserPromptSubmit"), ("codex", "UserPromptSubmit"), ("gemini", "BeforeAgent")]


@pytest.mark.parametrize(("name", "event"), PROMPT_EVENTS)
def test_recall_at_a_prompt_is_off_until_chosen_and_then_kept_until_declined(chronicle, name, event):
    chronicle("add", name)
    chronicle("setup", "--yes")
    usual = installed_hooks(name)
    assert event not in usual
    chronicle("setup", "--yes", "--prompt-recall")
    chronicle("setup", "--yes")
    chronicle("add", name)
    assert installed_hooks(name).keys() == {*usual, event}
    chronicle("setup", "--yes", "--no-prompt-recall")
    assert installed_hooks(name) == usual


@pytest.mark.parametrize(("name", "event"), PROMPT_EVENTS)
def test_recall_at_a_prompt_brings_no_other_hooks_with_it(home, chronicle, name, event):
    chronicle("add", name, "--prompt-recall")
    chronicle("add", name)
    assert list(installed_hooks(name)) == [event]
    chronicle("remove", name)
    assert snapshot(home) == {}

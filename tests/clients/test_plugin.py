"""The plugin's files and launchers, and how it shares an app with setup. No real client is needed."""

import json
import os
import shutil
import subprocess

import pytest

from chronicle.clients import install, skill
from chronicle.clients.launcher import Launcher
from chronicle.clients.plugin import setup_has_hook
from chronicle.clients.probe import StartError, probe
from chronicle.clients.registry import find_client
from support.home import COMMAND
from support.plugin import ROOT, copy_repository, put_on_path
from support.receipts import repository
from support.transcripts import an_hour_ago

UV = os.environ.get("CHRONICLE_TEST_UV")
WINDOWS = os.name == "nt"
APPS = ("claude", "codex", "gemini")
DISABLED = {
    "claude": (".claude/settings.json", {"enabledPlugins": {"chronicle@chronicle": False}}),
    "codex": (".codex/config.toml", '[plugins."chronicle@chronicle"]\nenabled = false\n'),
    "gemini": (".gemini/extensions/extension-enablement.json", {"chronicle": {"overrides": ["!/home/dev/*"]}}),
}


def enable(home, app):
    """Leave what the app leaves when it installs the plugin, and keep its other settings."""
    client = find_client(app)
    file = client.hooks.file if app == "claude" else client.file
    old = file.read_text("utf-8") if file.exists() else ""
    if app == "claude":
        home.write(file, json.loads(old or "{}") | {"enabledPlugins": {"chronicle@chronicle": True}})
    elif app == "codex":
        home.write(file, f'{old}[plugins."chronicle@chronicle"]\nenabled = true\n')
    else:
        home.write(file, old or {})
        home.write(".gemini/extensions/chronicle/plugin/serve", "")


def hooks_in(name):
    return json.loads((ROOT / name).read_bytes())["hooks"]


def test_the_plugin_has_the_skill_that_setup_installs():
    assert skill.is_current(skill.file_in(ROOT / "skills"))


@pytest.mark.parametrize("name", APPS)
def test_the_plugin_hooks_what_setup_hooks(name):
    shared = hooks_in("hooks/hooks.json")  # Claude Code reads Gemini CLI's file too, and ignores an unknown event.
    events = {
        "claude": [
            *hooks_in(".claude-plugin/plugin.json").items(),
            *(e for e in shared.items() if e[0] != "AfterTool"),
        ],
        "codex": hooks_in(".codex-plugin/plugin.json")["hooks"].items(),
        "gemini": shared.items(),
    }[name]
    spec = find_client(name).hooks
    assert sorted((event, group.get("matcher")) for event, [group] in events) == sorted(
        (event, spec.matchers.get(event)) for event in spec.events
    )


@pytest.mark.parametrize("name", APPS)
def test_doctor_knows_the_plugin_and_says_when_it_is_off(home, chronicle, monkeypatch, name):
    put_on_path(home, monkeypatch)
    enable(home, name)
    chronicle("setup", "--yes")
    assert "The plugin provides" in chronicle("doctor")
    home.write(*DISABLED[name])
    assert f"chronicle add {find_client(name).name}" in chronicle("doctor")


@pytest.mark.parametrize("name", APPS)
def test_removal_says_that_the_plugin_stays(home, chronicle, monkeypatch, name):
    put_on_path(home, monkeypatch)
    enable(home, name)
    assert "It still provides Chronicle" in chronicle("remove", "--all")


def test_recall_at_a_prompt_can_be_added_to_the_plugin(home, chronicle, monkeypatch):
    put_on_path(home, monkeypatch)
    enable(home, "claude")
    chronicle("add", "claude", "--hooks", "--prompt-recall")
    assert list(json.loads((home.path / ".claude/settings.json").read_bytes())["hooks"]) == ["UserPromptSubmit"]


def test_setup_does_not_count_on_a_plugin_that_cannot_start(home, chronicle):
    enable(home, "claude")
    assert "hooks added" in chronicle("add", "claude", "--hooks", env={"PATH": str(home.path)})


@pytest.mark.parametrize("name", APPS)
def test_doctor_and_add_say_how_to_stop_both_sets_of_hooks_starting(home, chronicle, monkeypatch, name):
    put_on_path(home, monkeypatch)
    chronicle("add", name, "--hooks")
    enable(home, name)
    remedy = f"chronicle remove {find_client(name).name}"
    assert remedy in chronicle("add", name)
    assert remedy in chronicle("doctor")
    chronicle("remove", name)
    assert remedy not in chronicle("doctor")


def test_an_update_adds_no_hook_that_the_plugin_has(home, chronicle, monkeypatch):
    put_on_path(home, monkeypatch)
    home.write(".claude/settings.json", {"hooks": {"SessionStart": [{"hooks": [{"command": "chronicle hook"}]}]}})
    enable(home, "claude")
    chronicle("add", "claude", "--hooks")
    assert list(json.loads((home.path / ".claude/settings.json").read_bytes())["hooks"]) == ["SessionStart"]


def empty_program(home, name):
    program = home.write(f"{name}.exe" if WINDOWS else name, "")
    program.chmod(0o700)
    return program


@pytest.mark.parametrize(("name", "is_needed"), [("claude", False), ("codex", True), ("gemini", True)])
def test_setup_adds_hooks_where_its_server_keeps_the_plugin_from_installing_itself(home, chronicle, name, is_needed):
    only_uv = {"PATH": str(empty_program(home, "bin/uv").parent)}
    chronicle("add", name)
    enable(home, name)
    assert ("hooks added" in chronicle("add", name, "--hooks", env=only_uv)) == is_needed


def test_setup_does_not_count_on_the_plugin_finding_a_temporary_installation(home, chronicle):
    home.write("cache/CACHEDIR.TAG", "")
    home.write("cache/env/pyvenv.cfg", "")
    under_pipx_run = {"PATH": str(empty_program(home, "cache/env/bin/chronicle").parent)}
    enable(home, "claude")
    assert "hooks added" in chronicle("add", "claude", "--hooks", env=under_pipx_run)


def test_the_plugin_recognises_a_hook_that_is_quoted_for_powershell(home):
    program = empty_program(home, "O'Neil/chronicle").as_posix().replace("'", "''")
    home.write(".codex/hooks.json", {"hooks": {"SessionStart": [{"hooks": [{"command": f"& '{program}' hook"}]}]}})
    assert setup_has_hook("codex", "SessionStart")


@pytest.fixture
def plugin(home):
    """The plugin, on a machine that has neither Chronicle nor uv on the PATH."""
    kept = (folder for folder in home.env["PATH"].split(os.pathsep) if not shutil.which("chronicle", path=folder))
    home.env["PATH"] = os.pathsep.join(folder for folder in kept if not shutil.which("uv", path=folder))
    return copy_repository(home)


def start_server(home, plugin, **options):
    command = [str(plugin / "plugin" / ("serve.cmd" if WINDOWS else "serve")), "claude-code"]
    return probe(command, home.env, **options)[1]


def start_conversation(home, plugin, **fields):
    """Run the hook as Claude Code would, in a project with recent work, and return what it prints."""
    shop = repository(home, "shop")
    home.codex_session("Charge a fee.", "Begun.", folder=shop, start=an_hour_ago())
    home.run("sync")
    command = hooks_in("hooks/hooks.json")["SessionStart"][0]["hooks"][0]["command"]
    done = subprocess.run(
        # Without /q, Wine would echo the label on the first line.
        ["cmd", "/q", "/c", plugin / "plugin/hook.cmd"] if WINDOWS else ["sh", "-c", command],
        input=json.dumps({"hook_event_name": "SessionStart", "cwd": str(shop)} | fields).encode(),
        env=home.env | {"CLAUDE_PLUGIN_ROOT": str(plugin)},
        capture_output=True,
        check=True,
    )
    return (done.stdout + done.stderr).decode()


@pytest.mark.process(commands=[])
class TestLaunchers:
    def test_they_start_the_chronicle_on_the_path(self, home, plugin, monkeypatch):
        put_on_path(home, monkeypatch)
        assert "search_history" in start_server(home, plugin)
        assert "Charge a fee." in start_conversation(home, plugin)

    def test_without_chronicle_the_hook_is_silent_and_the_server_says_what_to_do(self, home, plugin):
        assert start_conversation(home, plugin) == ""
        with pytest.raises(StartError, match="needs uv"):
            start_server(home, plugin)

    def test_the_hook_works_as_soon_as_chronicle_is_installed(self, home, plugin, monkeypatch):
        with pytest.raises(StartError):
            start_server(home, plugin)
        put_on_path(home, monkeypatch)
        assert "Charge a fee." in start_conversation(home, plugin)

    def test_they_recover_from_an_installation_that_uv_could_not_finish(self, home, plugin, monkeypatch):
        home.write(plugin / "plugin/.venv/pyvenv.cfg", "")
        put_on_path(home, monkeypatch)
        assert "search_history" in start_server(home, plugin)
        assert "Charge a fee." in start_conversation(home, plugin)

    @pytest.mark.skipif(WINDOWS, reason="the other program is a shell script")
    def test_another_program_named_chronicle_is_not_used(self, home, plugin, monkeypatch):
        other = home.write("bin/chronicle", "#!/bin/sh\necho chronicle-mcp-server 1.6.2\n")
        other.chmod(0o700)
        put_on_path(home, monkeypatch, other)
        with pytest.raises(StartError, match="needs uv"):
            start_server(home, plugin)
        assert start_conversation(home, plugin) == ""

    @pytest.mark.skipif(not UV, reason="it downloads: set CHRONICLE_TEST_UV to uv's path")
    def test_uv_installs_the_plugins_copy_once_and_then_needs_no_network(self, home, plugin, monkeypatch):
        (home.path / "bin").mkdir()
        put_on_path(home, monkeypatch, shutil.copy(UV, home.path / "bin"))
        assert "search_history" in start_server(home, plugin, timeout=300)
        home.env |= {"UV_OFFLINE": "1", "UV_NO_CACHE": "1"}
        assert "search_history" in start_server(home, plugin)
        assert "Charge a fee." in start_conversation(home, plugin)

    def test_they_leave_the_work_to_what_setup_wrote(self, home, chronicle, plugin, monkeypatch):
        put_on_path(home, monkeypatch)
        chronicle("add", "claude", "--hooks")
        assert (list(start_server(home, plugin)), start_conversation(home, plugin)) == ([], "")

    def test_they_take_over_from_an_installation_that_was_deleted(self, home, plugin, monkeypatch):
        put_on_path(home, monkeypatch)
        install.add(find_client("claude"), Launcher((str(home.path / "gone/chronicle"),)), with_hooks=True)
        assert "search_history" in start_server(home, plugin)
        assert "Charge a fee." in start_conversation(home, plugin)

    def test_the_server_takes_over_where_setups_is_disabled(self, home, plugin, monkeypatch):
        put_on_path(home, monkeypatch)
        servers = {"chronicle": {"command": COMMAND, "args": ["serve"]}}
        projects = {home.path.as_posix(): {"disabledMcpServers": ["chronicle"]}}
        home.write(".claude.json", {"mcpServers": servers, "projects": projects})
        assert "search_history" in start_server(home, plugin)

    def test_in_cursor_the_hook_leaves_the_work_to_cursors_own(self, home, chronicle, plugin, monkeypatch):
        put_on_path(home, monkeypatch)
        event = {"hook_event_name": "sessionStart", "cursor_version": "3.0"}
        assert "Charge a fee." in start_conversation(home, plugin, **event)
        chronicle("add", "cursor", "--hooks")
        assert start_conversation(home, plugin, **event) == ""

import json

import pytest

from chronicle.clients.rules import RULE_FILES, add_rules_if_asked

RULES_ON = {"CHRONICLE_AUTO_CONFIGURE_RULES": "1"}


def test_rule_files_are_written_only_when_asked_and_never_at_home(home, chronicle):
    project = home.write("shop/x", "").parent
    chronicle("serve", cwd=project, env={"CHRONICLE_AUTO_CONFIGURE_RULES": "true"})
    chronicle("serve", env=RULES_ON)
    assert not any((folder / name).exists() for name in RULE_FILES for folder in (project, home.path))


def test_the_rule_is_added_once_after_what_each_file_has(home, chronicle):
    own = {
        ".cursorrules": b"Use tabs.",
        ".windsurfrules": "Café rules.\r\n".encode("utf-16"),
        ".coderules": b"Call register_auto_save.\n",
        ".clinerules/style.md": b"Be brief.\n",
    }
    project = home.path / "shop"
    for name, content in own.items():
        home.write(project / name, content)
    for _ in range(2):
        assert chronicle("serve", cwd=project, env=RULES_ON) == ""
    for name in RULE_FILES:
        path = project / {".clinerules": ".clinerules/chronicle.md"}.get(name, name)
        assert path.read_text("utf-16" if name == ".windsurfrules" else "utf-8").count("register_auto_save") == 1
    assert all((project / name).read_bytes().startswith(content) for name, content in own.items())
    assert (project / ".coderules").read_bytes() == own[".coderules"]


@pytest.mark.parametrize(
    ("content", "codec"),
    [
        ("日本語で答えてください。".encode("utf-16"), "utf-16"),
        ("\ufeff日本語で答えてください。".encode("utf-16-be"), "utf-16"),
        ("Use tabs.".encode("utf-16-le"), "utf-16-le"),
        ("Café rules.".encode("utf-8-sig"), "utf-8-sig"),
        ("日本語で答えてください。".encode("cp932"), "cp932"),
    ],
)
def test_the_rule_is_written_in_the_encoding_of_the_file(home, monkeypatch, content, codec):
    monkeypatch.setenv("CHRONICLE_AUTO_CONFIGURE_RULES", "1")
    file = home.write("shop/.cursorrules", content)
    add_rules_if_asked(file.parent)
    assert file.read_bytes().startswith(content)
    assert file.read_bytes().decode(codec).startswith(f"{content.decode(codec)}\n\n# Chronicle\n")


def test_the_log_goes_to_stderr_and_no_level_stops_the_server(home):
    quiet = home.attempt("serve", env={"CHRONICLE_LOG_LEVEL": "warn"})
    assert (quiet.returncode, quiet.stdout, quiet.stderr) == (0, "", "")
    loud = home.attempt("serve", env={"CHRONICLE_LOG_LEVEL": "loud", "CHRONICLE_LOG_FORMAT": "json"})
    assert (loud.returncode, loud.stdout) == (0, "")
    [entry] = map(json.loads, loud.stderr.splitlines())
    assert entry["level"] == "WARNING"
    assert "LOUD" in entry["message"]

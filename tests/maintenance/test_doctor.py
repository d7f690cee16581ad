import json

import pytest

from support.damage import spoil_table, sql


def diagnose(home, *flags):
    done = home.attempt("doctor", "--json", *flags)
    found = json.loads(done.stdout)
    assert done.returncode == (0 if found["healthy"] else 1)
    assert all(each["mend"] for each in found["findings"])
    return found


def test_a_new_machine_is_healthy(chronicle):
    assert "All is well." in chronicle("doctor")


def test_each_source_is_shown_with_its_counts_and_unread_files(home, chronicle):
    home.claude_session("why does checkout time out?", "The pool is too small.")
    torn = home.codex_session("add an index", "Done.")
    torn.write_bytes(torn.read_bytes() + b"{not json\n")
    found = diagnose(home)
    sources = {each["name"]: each for each in found["sources"]}
    assert (sources["claude-code"]["conversations"], sources["claude-code"]["messages"]) == (1, 2)
    assert [each["path"] for each in sources["codex"]["unread"]] == [str(torn)]
    assert found["healthy"]
    assert str(torn) in chronicle("doctor")


def test_damaged_settings_are_named_and_left_alone(home):
    files = home.write(".chronicle/settings.toml", "private_folders = ["), home.write(".chronicle/mcp_config.json", "{")
    errors = [each["subject"] for each in diagnose(home)["findings"] if each["severity"] == "error"]
    assert errors == list(map(str, files))
    assert files[0].read_bytes() == b"private_folders = ["


def test_a_misspelt_private_source_and_a_missing_folder_are_found(home):
    home.write(".chronicle/settings.toml", 'private_sources = ["chatgtp"]\nextra_folders = { codex = ["~/gone"] }')
    misspelt, missing = diagnose(home)["findings"]
    assert "chatgtp" in misspelt["detail"]
    assert (missing["subject"], missing["severity"]) == ("~/gone", "warning")


@pytest.mark.process(commands=[])
def test_an_entry_that_does_not_start_is_an_error_and_its_mend_works(home, chronicle):
    home.write(".cursor/mcp.json", {"mcpServers": {"chronicle": {"command": str(home.path / "gone/chronicle")}}})
    [broken] = [each for each in diagnose(home)["findings"] if each["severity"] == "error"]
    assert "chronicle add cursor" in broken["mend"]
    chronicle("add", "cursor")
    assert {each["name"]: each["state"] for each in diagnose(home)["clients"]}["cursor"] == "works"


def test_damage_is_reported_and_nothing_is_replaced(home, chronicle):
    home.claude_session("hello", "Hi.")
    chronicle("sync")
    spoil_table(home, "conversations")
    before = (home.base / "chronicle.db").read_bytes()
    found = diagnose(home)
    assert found["integrity"] == "damaged"
    assert "doctor --repair" in found["findings"][0]["mend"]
    for command in (["backup", "copy.zip"], ["prune", "--source", "codex", "--yes"], ["list"]):
        assert "doctor --repair" in home.attempt(*command).stderr
    assert (home.base / "chronicle.db").read_bytes() == before


def test_an_archive_of_a_newer_release_is_refused_untouched_even_by_repair(home, chronicle):
    chronicle("sync")
    sql(home, "PRAGMA user_version = 999")
    before = (home.base / "chronicle.db").read_bytes()
    assert "Upgrade" in diagnose(home)["findings"][0]["mend"]
    assert "newer Chronicle" in home.attempt("doctor", "--repair").stderr
    assert (home.base / "chronicle.db").read_bytes() == before

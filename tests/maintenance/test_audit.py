"""The audit's secrets, and its count of conversations that only Chronicle has."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
import zstandard

from support.cases import CASES, lay_out
from support.transcripts import Run, Thinking

KEY = "ghp_" + "x7Kq9Lm2Np4Rs6Tv8Wy0Za1Bc3De5Fg7Hj9K"
PASSWORD = "Vq8/zR<t2Lw\\x9"
PEM = f"-----BEGIN PRIVATE KEY-----\n{'MIIEvQIBADANBgkqhkiG9w0BAQEFAASC' * 2}\n{'Zk9x' * 16}\n-----END PRIVATE KEY-----"


def secrets(home, *flags):
    return home.json("audit", *flags)["secrets"]


def states(home):
    return [secret["in_app_file"] for secret in secrets(home)]


def use_sample(home, name):
    lay_out(CASES / name / "home", home.path)
    home.place_app_folders()


def change_database(home, *statements):
    [path] = home.path.rglob("opencode.db")
    with closing(sqlite3.connect(path)) as database, database:
        for statement in statements:
            database.execute(statement)


def test_each_secret_has_a_number_that_show_accepts(home):
    steps = [Thinking(f"Maybe {KEY}"), Run(f"curl -H 'Authorization: Bearer {KEY}' x", PEM), "Done."]
    home.claude_session(f"Use {KEY}", *steps)
    found = secrets(home)
    assert [(each["kind"], each["message"], each["secret"]) for each in found] == [
        ("GitHub key", 1, 1),
        ("GitHub key", "1.1", 1),
        ("GitHub key", "1.2", 1),
        ("private key", "1.3", 2),
    ]
    for each in found:
        shown = home.messages(each["id"], "--all", "--range", each["message"])
        assert "[REDACTED]" in next(one["text"] for one in shown if one["number"] == each["message"])


def test_no_part_of_a_secret_is_printed_even_if_a_title_has_it_bare(home, chronicle):
    home.claude_session(f"My key is {KEY}\nDB_PASSWORD=Tangerine-88", "Noted.")
    home.claude_session("Log in", "Done.", title="Login with Tangerine-88")
    printed = chronicle("audit") + chronicle("audit", "--json")
    assert "2 secrets in 1 conversation" in printed
    assert not [
        piece
        for value in (KEY, "Tangerine")
        for at in range(len(value) - 5)
        if (piece := value[at : at + 6]) in printed
    ]


def test_a_secret_that_is_only_in_a_title_is_found(home):
    home.claude_session("Log in", "Done.", title=f"Login with {KEY}")
    assert [(each["kind"], each["message"]) for each in secrets(home)] == [("GitHub key", None)]


def test_one_secret_in_several_conversations_is_one_entry_for_people(home, chronicle):
    home.claude_session(f"Use {KEY}", f"Using {KEY}")
    home.codex_session(f"Use {KEY}", "Yes.")
    printed = chronicle("audit")
    assert printed.count("GitHub key") == 1
    assert all(words in printed for words in ("1 secret in 2 conversations", "messages 1, 2", "chronicle prune"))
    assert [each["source"] for each in secrets(home, "--source", "codex")] == ["codex"]


@pytest.mark.parametrize("text", [KEY, PEM, f'password = "{PASSWORD}"', "postgres://app:Größe77x@db/x"])
def test_the_apps_file_holds_a_secret_however_it_is_escaped_until_it_is_deleted(home, text):
    transcript = home.claude_session("Look", Run("cat .env", text), "Done.")
    transcript.write_text(transcript.read_text().replace("/", "\\/").replace("<", "\\u003c"))
    assert [(each["in_app_file"], each["file"]) for each in secrets(home)] == [(True, str(transcript))]
    transcript.unlink()
    assert states(home) == [False]


def test_a_secret_that_was_cut_from_the_apps_file_is_gone_from_it(home):
    transcript = home.claude_session("Hello", "Yes.", f"Use {KEY}", "Done.")
    home.run("sync")
    transcript.write_text("".join(transcript.read_text().splitlines(keepends=True)[:2]))
    assert states(home) == [False]


def test_the_apps_list_of_prompts_outlives_the_transcript(home):
    transcript = home.claude_session(f"Use {KEY}", "Done.")
    prompts = home.write(".claude/history.jsonl", {"display": f"Use {KEY}"})
    home.run("sync")
    transcript.unlink()
    assert [each["file"] for each in secrets(home)] == [str(prompts)]


def test_a_compressed_rollout_still_holds_its_secret(home):
    rollout = home.codex_session(f"Use {KEY}", "Done.")
    home.run("sync")
    home.write(f"{rollout}.zst", zstandard.compress(rollout.read_bytes()))
    rollout.unlink()
    for flags in (["--no-sync"], []):
        audit = home.json("audit", *flags)
        assert ([each["in_app_file"] for each in audit["secrets"]], audit["only_in_chronicle"]) == ([True], 0)


@pytest.mark.parametrize(
    ("sample", "pattern"),
    [("claude-code-subagents", "subagents/agent-*.jsonl"), ("gemini-cli-jsonl", "chats/*/*.jsonl")],
)
def test_a_subagents_own_file_holds_its_secret(home, sample, pattern):
    use_sample(home, sample)
    file = sorted(home.path.rglob(pattern))[0]
    lines = file.read_text("utf-8").splitlines()
    start = '"text":"' if '"text":"' in lines[-1] else '"content":"'
    file.write_text("\n".join([*lines[:-1], lines[-1].replace(start, f"{start}{KEY} ", 1), ""]), "utf-8")
    assert [each["file"] for each in secrets(home)] == [str(file)]


def test_a_cline_subagents_own_file_holds_its_secret(home):
    use_sample(home, "cline-sdk-session")
    [file] = home.path.rglob("agent_*.messages.json")
    file.write_text(file.read_text("utf-8").replace("vehicle types", KEY), "utf-8")
    assert [each["file"] for each in secrets(home)] == [str(file)]


def test_a_database_that_dropped_a_conversation_may_still_hold_its_secret(home):
    use_sample(home, "opencode-recorded")
    change_database(home, f"UPDATE part SET data = json_set(data, '$.text', '{KEY}') WHERE data LIKE '%\"text\"%'")
    assert set(states(home)) == {True}
    change_database(home, "DELETE FROM part", "DELETE FROM message", "DELETE FROM session")
    assert set(states(home)) == {None}
    audit = home.json("audit")
    assert audit["only_in_chronicle"] == audit["conversations"] > 0


def test_an_unreadable_database_is_not_taken_for_an_empty_one(home):
    use_sample(home, "opencode-recorded")
    home.run("sync")
    [path] = home.path.rglob("opencode.db")
    path.write_bytes(path.read_bytes()[:20] + b"\xff" * 5000)
    audit = home.json("audit")
    assert (audit["only_in_chronicle"], audit["not_checked"]) == (0, {"unknown": audit["conversations"]})


@pytest.mark.parametrize("sample", sorted(path.parent.name for path in CASES.glob("*/home")))
def test_a_conversation_is_only_in_chronicle_once_its_app_has_deleted_it(home, sample):
    use_sample(home, sample)
    audit = home.json("audit")
    assert (audit["only_in_chronicle"], set(audit["not_checked"]) - {"saved"}) == (0, set())
    for path in set(home.path.iterdir()) - {home.base}:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert home.json("audit")["only_in_chronicle"] == audit["conversations"] - audit["not_checked"].get("saved", 0)


def test_a_restored_conversation_is_the_apps_again_but_its_secret_is_not(home):
    transcript = home.claude_session(f"Use {KEY}", "Done.", folder=home.path)
    [conversation] = home.conversations()
    transcript.unlink()
    assert home.json("audit")["only_in_chronicle_ids"] == [conversation["id"]]
    home.run("resume", conversation["id"], "--restore")
    assert (home.json("audit")["only_in_chronicle_ids"], states(home)) == ([], [False])


def test_what_never_came_from_an_app_here_is_not_counted(home):
    chat = home.write("chat.md", f"User: Use {KEY}\n\nAssistant: Done.\n")
    remote = home.claude_session(f"Use {KEY}", "Done.")
    exported = home.json("export", "latest", "--raw") | {"external_id": "other", "host": "laptop"}
    home.run("prune", "latest", "--yes")
    remote.unlink()
    home.run("import", chat, copy := home.write("copy.json", json.dumps(exported)))
    chat.unlink()
    copy.unlink()
    audit = home.json("audit")
    assert (audit["only_in_chronicle"], audit["not_checked"]) == (0, {"imported": 1, "other_machine": 1})
    assert states(home) == [None, None]


def test_a_transcript_that_is_no_longer_synced_is_still_the_apps(home):
    home.claude_session(f"Use {KEY}", "Done.")
    home.run("sync")
    audit = home.json("audit", env={"CLAUDE_CONFIG_DIR": str(home.path / "other")})
    assert (audit["only_in_chronicle"], audit["secrets"][0]["in_app_file"]) == (0, True)


def test_it_changes_no_file_outside_the_archive(home):
    def files():
        paths = (path for path in home.path.rglob("*") if not path.is_relative_to(home.base))
        return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}

    for sample in ("opencode-recorded", "gemini-cli-recorded"):
        use_sample(home, sample)
    home.claude_session(f"Use {KEY}", "Done.")
    home.write(".claude/settings.json", "{")
    before = files()
    home.run("audit")
    assert files() == before


def test_the_wizard_ends_with_the_three_numbers(home, chronicle):
    deleted = home.claude_session(f"Use {KEY}", "Done.")
    home.run("sync")
    deleted.unlink()
    home.claude_session("One", "Done.")
    home.claude_session("Two", "Done.")
    ending = chronicle("setup", "--yes").partition("What is at risk")[2]
    for words in ("1 secret in", "2 conversations that an app will delete", "1 conversation only in Chronicle"):
        assert words in ending

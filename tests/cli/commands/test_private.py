import pytest


def test_a_private_folder_is_hidden_from_a_running_agent_until_that_is_undone(home, chronicle, agent):
    folder = home.path / "client"
    folder.mkdir()
    home.claude_session("the merger plan", "Noted.", folder=folder)
    chronicle("sync")
    assert agent.search("merger")
    chronicle("private", "client")
    assert agent.search("merger") == []
    assert home.search("merger")
    assert chronicle("private") == f"folder\t{folder.as_posix()}\n"
    chronicle("private", "--undo", ".", cwd=folder)
    assert agent.search("merger")


def test_a_source_is_listed_once_however_it_is_spelt(home, chronicle):
    chronicle("private", "ChatGPT", "chatgpt", "codex")
    assert home.json("private", "--undo", "codex") == {"folders": [], "sources": ["chatgpt"]}


@pytest.mark.parametrize("arguments", [["chatgpt", "chatgtp"], ["gemini"], ["--undo"], ["--undo", "./gemini"]])
def test_an_ambiguous_or_unknown_name_is_refused_and_changes_nothing(home, arguments):
    (home.path / "gemini").mkdir()
    assert home.attempt("private", *arguments).returncode
    assert home.json("private") == {"folders": [], "sources": []}

import pytest

from support.transcripts import Pause

SESSION = "0a1b2c3d-0000-4000-8000-000000000001"


def test_a_conversation_resolves_by_each_of_its_names(home):
    home.claude_session("first", "a", Pause(45), "second", "b", session=SESSION, title="Cart total bug")
    [chat] = home.conversations()
    for name in (chat["id"], chat["id"][:5].upper(), SESSION, SESSION[:8], "cart TOTAL bug", "latest"):
        assert home.json("show", name, "--no-sync")["id"] == chat["id"]
    assert [message["number"] for message in home.messages(f"{chat['id']}__part_2")] == [3, 4]
    assert home.json("show", "current", env={"CLAUDE_CODE_SESSION_ID": SESSION})["id"] == chat["id"]


def test_an_ambiguous_name_lists_the_candidates(home):
    home.claude_session("one", "a", title="Bug")
    home.codex_session("Bug", "a")
    done = home.attempt("show", "bug")
    assert done.returncode == 1
    assert all(chat["id"] in done.stderr for chat in home.conversations())


@pytest.mark.parametrize(
    ("name", "said"), [("no-such", "'no-such'"), ("%", "'%'"), ("current", "`latest`"), ("Bug__part_9", "__part_1")]
)
def test_a_bad_name_says_what_would_work(home, name, said):
    home.claude_session("Bug", "a")
    done = home.attempt("show", name)
    assert (done.returncode, said in done.stderr, done.stdout) == (1, True, "")

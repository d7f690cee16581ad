from support.transcripts import Run


def test_scores_do_not_depend_on_how_often_a_conversation_was_synced(home, tmp_path):
    home.claude_session("Run the build.", Run("make", "the quokka cache is cold"), "Done.")
    steps = []
    for number in range(12):
        steps += [f"Question {number} about the quokka service.", f"Answer {number}."]
        home.claude_session(*steps, session="11111111-1111-4111-8111-111111111111")
        home.run("sync")
    for subject in ("billing", "exports", "logins"):
        home.claude_session(f"Tell me about {subject}.", "Later.")

    after_many_syncs = home.search("quokka")
    after_one_sync = home.search("quokka", env={"CHRONICLE_BASE_DIR": str(tmp_path / "fresh")})

    assert len(after_one_sync) == 2
    assert [hit["score"] for hit in after_many_syncs] == [hit["score"] for hit in after_one_sync]

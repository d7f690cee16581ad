def test_tags_title_and_type_survive_a_sync_and_filter_lists(home, chronicle):
    name = home.claude_session("Why do webhooks repeat?", "No key.").stem
    home.claude_session("Something else", "ok")
    reply = chronicle(
        "tag", name, "billing,webhooks", "Billing", "--title", "Retries", "--type", "bug", "--note", "why"
    )
    assert "Tags: billing, webhooks" in reply
    assert 'type: none -> "bug" (why)' in reply
    home.claude_session("Why do webhooks repeat?", "No key.", "Add one.", session=name)
    [chat] = home.conversations("--tag", "BILLING", "--type", "bug")
    assert (chat["title"], chat["message_count"]) == ("Retries", 3)

    assert home.json("tag", "Retries", "billing", "--remove")["tags"] == ["webhooks"]
    assert home.json("tag", name, "a", "b", "--set")["tags"] == ["a", "b"]
    assert home.json("tag", name, "--title", "")["title"] == "Why do webhooks repeat?"
    assert chronicle("tag", name).count(" -> ") == 6


def test_a_bad_edit_changes_nothing(home):
    name = home.claude_session("hello", "hi").stem
    for words in (["--remove"], ["a", "--remove", "--set"], ["a", "#"], ["x" * 65]):
        assert home.attempt("tag", name, "--title", "Lost", *words).returncode == 2
    assert home.attempt("tag", "no-such-chat", "a").returncode == 1
    assert home.json("tag", name)["changes"] == []

from support.transcripts import Run


def test_a_word_one_edit_away_is_found(home, agent):
    home.claude_session("why does the kubernetes pod restart?", "Its probe is too strict.")
    for typo in ("kuberntes", "kubernnetes", "kubernwtes", "kubrenetes", "jubernetes", "Kuberntes"):
        assert ["kubernetes pod" in hit["snippet"] for hit in agent.search(typo)] == [True], typo


def test_the_agent_is_told_which_word_was_searched_for(home, agent):
    home.claude_session("plan the database migrations", "Start with orders.")
    reply = agent.call("search_history", query="migraton zzyzxq")
    assert "plan the database migrations" in reply
    assert "migraton (searched for migrations instead), zzyzxq." in reply


def test_typos_in_other_alphabets_and_tool_output_are_corrected_too(home, agent):
    home.claude_session("почему падает сервер", Run("make", "lease plovendar renewed"), "Не знаю.")
    assert "searched for сервер" in agent.call("search_history", query="сервар")
    assert "lease plovendar renewed" in agent.call("search_history", query="plovendr")


def test_the_commonest_correction_wins(home, agent):
    home.claude_session("the bucket is full")
    for number in range(3):
        home.claude_session(f"socket {number} closed")
    assert "searched for socket" in agent.call("search_history", query="sucket")


def test_short_quoted_and_distant_words_and_exact_searches_are_not_corrected(home, agent):
    home.claude_session("that kubernetes cache does not match", "Flush it.")
    for query in ("cach3", "cahe", '"kuberntes"', "kubrntes", "in March", "chats"):
        assert agent.search(query) == [], query
    assert agent.search("kuberntes", method="keyword") == []
    assert agent.search("kuberntes", method="grep") == []


def test_a_word_that_is_only_in_tool_output_or_filtered_out_is_not_a_typo(home, agent):
    home.claude_session("rename the marlowick table", "Done.")
    home.codex_session("deploy", Run("make", "host marlowock is up"), "Deployed to drimvale.")
    home.claude_session("drimvile is the old name")
    assert [hit["source"] for hit in agent.search("marlowock")] == ["codex"]
    assert agent.search("drimvale", source=["claude-code"]) == []


def test_a_typo_in_the_callers_conversation_is_still_a_typo(home):
    home.claude_session("why does the kubernetes pod restart?")
    asking = home.claude_session("what did we do about kuberntes?")
    with home.agent(env={"CLAUDE_CODE_SESSION_ID": asking.stem}) as agent:
        assert "searched for kubernetes" in agent.call("search_history", query="kuberntes")


def test_private_and_masked_words_are_never_suggested(home):
    home.write(".chronicle/settings.toml", 'private_sources = ["codex"]')
    home.codex_session("the quenmarrow merger", Run("ls", "vexnorbel"), "About tarnwick.")
    home.claude_session("DB_PASSWORD=plimquorat", Run("env", "API_SECRET=wazzomireq"), "About tarnwack.")
    with home.agent() as agent:
        for typo in ("quenmarow", "vexnorbal", "plimquorit", "wazzomirek"):
            assert agent.call("search_history", query=typo) == f"No conversation matches.\nFound nowhere: {typo}."
        assert "searched for tarnwack" in agent.call("search_history", query="tarnwick")

from support.parsing import dialogue, parse_found, texts, tools


def item(role, content, **more):
    return {"message": {"role": role, "content": content}, "contextItems": [], **more}


def session(home, *history):
    stored = {"sessionId": "s1", "title": "New Session", "workspaceDirectory": "/shop", "history": list(history)}
    home.write(".continue/sessions/s1.json", stored)
    return parse_found("continue")


def test_the_index_gives_the_start_and_a_placeholder_is_not_a_title(home):
    home.write(".continue/sessions/sessions.json", [{"sessionId": "s1", "dateCreated": "1774000800000"}])
    chat = session(home, item("user", "Why?")).only
    assert (chat.started, chat.title, chat.folder) == (1774000800, "", "/shop")


def test_a_call_known_only_from_its_state_has_its_output_and_outcome(home):
    state = {
        "toolCallId": "c1",
        "toolCall": {"id": "c1", "function": {"name": "run_terminal_command", "arguments": '{"command": "make"}'}},
        "status": "done",
        "output": [{"content": "No rule", "status": "Command failed with exit code 2"}],
    }
    chat = session(home, item("assistant", "", toolCallStates=[state])).only
    assert [(tool.command, tool.outcome) for tool in tools(chat)] == [("make", "failed")]
    assert texts(chat, "tool_result") == ["No rule"]


def test_a_summary_is_not_dialogue_but_the_reply_that_carries_one_is(home):
    from_cli = item("assistant", "So far", conversationSummary="So far")
    from_editor = item("assistant", "Locked.", conversationSummary="And then")
    chat = session(home, from_cli, from_editor).only
    assert (dialogue(chat), texts(chat, "summary")) == (["Locked."], ["So far", "And then"])


def test_a_session_with_only_a_system_prompt_is_not_a_problem(home):
    unused = session(home, item("system", "Be brief."))
    assert unused.conversations == unused.problems == []

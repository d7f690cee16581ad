from chronicle.sources.registry import source
from support.parsing import as_lines, dialogue, parse_found, parse_imported, texts


def record(key, parent, kind, text="", **more):
    message = {"message": {"parts": [{"text": text}]}} if text else {}
    return {"uuid": key, "parentUuid": parent, "sessionId": "s1", "type": kind, **message, **more}


def session(home, *records):
    home.write(".qwen/projects/-shop/chats/s1.jsonl", as_lines(*records))
    return parse_found("qwen-code")


TURNS = [
    record("1", None, "user", "Why?"),
    record("2", "1", "assistant", "A race."),
    record("3", "2", "user", "Fix it."),
    record("4", "3", "assistant", "Locked."),
]


def test_a_rewind_leaves_the_old_branch_aside(home):
    chat = session(home, *TURNS, record("5", "2", "system", subtype="rewind"), record("6", "5", "user", "No.")).only
    assert dialogue(chat) == ["Why?", "A race.", "No."]
    assert texts(chat, aside="branch") == ["Fix it.", "Locked."]


def test_a_rewind_may_go_back_to_the_very_start(home):
    chat = session(home, *TURNS, record("5", None, "system", subtype="rewind"), record("6", "5", "user", "No.")).only
    assert dialogue(chat) == ["No."]


def test_a_late_note_on_an_early_turn_is_not_a_rewind(home):
    assert len(dialogue(session(home, *TURNS, record("5", "2", "system", subtype="session_artifact_event")).only)) == 4


def test_a_broken_or_circular_chain_falls_back_on_file_order(home):
    chat = session(home, *TURNS, record("5", "6", "user", "And?"), record("6", "lost", "assistant", "Done.")).only
    assert dialogue(chat) == ["Why?", "A race.", "Fix it.", "Locked.", "And?", "Done."]


def test_compression_gives_its_summary_and_not_its_copies(home):
    history = [{"parts": [{"text": text}]} for text in ("It was a race.", "Got it.", "Fix it.")]
    compression = record("5", "4", "system", subtype="chat_compression", systemPayload={"compressedHistory": history})
    chat = session(home, *TURNS, compression).only
    assert (len(dialogue(chat)), texts(chat, "summary")) == (4, ["It was a race."])


def test_only_what_the_user_typed_is_a_prompt(home):
    chat = session(
        home,
        record("1", None, "user", "Read @a.py\n--- Content from referenced files ---\nx = 1"),
        record("2", "1", "user", "Quickly.", subtype="mid_turn_user_message"),
        record("3", "2", "user", "Tick", subtype="cron"),
        record("4", "3", "user", "Be brief", provenance="mod_prompt"),
    ).only
    assert dialogue(chat) == ["Read @a.py", "Quickly."]


def test_a_subagents_file_belongs_to_its_session(home):
    work = record("a", None, "assistant", "Found it.", isSidechain=True)
    home.write(".qwen/projects/-shop/subagents/s1/agent-1.jsonl", as_lines(work))
    home.write(".qwen/projects/-shop/chats/s1.runtime.json", {"pid": 1})
    chat = parse_found("qwen-code").only
    assert (chat.external_id, texts(chat, aside="subagent")) == ("s1", ["Found it."])


def test_the_first_versions_wrote_gemini_files(home):
    turns = [{"id": "1", "type": "user", "content": "Why?"}, {"id": "2", "type": "qwen", "content": "A race."}]
    early = {"sessionId": "s0", "projectHash": "ab", "messages": turns}
    home.write(".qwen/tmp/ab/chats/session-1.json", early)
    copy = home.write("copy.json", early)
    assert dialogue(parse_found("qwen-code").only) == ["Why?", "A race."]
    assert parse_imported("qwen-code", copy).only.source == "qwen-code"
    assert source("gemini-cli").detect(copy) is None

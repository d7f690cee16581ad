"""What a search finds, through the command line."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chronicle import settings
from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import open_archive
from chronicle.ingest.sync import sync
from chronicle.render.search import results_text
from chronicle.search import ranked, scan
from support.transcripts import Call, Compaction, Edit, Run, Thinking

WORDS = {
    "getUserById returns null": ["getUserById", "getuserbyid", "user by id", "get_user_by_id"],
    "the order_total column": ["orderTotal", "order total"],
    "edit src/shop/cart.py next": ["cart.py", "src/shop/cart.py", "shop\\cart"],
    "the S3 bucket": ["s3"],
    "port it to C++": ["c++"],
    "or to C# instead": ["C#"],
    "socket said ECONNRESET": ["econnreset"],
    "the Café’s Straße page": ["cafe", "CAFÉ", "strasse"],
    "昨日の認証エラーを直した": ["認証", "エラー", "昨", '"認証エラー"'],
    "데이터베이스 연결을 고쳤다": ["연결"],
    "write the migration": ["migrations", "migrating"],
    "to be or not to be": ["to be or not to be"],
}


def titles(hits):
    return [hit["title"] for hit in hits]


@pytest.fixture
def archive_of(home):
    def opened():
        sync(settings.load())
        return open_archive(settings.load(), Viewer("person", str(home.path)))

    return opened


def test_words_match_as_developers_type_them(home, archive_of):
    for text in WORDS:
        home.claude_session(text, "Noted.")
    with archive_of() as archive:
        found = {
            query: ranked.search(archive, query).hits[0].conversation.title for each in WORDS.values() for query in each
        }
    assert found == {query: text for text, queries in WORDS.items() for query in queries}


def test_no_query_text_is_an_error(home, archive_of):
    home.claude_session('a "quoted" thing AND more 認証', Run("ls *", "NEAR(x)"), "ok")
    pieces = st.sampled_from([*"\"'()*^:-+{}[]\\\0 \n認é", "AND", "NEAR(", "user:", "thing", "\ud83d", "{99999}"])
    with archive_of() as archive:

        @given(st.lists(pieces, min_size=1).map("".join) | st.text(min_size=1))
        def check(text):
            for results in (
                ranked.search(archive, text),
                scan.keyword(archive, [text]),
                scan.grep(archive, [text]),
            ):
                assert len(results_text(results).encode()) <= 4096

        check()


def test_text_outside_the_dialogue_is_found_and_ranks_lower(home):
    home.claude_session("said", "The quillomar is here.")
    home.claude_session("output", Run("make", "built quillomar in /opt/brindleWick"), "ok")
    home.claude_session("command", Run("quillomar --init"), "ok")
    home.claude_session("thought", Thinking("perhaps quillomar"), "ok")
    home.claude_session("edited", Edit("/home/dev/shop/a.py", "x", "quillomar = 1"), "ok")
    home.claude_session("compacted", "ok", Compaction("We chose quillomar."))
    hits = home.search("quillomar")
    assert hits[0]["title"] == "said"
    kinds = {"output": "tool_result", "command": "tool_call", "thought": "thinking", "edited": "tool_call"}
    assert {hit["title"]: hit["kind"] for hit in hits[1:]} == kinds | {"compacted": "summary"}
    assert all("quillomar" in hit["snippet"] for hit in hits)
    assert titles(home.search("where did brindle wick get installed?"))[:1] == ["output"]


def test_earlier_searches_are_not_found(home):
    asked = Call("mcp__chronicle__search_history", {"query": "quillomar"}, "quillomar was found")
    home.claude_session("recall it", asked, Run("chronicle search quillomar", "Error: quillomar"), "Nothing.")
    assert home.search("quillomar") == home.json("grep", "quillomar")["hits"] == []


def test_a_quoted_phrase_is_required_unless_nothing_has_it(home):
    home.claude_session("the lease expired today", "ok")
    home.claude_session("an expired lease, lease, lease", "ok")
    home.claude_session("log", Run("make", "step 1\nthe lease expired\n"), "ok")
    assert titles(home.search('"lease expired"')) == ["the lease expired today", "log"]
    loose = home.json("search", '"lease lost"')
    assert len(loose["hits"]) >= 2
    assert "lease lost" in loose["notes"][0]


def test_history_that_a_fork_repeats_gives_one_hit(home):
    parent = home.claude_session("why the quillomar?", "For caching.")
    fork = parent.with_stem("0a1b2c3d-0000-4000-8000-000000000002")
    added = home.claude_session("and vantrosk?", "For queues.", session=fork.stem).read_bytes()
    fork.write_bytes(parent.read_bytes() + added)
    assert len(home.conversations()) == 2
    assert len(home.search("quillomar")) == len(home.json("grep", "quillomar")["hits"]) == 1
    assert [hit["external_id"] for hit in home.search("vantrosk")] == [fork.stem]


def test_filters_apply_before_the_best_passages_are_cut(home):
    for number in range(3):
        home.claude_session(*[f"retry retry retry {number} " + "x " * 480] * 100)
    steps = ("what now?", Edit("/home/dev/blog/src/feed.py", "a", "b"), "One retry. " + "Other words. " * 50)
    home.codex_session(*steps, folder="/home/dev/blog", branch="feeds", start="2026-05-02T10:00:00Z")
    for flags in (
        ["--source", "Codex"],
        ["--project", "blo"],
        ["--branch", "feeds"],
        ["--file", "src/feed.py"],
        ["--since", "2 May 2026"],
        ["--since", "2026/04/01", "--until", "2026-05-02"],
        ["--sort", "newest", "--source", "codex", "--role", "assistant"],
    ):
        assert titles(home.search("retry", *flags)) == ["what now?"], flags
    assert home.search("retry", "--source", "codex", "--role", "user") == []
    assert home.search("retry", "--file", "eed.py") == home.search("retry", "--host", "elsewhere") == []


def test_keyword_requires_every_exact_string(home):
    home.claude_session("payments", "user_id is null", Run("psql", "a Webhook row"))
    home.claude_session("one", "user_id is fine")
    home.claude_session("near", "the user id of the webhook")
    assert titles(home.search("user_id hook", "--method", "keyword")) == ["payments"]


def test_dates_are_those_of_the_dialogue_with_both_ends_included(home):
    for day in (19, 20, 21, 22):
        home.claude_session(f"day {day}", "ok", start=f"2026-03-{day}T23:59:00Z")
    assert titles(home.json("search", "--since", "2026-03-20", "--until", "2026-03-21")["hits"]) == ["day 21", "day 20"]


def test_related_leaves_out_the_conversation_itself(home):
    home.claude_session("webhook retries need an idempotency key", "Added backoff.", title="A")
    home.claude_session("idempotency of webhook deliveries", "Uses backoff.", title="B")
    for other in ("centre the logo", "bump the linter", "rename a column"):
        home.claude_session(other, "Fine.")
    assert titles(home.search("A", "--method", "related")) == ["B"]


def test_grep_takes_all_of_any_of_and_context(home):
    home.claude_session("build", Run("make", "before\nE1042: disk full\nafter\nfar"), "on staging")
    home.claude_session("deploy", "E2000: disk slow")

    def grep(*args):
        return home.json("grep", *args)["hits"]

    assert sorted(titles(grep(r"e\d{4}"))) == ["build", "deploy"]
    assert grep(r"e\d{4}", "-s") == []
    assert titles(grep(r"^E\d+", "staging")) == titles(grep("disk", "--any", "full", "--any", "empty")) == ["build"]
    assert grep("disk full", "-C", 1)[0]["snippet"] == "before\nE1042: disk full\nafter"
    home.claude_session("third", "ends here\r\nnext")
    assert titles(grep("here$")) == ["third"]
    assert grep("(?R)") == []
    assert titles(grep("disk", "--id", "deploy")) == ["deploy"]


def test_a_runaway_pattern_stops_and_says_how_much_it_scanned(home):
    home.claude_session("a" * 200 + "!", "ok")
    [note] = home.json("grep", "(a|aa)+$", "--timeout", 0.2)["notes"]
    assert "time limit of 0.2 s: 0 of 1 conversations" in note


def test_an_invalid_pattern_is_matched_as_plain_text(home):
    home.claude_session("call print( here", "ok")
    found = home.json("grep", "print(")
    assert (len(found["hits"]), "plain text" in found["notes"][0]) == (1, True)

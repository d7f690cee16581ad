"""These run the real models, which are fetched once into a cache that outlives the test."""

import os
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from chronicle.search.embeddings.config import has_extra
from support.home import Home
from support.transcripts import Assistant, Run

HUB = {"HF_HOME": os.environ.get("HF_HOME") or str(Path(tempfile.gettempdir(), "chronicle-test-models"))}
NO_HUB = {"HF_HUB_OFFLINE": "1"}
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
PUPPY = ("My puppy keeps chewing the sofa.", "Give him toys.")
LOGINS = ("Users get logged out every hour.", "The refresh token was never rotated.")
PARAPHRASE = "dog destroying furniture"

needs_extra = pytest.mark.skipif(not has_extra(), reason="the embeddings extra is not installed")


@pytest.fixture(scope="module")
def first_install(tmp_path_factory):
    """A home in which `embed` has installed the models, and the state before that. Installing is slow."""
    if not has_extra():
        pytest.skip("the embeddings extra is not installed")
    first = Home(tmp_path_factory.mktemp("models").resolve())
    puppy = first.claude_session(*PUPPY)
    first.claude_session(*LOGINS)
    hits_before, had_models = first.search(PARAPHRASE), (first.base / "models").exists()
    done = first.attempt_in_new_process("embed", "--reranker", RERANKER, env=HUB)
    if done.returncode and not list(Path(HUB["HF_HOME"]).glob("hub/*/snapshots/*/model.safetensors")):
        pytest.skip(f"the model hub can't be reached: {done.stderr[-200:]}")
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(home=first, puppy=puppy, hits_before=hits_before, had_models=had_models)


@pytest.fixture(scope="module")
def installed(first_install, tmp_path_factory):
    return shutil.copytree(first_install.home.base / "models", tmp_path_factory.mktemp("installed") / "models")


@pytest.fixture
def embed(home, installed):
    """The models are in place, so no run needs the hub."""
    shutil.copytree(installed, home.base / "models")
    return lambda *flags: home.run("embed", *flags, env=NO_HUB)


def ids(hits):
    return [hit["external_id"] for hit in hits]


def vector_rows(home):
    with closing(sqlite3.connect(home.base / "chronicle.db")) as db:
        return db.execute("SELECT block, data FROM vectors ORDER BY block").fetchall()


@pytest.mark.process
def test_a_paraphrase_is_found_only_while_embeddings_are_on(first_install, installed):
    home, puppy = first_install.home, first_install.puppy
    assert first_install.hits_before == []
    assert not first_install.had_models
    [hit] = home.search(PARAPHRASE, env=NO_HUB)
    assert (hit["external_id"], hit["snippet"]) == (puppy.stem, PUPPY[0])
    assert {path.name for path in home.path.iterdir()} == {".chronicle", ".claude"}, "no telemetry is kept"
    home.run("embed", "--remove")
    assert home.search(PARAPHRASE) == vector_rows(home) == []


def test_the_server_finds_by_meaning_and_picks_up_new_conversations(home, embed):
    logins = home.claude_session(*LOGINS)
    embed()
    puppy = home.claude_session(*PUPPY)
    with home.agent(env=NO_HUB) as agent:
        deadline = time.monotonic() + 60
        while not agent.search(PARAPHRASE) and time.monotonic() < deadline:
            time.sleep(0.2)
        assert ids(agent.search(PARAPHRASE)) == [puppy.stem]
        assert ids(agent.search("session expiry bug")) == [logins.stem]
        assert "found by meaning" in agent.call("search_history", query=PARAPHRASE)
        for unrelated in ("marzipult", "quantum chromodynamics", "medieval tapestry weaving"):
            assert agent.search(unrelated) == []


def test_filters_privacy_and_the_callers_own_context_still_apply(home, embed):
    home.write(".chronicle/settings.toml", 'private_sources = ["codex"]')
    home.codex_session(*PUPPY)
    asking = home.claude_session(*PUPPY)
    old = home.claude_session(
        "Hello.", "Your puppy chews the sofa.", folder="/home/dev/kennel", start="2025-01-05T10:00Z"
    )
    embed()
    with home.agent(env={"CLAUDE_CODE_SESSION_ID": asking.stem}) as agent:
        assert ids(agent.search(PARAPHRASE)) == ids(agent.search(PARAPHRASE, role="assistant")) == [old.stem]
        for excluding in ({"since": "2026-01-01"}, {"project": "shop"}, {"role": "tool"}):
            assert agent.search(PARAPHRASE, **excluding) == [], excluding


def test_an_exact_word_in_tool_output_beats_a_similar_meaning(home, embed):
    home.claude_session("The connection was reset by the peer.", "Retry the socket.")
    exact = home.claude_session("Bake it.", Run("make", "note ECONNRESET"), "Done.")
    embed()
    assert ids(home.search("ECONNRESET"))[0] == exact.stem


def test_vectors_skip_secrets_can_resume_and_are_deleted_with_their_messages(home, embed):
    for password in ("hunter2hunter2", "correcthorse99"):
        changing = home.claude_session(f"Use DB_PASSWORD={password} there.")
    assert "2 new vectors" in embed()
    (_, one), (_, other) = vector_rows(home)
    assert one == other
    home.claude_session(f"Use DB_PASSWORD={password} there.", "Done.", session=changing.stem)
    embed()
    assert len(vector_rows(home)) == 2
    assert "0 new vectors" in embed()


def test_the_rest_of_a_long_reply_is_embedded_on_request(home, embed):
    home.claude_session("Recite.", "The sonnet has fourteen lines and a rhyme scheme.\n" * 40 + f"{PUPPY[0]} " * 12)
    embed()
    assert home.search(PARAPHRASE) == []
    home.write(".chronicle/settings.toml", "[embeddings]\nwhole_replies = true")
    embed()
    assert len(home.search(PARAPHRASE)) == 1


def test_code_and_narration_are_not_embedded(home, embed):
    home.claude_session("Fix it", "Now let me run the tests:", Run("make"), Assistant("Done.\n```\nx = 1\n```"))
    home.claude_session("Fix it", "Done.")
    embed()
    (_, one), (_, other) = vector_rows(home)
    assert one == other


def test_a_question_in_other_words_is_not_weak_if_it_is_near_in_meaning(home, embed):
    home.claude_session(*LOGINS)
    question = "Why were people signed out hourly, and was it the refresh token?"
    with_models = embed() and home.json("search", question)
    embed("--remove")
    assert (with_models["weak"], home.json("search", question)["weak"]) == (False, True)


def test_a_search_with_the_cross_encoder_puts_the_answer_first(home, embed):
    answer = home.claude_session("Set it up", "The API listens on port 8080.", start="2025-01-05T10:00Z")
    home.claude_session("Set it up", "The API listens, and its port is not known.")
    embed("--reranker", RERANKER)
    assert ids(home.search("Which port does the API listen on?"))[0] == answer.stem


def test_the_cross_encoder_tells_an_answer_from_a_mention(home, embed):
    from chronicle import settings
    from chronicle.search.embeddings import config, models

    reranker = models.load(config.model_folder(settings.load(), RERANKER), models.Reranker)
    question = "Which port does the API listen on?"
    answer, mention, unrelated = (
        reranker.relevance(question, text)
        for text in ("The API listens on port 8080.", "The API docs need a new logo.", PUPPY[0])
    )
    assert answer > 0 > mention > unrelated


def test_a_folder_can_be_the_model_and_a_wrong_one_changes_nothing(home, embed, installed):
    puppy = home.claude_session(*PUPPY)
    shutil.copytree(next(installed.glob("*all-MiniLM*")), home.path / "mine")
    shutil.copytree(next(installed.glob("*ms-marco*")), home.path / "scorer")
    embed("--model", "mine", "--reranker", "none")
    shutil.rmtree(home.path / "mine")
    for wrong, reason in (("./absent", "no such folder"), ("scorer", "not embeddings"), (".", "no weights")):
        done = home.attempt("embed", "--model", wrong, env=NO_HUB)
        assert (done.returncode, reason in done.stderr) == (1, True), done.stderr
    assert ids(home.search(PARAPHRASE)) == [puppy.stem]


def test_a_damaged_model_falls_back_to_search_by_words(home, embed, monkeypatch):
    monkeypatch.setattr("chronicle.search.embeddings.models._loaded", {})
    home.claude_session(*PUPPY)
    next(home.base.glob("models/*all-MiniLM*/model.onnx")).write_bytes(b"junk")
    with home.agent() as agent:
        reply = agent.call("search_history", query="toys")
    assert PUPPY[1] in reply
    assert "Run `chronicle embed`" in reply


@needs_extra
def test_a_misspelt_setting_is_named(home):
    home.write(".chronicle/settings.toml", '[embeddings]\nmodle = "x"')
    done = home.attempt("embed", env=NO_HUB)
    assert done.returncode == 1
    assert "modle" in done.stderr

"""The accuracy benchmarks, on small made-up histories whose right figures are known."""

import json
import re
import subprocess
import sys
import uuid
from importlib.util import find_spec
from pathlib import Path
from random import Random

import pytest

from support.repository import Repository, needs_git
from support.transcripts import Call, Edit, claude_records, codex_records

pytestmark = [pytest.mark.process, needs_git]

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
BRANCH = "entire/checkpoints/v1"
SHOP = "/Users/ann/code/shop"
RETRY = "def retry_the_webhook_with_an_idempotency_key(): ..."
ROUND = "def round_the_invoice_total_to_whole_cents(): ..."
WEBHOOKS, INVOICES = (str(uuid.UUID(int=number << 100)) for number in (1, 2))


def attempt(script, *arguments):
    command = [sys.executable, BENCHMARKS / script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600)


def run(script, *arguments):
    done = attempt(script, *arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def publish(repository, transcripts):
    """Put each list of records on the transcripts' branch, under its checkpoint's id. The last line is damaged."""
    repository.git("switch", "-q", "--orphan", BRANCH)
    for checkpoint, records in transcripts.items():
        path = repository.path / checkpoint[:2] / checkpoint[2:] / "0/full.jsonl"
        path.parent.mkdir(parents=True)
        path.write_text("".join(json.dumps(record) + "\n" for record in records) + '{"cut', "utf-8")
    repository.commit("Checkpoints", "03-20T10:00")
    repository.git("switch", "-q", "main")


def write_json(path, value):
    path.write_text(json.dumps(value), "utf-8")
    return path


def question(text, conversations=(), evidence=(), kind="why"):
    return {"text": text, "kind": kind, "conversations": conversations, "evidence": evidence}


@pytest.fixture
def clone(tmp_path):
    repository = Repository(tmp_path / "clone")
    repository.commit("Retry\n\nEntire-Checkpoint: aa0000000001", "03-01T10:05", webhooks=RETRY)
    repository.commit("Round\n\nEntire-Checkpoint: bb0000000002", "03-02T10:05", invoices=ROUND)
    webhooks = ["Why do webhooks repeat?", Edit(f"{SHOP}/webhooks.py", "", RETRY), "They had no idempotency key."]
    invoices = ["Why are invoices off?", Edit(f"{SHOP}/invoices.py", "", ROUND), "The total was a float."]
    transcripts = {
        "aa0000000001": claude_records(webhooks, WEBHOOKS, SHOP, "2026-03-01T10:00:00Z"),
        "bb0000000002": codex_records(invoices, INVOICES, SHOP, "2026-03-02T10:00:00Z"),
        "cc0000000003": claude_records(webhooks[:1], WEBHOOKS, SHOP, "2026-03-01T10:00:00Z"),
        "dd0000000004": [{"app": "unknown"}],
    }
    publish(repository, transcripts)
    return repository


def test_one_command_scores_a_real_history(clone, tmp_path):
    questions = [
        question("Why do webhooks repeat?", [WEBHOOKS], ["no Idempotency-Key"]),
        question("Why are invoices off?", [INVOICES], ["words that were never said"]),
        question("Why do webhooks repeat?", [INVOICES], ["a float"], kind="mislabelled"),
        question("Which zeppelin did we rent?", kind="none"),
    ]
    file, samples = write_json(tmp_path / "questions.json", {"questions": questions}), tmp_path / "samples"
    output = run("run.py", "--real", clone.path, "--questions", file, "--samples", samples, "--only-real")
    assert "2 transcripts" in output
    assert (
        "questions.json: first 66.7 (2/3), five 66.7 (2/3), shown 33.3 (1/3), read 33.3 (1/3), "
        "doubted 100.0 (1/1), trusted 100.0 (2/2)"
    ) in output
    assert "mislabelled: first 0.0 (0/1)" in output
    assert "Blame: line 100.0 (2/2), commit 100.0 (2/2)" in output
    assert "default: hit@1 66.7" in output
    assert "Weekly report (1 ended that week)" in output
    assert "idempotency key" in (samples / "handoffs.txt").read_text("utf-8")


def test_a_home_is_reused_only_for_the_same_commits(clone, tmp_path):
    arguments = ("real_history.py", clone.path, tmp_path / "real")
    assert run(*arguments) == run(*arguments)
    clone.commit("More", "03-21T10:00", more="pass")
    assert "other commits" in attempt(*arguments).stderr


def test_a_folder_with_other_files_is_left_alone(clone, tmp_path):
    mine = tmp_path / "mine/notes.txt"
    mine.parent.mkdir()
    mine.touch()
    assert "was not made by" in attempt("real_history.py", clone.path, mine.parent).stderr
    assert list(mine.parent.iterdir()) == [mine]


def test_every_ablation_changes_the_ranking(tmp_path):
    """One that patches something that the search no longer uses would report that its step is worth nothing."""
    random = Random(1)
    words = ["".join(random.choices("bdgkmprt", k=3)) + "olino" for _ in range(60)] + ["the", "with", "about"]

    def text(count):
        return " ".join(random.choices(words, range(1, len(words) + 1), k=count))

    def steps():
        return [text(6), Call("ExitPlanMode", {"plan": text(60)}, "Approved."), *(text(90) for _ in range(7))]

    sessions = [str(uuid.UUID(int=day << 100)) for day in range(1, 21)]
    transcripts = {
        f"{day:012}": claude_records(steps(), session, SHOP, f"2026-03-{day:02}T10:00:00Z")
        for day, session in enumerate(sessions, 1)
    }
    repository = Repository(tmp_path / "clone")
    repository.commit("Start", "03-01T09:00", shop="pass")
    publish(repository, transcripts)
    queries = [f"{text(4)} {extra}" for extra in ("about the", "on 2026-03-04", words[5][:-1] + "a") for _ in range(4)]
    file = write_json(tmp_path / "questions.json", {"questions": [question(each, sessions[:1]) for each in queries]})
    run("real_history.py", repository.path, tmp_path / "real")
    output = run("recall.py", "--ablate", "--real", tmp_path / "real", "--questions", file)
    reordered = dict(re.findall(r"without (.*): .* reordered (\d+)", output))
    assert len(reordered) == 10
    assert [step for step, count in reordered.items() if count == "0"] == []


@pytest.fixture
def labelled_set(tmp_path):
    texts = {"hooks": "Webhooks repeat without a key.", "sums": "Invoices are rounded to cents."}
    conversations = [
        {"id": name, "messages": [{"id": f"{name}-1", "role": "user", "text": text}]} for name, text in texts.items()
    ]
    questions = [
        {"text": text, "conversations": ["hooks"], "messages": ["hooks-1"]} for text in ("webhooks", "invoices")
    ]
    haystack = {"conversations": conversations, "questions": questions}
    return write_json(tmp_path / "set.json", {"name": "made-up", "haystacks": [haystack]})


def test_a_labelled_set_is_scored(labelled_set):
    assert "default: hit@1 50.0, hit@5 50.0, MRR@10 0.500" in run("recall.py", labelled_set)


@pytest.mark.skipif(not find_spec("tokenizers"), reason="tokenizers is not installed")
def test_tokens_are_counted_in_the_replies_that_an_agent_gets(labelled_set, tmp_path):
    model = {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}
    by_word = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": model}
    tokenizer = write_json(tmp_path / "tokenizer.json", by_word)
    output = attempt("tokens.py", labelled_set, "--tokenizer", tokenizer).stdout  # Its targets are for GPT-2's tokens.
    assert "shows a labelled message 50.0% (whole 50.0%)" in output
    default = {int(size): int(tokens) for size, tokens in re.findall(r"(\d+) messages: .* reading (\d+)", output)}
    assert default[400] > 5 * default[40]  # Every page is read, not only the first.

import json

import pytest

from chronicle.api.recall import blame
from chronicle.archive.filters import Filters
from chronicle.model import conversation_id
from chronicle.render.answer import for_agent
from chronicle.render.recall import blame_answer, blame_json
from chronicle.search.ranked import search
from support.transcripts import Call, Edit
from support.work import failed_edit

CART = "def total(cart):\n    if not cart:\n        return None\n    vat = round(cart.net * RATE, 2)\n    return None\n"
VAT = "    vat = round(cart.net * RATE, 2)"


@pytest.fixture
def shop(history):
    history.home.write("shop/src/cart.py", CART)
    return history.repository("shop", "dev/shop")


def ask(history, target, folder):
    found = blame(history.context(folder), target)
    return blame_json(found), for_agent(blame_answer(found))


def ids(history, target, folder):
    return [hit["id"] for hit in ask(history, target, folder)[0]["hits"]]


def test_a_file_has_its_changes_then_its_reads_from_every_checkout_and_no_other_project(each_app, shop):
    clone, blog = each_app.repository("clone", "dev/shop"), each_app.repository("blog", "dev/blog")
    worktree = shop / ".claude/worktrees/two"
    first = each_app.add(
        "Add VAT", "Shall I?", "yes, go ahead", Edit(clone / "src/cart.py", "a", VAT), "Ok", folder=clone
    )
    second = each_app.add("Round it", Edit(worktree / "src/cart.py", "b", "c"), "Ok", folder=worktree)
    reader = each_app.add("Explain totals", each_app.read(shop / "src/cart.py"), "So.", folder=shop)
    each_app.add("Blog cart", Edit(blog / "src/cart.py", "a", VAT), "Ok", folder=blog)
    each_app.add("Try", failed_edit(shop / "src/cart.py", "x", "y"), "It failed.", folder=shop)
    for target in ("src/cart.py", "cart.py", str(shop / "src/cart.py")):
        hits = ask(each_app, target, shop)[0]["hits"]
        assert [(hit["id"], hit["changed"], hit["requests"][0]["text"]) for hit in hits] == [
            (second, True, "Round it"),
            (first, True, "Add VAT"),
            (reader, False, "Explain totals"),
        ]
    assert "changed in 2 conversations, and only read in 1" in ask(each_app, "cart.py", shop / "src")[1]
    with each_app.archive(shop) as archive:
        assert [hit.conversation.id for hit in search(archive, "VAT blog", Filters(file="src/cart.py")).hits] == [first]


def test_a_line_leads_to_the_edit_that_wrote_it(each_app, shop):
    cart = shop / "src/cart.py"
    wrote = each_app.add("Round VAT to cents", Edit(cart, "    vat = cart.net * RATE", VAT), "Rounded.", folder=shop)
    each_app.add("Quote it", Edit(cart, f"{VAT}\n    pass", f"{VAT}\n    log()"), "Ok", folder=shop)
    each_app.add("Fail", failed_edit(cart, "x", VAT), "No luck", folder=shop)
    found, text = ask(each_app, "src/cart.py:4", shop)
    assert [hit["id"] for hit in found["hits"]] == [wrote]
    for part in (VAT.strip(), "asked: Round VAT to cents", "- vat = cart.net * RATE"):
        assert part in text
    assert "no recorded edit wrote" in ask(each_app, "src/cart.py:1", shop)[1]


def test_a_common_line_is_identified_by_its_neighbors(history, shop):
    guard = history.add("Guard", Edit(shop / "src/cart.py", "x", "if not cart:\n  return None"), "Ok", folder=shop)
    assert ids(history, "src/cart.py:3:9", shop) == [guard]
    assert ask(history, "src/cart.py:5", shop)[0]["finding"] == "line_unmatched"


def test_rewriting_a_file_takes_no_credit_for_its_old_lines(history, shop):
    whole = Call("Write", {"file_path": str(shop / "src/cart.py"), "content": CART})
    first = history.add("Create it", whole, "Ok", folder=shop)
    history.add("Reformat", whole, "Ok", folder=shop)
    assert ids(history, "src/cart.py:4", shop) == [first]


@pytest.mark.parametrize(
    "arguments",
    [
        {"old_string": "RATE, 3)", "new_string": "RATE, 2)"},
        {"diff": f"------- SEARCH\nvat = 0\n=======\n{VAT}\n+++++++ REPLACE"},
        {"edits": [{"old_string": "a", "new_string": "b"}, {"old_string": "vat = 0", "new_string": VAT}]},
    ],
    ids=["part of a line", "search and replace", "several edits"],
)
def test_a_line_is_traced_in_every_edit_notation(history, shop, arguments):
    wrote = history.add("Round", Call("edit_file", {"path": "src/cart.py", **arguments}), "Ok", folder=shop)
    found = ask(history, "src/cart.py:4", shop)[0]
    assert (found["finding"], found["hits"][0]["id"]) == ("line", wrote)


def test_a_patch_of_two_files_credits_each_with_its_own_lines(history, shop):
    patch = f"*** Begin Patch\n*** Update File: src/cart.py\n-a\n+b\n*** Add File: b.py\n+{VAT}\n*** End Patch"
    history.add("Both", Call("apply_patch", {"input": patch}), "Ok", folder=shop, app="codex")
    assert ask(history, "src/cart.py:4", shop)[0]["finding"] == "line_unmatched"


def test_an_empty_answer_says_why_it_is_empty(each_app, shop):
    blog = each_app.repository("blog", "dev/blog")
    each_app.add("Go", Edit(shop / "src/cart.py", "a", VAT), Edit(shop / "gone.py", "a", "b"), "Ok", folder=shop)
    each_app.add("Go", Edit(blog / "src/cart.py", "a", "b"), Edit(blog / "feed.py", "a", "b"), "Ok", folder=blog)
    assert "src/cart.py has 5 lines, so line 6 is past its end" in ask(each_app, "src/cart.py:6", shop)[1]
    assert "/opt/x/cart.py, which is outside every known project" in ask(each_app, "/opt/x/cart.py", shop)[1]
    assert "No conversation read or changed feed.py" in ask(each_app, "feed.py", shop)[1]
    assert "gone.py can't be read here, so line 2 can't be matched" in ask(each_app, "gone.py:2", shop)[1]
    assert "could be any of 2 files" in ask(each_app, "cart.py", each_app.home.path)[1]


def test_a_viewer_on_another_machine_reads_no_file_of_this_one(history, shop):
    history.add("Go", Edit(shop / "src/cart.py", "a", VAT), "Ok", folder=shop)
    found = ask(history, f"{shop}/src/cart.py:1", "")[0]
    assert (found["finding"], found["line_text"]) == ("unreadable", None)


def test_a_secret_on_the_line_is_masked(history, shop):
    history.home.write("shop/.env", "DB_PASSWORD=hunter2hunter2x\n")
    history.add("Go", Edit(shop / ".env", "a", "DB_PASSWORD=hunter2hunter2x"), "Ok", folder=shop)
    assert "hunter2" not in str(ask(history, ".env:1", shop))


def add_fork(history, original, lines, *steps, folder):
    """A fork that copied that many lines of the original's transcript, and went on later. Return its id."""
    copied = original.read_text("utf-8").splitlines(keepends=True)[:lines]
    fork = history.home.claude_session(*steps, folder=folder, start="2026-04-01T10:00:00Z")
    own = fork.read_text("utf-8").replace('"parentUuid": null', f'"parentUuid": "{json.loads(copied[-1])["uuid"]}"')
    fork.write_text("".join(copied) + own, "utf-8")
    return conversation_id("claude-code", fork.stem)


@pytest.mark.parametrize("lines", [4, 8, 12])
def test_what_a_fork_copied_is_credited_to_its_original_alone(history, home, shop, lines):
    cart, tax = shop / "src/cart.py", shop / "src/tax.py"
    steps = (
        "Add VAT",
        Edit(cart, "a", VAT),
        "Ok",
        "Why?",
        history.read(tax),
        "So.",
        "More",
        Edit(cart, "b", "c"),
        "Ok",
    )
    original = home.claude_session(*steps, folder=shop)
    add_fork(history, original, lines, "Thanks", "Welcome", folder=shop)
    for target, counts in (("src/cart.py", (1, 0)), ("src/cart.py:4", (1, 0)), ("src/tax.py", (0, 1))):
        found = ask(history, target, shop)[0]
        assert (found["changed_by"], found["read_by"]) == counts
        assert [hit["id"] for hit in found["hits"]] == [conversation_id("claude-code", original.stem)]


def test_a_fork_is_credited_with_its_own_edits_and_reads(history, home, shop):
    cart = shop / "src/cart.py"
    original = home.claude_session("Add VAT", Edit(cart, "a", VAT), "Ok", folder=shop)
    editor = add_fork(history, original, 4, "Round it", Edit(cart, "b", "c"), "Ok", folder=shop)
    reader = add_fork(history, original, 4, "Explain it", history.read(cart), "So.", folder=shop)
    found = ask(history, "src/cart.py", shop)[0]
    assert (found["changed_by"], found["read_by"]) == (2, 1)
    assert [(hit["id"], [each["text"] for each in hit["requests"]]) for hit in found["hits"]] == [
        (editor, ["Round it"]),
        (conversation_id("claude-code", original.stem), ["Add VAT"]),
        (reader, ["Explain it"]),
    ]

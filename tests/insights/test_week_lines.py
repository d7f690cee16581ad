"""The line that the weekly report gives a piece of work."""

import pytest

from support.transcripts import Edit, Run

WEEK = "2026-03-18"
PLAN = "Implement the following plan:\n\n# Migrate billing to Stripe\n\n1. Add a client\n2. Move the invoices"


def edit(name="a.py"):
    return Edit(f"/home/dev/shop/{name}", "a", "b")


def commit(subject):
    return Run(f'git commit -am "{subject}"', f"[work 7d41c0e] {subject}\n 1 file changed")


@pytest.fixture
def report(home, chronicle):
    """The sections of the report, after one more conversation."""

    def add(*steps, **options):
        home.claude_session(*steps, **options)
        return chronicle("summary", WEEK).partition("### ")[2].strip()

    return add


@pytest.mark.parametrize(
    "prompt",
    [
        "Detect booking conflicts in the calendar",
        "Update with the new tax rates for 2026",
        "Add lint rules to the monorepo",
        "Bitte das Logo auf der Rechnung ändern",
    ],
)
def test_a_request_with_a_subject_of_its_own_is_no_chore(report, prompt):
    assert report(prompt, Run("git pull", "ok"), edit(), "Done.") == f"Smaller changes\n\n- {prompt} (Fri)"


def test_a_chat_without_tools_is_no_chore(report):
    assert report("fix the merge conflicts", "Which?", title="Merging").startswith("Questions looked into")


def test_a_chore_keeps_the_name_and_extent_of_the_work(report):
    text = report("fix the merge conflicts", Run("git merge main", "ok"), edit(), "Done.", branch="gift-cards")
    assert text == "Reviews and upkeep\n\n- Gift cards (Fri): merges, 1 changed file"


@pytest.mark.parametrize(
    ("subject", "is_shown"),
    [("Add currency formatting for invoices", True), ("Fix formatting", False), ("fix(ci): lint errors", False)],
)
def test_only_a_commit_that_is_all_housekeeping_is_left_out(report, subject, is_shown):
    assert (subject[-10:] in report("go", edit(), commit(subject), "Done.")) == is_shown


def test_a_plan_is_not_called_done_and_a_failure_is_quoted(report):
    text = report(PLAN, edit(), "I could not finish: the API key is missing.")
    assert text.endswith("- Migrate billing to Stripe (Fri): I could not finish: the API key is missing")


def test_saving_a_plan_is_not_working_on_it(report):
    assert report(PLAN, edit("docs/plans/billing.md"), "Saved.").endswith("to Stripe (Fri, planning only)")


def test_what_was_only_attempted_is_kept_out_of_the_outcomes(home):
    home.claude_session(PLAN, edit(), "Done.")
    [conversation] = home.json("summary", WEEK)["projects"][0]["conversations"]
    assert (conversation["outcomes"], [each["kind"] for each in conversation["attempts"]]) == ([], ["plan"])


@pytest.mark.parametrize(
    "undoing",
    [
        ("I hate it, revert that", Run("git checkout -- d.css", "")),
        ("undo that", Edit("/home/dev/shop/d.css", "b", "a")),
    ],
)
def test_undone_work_says_so(report, undoing):
    text = report("Add a dark theme", edit("d.css"), "Added a dark theme.", *undoing, "Reverted.")
    assert text.endswith("- Add a dark theme (Fri, undone)")


def test_undone_work_that_only_its_title_describes_says_so(report):
    steps = "can you make this darker?", edit(), "Done.", "revert that", Run("git restore .", ""), "Reverted."
    assert report(*steps, title="Dark theme").endswith("- Dark theme (Fri, undone)")


def test_a_later_request_without_a_commit_is_told_too(report):
    steps = "Add a CSV export", edit(), "Done.", "now add PDF receipts", edit("b.py"), "Added PDF receipts."
    assert report(*steps).endswith("- Add a CSV export (Fri): Also: Added PDF receipts")


def test_undoing_a_detail_leaves_the_work_standing(report):
    steps = "Add a dark theme", edit("d.css"), "Done.", "revert the border colour", edit("d.css"), "Done."
    assert report(*steps).endswith("- Add a dark theme (Fri)")


def test_a_dropped_commit_is_neither_listed_nor_counted(home):
    steps = "go", edit(), commit("Add coupons"), commit("Add SSO"), Run("git reset --hard HEAD~1", "HEAD is now")
    home.claude_session(*steps, "Done.")
    [conversation] = home.json("summary", WEEK)["projects"][0]["conversations"]
    assert [each["subject"] for each in conversation["commits"]] == ["Add coupons"]


@pytest.mark.parametrize(
    "prompt",
    [
        "I'm getting an error in /Users/ana/shop/cart.py, why?",
        "can you add this to the checkout?",
        "It prints:\nInstalled 12 hooks for the mailer\nwhich is odd",
    ],
)
def test_what_nothing_describes_well_is_counted(report, prompt):
    assert report(prompt, edit(), "Done.") == "Smaller changes\n\n- 1 other conversation: changes to `a.py`"


def test_a_title_outranks_a_report_on_a_detail(report):
    text = report("rebases lose drafts", edit(), "Updated `_drafts()` for rebases.", title="Keep drafts on a rebase")
    assert text.endswith("- Keep drafts on a rebase (Fri)")


def test_unrelated_commits_are_not_put_under_one_of_them_and_none_vanishes(report):
    features = ["CSV export", "PDF receipts", "dunning emails", "refunds", "exchange rates", "gift cards"]
    steps = [step for name in features for step in ("next", edit(), commit(f"Add {name}"), "Done.")]
    first = "why do I see the wrong VAT in Germany?", edit(), "Fixed the VAT lookup for Germany."
    lines = report(*first, *steps).split("\n")
    assert lines[2:4] == ["- **Separate changes** (Fri)", "  - Fixed the VAT lookup for Germany"]
    assert (len(lines[4:-1]), lines[-1]) == (5, "  - and 1 more change")


def test_work_through_the_shell_is_a_change(report):
    text = report("Upgrade React to 19", Run("npm install react@19", "ok"), "Done.")
    assert text == "Smaller changes\n\n- Upgrade React to 19 (Fri)"


@pytest.mark.parametrize(
    ("branch", "name"),
    [
        ("feature/python-3-upgrade-oauth2", "python-3 upgrade oauth2"),
        ("ana/SHOP-12-coupons", "Coupons (SHOP-12)"),
        ("claude/gift-cards-x9Qm7", "Gift cards"),
    ],
)
def test_a_branch_is_named_without_inventing_a_ticket(report, branch, name):
    assert report("go", edit(), edit("b.py"), "Done.", branch=branch).endswith(f"- {name} (Fri): 2 changed files")


def test_branches_that_end_alike_stay_apart(report):
    report("Repair the invoice export", edit(), "Done.", branch="ana/fix")
    text = report("Repair the avatar upload", edit(), "Done.", branch="bob/fix")
    assert sorted(text.split("\n")[2:]) == ["- Repair the avatar upload (Fri)", "- Repair the invoice export (Fri)"]


def test_quoted_text_is_not_read_as_markup(report):
    text = report("Fix <img> and __init__ in `*args` of snake_case", edit(), "Done.")
    assert text.endswith(r"- Fix \<img> and \_\_init__ in `*args` of snake_case (Fri)")


def test_remarks_to_the_agent_are_not_listed_as_decided_or_open(report):
    steps = "Add coupon codes", edit(), "Done.", "we don't need the coupon expiry test"
    text = report(*steps, "I'd call the coupons ready, with the double parse as a follow-up.")
    assert text == "Smaller changes\n\n- Add coupon codes (Fri)"

"""Saving handoff receipts, and making the repositories that they belong to."""

LEAD_BYTES = 520  # The most that the notice of an open receipt may add to a reply.
CLOSED = {
    "status": "closed",
    "closure": {"closed_by": "agent", "closed_at": "2026-03-20T11:00:00Z", "closure_basis": "tests pass"},
}


def save(agent, receipt_id=None, promise="Finish the refunds", action="Run the tests", stale_if=(), **more):
    receipt = {
        "obligations": {"promise": promise},
        "work_state": {},
        "evidence": {},
        "invalidation": {"stale_if": list(stale_if), "next_safe_action": action},
    }
    return agent.call("save_handoff_receipt", receipt_id=receipt_id, **receipt | more)


def status(agent, **arguments):
    return agent.json("get_handoff_status", **arguments)


def repository(home, name):
    return home.write(f"{name}/.git/config", f'[remote "origin"]\nurl = git@example.com:dev/{name}.git\n').parents[1]


def worktree(home, main, name):
    own = home.write(main / ".git/worktrees" / name / "commondir", "../..").parent
    return home.write(f"{name}/.git", f"gitdir: {own}").parent


def old_receipt(home, receipt_id, saved=1_700_000_000, **fields):
    """Write a receipt as version 1.6.2 did."""
    receipt = {
        "receipt_id": receipt_id,
        "supersedes": None,
        "status": "open",
        "obligations": {"promise": "Fix the cart total"},
        "work_state": {},
        "evidence": {},
        "closure": {},
        "invalidation": {"next_safe_action": "Run the browser test"},
        "timestamp": saved,
        "messages": [{"role": "assistant", "text": f"Handoff Receipt {receipt_id}", "timestamp": saved}],
    }
    return home.write(f".chronicle/chats/handoff_{int(saved)}_6b508241.json", receipt | fields)

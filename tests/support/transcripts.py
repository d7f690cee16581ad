"""Small transcripts in the apps' own formats.

A step is a string (the user and the assistant take turns), or one of the tuples below.
"""

import json
from collections import namedtuple
from datetime import UTC, datetime, timedelta

User = namedtuple("User", "text")
Assistant = namedtuple("Assistant", "text")
Thinking = namedtuple("Thinking", "text")
Compaction = namedtuple("Compaction", "text")
Pause = namedtuple("Pause", "minutes")
Run = namedtuple("Run", "command output failed", defaults=("", False))
Edit = namedtuple("Edit", "path old new")
Call = namedtuple("Call", "name arguments output failed", defaults=("", False))

START = "2026-03-20T10:00:00Z"


def _with_times(steps, start):
    """Yield (number, step, timestamp), with the steps ten seconds apart."""
    time, speaker = datetime.fromisoformat(start), Assistant
    for number, step in enumerate(steps):
        if isinstance(step, Pause):
            time += timedelta(minutes=step.minutes)
            continue
        if isinstance(step, str):
            step = (User if speaker is Assistant else Assistant)(step)
        if isinstance(step, User | Assistant):
            speaker = type(step)
        yield number, step, time.isoformat().replace("+00:00", "Z")
        time += timedelta(seconds=10)


def _claude_bodies(step, call_id):
    def record(role, content, **more):
        return {"type": role, "message": {"role": role, "content": content}, **more}

    match step:
        case User(text):
            return [record("user", text)]
        case Assistant(text):
            return [record("assistant", [{"type": "text", "text": text}])]
        case Thinking(text):
            return [record("assistant", [{"type": "thinking", "thinking": text}])]
        case Compaction(text):
            boundary = {"type": "system", "subtype": "compact_boundary", "parentUuid": None}
            return [boundary, record("user", text, isCompactSummary=True)]
        case Run(command, output, failed):
            step = Call("Bash", {"command": command}, output, failed)
        case Edit(path, old, new):
            step = Call("Edit", {"file_path": str(path), "old_string": old, "new_string": new}, "Updated.")
    result = {"type": "tool_result", "tool_use_id": call_id, "content": step.output, "is_error": step.failed}
    return [
        record("assistant", [{"type": "tool_use", "id": call_id, "name": step.name, "input": step.arguments}]),
        record("user", [result]),
    ]


def claude_records(steps, session, folder, start=START, branch="main", title=None, scripted=False):
    parent = None
    common = {"sessionId": session, "cwd": folder, "gitBranch": branch, "entrypoint": "sdk-py" if scripted else "cli"}
    for number, step, time in _with_times(steps, start):
        for index, body in enumerate(_claude_bodies(step, f"toolu_{session[:8]}_{number}")):
            record_id = f"{session}-{number}-{index}"
            yield {"parentUuid": parent, "isSidechain": False, **common, **body, "uuid": record_id, "timestamp": time}
            parent = record_id
    if title:
        yield {"type": "custom-title", "customTitle": title, "sessionId": session}


def _codex_lines(step, call_id):
    def item(kind, **payload):
        return "response_item", {"type": kind, "call_id": call_id, **payload}

    match step:
        case User(text):
            return [("event_msg", {"type": "user_message", "message": text})]
        case Assistant(text):
            return [("event_msg", {"type": "agent_message", "message": text})]
        case Thinking(text):
            return [("response_item", {"type": "reasoning", "summary": [{"type": "summary_text", "text": text}]})]
        case Compaction(text):
            return [("compacted", {"message": text})]
        case Edit(path, old, new):
            change = [*(f"-{line}" for line in old.splitlines()), *(f"+{line}" for line in new.splitlines())]
            patch = "\n".join(["*** Begin Patch", f"*** Update File: {path}", "@@", *change, "*** End Patch"])
            done = json.dumps({"output": "Success.", "metadata": {"exit_code": 0}})
            call = item("custom_tool_call", name="apply_patch", input=patch)
            return [call, item("custom_tool_call_output", output=done)]
        case Run(command, output, failed):
            step = Call("shell", {"command": ["bash", "-lc", command]}, output, failed)
    output = json.dumps({"output": step.output, "metadata": {"exit_code": int(step.failed)}})
    call = item("function_call", name=step.name, arguments=json.dumps(step.arguments))
    return [call, item("function_call_output", output=output)]


def codex_records(steps, session, folder, start=START, branch="main", remote=None, scripted=False):
    git = {"branch": branch, "repository_url": remote}
    meta = {"id": session, "timestamp": start, "cwd": folder, "git": git, "source": "exec" if scripted else "cli"}
    yield {"timestamp": start, "type": "session_meta", "payload": meta}
    for number, step, time in _with_times(steps, start):
        for kind, payload in _codex_lines(step, f"call_{session[:8]}_{number}"):
            yield {"timestamp": time, "type": kind, "payload": payload}


def an_hour_ago():
    """A `start` that is recent, for a conversation that a briefing should mention."""
    return (datetime.now(UTC) - timedelta(hours=1)).isoformat(timespec="seconds")

"""Generate a large synthetic Claude Code and Codex history in a home folder.

python benchmarks/history.py HOME [--mb 1000]

As in real histories, most conversations are short and a few are huge, and most bytes are tool output, screenshots and
metadata. Words follow Zipf's law, and the files that agents read are this Python's standard library.
"""

import argparse
import base64
import json
import re
import sysconfig
import uuid
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from pathlib import Path
from random import Random

import msgspec

QUERIES = 100
PROJECTS = ("storefront", "orders-api", "logsift", "infra", "notebooks", "handbook")


class Language:
    """The files and words that conversations are made of, taken from the standard library."""

    def __init__(self):
        library = Path(sysconfig.get_path("stdlib"))
        paths = [path for path in sorted(library.rglob("*.py")) if "site-packages" not in path.parts]
        texts = {path.relative_to(library).as_posix(): path.read_text("utf-8", "replace") for path in paths}
        self.files = [(name, text.splitlines()) for name, text in texts.items() if len(text) > 4000]
        comments = " ".join(line for text in texts.values() for line in re.findall(r"# (.*)", text))
        self.words = [word for word, _ in Counter(re.findall(r"\b[a-z]{2,14}\b", comments.lower())).most_common()]
        self.cumulative_weights = list(accumulate(1 / rank for rank in range(2, len(self.words) + 2)))


class Session:
    """One conversation, as (kind, text) events."""

    def __init__(self, random, language):
        self.random, self.language = random, language
        self.id = self.new_id()
        self.folder = f"/home/dev/{random.choice(PROJECTS)}"
        self.clock = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=random.uniform(0, 350))
        self.files = random.sample(language.files, 5)
        self.topic_words = random.sample(language.words[200:], 25)
        self.reply_marker, self.output_marker = (f"{place}{random.getrandbits(48):x}" for place in ("said", "printed"))

    def new_id(self):
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def now(self):
        self.clock += timedelta(seconds=self.random.uniform(1, 20))
        return self.clock.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def blob(self, size):
        return base64.b64encode(self.random.randbytes(size)).decode()

    def prose(self, sentences):
        words = self.random.choices(self.language.words, cum_weights=self.language.cumulative_weights, k=13 * sentences)
        words[::7] = self.random.choices(self.topic_words, k=len(words[::7]))
        return " ".join(" ".join(words[start : start + 13]).capitalize() + "." for start in range(0, len(words), 13))

    def tool_use(self):
        random = self.random
        name, lines = random.choice(self.files)
        if random.random() < 0.5:
            start = random.randrange(len(lines))
            return f"cat {name}", "\n".join(lines[start : start + int(random.lognormvariate(4.5, 0.8))])
        passed = range(int(random.lognormvariate(2.5, 1)))
        log = (f"{name}::test_{random.choice(self.topic_words)} ok {random.getrandbits(24):06x}" for _ in passed)
        return f"pytest {name}", "\n".join(log)

    def events(self):
        random = self.random
        for _ in range(min(500, 1 + int(random.lognormvariate(1.5, 1.2)))):
            yield "user", self.prose(random.randint(1, 3))
            if random.random() < 0.03:
                yield "image", self.blob(random.randint(100_000, 400_000))
            while random.random() < 0.82:
                if random.random() < 0.3:
                    yield "thinking", self.prose(random.randint(2, 6))
                yield from zip(("call", "result"), self.tool_use(), strict=True)
            yield "assistant", self.prose(random.randint(3, 16))
        yield "call", "make release"
        yield "result", f"uploaded {self.output_marker}"
        yield "assistant", f"Released as {self.reply_marker}."

    def query(self):
        """Return a query for this session: either a few of its topic words, or a sentence with common words too."""
        if self.random.random() < 0.5:
            return " ".join(self.random.sample(self.topic_words, self.random.randint(1, 3)))
        return f"how did we {self.prose(1).lower()}"


def claude_lines(session, events):
    parent = call = None
    for kind, text in events:
        call = f"toolu_{session.new_id()}" if kind == "call" else call
        role, block = {
            "user": ("user", {"type": "text", "text": text}),
            "image": ("user", {"type": "image", "source": {"type": "base64", "data": text}}),
            "result": ("user", {"type": "tool_result", "tool_use_id": call, "content": text}),
            "assistant": ("assistant", {"type": "text", "text": text}),
            "thinking": ("assistant", {"type": "thinking", "thinking": text}),
            "call": ("assistant", {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": text}}),
        }[kind]
        signature = {"signature": session.blob(800)} if kind == "thinking" else {}
        message: dict[str, object] = {"role": role, "content": [block | signature]}
        if role == "assistant":
            usage = {"input_tokens": 6, "cache_read_input_tokens": 90_000, "output_tokens": len(text) // 4}
            message |= {"id": f"msg_{session.new_id()}", "model": "a-model", "usage": usage}
        line = {"type": role, "parentUuid": parent, "uuid": session.new_id(), "sessionId": session.id}
        line |= {"cwd": session.folder, "gitBranch": "main", "isSidechain": False, "timestamp": session.now()}
        parent = line["uuid"]
        yield line | {"message": message} | ({"toolUseResult": {"stdout": text}} if kind == "result" else {})


def codex_lines(session, events):
    def line(line_type, **payload):
        return {"timestamp": session.now(), "type": line_type, "payload": payload}

    yield line("session_meta", id=session.id, cwd=session.folder, source="cli")
    for kind, text in events:
        if kind in ("user", "assistant"):
            yield line("response_item", type="message", role=kind, content=[{"type": "input_text", "text": text}])
            yield line("event_msg", type="user_message" if kind == "user" else "agent_message", message=text)
        elif kind == "thinking":
            summary = [{"type": "summary_text", "text": text}]
            yield line("response_item", type="reasoning", summary=summary, encrypted_content=session.blob(1200))
        elif kind == "call":
            call, arguments = session.new_id(), json.dumps({"cmd": text})
            yield line("response_item", type="function_call", name="exec_command", arguments=arguments, call_id=call)
        elif kind == "result":
            yield line("response_item", type="function_call_output", call_id=call, output=text)


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.write_bytes(msgspec.json.Encoder().encode_lines(lines))


def write_history(home, megabytes, seed=1):
    """Write the history, and a `queries.json` with the queries to time and the unique words that search must find."""
    random, language = Random(seed), Language()
    workload: dict[str, list[object]] = {"queries": [], "planted": []}
    size = 0
    while size < megabytes * 1e6:
        session = Session(random, language)
        if random.random() < 0.25:
            path = home / f".codex/sessions/{session.clock:%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{session.id}.jsonl"
            size += write_lines(path, codex_lines(session, session.events()))
        else:
            path = home / ".claude/projects" / session.folder.replace("/", "-") / f"{session.id}.jsonl"
            size += write_lines(path, claude_lines(session, session.events()))
        if len(workload["queries"]) < QUERIES:
            workload["queries"].append(session.query())
            workload["planted"] += [[session.reply_marker, session.id], [session.output_marker, session.id]]
    (home / "queries.json").write_text(json.dumps(workload), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    parser.add_argument("--mb", type=int, default=1000)
    arguments = parser.parse_args()
    if arguments.home.exists() and any(arguments.home.iterdir()):
        parser.error(f"{arguments.home} is not empty")
    write_history(arguments.home, arguments.mb)

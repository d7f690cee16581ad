"""What an agent's recall costs in tokens, and how often those tokens hold the labelled message.

python benchmarks/tokens.py [SET.json[.gz]...] [--plot docs/pictures/tokens.svg] [--every N]
"""

import argparse
import ast
import random
import re
import sys
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import mean, median, quantiles
from typing import Any, NamedTuple

from labelled import archived, conversations_of, load_set

from chronicle.api.background import BackgroundSync
from chronicle.archive.privacy import Viewer
from chronicle.model import Conversation, Message
from chronicle.server.tool import Call, ToolSpec
from chronicle.server.tools import get_chat_logs, search_history
from chronicle.settings import Settings

TOKENIZER = "openai-community/gpt2"
MOST_TOKENS, LEAST_SAVING = 2000, 0.4

_LENGTHS = (2, 4, 10, 20, 40, 100, 200, 400)
_MODULES = ("argparse", "difflib", "inspect", "mailbox", "pathlib", "shutil", "statistics", "tarfile", "threading")
_TOP_HIT = re.compile(r"^([0-9a-f]{12}) · ", re.MULTILINE)
_SHOWN = re.compile(r"^\[(\d+)\] [UA]: ", re.MULTILINE)

Count = Callable[[str], int]


class Recalled(NamedTuple):
    tokens: int
    right_chat: bool
    shows_message: bool  # Whole, or the stretch of it that matches best.
    whole_message: bool


class Reading(NamedTuple):
    messages: int
    raw: int
    default: int
    by_query: int


def token_counter(name: str) -> Count:
    from tokenizers import Tokenizer

    if not Path(name).is_file():
        from huggingface_hub import hf_hub_download

        name = hf_hub_download(name, "tokenizer.json")
    tokenizer = Tokenizer.from_file(name).compile()
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False, padding=None, truncation=None))


def caller(settings: Settings) -> Callable[..., str]:
    """Calls a tool as the server does, and gives the text that the agent would read."""
    sync = BackgroundSync(settings)

    def call(tool: ToolSpec, **arguments: object) -> str:
        return tool.run(Call(settings, Viewer("agent"), sync, frozenset(arguments)), tool.arguments(**arguments))

    return call


def recalled(haystack: Any, count: Count, every: int) -> Iterator[Recalled]:
    """For each question: a default search, then its top hit read with the same query."""
    conversations = conversations_of(haystack)
    chats = {stored.id: chat for stored, chat in zip(conversations, haystack["conversations"], strict=True)}
    with archived(conversations) as settings:
        call = caller(settings)
        for question in haystack["questions"][::every]:
            found = call(search_history.TOOL, query=question["text"])
            if not (top := _TOP_HIT.search(found)):
                yield Recalled(count(found), False, False, False)
                continue
            chat, read = chats[top[1]], call(get_chat_logs.TOOL, chat_id=top[1], query=question["text"])
            shown = [chat["messages"][int(number) - 1] for number in _SHOWN.findall(read)]
            labelled = [message["text"].strip() for message in shown if message["id"] in question["messages"]]
            right = chat["id"] in question["conversations"]
            whole = right and any(text in read for text in labelled)
            yield Recalled(count(found) + count(read), right, right and bool(labelled), whole)


def recall_line(name: str, results: Sequence[Recalled]) -> str:
    tokens = [each.tokens for each in results]
    right, shown, whole = (100 * mean(column) for column in list(zip(*results, strict=True))[1:])
    return (
        f"{name}: median {median(tokens):.0f} tokens, p95 {quantiles(tokens, n=20)[-1]:.0f}; shows a labelled message "
        f"{shown:.1f}% (whole {whole:.1f}%), of {right:.1f}% with the right chat, on {len(results)} questions"
    )


def coding_conversations() -> list[Conversation]:
    """Each answer is a standard library function: its docstring as prose, then its code in a fence."""
    turns = [turn for module in _MODULES for turn in _turns(module)]
    rng = random.Random(1)
    return [
        Conversation(
            source="generic",
            external_id=str(length),
            messages=[message for turn in rng.sample(turns, length // 2) for message in turn],
        )
        for length in _LENGTHS
    ]


def _turns(module: str) -> Iterator[tuple[Message, Message]]:
    path = Path(sysconfig.get_paths()["stdlib"], f"{module}.py")
    for node in ast.walk(ast.parse(path.read_bytes())) if path.is_file() else ():
        if isinstance(node, ast.FunctionDef) and (prose := ast.get_docstring(node)) and len(node.body) > 1:
            del node.body[0]
            asked = Message("user", f"Write {node.name} for {module}. {prose.splitlines()[0]}")
            yield asked, Message("assistant", f"{prose}\n\n```python\n{ast.unparse(node)}\n```")


def readings(count: Count) -> Iterator[Reading]:
    """The default reading follows every page, so that it covers the same messages as the raw dialogue."""
    conversations = coding_conversations()
    with archived(conversations) as settings:
        call = caller(settings)
        for chat in conversations:
            pages = [call(get_chat_logs.TOOL, chat_id=chat.id)]
            while onward := re.search(r"Go on with start_msg=(\d+)\.$", pages[-1]):
                pages.append(call(get_chat_logs.TOOL, chat_id=chat.id, start_msg=int(onward[1])))
            raw = count("\n".join(f"{message.role}: {message.text}" for message in chat.messages))
            by_query = count(call(get_chat_logs.TOOL, chat_id=chat.id, query=chat.messages[-2].text))
            yield Reading(len(chat.messages), raw, sum(map(count, pages)), by_query)


def plot(measured: Sequence[Reading], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    lengths, *series = zip(*measured, strict=True)
    labels = {"Raw dialogue": "#777777", "Default reading, every page": "#2b7bba", "Reading by query": "#8a4fd3"}
    for (label, colour), tokens in zip(labels.items(), series, strict=True):
        axes.plot(lengths, tokens, marker="o", markersize=4, color=colour, label=label)
    axes.set(xlabel="Messages in the conversation", ylabel="Tokens", title="Reading a code-heavy conversation")
    axes.set(xlim=0, ylim=0)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    with matplotlib.rc_context({"svg.hashsalt": "tokens", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})


def main(argv: Sequence[str] | None = None) -> int:
    """1 if a limit is missed."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="*", type=Path, help="see labelled.py for the format")
    parser.add_argument("--tokenizer", default=TOKENIZER, help="a model on Hugging Face, or a tokenizer.json")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw tokens against conversation length")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="ask only every Nth question")
    args = parser.parse_args(argv)
    count, holds = token_counter(args.tokenizer), True
    for labelled in map(load_set, args.sets):
        results = [each for haystack in labelled["haystacks"] for each in recalled(haystack, count, args.every)]
        print(recall_line(labelled["name"], results), flush=True)
        holds &= median(each.tokens for each in results) < MOST_TOKENS
    measured = list(readings(count))
    for each in measured:
        print(f"{each.messages} messages: raw {each.raw}, default reading {each.default}, by query {each.by_query}")
    saving = 1 - sum(each.default for each in measured) / sum(each.raw for each in measured)
    print(f"default reading saves {saving:.1%} on code-heavy conversations")
    if args.plot:
        plot(measured, args.plot)
    return 0 if holds and saving >= LEAST_SAVING else 1


if __name__ == "__main__":
    sys.exit(main())

"""Measure how many tokens an agent's recall costs, and how often those tokens include the labelled message.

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

from labelled import load_set, temporary_archive, to_conversations

from chronicle.api.context import Context
from chronicle.model import Conversation, Message
from chronicle.server.tool import Call, ToolSpec
from chronicle.server.tools import get_chat_logs, search_history

TOKENIZER = "openai-community/gpt2"
MAX_TOKENS, MIN_SAVING = 2000, 0.4

_LENGTHS = (2, 4, 10, 20, 40, 100, 200, 400)
_MODULES = ("argparse", "difflib", "inspect", "mailbox", "pathlib", "shutil", "statistics", "tarfile", "threading")
_TOP_HIT = re.compile(r"^([0-9a-f]{12}) · ", re.MULTILINE)
_RANGE = re.compile(r"Messages \d+-(\d+) of ")
_SHOWN = re.compile(r"^\[(\d+)\] [UA]: ", re.MULTILINE)

TokenCounter = Callable[[str], int]


class RecallCost(NamedTuple):
    tokens: int
    right_conversation: bool
    shows_message: bool  # Either all of it or its best-matching excerpt.
    whole_message: bool


class ReadCost(NamedTuple):
    messages: int
    raw: int
    default: int
    by_query: int


def token_counter(name: str) -> TokenCounter:
    from tokenizers import Tokenizer

    if not Path(name).is_file():
        from huggingface_hub import hf_hub_download

        name = hf_hub_download(name, "tokenizer.json")
    tokenizer = Tokenizer.from_file(name).compile()
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False, padding=None, truncation=None))


def call_tool(ctx: Context, tool: ToolSpec, **arguments: object) -> str:
    """Call a tool as the server does, and return the text that the agent would read."""
    return tool.run(Call(ctx.settings, ctx.viewer, given=frozenset(arguments)), tool.arguments(**arguments))


def measure_recall(haystack: Any, count: TokenCounter, every: int) -> Iterator[RecallCost]:
    """For each question, run a default search and then read its top hit with the same query."""
    conversations = to_conversations(haystack)
    by_id = {
        stored.id: conversation for stored, conversation in zip(conversations, haystack["conversations"], strict=True)
    }
    with temporary_archive(conversations) as ctx:
        for question in haystack["questions"][::every]:
            found = call_tool(ctx, search_history.TOOL, query=question["text"])
            if not (top := _TOP_HIT.search(found)):
                yield RecallCost(count(found), False, False, False)
                continue
            conversation = by_id[top[1]]
            read = call_tool(ctx, get_chat_logs.TOOL, chat_id=top[1], query=question["text"])
            shown = [conversation["messages"][int(number) - 1] for number in _SHOWN.findall(read)]
            labelled = [message["text"].strip() for message in shown if message["id"] in question["messages"]]
            right = conversation["id"] in question["conversations"]
            whole = right and any(text in read for text in labelled)
            yield RecallCost(count(found) + count(read), right, right and bool(labelled), whole)


def summarize_recall(name: str, results: Sequence[RecallCost]) -> str:
    tokens = [result.tokens for result in results]
    right, shown, whole = (100 * mean(column) for column in list(zip(*results, strict=True))[1:])
    return (
        f"{name}: median {median(tokens):.0f} tokens, p95 {quantiles(tokens, n=20)[-1]:.0f}; shows a labelled message "
        f"{shown:.1f}% (whole {whole:.1f}%), of {right:.1f}% with the right conversation, "
        f"on {len(results)} questions"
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


def default_pages(ctx: Context, conversation: Conversation) -> Iterator[str]:
    last = 0
    while last < len(conversation.messages):
        page = call_tool(ctx, get_chat_logs.TOOL, chat_id=conversation.id, **({"start_msg": last + 1} if last else {}))
        shown = _RANGE.match(page)
        assert shown, f"the reply doesn't say which messages it has: {page[:80]}"
        last = int(shown[1])
        yield page


def measure_reading(count: TokenCounter) -> Iterator[ReadCost]:
    """Count the tokens of each way to read. The default view is followed through every page, to cover all messages."""
    conversations = coding_conversations()
    with temporary_archive(conversations) as ctx:
        for conversation in conversations:
            pages = list(default_pages(ctx, conversation))
            raw = count("\n".join(f"{message.role}: {message.text}" for message in conversation.messages))
            by_query = count(
                call_tool(ctx, get_chat_logs.TOOL, chat_id=conversation.id, query=conversation.messages[-2].text)
            )
            yield ReadCost(len(conversation.messages), raw, sum(map(count, pages)), by_query)


def plot(costs: Sequence[ReadCost], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    lengths, *series = zip(*costs, strict=True)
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
    """Return 1 if a target is missed."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="*", type=Path, help="see labelled.py for the format")
    parser.add_argument("--tokenizer", default=TOKENIZER, help="a model on Hugging Face, or a tokenizer.json")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw tokens against conversation length")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="ask only every Nth question")
    args = parser.parse_args(argv)
    count, meets_targets = token_counter(args.tokenizer), True
    for labelled in map(load_set, args.sets):
        results = [
            result for haystack in labelled["haystacks"] for result in measure_recall(haystack, count, args.every)
        ]
        print(summarize_recall(labelled["name"], results), flush=True)
        meets_targets &= median(result.tokens for result in results) < MAX_TOKENS
    costs = list(measure_reading(count))
    for cost in costs:
        print(f"{cost.messages} messages: raw {cost.raw}, default reading {cost.default}, by query {cost.by_query}")
    saving = 1 - sum(cost.default for cost in costs) / sum(cost.raw for cost in costs)
    print(f"default reading saves {saving:.1%} on code-heavy conversations")
    if args.plot:
        plot(costs, args.plot)
    return 0 if meets_targets and saving >= MIN_SAVING else 1


if __name__ == "__main__":
    sys.exit(main())

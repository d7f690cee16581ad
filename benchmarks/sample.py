"""Print a random sample of Chronicle's answers on a real history, for a judge to compare with the transcripts.

python benchmarks/sample.py HOME [KIND]... [--seed 1] [--folder CHECKOUT] [--out DIR]

KIND is handoffs, fixes (given an error's message), outputs (`fix`, given a whole output), todos, decisions or topics.
HOME is laid out as the apps keep their history. It is only read: the archive is built in a temporary folder.
"""

import argparse
from itertools import islice
from pathlib import Path
from random import Random

from harness import with_temporary_archive

from chronicle.activity.signatures import signatures

EVERYTHING = ("--project", "*", "-n", 1_000_000)


def handoffs(home, random):
    for conversation in shuffled(conversations(home), random):
        yield home.run("handoff", conversation["id"], "--no-sync")


def fixes(home, random):
    """Asks about one of the error messages in a failed command's output. An output that has none is passed over."""
    for place, output in failures(home, random):
        if errors := signatures(output):
            error = random.choice(errors).line
            yield f"{place}: {error}\n\n{fix(home, error)}"


def outputs(home, random):
    for place, output in failures(home, random):
        yield f"{place}: its whole output, which ends:\n{output[-500:]}\n\n{fix(home, output)}"


def failures(home, random):
    """One failed command's output from each conversation that has any."""
    for conversation in shuffled(conversations(home), random):
        messages = home.json("show", conversation["id"], "--all", "--no-sync")["messages"]
        results = [each for each in messages if each["kind"] == "tool_result" and each["tool"] and each["text"].strip()]
        if failed := [each for each in results if each["tool"]["command"] and each["tool"]["outcome"] == "failed"]:
            result = random.choice(failed)
            yield f"{conversation['id']} [{result['number']}]", result["text"]


def fix(home, error):
    return home.run("fix", "--no-sync", "-n", 1, "-", stdin=error)


def todos(home, random):
    for each in shuffled(home.json("insights", "todos", *EVERYTHING)["items"], random):
        if not each["done"]:
            yield f"{each['id']} [{each['message']}] {each['title']}\nOpen: {each['text']}"


def decisions(home, random):
    for each in shuffled(home.json("insights", "brief", *EVERYTHING)["decisions"], random):
        yield f"{each['id']} [{each['message']}] {each['headline']}\nDecided ({each['evidence']}): {each['text']}"


def topics(home, random):
    names = {each["id"]: f"{each['title']} ({each['branch']})" for each in conversations(home)}
    for topic in shuffled(home.json("insights", "topics")["topics"], random):
        yield "\n".join([topic["name"], *(f"  {each} {names[each]}" for each in topic["ids"])])


def conversations(home):
    return home.json("list", "-n", 1_000_000)["conversations"]


def shuffled(items, random):
    return random.sample(items, len(items))


def main():
    kinds = {sample.__name__: sample for sample in (handoffs, fixes, outputs, todos, decisions, topics)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    parser.add_argument("kinds", nargs="*", help="by default, all")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--size", type=int, default=30)
    parser.add_argument("--folder", type=Path, help="where the commands run; by default, in HOME")
    parser.add_argument("--out", type=Path, metavar="DIR", help="write each kind's sample to a file there")
    args = parser.parse_args()
    if unknown := set(args.kinds) - kinds.keys():
        parser.error(f"{min(unknown)} is not one of {', '.join(kinds)}")
    with with_temporary_archive(args.home, args.folder or args.home) as home:
        for kind in args.kinds or kinds:
            items = list(islice(kinds[kind](home, Random(args.seed)), args.size))
            text = "".join(f"== {kind} {number}\n{item.strip()}\n\n" for number, item in enumerate(items, 1))
            if args.out:
                args.out.mkdir(parents=True, exist_ok=True)
                (args.out / f"{kind}.txt").write_text(text, "utf-8")
                text = f"{len(items)} {kind} to judge: {args.out / kind}.txt\n"
            print(text, end="", flush=True)


if __name__ == "__main__":
    main()

"""Kill and race Chronicle, and check that nothing is lost. Run `python benchmarks/stress.py` on Linux or macOS."""

import argparse

from stress_kills import kill_at_random
from stress_servers import race_servers

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--servers", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=25, help="of calls, for each server")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.kills:
        print(kill_at_random(arguments.kills, arguments.seed), flush=True)
    if arguments.servers:
        print(race_servers(arguments.servers, arguments.rounds), flush=True)

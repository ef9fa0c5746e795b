"""Faults at random, each at a random point of a search, under the default settings.

python -m benchmarks.faults [--faults 100] [--seed 0]

A search passes if its trials, top 100, model and predictions equal an undisturbed one's. Recovery
runs from the parts' restart until every batch that was then in flight has been recorded.
"""

import argparse
import random
import statistics
import sys
import traceback
from collections import defaultdict
from contextlib import ExitStack

from tests.service import faults
from tests.service.installations import Installation

TARGET_SECONDS = 30


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, known = random.Random(arguments.seed), faults.DEPLOYED | faults.EMBEDDED
    recoveries, passed = defaultdict(list), 0
    with ExitStack() as stack:
        deployment, embedded = Installation(stack, workers=2, coordinators=2), Installation(stack)
        expected = faults.undisturbed(deployment)
        for number, name in enumerate(rng.choices(list(known), k=arguments.faults), 1):
            site = deployment if name in faults.DEPLOYED else embedded
            after = rng.randint(1, faults.SEARCH["candidates"] // 2)
            try:
                found, seconds = faults.endure(site, known[name], after)
            except Exception:  # the installation may now be in any state
                print(number, name, traceback.format_exc(), *site.log_lines()[-20:], sep="\n")
                break
            wrong = [key for key in expected if found[key] != expected[key]]
            passed += not wrong and seconds <= TARGET_SECONDS
            recoveries[name].append(seconds)
            print(f"{number} {name}: {seconds:.1f} s", *(f"WRONG {k}" for k in wrong), flush=True)
    print("\n| fault | times | median recovery, s | slowest, s |\n|---|---|---|---|")
    for name, each in sorted(recoveries.items()):
        row = (
            name.replace("_", " "),
            len(each),
            f"{statistics.median(each):.1f}",
            f"{max(each):.1f}",
        )
        print("|", " | ".join(map(str, row)), "|")
    print(f"\n{passed} of {arguments.faults} changed nothing and recovered in {TARGET_SECONDS} s.")
    sys.exit(passed < arguments.faults)


if __name__ == "__main__":
    main()

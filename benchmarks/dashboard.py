"""How long a large search takes to open in Chromium: python -m benchmarks.dashboard

A small real search is filled up with made-up trials. Each run has an empty cache, and is timed from
the start of navigation to the first frame with the three charts, the phases and the top-k drawn.
"""

import argparse
import statistics
import tempfile

from laddernas import Client
from laddernas.store.store import Store
from tests.service import parts
from tests.service.browser import chromium
from tests.service.generated import add_trials

DRAWN = """() => Object.keys(window.Chart?.instances ?? {}).length === 3
    && document.querySelector(".ranking") && document.querySelector(".phases")
    && new Promise((done) => requestAnimationFrame(() => done(performance.now() / 1000)))"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=50_000)
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--levels", type=int, default=500, help="Distinct rewards, as of accuracy.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        with Client(home=home) as client:
            search = client.search("example", progress=False, **parts.QUICK)
            missing = arguments.trials - client.trials(search).total
            add_trials(Store(client.settings), search.id, missing, levels=arguments.levels)
        port = parts.free_port()
        url, serve = f"http://127.0.0.1:{port}", [parts.LADDERNAS, "serve", "--port", port]
        with parts.running(serve, env=parts.environment(home=home)), chromium() as browser:
            parts.eventually(lambda: parts.answers(url))
            with Client(url) as client:
                parts.eventually(client.workers)  # it has imported torch, and is idle
            seconds = []
            for _ in range(arguments.runs):
                with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
                    page = context.new_page()
                    page.goto(f"{url}/#/searches/{search.id}", wait_until="commit")
                    seconds.append(page.wait_for_function(DRAWN).json_value())
    each = ", ".join(f"{s:.2f}" for s in seconds)
    print(f"{arguments.trials:,} trials open in {statistics.median(seconds):.2f} s (of {each})")


if __name__ == "__main__":
    main()

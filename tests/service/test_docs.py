"""The Python examples of the README and the docs. A page's examples run in order, as one script."""

import re

import numpy as np
import pandas as pd
import pytest

from laddernas import Client
from tests.service.parts import ROOT

EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LADDERNAS_HOME", str(tmp_path / "home"))
    rng = np.random.default_rng(0)
    ids, churned = np.arange(100, 160), np.repeat(["yes", "no"], 30)
    customers = {"id": ids, "age": rng.integers(20, 70, 60), "churned": churned}
    pd.DataFrame(customers).to_csv("customers.csv", index=False)
    pd.DataFrame({"from": ids[1:], "to": ids[:-1]}).to_csv("calls.csv", index=False)
    names = {}
    for example in EXAMPLE.findall(page.read_text()):
        exec(compile(example, page.name, "exec"), names)
    for client in (each for each in names.values() if isinstance(each, Client)):
        with client:
            assert client.settings.server or "failed" not in {s.state for s in client.searches()}

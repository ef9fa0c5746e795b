import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "own-data.md"


def test_the_worked_example_goes_from_two_files_to_predictions(tmp_path):
    script = re.search(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]
    env = {name: value for name, value in os.environ.items() if not name.startswith("LADDERNAS_")}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    env["LADDERNAS_HOME"] = str(tmp_path / "home")
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=env, check=True, timeout=300)
    with (tmp_path / "predictions.csv").open() as file:
        header, *rows = csv.reader(file)
    assert header[:2] == ["id", "prediction"]
    assert [row[0] for row in rows] == [f"{number:03}" for number in range(1, 13)]
    for _, prediction, *probabilities in rows:
        assert prediction in ("yes", "no")
        assert sum(map(float, probabilities)) == pytest.approx(1, abs=1e-3)

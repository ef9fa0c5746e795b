import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    """The read-only folder of real graphs and files, which is not in the repository."""
    folder = os.environ.get("LADDERNAS_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real data: set LADDERNAS_TEST_DATA to its folder")
    return Path(folder).resolve()


def pytest_addoption(parser):
    parser.addoption("--forbid-skips", action="store_true", help="Fail on a skip, but for CUDA.")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if not session.config.getoption("--forbid-skips"):
        return
    for report in reporter.stats.get("skipped", []):
        if "cuda" not in (reason := report.longrepr[2]).lower():
            reporter.write_line(f"\nNo skip is allowed: {report.nodeid}: {reason}", red=True)
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

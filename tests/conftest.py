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

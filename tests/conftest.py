import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public datasets that REGARD_DATA names."""
    if not os.environ.get("REGARD_DATA"):
        pytest.skip("REGARD_DATA does not name a folder of real data")
    return Path(os.environ["REGARD_DATA"])

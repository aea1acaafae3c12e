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


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """A small synthetic set, with simulated gaze in simulated-gaze.csv."""
    import regard

    return regard.write_shapes(tmp_path_factory.mktemp("data") / "shapes", per_class=10, size=64)

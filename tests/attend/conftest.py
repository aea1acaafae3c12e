import pytest
import street

import regard


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    """A folder with photos/, gaze/, cache/ and model/, which is the default head fitted on them."""
    root = tmp_path_factory.mktemp("street")
    photos, gaze = street.write_photos(root, range(50))
    regard.fit_attention(photos, gaze, root / "model", detector=street.detector(), epochs=8, cache=root / "cache")
    return root


@pytest.fixture(scope="session")
def bdd_a(tmp_path_factory):
    return street.write_bdd_a(tmp_path_factory.mktemp("data") / "BDDA", {"training": 6, "validation": 2, "test": 3})

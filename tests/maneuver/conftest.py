import pytest

import regard


@pytest.fixture(scope="session")
def drives(tmp_path_factory):
    return regard.write_drives(tmp_path_factory.mktemp("maneuver") / "drives", per_class=12)


@pytest.fixture(scope="session")
def fitted(drives):
    """One published fold of 40 and 20 clips, on a random ResNet, so that the test is quick and needs no download."""
    rows = [
        f"{clip.parent.name}\\{clip.stem}\\,{clip.parent.name},50,{'training' if int(clip.stem) < 8 else 'validation'}"
        for clip in sorted(drives.glob("cabin/*/*.mp4"))
    ]
    (drives.parent / "fold0.csv").write_text("\r\n".join(rows))
    return regard.fit_maneuvers(drives, drives.parent / "model", fold_files=drives.parent, pretrained=False)

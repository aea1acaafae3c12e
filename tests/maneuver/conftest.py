import pytest

import regard


@pytest.fixture(scope="session")
def drives(tmp_path_factory):
    return regard.write_drives(tmp_path_factory.mktemp("maneuver") / "drives", per_class=24)


@pytest.fixture(scope="session")
def fitted(drives):
    """One published fold of 80 and 40 clips, on a random ResNet, so that the test is quick and needs no download."""
    splits = ("training", "validation", "training")
    rows = [
        f"{clip.parent.name}\\{clip.stem}\\,{clip.parent.name},50,{splits[int(clip.stem) // 8]}"
        for clip in sorted(drives.glob("cabin/*/*.mp4"))
    ]
    (drives.parent / "fold0.csv").write_text("\r\n".join(rows))
    return regard.fit_maneuvers(drives, drives.parent / "model", fold_files=drives.parent, pretrained=False)

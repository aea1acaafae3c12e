"""A kill or a full disk leaves nothing that passes for a whole result, and the same command then runs again."""

import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from study import kit

from regard.data.layouts import open_images
from regard.data.map_files import load_maps
from regard.data.results import ResultFolder, read_result
from regard.data.tables import write_table
from regard.errors import RegardError
from regard.gaze import open_gaze
from regard.study.bundle import Bundle
from regard.workflows.gaze_heatmaps import save_heatmaps
from regard.workflows.shapes import write_shapes
from regard.workflows.study_check import check_study
from regard.workflows.study_export import export_study

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def in_child(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)


def moments(monkeypatch, folder, run):
    """What a kill would leave of `folder` before each renaming, deletion and new file, as copies of it."""
    copies = []

    def copying(step):
        def copy_first(*arguments, **options):
            if folder.exists() and (not copies or contents(copies[-1]) != contents(folder)):
                copies.append(shutil.copytree(folder, folder.with_name(f"moment-{len(copies)}")))
            return step(*arguments, **options)

        return copy_first

    with monkeypatch.context() as patch:
        for owner, name in ((Path, "replace"), (Path, "unlink"), (ResultFolder, "file")):
            patch.setattr(owner, name, copying(getattr(owner, name)))
        run()
    return copies


def gaze_on(*images):
    return pd.DataFrame({"image": images, "x": 5, "y": 5, "duration_ms": 90})


def test_an_overwrite_killed_at_any_moment(tmp_path, monkeypatch):
    def save(images, out):
        save_heatmaps(gaze_on(*images), out, image_px=(16, 16), sigma_px=2, overwrite=True)

    save("ab", tmp_path / "maps")
    (tmp_path / "maps/notes.md").write_text("Mine.")
    killed = moments(monkeypatch, tmp_path / "maps", lambda: save("bcd", tmp_path / "maps"))
    assert len(killed) > 8
    for folder in killed:
        if (folder / "result.json").exists():
            assert [f"{image}.png" for image in load_maps(folder).ids] == read_result(folder)["files"][:-1]
        else:
            for read in (load_maps, open_images, open_gaze):
                with pytest.raises(RegardError, match=r"only part of a result|holds no"):
                    read(folder)
        save("e", folder)
        assert sorted(contents(folder)) == ["e.png", "notes.md", "quality.csv", "result.json"]


KILLED = """
import os, signal, sys
from regard.workflows.shapes import write_shapes
stop = lambda done, _: done < 6 or os.kill(os.getpid(), signal.SIGKILL)
write_shapes(sys.argv[1], per_class=10, size=16, progress=stop)
"""


def test_a_killed_run_is_refused_as_input_and_runs_again_unasked(tmp_path):
    out = tmp_path / "shapes"
    assert in_child(KILLED, out).returncode == -signal.SIGKILL
    for part in (out, out / "train"):
        with pytest.raises(RegardError, match="`regard data shapes` was stopped there"):
            open_images(part)
    with pytest.raises(RegardError, match="holds no images"):
        open_images(tmp_path)
    with pytest.raises(RegardError, match="part of a result of `data shapes`"):
        ResultFolder(out, "audit").claim(overwrite=True)
    whole = contents(write_shapes(tmp_path / "whole", per_class=10, size=16))
    assert contents(write_shapes(out, per_class=10, size=16)) == whole


@pytest.fixture
def design(tmp_path, monkeypatch):
    monkeypatch.setattr("regard.study.pictures.PICTURE_SIDE", 16)
    monkeypatch.setattr(kit, "SETS", {"test": 4})
    people = {"per_condition": 9, "id_parameter": "PID"}
    return kit.write_design(tmp_path, kit.write_materials(tmp_path), participants=people, pages=[kit.trials("predict")])


def test_a_freeze_killed_at_any_moment(design, tmp_path, monkeypatch):
    killed = moments(monkeypatch, tmp_path / "bundle", lambda: check_study(design, tmp_path / "bundle"))
    unfinished = [folder for folder in killed if not (folder / "result.json").exists()]
    assert len(unfinished) > 8
    for folder in unfinished:
        with pytest.raises(RegardError, match=r"no frozen study|no finished result"):
            Bundle(folder)
    for folder in unfinished[::4]:
        assert check_study(design, folder).fingerprint == Bundle(tmp_path / "bundle").fingerprint
        assert contents(folder).keys() == contents(tmp_path / "bundle").keys()


def test_no_ids_outlive_an_export_killed_while_overwriting(design, tmp_path, monkeypatch):
    bundle, out = check_study(design, tmp_path / "bundle").bundle, tmp_path / "export"
    with kit.fieldwork(bundle) as work:
        kit.take_part(work, "token", external_id="private-id")
    export_study(bundle, out, payments=True)
    for folder in moments(monkeypatch, out, lambda: export_study(bundle, out, payments=True, overwrite=True))[::2]:
        export_study(bundle, folder, overwrite=True)
        assert not any(b"private-id" in content for content in contents(folder).values())


# The limit on a file's size makes writes fail in the kernel, as on a full disk.
FULL_DISK = """
import resource, sys
from pathlib import Path
import numpy as np, pandas as pd
from matplotlib.figure import Figure
from PIL import Image
from safetensors.numpy import save_file
from regard.data.files import replacing, save_arrays, save_jpeg, write_text
from regard.data.map_files import load_maps
from regard.data.tables import write_table
from regard.data.video_writer import writing_video
from regard.errors import RegardError

folder, noise = Path(sys.argv[1]), np.random.default_rng(0).integers(256, size=(300, 300), dtype=np.uint8)
save_arrays(folder.parent / "packed.npz", {"maps": noise[None]}, compressed=True)
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

def film(path):
    with writing_video(path, 5) as add:
        add(noise)

def drafted(write):
    def run(path):
        with replacing(path) as draft:
            write(draft)
    return run

for name, write in {
    "a.txt": lambda path: write_text(path, "x" * 600),
    "a.csv": lambda path: write_table(pd.DataFrame({"x": noise.ravel()}), path),
    "a.npz": lambda path: save_arrays(path, {"x": noise}),
    "a.npy": drafted(lambda draft: np.save(draft, noise)),
    "a.safetensors": drafted(lambda draft: save_file({"x": noise}, draft)),
    "a.png": drafted(Image.fromarray(noise).save),
    "a.jpg": drafted(lambda draft: save_jpeg(Image.fromarray(noise), draft, 90)),
    "a.svg": drafted(Figure().savefig),
    "a.mp4": film,
    "unpacked": lambda _: load_maps(folder.parent / "packed.npz"),
}.items():
    try:
        write(folder / name)
    except RegardError as error:
        print(error)
"""


def test_a_full_disk_is_named_and_keeps_the_earlier_file_whichever_library_writes(tmp_path):
    out = tmp_path / "out"
    earlier = {f"a.{end}": b"old" for end in ("txt", "csv", "npz", "npy", "safetensors", "png", "jpg", "svg", "mp4")}
    out.mkdir()
    for name, content in earlier.items():
        (out / name).write_bytes(content)
    child = in_child(FULL_DISK, out)
    assert child.returncode == 0, child.stderr
    *written, unpacked = child.stdout.splitlines()
    assert [line.partition(" could not be written")[0] for line in written] == [str(out / name) for name in earlier]
    assert all("free disk space" in line for line in written) and "TMPDIR" in unpacked
    assert contents(out) == earlier


COMMAND = """
import resource, sys
from regard.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv.pop(1)),) * 2)
main()
"""


def test_a_full_disk_under_the_database_is_named_and_loses_no_answer(design, tmp_path):
    bundle = check_study(design, tmp_path / "bundle").bundle
    with kit.fieldwork(bundle) as work:
        kit.take_part(work, "one", external_id="stays")
        kit.take_part(work, "two", external_id="leaves")
        # While a server holds the database open, its log is longer than this limit.
        child = in_child(COMMAND, 40_000, "study", "withdraw", bundle, "leaves")
    assert child.returncode == 1 and "free disk space" in child.stderr and "Traceback" not in child.stderr
    assert export_study(bundle, tmp_path / "export")["participants"]["finished"] == 2


def test_a_table_in_parts_is_written_whole_or_not_at_all(tmp_path):
    def parts(stop):
        yield from (pd.DataFrame({"name": [name]}) for name in ("a", "=b"))
        if stop:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        write_table(parts(stop=True), tmp_path / "a.csv")
    assert not contents(tmp_path)
    write_table(parts(stop=False), tmp_path / "a.csv")
    assert contents(tmp_path) == {"a.csv": b"name\na\n'=b\n"}

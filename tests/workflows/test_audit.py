import json

import numpy as np
import pandas as pd
import pytest
import torch
from captum.attr import LayerGradCam, NoiseTunnel, Saliency
from filelock import FileLock
from toys import PatchReader, hook_count, patch_images, patch_maps, random_images, save_photos, small_cnn, truncate

import regard

NAMES = [f"{label}/{n}.jpg" for label in ("cat", "dog") for n in range(5)]
CLASSES = ["dog", "cat", "fox", "owl"]


@pytest.fixture
def photos(tmp_path):
    return save_photos(tmp_path / "photos", NAMES)


def run(photos, out, module=None, **options):
    model = regard.Classifier(module or small_cnn(), 0.5, 0.25, size=16, classes=CLASSES)
    return regard.audit(model, photos, out, **{"methods": ["gradcam", "ixg"], "batch_size": 8} | options)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_an_audit_is_explain_then_road(photos, tmp_path):
    result = run(photos, tmp_path / "out")
    model = regard.Classifier(small_cnn(), 0.5, 0.25, size=16, classes=CLASSES)
    expected = regard.road(model, photos, regard.explain(model, photos, ["gradcam", "ixg"]))
    pd.testing.assert_frame_equal(result.summary, expected.summary, atol=1e-5)
    pd.testing.assert_frame_equal(regard.load_audit(tmp_path / "out").scores, result.scores)
    saved = pd.read_csv(tmp_path / "out" / "summary.csv", index_col="method")
    pd.testing.assert_frame_equal(saved, result.summary)
    assert len(pd.read_csv(tmp_path / "out" / "scores.csv")) == 10 * 6 * 10
    info = json.loads((tmp_path / "out" / "result.json").read_text())
    assert (info["format_version"], info["status"], info["summary"][0]["gap"]) == (
        1,
        "complete",
        result.summary["gap"].iloc[0],
    )
    assert not any(str(tmp_path).encode() in data for data in contents(tmp_path / "out").values())
    page = result.report.read_text()
    assert result.road.findings[0] in page and "data:image/jpeg" in page and "://" not in page


def interrupt_at(count):
    def progress(done, total):
        if done == count:
            raise KeyboardInterrupt

    return progress


@pytest.mark.parametrize(
    ("stop", "finished"), [({"limit": 3}, 3), ({"time_limit": 1e-9}, 1), ({"progress": interrupt_at(4)}, 4)]
)
def test_a_stopped_audit_is_valid_and_continues_to_the_same_result(photos, tmp_path, stop, finished):
    partial = run(photos, tmp_path / "out", **stop)
    assert not partial.complete and partial.info["status"] == "partial" and len(partial.road.images) == finished
    assert "This result is partial" in partial.report.read_text()
    assert list(partial.road.images.index) != NAMES[:finished]
    with (tmp_path / "out" / "records.jsonl").open("a") as journal:
        journal.write('{"road": {"ima')  # as a broken copy would leave it
    steps = []
    run(photos, tmp_path / "out", progress=lambda done, total: steps.append(done))
    run(photos, tmp_path / "unbroken")
    assert steps == list(range(finished, 11))
    assert contents(tmp_path / "out") == contents(tmp_path / "unbroken")


def test_old_and_new_are_never_mixed(photos, tmp_path):
    out = tmp_path / "out"
    first = run(photos, out, limit=4)
    before = contents(out)
    for change, cause in [
        ({"module": small_cnn(seed=1)}, "model"),
        ({"seed": 1}, "seed"),
        ({"methods": "ixg"}, "methods"),
    ]:
        with pytest.raises(regard.RegardError, match=f"differs in: {cause}"):
            run(photos, out, **change)
    with pytest.raises(regard.RegardError, match="Unknown method"):
        run(photos, out, methods="nope", overwrite=True)
    run(photos, out, limit=2)
    save_photos(photos, [first.road.images.index[0]], (30, 30))
    with pytest.raises(regard.RegardError, match="differs in its pixels"):
        run(photos, out)
    assert contents(out) == before
    assert run(photos, out, seed=1, overwrite=True).complete


def test_a_changed_function_or_map_is_noticed(tmp_path):
    images, options = patch_images(4), {"limit": 2, "gallery": False}
    regard.audit(
        PatchReader(), images, tmp_path, methods={"m": lambda x, t: x * 2}, maps={"s": patch_maps(4)}, **options
    )
    regard.audit(
        PatchReader(), images, tmp_path, methods={"m": lambda x, t: x * 2}, maps={"s": patch_maps(4)}, **options
    )
    with pytest.raises(regard.RegardError, match="differs in: methods"):
        regard.audit(PatchReader(), images, tmp_path, methods={"m": lambda x, t: x * -2}, maps={"s": patch_maps(4)})
    with pytest.raises(regard.RegardError, match="label or maps"):
        regard.audit(PatchReader(), images, tmp_path, methods={"m": lambda x, t: x * 2}, maps={"s": -patch_maps(4)})


def test_a_truncated_jpeg_is_named_and_can_be_replaced_later(photos, tmp_path):
    whole = (photos / "dog/2.jpg").read_bytes()
    truncate(photos / "dog/2.jpg")
    result = run(photos, tmp_path / "out")
    assert (
        len(result.road.images) == 9
        and "dog/2.jpg" in result.info["skipped"]
        and "dog/2.jpg" in result.report.read_text()
    )
    (photos / "dog/2.jpg").write_bytes(whole)
    assert len(run(photos, tmp_path / "out").road.images) == 10


def test_the_sanity_check_catches_a_map_that_ignores_the_model(tmp_path):
    module = small_cnn()
    weights = [parameter.clone() for parameter in module.parameters()]
    methods = [{"brightness": lambda images, targets: images}, "gradcam"]
    result = regard.audit(module, random_images(), tmp_path, methods=methods)
    assert result.sanity["changes"].to_dict() == {"brightness": False, "gradcam": True}
    assert "brightness maps barely change" in result.notes[0]
    assert all(map(torch.equal, weights, module.parameters())) and hook_count(module) == 0


def test_names_stay_text_and_images_can_stay_out(tmp_path):
    photos = save_photos(tmp_path / "photos", ["=1+1.png", "<script>.png"])
    result = run(photos, tmp_path / "out", methods=[], maps={"<i>$\\x$": np.ones((2, 4, 4))})
    page = result.report.read_text()
    assert "&lt;script&gt;" in page and "<script" not in page and "<i>" not in page
    assert "\n'=1+1.png," in (tmp_path / "out" / "images.csv").read_text()
    assert "=1+1.png" in regard.load_audit(tmp_path / "out").road.images.index
    again = run(photos, tmp_path / "out", methods=[], maps={"<i>$\\x$": np.ones((2, 4, 4))}, gallery=False)
    assert "image/jpeg" not in again.report.read_text()


def test_other_peoples_files_are_safe(photos, tmp_path):
    (tmp_path / "scores.csv").write_text("mine")
    with pytest.raises(regard.RegardError, match=r"already holds 'scores\.csv'"):
        run(photos, tmp_path)
    with FileLock(tmp_path / "busy/.lock"), pytest.raises(regard.RegardError, match="Another run"):
        run(photos, tmp_path / "busy")


def test_saved_explanations_audit_like_fresh_ones(photos, tmp_path):
    model = regard.Classifier(small_cnn(), 0.5, 0.25, size=16, classes=CLASSES)
    regard.save_explanations(model, photos, tmp_path / "maps", methods=["ixg"])
    assert np.load(tmp_path / "maps" / "ixg.npz")["maps"].shape == (10, 16, 16)
    assert (tmp_path / "maps/overlays/ixg/dog/4.jpg").is_file()
    gaps = run(photos, tmp_path / "out", maps={"saved": tmp_path / "maps" / "ixg.npz"}).road.gaps
    np.testing.assert_allclose(gaps["saved"], gaps["ixg"], atol=1e-5)
    with pytest.raises(regard.RegardError, match="--overwrite"):
        regard.save_explanations(model, photos, tmp_path / "maps", methods=["gb"])
    info = regard.save_explanations(model, photos, tmp_path / "maps", methods=["gb"], limit=2, overwrite=True)
    assert info["status"] == "partial" and not (tmp_path / "maps" / "ixg.npz").exists()


def test_a_result_never_replaces_or_joins_its_inputs(photos):
    (photos / "images.csv").write_text("path\ncat/0.jpg\n")
    with pytest.raises(regard.RegardError, match="would replace"):
        run(photos / "images.csv", photos, overwrite=True)
    with pytest.raises(regard.RegardError, match="taken for photos"):
        regard.save_explanations(regard.Classifier(small_cnn(), 0, 1), photos, photos)


def test_a_changed_setting_of_a_users_object_is_noticed_and_a_random_method_may_continue(tmp_path):
    module, images = small_cnn(), random_images()

    def audit(out, method, **options):
        return regard.audit(module, images, tmp_path / out, methods={"m": method}, gallery=False, **options)

    audit("layer", LayerGradCam(module, module[5]), limit=2)
    with pytest.raises(regard.RegardError, match="'m' gives other results"):
        audit("layer", LayerGradCam(module, module[2]))
    assert audit("layer", LayerGradCam(module, module[5])).complete
    audit("random", NoiseTunnel(Saliency(module)), limit=2)
    assert audit("random", NoiseTunnel(Saliency(module))).complete


def test_an_object_shaped_like_grad_cams_can_be_audited(tmp_path):
    class Cam:
        model, activations_and_grads, detach = small_cnn(), None, True

        def __call__(self, inputs, targets):
            return inputs.detach().numpy()[:, 0]

    assert regard.audit(Cam.model, random_images(), tmp_path, methods=[Cam()]).road.methods == ["Cam"]


def test_saved_maps_are_refused_for_another_crop_picture_or_class(photos, tmp_path):
    model = regard.Classifier(small_cnn(), 0.5, 0.25, size=16, classes=CLASSES)
    regard.save_explanations(model, photos, tmp_path / "maps", methods="ixg", limit=3, target=1)
    saved = {"saved": tmp_path / "maps" / "ixg.npz"}
    assert len(run(photos, tmp_path / "same", maps=saved, limit=3).road.images) == 3
    with pytest.raises(regard.RegardError, match="no map for 1 of"):
        run(photos, tmp_path / "more", maps=saved, limit=4)
    with pytest.raises(regard.RegardError, match="but the target is class 2"):
        run(photos, tmp_path / "class", maps=saved, limit=3, target=2)
    closer = regard.Classifier(small_cnn(), 0.5, 0.25, size=16, resize=20, classes=CLASSES)
    with pytest.raises(regard.RegardError, match="another crop"):
        regard.audit(closer, photos, tmp_path / "crop", maps=saved, limit=3)
    maps = regard.explain(model, random_images(), "ixg")
    assert len(regard.road(small_cnn(), random_images() * 4 - 2, maps).images) == 6
    with pytest.raises(regard.RegardError, match="different picture"):
        regard.road(model, random_images()[::-1], maps)
    with pytest.raises(regard.RegardError, match="no map for 1 of"):
        regard.road(model, random_images(), regard.Maps(np.asarray(maps["ixg"]), ids=range(1, 7)))

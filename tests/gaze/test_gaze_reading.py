import numpy as np
import pandas as pd
import pytest
from PIL import Image

from regard.errors import RegardError
from regard.gaze import open_gaze, read_fixations

WHERE = ["x", "y", "duration_ms"]
FULL_HD = {"screen_px": (1920, 1080)}


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="gaze.csv", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_fixations(tmp_path / name, **options)

    return read_text


def rows(fixations):
    return fixations.table[WHERE].round(3).to_numpy().tolist()


@pytest.mark.parametrize("separator", ["\t", ";"])
def test_decimal_comma(read, separator):
    assert rows(read("x|y|duration_ms\n512,5|20|100\n".replace("|", separator))) == [[512.5, 20, 100]]


def test_off_image_and_lost_fixations_are_dropped_and_counted(read):
    found = read("x,y,duration_ms\n-5,9,99\n500,9,99\n9,375,99\n0,0,99\n,,99\n499.9,0,99\n", image_px=(500, 375))
    assert rows(found) == [[499.9, 0, 99]]
    assert found.quality[["fixations", "off_image", "no_position"]].to_numpy().tolist() == [[1, 3, 2]]
    assert open_gaze(found)[0][:, :200].max() == 0


@pytest.mark.parametrize(
    ("placement", "on_screen"),
    [
        ("fit", (240 + 100 * 2.88, 75 * 2.88)),
        ("center", (710 + 100, 352.5 + 75)),
        ("stretch", (100 * 3.84, 75 * 2.88)),
        ((20, 40, 1000, 750), (220, 190)),
    ],
)
def test_gaze_lands_on_the_same_image_pixel(read, placement, on_screen):
    text = "x,y,duration_ms\n{},{},200\n-1,500,200\n".format(*on_screen)
    assert rows(read(text, image_px=(500, 375), placement=placement, **FULL_HD)) == [[100, 75, 200]]


def test_letterboxing_takes_sizes_from_photos_and_scales_sigma(read, tmp_path):
    Image.new("RGB", (500, 375)).save(tmp_path / "bird.png")
    text = "image,x,y,duration_ms\nbird,528,216,200\nbird,100,500,200\ninstructions,9,9,200\n"
    found = read(text, images=tmp_path, placement="fit", screen_mm=(530, 298), distance_mm=600, **FULL_HD)
    assert rows(found) == [[100, 75, 200]]
    assert found.quality["off_image"].tolist() == [1]
    assert found.images["sigma_px"]["bird.png"] == pytest.approx(np.tan(np.radians(2)) * 600 * 1920 / 530 / 2.88)


def test_cub_gha_run_counts_both_lines_of_an_id(read):
    found = read("7,500,375,10,20,100,30,40,200\r\n8,400,500,5,6,70\r\n7,500,375,50,60,300\r\n", "Fixation_run1.txt")
    assert found.table["image"].tolist() == ["7", "7", "8", "7"]
    assert rows(found)[-1] == [50, 60, 300]
    assert len(open_gaze(found).fixations_on(0)) == 3
    assert found.images["sigma_px"].tolist() == pytest.approx([75 / 2.88, 75 / 2.16])


def test_cub_gha_pooled_is_in_screen_pixels_and_keeps_the_last_fixation(read):
    found = read("7,500,375,1440,1080,240,0,528,216,100,10,10,100,960,540,250\n", "Fixation.txt")
    assert rows(found) == [[100, 75, 100], [250, 187.5, 250]]
    assert found.images["sigma_px"]["7"] == pytest.approx(75 / 2.88)


def test_cxr_eye_folder(tmp_path):
    header = "SESSION_ID,MEDIA_ID,DICOM_ID,Time (in secs),FPOGX,FPOGY,FPOGS,FPOGD,FPOGID,FPOGV,X_ORIGINAL,Y_ORIGINAL\n"
    body = "1,0,ab-12,0.3,.5,.5,0.1,0.2,1,1,120,90\n1,0,ab-12,0.9,.1,.5,0.4,0.5,2,1,-40,90\n"
    (tmp_path / "fixations.csv").write_text(header + body)
    (tmp_path / "eye_gaze.csv").write_text(header + body)
    (tmp_path / "master_sheet.csv").write_text('dicom_id,cxr_exam_indication\nab-12,"two\nlines"\n')
    (tmp_path / "files/p10").mkdir(parents=True)
    Image.new("L", (250, 300)).save(tmp_path / "files/p10/ab-12.jpg")
    found = read_fixations(tmp_path, tmp_path / "files")
    assert rows(found) == [[120, 90, 200]]
    assert found.images.loc["p10/ab-12.jpg"].tolist() == [250, 300, 150]


def test_tobii_groups_rows_and_splits_a_fixation_at_a_change_of_image(read):
    header = (
        "Recording timestamp [μs]|Sensor|Participant name|Presented Media name|Presented Media width|"
        "Presented Media height|Presented Media position X (DACSpx)|Presented Media position Y (DACSpx)|"
        "Original Media width|Original Media height|Eye movement type|Gaze event duration|Eye movement type index|"
        "Fixation point X|Fixation point Y\n"
    )
    shown = "{}|400|300|100|50|800|600".format
    stretches = [
        (10, "||||||", "Fixation|100|1|5|5"),
        (10, shown("a.png"), "Fixation|100|2|150|75"),
        (3, shown("a.png"), "Saccade|30|2||"),
        (12, shown("a.png"), "Fixation|200|3|300|200"),
        (8, shown("b.png"), "Fixation|200|3|300|200"),
    ]
    lines = [f"{media}|{event}" for count, media, event in stretches for _ in range(count)]
    body = "".join(f"{at * 10_000}|{s}|P1|{line}\n" for at, line in enumerate(lines) for s in ("Eye Tracker", "Mouse"))
    found = read((header + body).replace("|", "\t"), "export.tsv")
    assert rows(found) == [[100, 50, 100], [400, 300, 120], [400, 300, 80]]
    assert found.table["start_ms"].tolist() == [100, 230, 350]


def test_gazepoint_takes_the_last_valid_row(read):
    text = "MEDIA_NAME,TIME(2024/01/02 10:00:00),FPOGX,FPOGY,FPOGS,FPOGD,FPOGID,FPOGV,\n"
    text += "m,0.1,0.4,0.4,0,0.1,1,1,\nm,0.2,0.5,0.25,0,0.2,1,1,\nm,0.3,0.9,0.9,0,0.2,1,0,\n"
    assert rows(read(text, **FULL_HD)) == [[960, 270, 200]]


def test_pupil_core_origin_is_bottom_left(read):
    text = "world_index,fixation_id,start_timestamp,duration,norm_pos_x,norm_pos_y,on_surf\n"
    found = read(text + "0,4,12.5,180,0.2,0.9,True\n1,4,12.5,180,0.3,0.9,True\n", image_px=(200, 100))
    assert rows(found) == [[50, 10, 180]]
    assert found.table["start_ms"].tolist() == [12_500]
    heatmap = open_gaze(found)[0]
    assert heatmap[:50].sum() > 100 * heatmap[50:].sum()


def test_pupil_core_samples_of_low_confidence_are_lost(recording, stops):
    samples = recording()
    export = pd.DataFrame(
        {"gaze_timestamp": samples["time_ms"] / 1000, "x_norm": samples["x"] / 1024, "y_norm": 1 - samples["y"] / 768}
    ).assign(confidence=0.9)
    export.loc[50:60, ["x_norm", "confidence"]] = 0.5
    found = read_fixations(export, image_px=(1024, 768), px_per_degree=30)
    np.testing.assert_allclose(found.table[["x", "y"]], stops, atol=1)
    assert found.quality["lost_samples"].tolist() == [11]


EYELINK = """** A simulated recording
MSG\t1 DISPLAY_COORDS 0 0 1023 767
MSG\t990 TRIALID 1
START\t1000 \tLEFT\tRIGHT\tSAMPLES\tEVENTS
1000\t  .\t  .\t  0.0\t 500.0\t 380.0\t 900.0\t.....
1002\t  .\t  .\t  0.0\t  .\t  .\t  0.0\t.....
EFIX L   1000\t1098\t100\t  500.0\t  380.0\t 900
MSG\t1110 10 !V IMGLOAD CENTER my images/cat.png 512 384 400 300
EFIX L   1120\t1418\t300\t  412.0\t  284.0\t 900
EFIX R   1120\t1398\t280\t  414.0\t  286.0\t 900
END\t1500 \tSAMPLES\tEVENTS\tRES\t 35.00\t 35.00
MSG\t1510 !V TRIAL_VAR picture dog.png
"""


def test_eyelink_uses_one_eye_and_the_image_on_show(read):
    found = read(EYELINK, "s1.asc")
    assert rows(found) == [[100, 50, 300]]
    assert found.images.loc["my images/cat.png"].tolist() == [400, 300, 70]
    assert found.quality[["samples", "lost_samples", "off_image"]].to_numpy().tolist() == [[2, 1, 1]]
    assert rows(read(EYELINK, "s1.asc", eye="right")) == [[102, 52, 280]]
    assert read(EYELINK, "s1.asc", trial_var="picture").images.loc["dog.png"].tolist() == [1024, 768, 70]


def test_eyelink_image_without_a_size_takes_the_photos(read, tmp_path):
    Image.new("RGB", (400, 300)).save(tmp_path / "cat.png")
    assert rows(read(EYELINK.replace(" 400 300", ""), "s1.asc", images=tmp_path)) == [[100, 50, 300]]


def test_folder_gives_each_file_a_viewer(tmp_path):
    table = pd.DataFrame({"Stimulus": ["a"], "X [px]": [5], "Y [px]": [6], "Start (s)": [1.0], "End (s)": [1.25]})
    table.to_excel(tmp_path / "ann.xlsx", index=False)
    table.to_csv(tmp_path / "bo.csv", index=False, sep=";", decimal=",")
    (tmp_path / "README.txt").write_text("Notes on the study.")
    found = read_fixations(tmp_path)
    assert found.table.to_numpy().tolist() == [["a", viewer, 5, 6, 1000, 250] for viewer in ("ann", "bo")]
    assert "README.txt" in found.notes[-1]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("time_ms,x,y\n0,5,5\n2,5,5\n", {}, "--screen-mm and --distance-mm, or --px-per-degree"),
        ("time_ms,x,y\n0,5,5\n2,5,5\n", {"px_per_degree": 30}, "No fixation was found in 2 samples"),
        ("x,y\n5,5\n", {}, "no times"),
        ("a,b\n5,5\n", {}, "no x column"),
        ("x,y,duration_ms\n", {}, "no rows"),
        ("x,y,duration_ms\n5,5,-1\n", {}, "Line 2 .* negative duration"),
        ("x,y,duration_ms\n0.5,0.4,90\n", {}, "--coordinates fractions"),
        ("x [deg],y [deg],duration_ms\n5,4,90\n", {}, "not in pixels"),
        ("x,y,duration_ms\n5,5,90\n", {"origin": "bottom-left"}, "--image-px"),
        ("x,y,duration_ms\n5,5,90\n", {"image_px": (500, 375), **FULL_HD}, "--placement fit"),
        ("x,y,duration_ms\n5,5,90\n", {"image_px": (4, 4)}, "lie off their images"),
        ("x,y,duration_ms\n5,5,90\n", {"screen_mm": (53, 30), "distance_mm": 2}, "in millimeters"),
        ("image,x,y,duration_ms\na,5,5,90\n,5,5,90\n", {}, "Line 3 .* no image"),
        ("image,x,y,duration_ms\na,5,5,90\nTotal,5,5,90\n", {}, "Line 3 .* totals"),
        ("x,y,duration_ms,image_width,image_height\n5,5,90,2.048,1.536\n", {}, "no size in pixels"),
        ("FPOGX,FPOGY,FPOGID\n.5,.5,1\n", {}, "--screen-px"),
        ("1,500,375,5,5,90\n2,500,375,5,5,90\n3,500,375,5,5\n", {}, "Line 3 .* not a CUB-GHA line"),
        ("1,500,375,5,5,90\n1,400,375,5,5,90\n", {}, "different sizes"),
    ],
)
def test_what_cannot_be_read_names_the_remedy(read, text, options, message):
    with pytest.raises(RegardError, match=message):
        read(text, **options)


def test_screen_positions_taken_for_image_pixels_are_refused(study):
    table = pd.read_csv(study / "fixations.csv")
    with pytest.raises(RegardError, match="outside their photos"):
        open_gaze(table.assign(x=table["x"] * 4), study / "images")


@pytest.mark.parametrize(
    ("name", "eye", "count"),
    [
        ("bino500", "left", 10),
        ("bino500", "right", 9),
        ("bino500", None, 9),
        ("mono2000", None, 13),
        ("mono500", None, 12),
    ],
)
def test_real_eyelink(real_data, name, eye, count):
    assert len(read_fixations(real_data / f"trackers/eyelink/{name}.asc", eye=eye)) == count


def test_real_gazepoint_all_gaze_gives_its_fixation_file(real_data):
    raw, marked = (read_fixations(file, **FULL_HD) for file in sorted((real_data / "trackers/gazepoint").glob("*.csv")))
    pd.testing.assert_frame_equal(raw.table, marked.table)
    assert (len(marked), marked.quality["off_image"][0]) == (42, 6)
    assert len(read_fixations(real_data / "trackers/gazepoint", **FULL_HD)) == 42


def test_real_tobii_is_scaled_to_the_original_image(real_data):
    found = read_fixations(real_data / "trackers/tobii/export.tsv")
    assert (len(found), rows(found)[0], list(found.images.index)) == (10, [2 * 558, 2 * 409, 296], ["Rome.png"])


def test_real_pupil_core_follows_its_samples(real_data):
    file = real_data / "trackers/pupil-core/gaze_positions.csv"
    samples, table = pd.read_csv(file), read_fixations(file, image_px=(1280, 720), px_per_degree=13).table
    at_middle = np.interp(
        (table["start_ms"] + table["duration_ms"] / 2) / 1000, *samples[["gaze_timestamp", "norm_pos_y"]].to_numpy().T
    )
    assert len(table) > 10
    assert np.median(np.abs(table["y"] - 720 * (1 - at_middle))) < 5


def test_real_cub_gha(real_data):
    found = read_fixations(real_data / "cub/gha")
    assert (len(found), len(found.images), len(found.quality)) == (442_629, 11_788, 5)
    assert len(open_gaze(found, real_data / "cub")) == 1701

"""Every reader of a table or a list, each with a small made-up file and a way to compare what it read."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from regard.data.boxes import box_maps
from regard.data.labels import read_class_names
from regard.data.layouts import open_images
from regard.data.results import plain
from regard.data.splits import with_saved_splits
from regard.driving.maneuver.clips import open_clips
from regard.driving.maneuver.folds import read_folds
from regard.gaze import read_fixations
from regard.gaze.part_files import read_attributes, read_pairs, read_parts
from regard.reader.opening import open_study
from regard.reader.similarity_tables import read_method_similarities
from regard.study.analysis.tables import Columns, read_trial_table
from regard.study.design import Design
from regard.study.stimuli import read_stimuli
from regard.teaching.activations import Catalog
from regard.teaching.answers import read_answers
from regard.teaching.concepts import Concepts
from regard.teaching.teacher import Teacher
from regard.teaching.user_model import UserModel

PHOTOS = ["été/zoé.png", "été/b.png", "hiver/c.png", "hiver/d.png"]


@dataclass(frozen=True)
class Reader:
    """Rows are joined by " / ". The last repeats earlier names, so that a variant can spell them otherwise."""

    file: str
    rows: str
    read: Callable
    beside: dict = field(default_factory=dict)  # other files' rows
    refuses: dict = field(default_factory=dict)  # the message, for each variant that is not read
    separator: str = ","
    header: bool = True
    typed: bool = True  # a tracker spells a name one way on all the rows of a fixation

    def write(self, folder, spell=str):
        """`spell` is how the disk spells the photos' names."""
        for number, name in enumerate(PHOTOS):
            (folder / spell(f"images/{name}")).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.tri(8, 12, number, np.uint8) * 255).save(folder / spell(f"images/{name}"), "PNG")
        for name, rows in (self.beside | {self.file: self.rows}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(rows.replace(" / ", "\n") + "\n", encoding="utf-8")
        return folder / self.file

    def result(self, path):
        return plain(self.read(path))


def _set(images):
    assert all(images.photo_shape(at) == (8, 12) for at in range(len(images)))
    return images.ids, images.labels, images.groups, images.splits


def _photos(path):
    return open_images(path.parent / "images")


def _boxes(path, images):
    maps = box_maps(path, images)
    return maps.ids, [(each.sum(), each.argmax()) for each in np.asarray(maps)]


def _gaze(**setup):
    return lambda path: read_fixations(path, _photos(path), **setup).table.round(3)


def _parts(path):
    parts = read_parts(path)
    return parts.locations, dict(parts.classes)


def _trials(path):
    trials = open_study(path)
    people = [group.person for group in (*trials.answered, trials.drawn) if group]
    return trials.images, trials.classes, trials.measures, trials.right, trials.readers, people, trials.notes


def _answers(path):
    labels, splits, zeros = np.array([0, 0, 1, 1]), np.array(["train", "test"] * 2), np.zeros((4, 2), np.float32)
    ids = np.array(_photos(path).ids)
    catalog = Catalog(ids, np.array(["été", "hiver"]), labels, splits, np.arange(4), np.eye(2)[labels], zeros)
    model = UserModel(np.ones((4, 2, 2), np.float32), zeros[0], np.eye(2, dtype=np.float32), zeros[0])
    return read_answers(path, Teacher(Concepts(catalog, model, model, np.eye(2), zeros, zeros, zeros)))


def _stimuli(path):
    page = {"type": "trials", "name": "p", "task": "predict", "set": "évalué"}
    design = Design(title="T", conditions={"a": {}}, participants={"per_condition": 1}, pages=[page])
    photos = _photos(path)
    return [vars(each) | {"image": photos.ids[photos.find(each.image)]} for each in read_stimuli(path, design)]


def _analysis(path):
    data = read_trial_table(path, Columns(outcome="durée", model_correct="right"), "contrôle")
    return data.main.rows.astype(str), data.model_correct.rows.astype(str), data.notes


def _samples(header, row):
    """Two still looks of 200 ms, at 50 Hz."""
    return " / ".join([header, *(row.format(t=at * 20, s=at / 50, x=2 + 7 * (at > 10)) for at in range(22))])


_CUB = {
    "images.txt": "1 été/zoé.png / 2 hiver/c.png / 3 été/b.png",
    "classes.txt": "1 001.Été / 2 002.Hiver",
    "image_class_labels.txt": "1 1 / 2 2 / 3 1",
    "train_test_split.txt": "1 1 / 2 0 / 3 0",
}
_CUB_PARTS = {"parts/parts.txt": "1 left wing / 2 beak", "parts/part_locs.txt": "1 1 2.5 3.0 1 / 2 2 4.5 1.0 1"}
_NOT_CUB = dict.fromkeys(("title", "semicolons"), r"\.txt must hold")
_STUDY = {
    "responses.csv": "participant,image,condition,prediction,foil,label,response / zoé,été/b,control,été,hiver,été,été"
    " / bo,été/b,control,été,hiver,été,hiver / al,été/b,map,été,hiver,été,été / zoé,été/b,control,été,hiver,été,été",
    "drawings.csv": "participant,image,class,file / zoé,été/b,été,images/été/zoé.png / al,été/b,été,images/hiver/c.png"
    " / al,été/b,hiver,images/hiver/d.png / zoé,été/b,hiver,images/été/b.png",
    "maps.csv": "image,class,file / été/b,hiver,images/hiver/c.png / été/b,été,images/été/zoé.png",
}
_TOBII = (
    "Recording timestamp [ms]\tParticipant name\tPresented Media name\tEye movement type\tGaze event duration\t"
    "Eye movement type index\tFixation point X (MCSnorm)\tFixation point Y (MCSnorm)"
)
_SCREEN = {"screen_px": (12, 8), "placement": "fit"}


def _cub(file, read=lambda path: _set(open_images(path.parent)), rows=None, **more):
    files = _CUB | _CUB_PARTS
    return Reader(file, rows or files[file], read, files, _NOT_CUB | more, separator=" ", header=False)


READERS = {
    "manifest": Reader(
        "list.csv",
        "path,label,patient,split / images/été/b.png,été,zoé,train / images/hiver/c.png,hiver,al,test"
        " / images/été/zoé.png,été,zoé,train",
        lambda path: _set(open_images(path)),
    ),
    "splits": Reader(
        "splits.csv",
        "image,split / été/zoé.png,train / hiver/c.png,val / été/b.png,test",
        lambda path: [(images := with_saved_splits(_photos(path), path.parent)).splits[images.find(n)] for n in PHOTOS],
    ),
    "boxes": Reader(
        "boxes.csv",
        "image,x,y,width,height / zoé.png,1.5,2,3.25,4 / c.png,0,0,5,5 / zoé.png,6,2.5,3,4",
        lambda path: _boxes(path, _photos(path)),
    ),
    "class names": Reader(
        "classes.txt",
        "0,été / 1,hiver / 2,-",
        read_class_names,
        refuses={"title": "Line 1 of classes.txt has no number"},
        header=False,
    ),
    "CXR-Eye sheet": Reader(
        "master_sheet.csv",
        "path,patient_id,CHF,Normal,pneumonia / a.dcm,zoé,1,0,0 / é.dcm,zoé,0,0,1",
        lambda path: [(images := open_images(path.parent)).ids, images.labels, images.groups],
        {"a.jpg": "", "é.jpg": ""},
    ),
    "CUB images": _cub("images.txt"),
    "CUB classes": _cub("classes.txt", rows="1 001.Été / 2 002.Hiver / 3 003.Unused"),
    "CUB labels": _cub("image_class_labels.txt"),
    "CUB split": _cub("train_test_split.txt"),
    "CUB boxes": _cub(
        "bounding_boxes.txt", lambda path: _boxes(path, open_images(path.parent)), "1 1.5 2 3 4 / 2 0 0 5.5 5"
    ),
    "CUB parts": _cub("parts/part_locs.txt", lambda path: _parts(path.parents[1])),
    "fixations": Reader(
        "gaze.csv",
        "image,viewer,x,y,start_ms,duration_ms / zoé.png,léa,2.5,3,0,200.5 / c.png,al,4,5.25,0,90"
        " / zoé.png,léa,7,1.5,300,120",
        _gaze(),
    ),
    "samples": Reader(
        "gaze.csv",
        _samples("image,viewer,time_ms,x,y,valid", "zoé.png,léa,{t},{x}.5,3.25,true"),
        _gaze(px_per_degree=1),
        typed=False,
    ),
    "Tobii": Reader(
        "gaze.tsv",
        _samples(_TOBII, "{t}\tléa\tzoé.png\tFixation\t220\t{x}\t0.{x}5\t0.5"),
        _gaze(),
        separator="\t",
        typed=False,
    ),
    "Gazepoint": Reader(
        "gaze.csv",
        _samples("MEDIA_NAME,TIME,FPOGX,FPOGY,FPOGS,FPOGD,FPOGID,FPOGV", "zoé.png,{s},0.{x}5,0.5,0.{x},0.2,{x},1"),
        _gaze(**_SCREEN),
        typed=False,
    ),
    "Pupil Core": Reader(
        "gaze.csv",
        "fixation_id,start_timestamp,duration,norm_pos_x,norm_pos_y / 1,12.5,180.5,0.2,0.9 / 2,13.25,210,0.35,0.4",
        _gaze(image="zoé.png"),
    ),
    "CXR-Eye gaze": Reader(
        "gaze.csv",
        "DICOM_ID,FPOGS,FPOGD,FPOGID,FPOGV,X_ORIGINAL,Y_ORIGINAL / zoé,0.1,0.25,1,1,3,4 / zoé,0.5,0.3,2,1,7,2",
        _gaze(),
    ),
    "CUB-GHA": Reader(
        "Fixation_run1.txt",
        "1,12,8,2.5,3,100,4,5,200 / 2,12,8,6,1.5,70,3,3,90",
        lambda path: read_fixations(path).table,
        header=False,
    ),
    "EyeLink": Reader(
        "gaze.asc",
        "MSG\t1\tDISPLAY_COORDS 0 0 11 7 / START\t1000\tLEFT / MSG\t1000\t!V IMGLOAD FILL zoé.png"
        " / 1000\t2.5\t3.5\t900 / EFIX\tL\t1000\t1098\t100\t2.5\t3.5\t900 / END\t1500 / 1600\t0\t0",
        lambda path: [(found := read_fixations(path)).table, found.quality],
        refuses={"semicolons": "no START line"},
        separator="\t",
        header=False,
    ),
    "parts": Reader(
        "parts.csv",
        "image,class,part,x,y,visible / zoé,été,tête,1.5,2,yes / c,hiver,aile,3,4,no / c,hiver,tête,3,4,yes"
        " / zoé,été,aile,5,6.5,yes",
        _parts,
    ),
    "attributes": Reader(
        "attributes.csv",
        "class,part,attribute,share / été,tête,doré,0.25 / hiver,aile,gris,1 / hiver,tête,doré,0.5",
        read_attributes,
    ),
    "pairs": Reader("pairs.csv", "first,second / été,hiver / hiver,été", lambda p: read_pairs(p, ["été", "hiver"])),
    **{
        f"reader {name}": Reader(f"{name}.csv", _STUDY[f"{name}.csv"], lambda path: _trials(path.parent), _STUDY)
        for name in ("responses", "drawings", "maps")
    },
    "reader similarities": Reader(
        "trials.csv",
        "participant,image,prior,similarity,foil_similarity,response,ai_right / zoé,été,0.5,0.75,0.25,1,true"
        " / al,été,0.5,0.75,0.25,0,true / al,hiver,0.4,0.1,0.3,0,false / zoé,hiver,0.4,0.1,0.3,1,false",
        _trials,
    ),
    "reader classes": Reader(
        "predictions.csv",
        "image,class,prediction,prior,similarity,response,simulated / zoé,été,été,0.5,0.75,0.9,False"
        " / c,hiver,hiver,0.7,0.5,0.6,False / c,été,hiver,0.3,0.1,0.4,False / zoé,hiver,été,0.5,0.25,0.1,False",
        _trials,
    ),
    "reader methods": Reader(
        "methods.csv",
        "method,image,similarity,foil_similarity / lissé,zoé,0.5,0.25 / ig,c,0.1,0.2 / lissé,c,0.75,0.3",
        lambda path: read_method_similarities(path, dict.fromkeys(("zoé", "c"), ("été", "hiver"))),
    ),
    "teaching answers": Reader(
        "labels.csv", "participant,image,label / léa,b.png,hiver / al,c.png,hiver / léa,zoé.png,été", _answers
    ),
    "stimuli": Reader(
        "stimuli.csv",
        "image,set,label,predicted,foil,confidence / b.png,évalué,été,été,hiver,0.75"
        " / zoé.png,évalué,été,hiver,été,0.5",
        _stimuli,
        refuses={"letter case": "read alike"},
    ),
    "clips": Reader(
        "clips.csv",
        "clip,cabin,maneuver,recording / 1,images/hiver,straight,léa / 2,images/été,lturn,léa",
        lambda path: [(c.name, c.label, c.recording, c.files["cabin"].is_dir()) for c in open_clips(path).clips],
    ),
    "folds": Reader(
        "fold0.csv",
        "lturn/a/,lturn,126,training / rturn/b/,rturn,150,training / lturn/é/,lturn,90,validation",
        read_folds,
        header=False,
    ),
    "analysis": Reader(
        "trials.csv",
        "participant,condition,image,right,durée / léa,contrôle,zoé,yes,1.5 / al,carte,zoé,yes,2.25"
        " / al,carte,c,no,3 / léa,contrôle,c,no,0.5",
        _analysis,
        refuses={"letter case": "differ only in case"},
    ),
}

from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
import timm
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score, precision_score, recall_score
from torchvision.models import optical_flow

from regard import RegardError
from regard.data.video import Frame
from regard.driving.maneuver import flow, scores
from regard.driving.maneuver.conv_lstm import ConvLSTM
from regard.driving.maneuver.design import PRESETS
from regard.driving.maneuver.labels import MANEUVERS, MIRRORED
from regard.driving.maneuver.network import Anticipator
from regard.driving.maneuver.resnet3d import ResNet3d, inflate
from regard.driving.maneuver.senses import Senses
from regard.driving.maneuver.timelines import Timeline, windows_of

quick = settings(max_examples=40, derandomize=True, deadline=None)
ROAD = replace(PRESETS["light"].design, streams=("road",))


def test_the_paper_preset_has_the_shapes_of_its_tables():
    with torch.device("meta"):
        network = Anticipator(PRESETS["paper"].design)
        shapes = []
        fusion = network.heads["both"]
        for layer in (*network.flow.layers, network.flow.pointwise, *fusion.branches["road"][:4]):
            layer.register_forward_hook(lambda _, __, output: shapes.append(tuple(output.shape[-3:])))
        network.flow(torch.empty(2, 5, 3, 112, 176))
        assert shapes == [(channels, 112, 176) for channels in (128, 64, 64, 32, 3)]
        features = {"road": torch.empty(2, 32, 112, 176), "cabin": network.cabin(torch.empty(2, 30, 3, 112, 112))}
        assert (features["cabin"].shape, fusion(features).shape) == ((2, 2048), (2, 5))
    assert shapes[5:] == [(64, 37, 59), (128, 12, 20), (256, 4, 7), (512, 1, 2)]
    assert [fusion.classifier[at].weight.shape for at in (1, 4)] == [(2048, 3072), (5, 2048)]
    assert sum(weights.numel() for weights in network.flow.layers.parameters()) == 1_452_672
    cabin = [*network.cabin.parameters(), *network.heads["cabin"].parameters()]
    assert sum(weights.numel() for weights in cabin) / 1e6 == pytest.approx(46.22, abs=0.02)


def test_on_one_pixel_the_conv_lstm_is_torchs_lstm():
    torch.manual_seed(0)
    ours, theirs, sequence = ConvLSTM(3, 4), torch.nn.LSTM(3, 4), torch.randn(5, 2, 3)
    weights = {"weight_ih_l0": ours.from_input.weight[..., 1, 1], "weight_hh_l0": ours.from_hidden.weight[..., 1, 1]}
    theirs.load_state_dict(weights | {"bias_ih_l0": ours.from_input.bias, "bias_hh_l0": torch.zeros(16)})
    torch.testing.assert_close(ours(sequence[..., None, None])[..., 0, 0], theirs(sequence)[0])


def test_an_inflated_resnet_reads_a_still_clip_as_the_image():
    torch.manual_seed(0)
    resnet, image = timm.create_model("resnet18", channels=(8,) * 4, zero_init_last=False), torch.rand(1, 3, 16, 16)
    with torch.no_grad():
        flat = resnet.eval().forward_features(image)
        deep = inflate(resnet).eval().forward_features(image[:, :, None].expand(-1, -1, 240, -1, -1))
    torch.testing.assert_close(deep[:, :, 7], flat, rtol=1e-3, atol=1e-4)


class NotWeights:
    def __reduce__(self):
        return pytest.fail, ("the checkpoint was unpickled",)


def test_a_kinetics_checkpoint_loads_and_only_its_last_stage_trains(tmp_path):
    def build(**options):
        return timm.create_model("resnet18", channels=(8,) * 4, **options)

    saved = inflate(build(num_classes=400))
    weights = {f"module.{name}": value for name, value in saved.state_dict().items() if "tracked" not in name}
    torch.save({"arch": "resnet-18", "state_dict": weights}, tmp_path / "kinetics.pth")
    network = ResNet3d(build(num_classes=0), kinetics=True)
    network.load_kinetics(tmp_path / "kinetics.pth")
    assert torch.equal(network.resnet.layer3[0].conv1.weight, saved.layer3[0].conv1.weight)
    assert {name.split(".")[1] for name, each in network.named_parameters() if each.requires_grad} == {"layer4"}
    later = {"state_dict": weights | {"module.fc.bias": torch.zeros(700)}}
    for content, complaint in ((NotWeights(), "just the weights"), ({}, "just the weights"), (later, "700 classes")):
        torch.save(content, tmp_path / "other.pth")
        with pytest.raises(RegardError, match=rf"other\.pth .*{complaint}"):
            network.load_kinetics(tmp_path / "other.pth")


def shifted_frames(*offsets):
    texture = cv2.resize(np.random.default_rng(0).integers(0, 255, (30, 60, 3), np.uint8), (480, 240))
    return [np.ascontiguousarray(texture[24:216, 80 - offset : 400 - offset]) for offset in offsets]


def measured(frames, fps, design=ROAD):
    senses = Senses(Anticipator(design))
    return [senses.road(Frame(step / design.rate, pixels), fps) for step, pixels in enumerate(frames)]


def test_flow_is_in_widths_a_second_at_any_frame_rate():
    for fps, frames_apart in ((30, 6), (24, 4)):
        first, second = measured(shifted_frames(0, 8), fps)
        assert first is None
        assert second[0].median() == pytest.approx(8 / 320 * fps / frames_apart, rel=0.03)
        assert second[1].abs().median() < 0.003
    slow = measured(shifted_frames(0, 0, 8, 8), 2.5)
    assert slow[1] is None
    assert slow[2][0].median() == slow[3][0].median() == pytest.approx(8 / 320 * 2.5, rel=0.03)


def test_a_flip_is_the_mirrored_video_with_left_and_right_swapped():
    frames = shifted_frames(0, 8)
    plain, mirrored = measured(frames, 30)[1], measured([frame[:, ::-1].copy() for frame in frames], 30)[1]
    timelines = {"road": Timeline(plain[None, None, None], np.ones((1, 1), bool))}
    flipped = windows_of(timelines, np.array([0, 0]), np.array([0, 0]), np.array([False, True]))["road"][:, -1]
    assert torch.equal(flipped[0], plain.float())
    assert (flipped[1] - mirrored).abs().median() < 0.003 < 0.1 < -flipped[1, 0].median()
    swap = {"left": "right", "right": "left"}
    swapped = ["_".join(swap.get(word, word) for word in name.split("_")) for name in MANEUVERS]
    assert [MANEUVERS[label] for label in MIRRORED] == swapped


def test_raft_is_given_a_size_that_it_takes_and_its_flow_is_scaled_back(monkeypatch):
    network = optical_flow.raft_small()
    network.register_forward_hook(lambda _, __, flows: [torch.full_like(flows[-1], 4.0)])
    monkeypatch.setattr(optical_flow, "raft_small", lambda weights: network)
    found = measured(shifted_frames(0, 8), 30, replace(ROAD, flow="raft"))[1]
    assert found[:, 0, 0].tolist() == pytest.approx([4 / 320 * 5, 4 / 192 * 5], rel=1e-3)


@quick
@given(st.lists(st.floats(-1e4, 1e4, width=32), min_size=2, max_size=2))
def test_flow_pictures_stay_in_range_and_keep_the_direction(vector):
    color = flow.colored(torch.tensor(vector).view(2, 1, 1)).flatten().numpy()
    assert (np.abs(color - 0.5) <= 0.5 + 1e-6).all()
    back = np.array([2 * color[0] - color[1] - color[2], 3**0.5 * (color[1] - color[2])]) / 1.5
    assert back == pytest.approx(np.divide(vector, np.hypot(*vector) + 0.15), abs=1e-5)


@quick
@given(st.lists(st.booleans(), min_size=12, max_size=12), st.integers(0, 11), st.integers(1, 12))
def test_a_window_has_a_fixed_length_and_nothing_from_after_its_end(present, end, length):
    timeline = Timeline(torch.arange(1, 13).view(1, 1, 12), np.array([present]))
    known = [step + 1 for step in range(end + 1) if present[step]] or [0]
    expected = [
        max([each for each in known if each <= step + 1] or known[:1]) for step in range(end + 1 - length, end + 1)
    ]
    assert timeline.windows(np.array([0]), np.array([end]), length)[0].tolist() == expected


@quick
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=30))
def test_scores_agree_with_scikit_learn(pairs):
    true, predicted = np.array(pairs).T
    precision, recall, macro = (
        score(true, predicted, average="macro", zero_division=0) for score in (precision_score, recall_score, f1_score)
    )
    harmonic = precision and recall and 2 / (1 / precision + 1 / recall)
    assert scores.class_scores(scores.confusion_matrix(true, predicted)) == pytest.approx(
        {"accuracy": (true == predicted).mean(), "f1": harmonic, "macro_f1": macro}
    )


def test_the_threshold_turns_doubt_into_going_straight():
    probabilities = [[0.3, 0.35, 0.1, 0.15, 0.1], [0.1, 0.1, 0.6, 0.1, 0.1]]
    assert [scores.decide(np.array(probabilities), t).tolist() for t in (0, 0.4, 0.6)] == [[1, 2], [0, 2], [0, 0]]
    table = pd.DataFrame(probabilities, columns=MANEUVERS).assign(stream="cabin", time=0)
    assert scores.best_thresholds(table.assign(maneuver=["straight", "left_turn"])) == {"cabin": 0.4}

from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from regard import RegardError
from regard.data.video import check_same_length, open_video
from regard.data.video_writer import writing_video


def counter(number, size=(32, 48)):
    """A frame whose number can be read back from its brightness, with noise so that it takes up bytes."""
    pixels = np.full((*size, 3), 10 + 4 * number, np.uint8)
    pixels[-8:] = np.random.default_rng(number).integers(0, 255, (8, size[1], 3))
    return pixels


def number_of(pixels):
    return round((pixels[:8].mean() - 10) / 4)


def write(path, count=50, fps=25, codec="h264", stamps=None, sound_seconds=0, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, fps, options={"crf": "4"} if codec == "h264" else {})
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.bit_rate = 32, 48, 2_000_000
        container.metadata["title"] = "Fahrt nach Tubingen"
        sound = container.add_stream("mp2", 32000) if sound_seconds else None
        for number in range(count):
            frame = av.VideoFrame.from_ndarray(counter(number), "rgb24")
            frame.pts, frame.time_base = stamps[number] if stamps else number, Fraction(1, fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 32000 * sound_seconds), np.int16), layout="mono")
            silence.sample_rate, silence.pts = 32000, 0
            container.mux([*sound.encode(silence), *sound.encode()])
    return path


KINDS = [("mp4", "h264"), ("mkv", "h264"), ("avi", "mpeg4"), ("avi", "h264"), ("ts", "h264"), ("mpg", "mpeg2video")]


@pytest.mark.parametrize(("suffix", "codec"), KINDS)
def test_every_container_gives_its_frames_in_order_and_on_time(tmp_path, suffix, codec):
    video = open_video(write(tmp_path / f"vidéo.{suffix}", codec=codec))
    frames = list(video.frames())
    assert [number_of(frame.pixels) for frame in frames] == list(range(50))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(50) / 25, abs=1e-3)
    assert (video.fps, video.size, video.last_time()) == (25, (32, 48), pytest.approx(49 / 25))


@pytest.mark.parametrize("suffix", ["avi", "mp4"])
def test_a_title_that_is_not_utf_8_does_no_harm(tmp_path, suffix):
    path = write(tmp_path / f"100%d.{suffix}")
    assert b"Tubingen" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Tubingen", "Tübingen".encode("latin-1")))
    assert len(list(open_video(path).frames())) == 50


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    stamps = [0, 1, 2, 9, 10, 11, 30, 31, 40, 41]
    return open_video(write(tmp_path_factory.mktemp("video") / "uneven.mkv", 10, stamps=stamps)), np.divide(stamps, 25)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 165), min_size=1, max_size=8).map(sorted))
def test_a_time_gets_the_frame_on_screen_and_never_a_later_one(uneven, hundredths):
    video, shown_at = uneven
    times = np.divide(hundredths, 100)
    expected = np.searchsorted(shown_at, times + 1e-9) - 1
    assert [number_of(frame.pixels) for frame in video.at(times)] == list(expected)


def test_videos_of_other_rates_pair_by_time(tmp_path):
    slow, fast = (open_video(write(tmp_path / f"{fps}.mp4", 2 * fps, fps)) for fps in (10, 30))
    pairs = [(number_of(a.pixels), number_of(b.pixels)) for a, b in zip(slow.frames(2), fast.frames(2), strict=True)]
    assert pairs == [(0, 0), (5, 15), (10, 30), (15, 45)]


@pytest.mark.parametrize(
    ("name", "how"),
    [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {"codec": "mpeg4"})],
)
def test_a_video_that_was_cut_off_is_named(tmp_path, name, how):
    path = write(tmp_path / name, **how)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    for read in (lambda video: list(video.frames(5)), lambda video: video.last_time()):
        with pytest.raises(RegardError, match=rf"{name} is .*cut off"):
            read(open_video(path))


@pytest.mark.parametrize("suffix", ["mkv", "mov"])
def test_sound_that_outlasts_the_picture_is_no_damage(tmp_path, suffix):
    assert len(list(open_video(write(tmp_path / f"a.{suffix}", 25, sound_seconds=3)).frames())) == 25


@pytest.mark.parametrize("content", [b"", b"not a video", b"ffconcat version 1.0\nfile other.mp4\n"])
def test_other_files_are_named(tmp_path, content):
    write(tmp_path / "other.mp4")
    (tmp_path / "clip.mp4").write_bytes(content)
    with pytest.raises(RegardError, match=r"clip\.mp4 is damaged"):
        open_video(tmp_path / "clip.mp4")
    with pytest.raises(RegardError, match=r"no video .*gone\.mp4"):
        open_video(tmp_path / "gone.mp4")


def test_a_folder_is_read_in_numeric_order(tmp_path):
    for number in range(1, 17):
        Image.fromarray(counter(number)).save(tmp_path / f"{number}.png")
    assert [number_of(frame.pixels) for frame in open_video(tmp_path, 8).frames(4)] == list(range(1, 17, 2))
    with pytest.raises(RegardError, match="--fps"):
        open_video(tmp_path)
    (tmp_path / "7.png").write_bytes(b"broken")
    with pytest.raises(RegardError, match=r"7\.png cannot be read"):
        list(open_video(tmp_path, 8).frames())


@pytest.mark.parametrize(
    ("numbers", "gap"),
    [([1, 2, 3, 5], "f3.png and f5.png"), ([0, 3, 9], "f3.png and f9.png"), ([0, 3, 6], ""), ([0, 333, 667, 1000], "")],
)
def test_a_gap_in_a_folders_numbers_is_named(tmp_path, numbers, gap):
    for number in numbers:
        Image.fromarray(counter(0)).save(tmp_path / f"f{number}.png")
    if gap:
        with pytest.raises(RegardError, match=f"lacks the frames between {gap}"):
            open_video(tmp_path, 2)
    else:
        assert open_video(tmp_path, 2).seconds == len(numbers) / 2


def test_a_phone_video_is_turned_upright(tmp_path):
    path = write(tmp_path / "phone.mp4", 3)
    data = bytearray(path.read_bytes())
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = np.array([0, 65536, 0, -65536, 0], ">i4").tobytes()  # a quarter turn clockwise
    path.write_bytes(data)
    video = open_video(path)
    pixels = next(video.frames()).pixels
    assert video.size == pixels.shape[:2] == (48, 32)
    assert pixels[:, :8].std() > 20 > pixels[:, -8:].std()


def test_unequal_lengths_name_both_files(tmp_path):
    videos = [open_video(write(tmp_path / f"{count}.mp4", count)) for count in (50, 48, 25)]
    check_same_length(videos[0], videos[1], "")
    with pytest.raises(RegardError, match=r"50\.mp4 lasts 2.0 s and .*25\.mp4 1.0 s"):
        check_same_length(videos[0], videos[2], "")


def test_a_written_video_is_whole_or_absent(tmp_path):
    with writing_video(tmp_path / "odd.mp4", 3) as add:
        for number in range(3):
            add(counter(10 * number, (33, 47)))
    video = open_video(tmp_path / "odd.mp4")
    assert [number_of(frame.pixels) for frame in video.frames()] == pytest.approx([0, 10, 20], abs=1)
    assert (video.fps, video.seconds) == (3, pytest.approx(1))
    with pytest.raises(KeyboardInterrupt), writing_video(tmp_path / "stopped.mp4", 3) as add:
        add(counter(0))
        raise KeyboardInterrupt
    assert [path.name for path in tmp_path.iterdir()] == ["odd.mp4"]

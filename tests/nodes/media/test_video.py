import av
import numpy as np
import pytest

from cofpv_nodes.media import open_camera, open_video
from cofpv_protocol.errors import CofpvError
from tests.nodes.recordings import number_of, steady, tone, write_session, write_video

B_FRAMES = {"bf": "2", "b_strategy": "0"}
FORMS = {
    "H.264 in MP4": ("a.mp4", {}),
    "with B-frames": ("a.mp4", {"options": B_FRAMES}),
    "with sound that outlasts it": ("a.mkv", {"sound": tone(440, 3)}),
    "fragmented MP4": ("a.mp4", {"muxing": {"movflags": "frag_keyframe+empty_moov"}}),
    "Matroska with no index": ("a.mkv", {"muxing": {"live": "1"}}),
    "MPEG-TS": ("a.mts", {"form": "mpegts", "options": B_FRAMES}),
    "HEVC": ("a.mov", {"codec": "libx265"}),
    "MJPEG in AVI": ("a.avi", {"codec": "mjpeg"}),
    "H.264 in AVI": ("a.avi", {"options": B_FRAMES}),
    "bare H.264": ("a.h264", {"options": B_FRAMES}),
    "bare HEVC": ("a.hevc", {"codec": "libx265"}),
    "bare MJPEG": ("a.mjpeg", {"codec": "mjpeg"}),
    "a name like a protocol": ("12:30 é 会議.mp4", {}),
}


def read(video, from_s=0):
    """Each frame's time in seconds, by its number."""
    return {number_of(frame): time_ns / 1e9 for time_ns, frame in video.frames(from_s)}


def on_time(numbers):
    return pytest.approx({number: number / 30 for number in numbers}, abs=1e-3)


@pytest.mark.parametrize(("name", "how"), FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_frames_at_the_same_times(tmp_path, name, how):
    video = open_video(write_video(tmp_path / name, steady(60), **how), fps=30)
    assert read(video) == on_time(range(60))
    assert read(video, 1.15) == on_time(range(35, 60))
    assert (video.duration_s, video.rate_hz, video.bad_frames) == pytest.approx((2, 30, 0), abs=0.04)
    early, late = map(number_of, video.glimpses(2))
    assert early <= 20 < late


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.m2ts"])
def test_a_variable_rate_and_a_late_origin_follow_the_container(tmp_path, name):
    times_s = np.cumsum(np.random.default_rng(0).choice([0.02, 0.033, 0.1, 0.7], 40))
    video = open_video(write_video(tmp_path / name, times_s + 5), fps=25)
    assert list(read(video).values()) == pytest.approx(times_s - times_s[0], abs=1e-3)
    assert video.bad_frames == 0


def test_gopro_chapters_are_one_timeline_whether_listed_in_any_order_or_named_by_the_first(tmp_path):
    for name, first in [("GH010042.MP4", 0), ("GH020042.MP4", 30), ("GH030042.MP4", 60), ("GH010043.MP4", 500)]:
        write_video(tmp_path / name, steady(30), first=first)
    shuffled = ["GH030042.MP4", "GH010042.MP4", "GH020042.MP4"]
    session = write_session(tmp_path, A={"face": "gh010042.mp4", "scene": shuffled}, B={"face": ["GH010042.MP4"]})
    assert read(open_camera(session, "A", "face")) == on_time(range(90))
    assert read(open_camera(session, "A", "scene"), 1.5) == on_time(range(45, 90))
    assert read(open_camera(session, "B", "face")) == on_time(range(30))


def test_pieces_of_one_stream_keep_the_pause_between_them(tmp_path):
    pieces = [write_video(tmp_path / f"{n}.ts", 7 + n / 30 + steady(10), first=n) for n in (0, 10, 100)]
    assert read(open_video(pieces)) == on_time([*range(20), *range(100, 110)])


def test_a_video_with_one_key_frame_can_be_glimpsed(tmp_path):
    video = open_video(write_video(tmp_path / "a.h264", steady(8)), fps=30)
    assert [*map(number_of, video.glimpses(3))] == [0]


def test_a_file_that_claims_days_is_refused(tmp_path):
    with pytest.raises(CofpvError, match=r"a\.mkv claims to last 72\.0 hours"):
        open_video(write_video(tmp_path / "a.mkv", [0, 72 * 3600]))


def test_rotation_comes_from_the_file_unless_it_is_stated(tmp_path):
    write_video(tmp_path / "a.mp4", steady(2), rotation=90)
    session = write_session(tmp_path, A={"face": "a.mp4", "scene": "a.mp4", "scene_rotation_deg": 90}, B={})
    assert open_camera(session, "A", "face").quarter_turns == 1
    assert open_camera(session, "A", "scene").quarter_turns == 3


def test_a_bare_stream_needs_its_rate_and_follows_it(tmp_path):
    write_video(tmp_path / "a.h264", steady(10))
    session = write_session(tmp_path, A={"face": "a.h264"}, B={"face": "a.h264", "face_fps": 50})
    with pytest.raises(CofpvError, match=r'wearer "A": face a\.h264 .* Set face_fps'):
        open_camera(session, "A", "face")
    assert read(open_camera(session, "B", "face"))[9] == pytest.approx(0.18)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi"])
@pytest.mark.parametrize("damaged", [0, 23])
def test_damage_costs_the_frames_up_to_the_next_key_frame_and_moves_no_other(tmp_path, name, damaged):
    path = write_video(tmp_path / name, steady(60))
    with av.open(str(path)) as container:
        packet = list(container.demux(video=0))[damaged]
    content = bytearray(path.read_bytes())
    start = content.index(bytes(packet)[-200:-180])
    content[start : start + 20] = bytes(20)
    path.write_bytes(content)
    video = open_video(path)
    lost = range(damaged, damaged // 10 * 10 + 10)
    assert read(video) == on_time(set(range(60)) - set(lost))
    assert video.bad_frames == len(lost)


@pytest.mark.parametrize(
    ("name", "how"),
    [("a.mp4", {"muxing": {"movflags": "faststart"}}), ("a.mkv", {}), ("a.ts", {}), ("a.avi", {"codec": "mjpeg"})],
)
def test_a_cut_file_gives_what_came_before_the_cut(tmp_path, name, how):
    path = write_video(tmp_path / name, steady(60), **how)
    content = path.read_bytes()
    path.write_bytes(content[: len(content) * 2 // 3])
    video = open_video(path)
    frames = read(video)
    assert len(frames) > 25
    assert frames == on_time(range(len(frames)))
    assert video.duration_s >= max(frames.values())
    assert list(video.glimpses(4))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi", "a.h264"])
def test_random_damage_gives_frames_in_order_or_a_clear_error(tmp_path, name):
    path = write_video(tmp_path / name, steady(20))
    whole, random, read_some = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(25):
        content = np.frombuffer(whole, np.uint8).copy()
        for place in [*random.integers(-800, 800, 4), *random.integers(len(whole), size=4)]:
            content[place] = random.integers(256)
        path.write_bytes(content.tobytes())
        try:
            video = open_video(path, fps=30)
            times_ns = [time_ns for time_ns, _ in video.frames()]
            list(video.glimpses(2))
        except CofpvError as error:
            assert name in str(error)
        else:
            assert times_ns == sorted(set(times_ns))
            read_some += bool(times_ns)
    assert read_some > 5


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(lambda _: b"", "empty"), (lambda _: b"id,name\n" * 99, "not video"), (lambda whole: whole[:9000], "no index")],
)
def test_an_unreadable_file_is_named_with_its_cause(tmp_path, spoil, cause):
    path = write_video(tmp_path / "a.mp4", steady(20))
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(CofpvError, match=f"a.mp4 cannot be read: .*{cause}"):
        open_video(path)


@pytest.mark.parametrize(
    ("name", "count", "duration_s", "size_px", "quarter_turns"),
    [
        ("MVI_4823.AVI", 78, 2.6, (640, 480), 0),
        ("gopro_karma.mp4", 362, 12.08, (854, 480), 0),
        ("pixel-motion-photo-2-hevc-tracks.mp4", 58, 2.1, (1024, 768), 3),
        ("portrait_4k60.mp4", 18, 0.3, (3840, 2160), 3),
    ],
)
def test_real_cameras_files(shared, name, count, duration_s, size_px, quarter_turns):
    video = open_video(shared / "data/camera_files" / name)
    times_ns = [time_ns for time_ns, _ in video.frames()]
    assert (len(times_ns), times_ns[0], video.size_px, video.quarter_turns) == (count, 0, size_px, quarter_turns)
    assert video.duration_s == pytest.approx(duration_s, abs=0.01)


def wipe(path, first, last):
    """Zeros over these frames, with the container's own marks before and between them."""
    with av.open(str(path)) as container:
        packets = list(container.demux(video=0))
    content, start, end = bytearray(path.read_bytes()), packets[first].pos - 8, packets[last].pos + 100
    content[start:end] = bytes(end - start)
    path.write_bytes(content)


@pytest.mark.parametrize(("codec", "next_key"), [("mjpeg", 1), ("libx264", 10), ("mpeg4", 10)])
@pytest.mark.parametrize("first", [0, 23])
def test_frames_that_damage_hides_in_an_avi_are_counted_and_move_no_other(tmp_path, codec, next_key, first):
    path = write_video(tmp_path / "a.avi", steady(60), codec, options={"g": "10", "sc_threshold": "1000000000"})
    if codec == "libx264":
        write_video(path, steady(60))
    wipe(path, first, first + 2)
    video, lost = open_video(path), range(first, -(-(first + 3) // next_key) * next_key)
    assert read(video) == on_time(set(range(60)) - set(lost))
    assert video.bad_frames == len(lost)
    assert read(video, 1.15) == on_time(range(35, 60))
    assert video.duration_s == pytest.approx(2, abs=0.01)


def test_a_damaged_avi_with_no_index_cannot_be_timed(tmp_path):
    path = write_video(tmp_path / "a.avi", steady(60), "mjpeg")
    wipe(path, 23, 25)
    path.write_bytes(path.read_bytes().rpartition(b"idx1")[0])
    with pytest.raises(CofpvError, match=r"a\.avi is damaged at 0\.8 s and has lost its index"):
        open_video(path)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.ts"])
@pytest.mark.parametrize("how", [{}, {"options": B_FRAMES}, {"codec": "libx265"}], ids=["H.264", "B-frames", "HEVC"])
def test_every_frame_that_damage_takes_is_counted_once(tmp_path, name, how):
    clean = write_video(tmp_path / name, steady(60), sound=tone(440, 2), **how).read_bytes()
    for first, last in [(20, 20), (23, 26), (33, 45)]:
        (path := tmp_path / name).write_bytes(clean)
        wipe(path, first, last)
        kept = read(video := open_video(path))
        assert kept == on_time(kept) and kept.keys() >= {*range(10), *range(50, 60)}
        assert video.bad_frames == 60 - len(kept) > 0

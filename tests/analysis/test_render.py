import av
import numpy as np
import pytest

from cofpv_analysis.render.lettering import name_tag
from cofpv_protocol.messages.setup import MediaTiming
from tests.analysis.results import held, write_result

NAMES = ["Zoë", "Б/<b>"]


def film(path, event_s):
    """Three grey seconds, with a white flash and a beep that begin at `event_s`."""
    with av.open(str(path), "w") as file:
        video, audio = (
            file.add_stream("libx264", 25, {"preset": "ultrafast"}),
            file.add_stream("aac", 16000, layout="mono"),
        )
        video.width, video.height = 640, 360
        for frame in range(75):
            grey = 255 if 0 <= frame - round(event_s * 25) < 5 else 100
            file.mux(video.encode(av.VideoFrame.from_ndarray(np.full((360, 640, 3), grey, np.uint8))))
        times_s = np.arange(48000) / 16000
        samples = 0.2 * np.sin(3000 * (times_s - event_s)) * (abs(times_s - event_s - 0.1) < 0.1)
        sound = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], "fltp", "mono")
        sound.sample_rate, sound.pts = 16000, 0
        for packets in (audio.encode(sound), audio.encode(None), video.encode(None)):
            file.mux(packets)


@pytest.fixture
def result(tmp_path):
    """The second helmet starts 0.6 s late, and both see the flash at 1 s of session time."""
    tables = [
        f'[[wearer]]\nid="{name}"\nface="{n}.mp4"\nscene="{n}.mp4"\nscene_fov_deg=100\n' for n, name in enumerate(NAMES)
    ]
    (tmp_path / "session.toml").write_text("".join(tables), "utf-8")
    film(tmp_path / "0.mp4", 1)
    film(tmp_path / "1.mp4", 0.4)
    return write_result(
        tmp_path / "result",
        {NAMES[0]: held((NAMES[1], 3)), NAMES[1]: held(("unknown", 3))},
        events=[("pause", 2.5, 3, "", "", "")],
        setup={"session_file": str(tmp_path / "session.toml")},
        timings=tuple(MediaTiming(NAMES[1], sensor, 0.6, 1, "sound") for sensor in ("scene", "audio")),
    )


def watch(path):
    with av.open(str(path)) as file:
        pictures = np.array([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])
    with av.open(str(path)) as file:
        sound = np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
    return pictures, np.flatnonzero(abs(sound) > 0.2) / 48000


def test_pictures_sound_and_gaze_points_are_in_session_time(result, cofpv):
    cofpv("render", result)
    pictures, loud_s = watch(result / "scenes.mp4")
    assert pictures.shape == (90, 360, 1280, 3)
    first, second = pictures[:, 345, 625, 0], pictures[:, 345, 1265, 0]
    assert list(np.flatnonzero(first > 200)) == list(np.flatnonzero(second > 200)) == list(range(30, 36))
    assert second[:17].max() < 10 and second[19] > 90, "dark until the camera starts"
    assert first[75:].max() < 10, "dark in a pause"
    assert (loud_s[0], loud_s[-1]) == pytest.approx((1, 1.2), abs=0.01)

    point = np.genfromtxt(result / "gaze.csv", delimiter=",", skip_header=1, usecols=(2, 3), encoding="utf-8")[2 * 50]
    red, _, blue = pictures[50, 50:, :640].astype(int).transpose(2, 0, 1)
    assert np.argwhere(red - blue > 60).mean(axis=0) == pytest.approx([point[1] - 50, point[0]], abs=1.5)


def test_a_clip_starts_where_it_is_asked_to(result, cofpv):
    cofpv("render", result, "--start", 0.8, "--end", 1.5, "--width", 640)
    pictures, loud_s = watch(result / "scenes_from_0.8s.mp4")
    assert len(pictures) == 21 and np.flatnonzero(pictures[:, 175, 630, 0] > 200)[0] == 6
    assert loud_s[0] == pytest.approx(0.2, abs=0.01)


def test_a_turned_camera_stands_upright_in_the_middle_of_its_tile(result, cofpv):
    session = result.parent / "session.toml"
    session.write_text(session.read_text("utf-8") + "scene_rotation_deg=90\n", "utf-8")
    cofpv("render", result, "--end", 1, "--out", result / "turned.mp4")
    lit = np.flatnonzero(watch(result / "turned.mp4")[0][-1, 300, 640:, 0] > 50)
    assert (lit[0], lit[-1]) == pytest.approx((219, 420), abs=1)


def test_missing_videos_are_named_and_nothing_is_left_behind(result, cofpv):
    (result.parent / "1.mp4").unlink()
    before = set(result.iterdir())
    with pytest.raises(SystemExit, match=r"1\.mp4 not found"):
        cofpv("render", result)
    assert set(result.iterdir()) == before


def test_a_name_is_drawn_with_its_own_letters():
    assert not np.array_equal(name_tag("bd", "#ffffff", 20), name_tag("db", "#ffffff", 20))


def test_someone_unmeasured_has_no_tile_and_no_link(result, cofpv):
    file = result.parent / "session.toml"
    first, _, _ = file.read_text("utf-8").rpartition("[[wearer]]")
    file.write_text(f'unmeasured = ["{NAMES[1]}"]\n{first}', "utf-8")
    cofpv("render", result, "--end", "0.1", "--width", "640")
    with av.open(str(result / "scenes_from_0s.mp4")) as video:
        assert (video.streams.video[0].width, video.streams.video[0].height) == (640, 360)
    cofpv("export", result, "elan")
    assert "0.mp4" in (document := (result / "session.eaf").read_text("utf-8")) and "1.mp4" not in document

import av
import numpy as np
import pytest

from cofpv_nodes.media import open_microphone, open_video
from cofpv_nodes.media.audio import open_audio, sound_track
from cofpv_protocol.errors import CofpvError
from tests.nodes.recordings import RATE_HZ, steady, tone, write_session, write_video, write_wav


def beep(at_s, seconds=2):
    sound = np.zeros(seconds * RATE_HZ, np.float32)
    sound[round(at_s * RATE_HZ) :][: RATE_HZ // 10] = tone(1000, 0.1)
    return sound


def beeps_s(audio):
    loud_s = np.concatenate(
        [sound.time_ns / 1e9 + np.flatnonzero(np.abs(sound.samples) > 0.1) / sound.rate_hz for sound in audio.sounds()]
    )
    return pytest.approx(loud_s[np.diff(loud_s, prepend=-9) > 0.05].tolist(), abs=2e-3)


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_samples_of_any_width_have_a_full_scale_of_one(tmp_path, width):
    audio = open_audio([write_wav(tmp_path / "a.wav", tone(440, 2.5), width=width)])
    assert np.concatenate([sound.samples for sound in audio.sounds()]) == pytest.approx(tone(440, 2.5), abs=0.01)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize(("video_at_s", "sound_at_s"), [(0, 0), (0.4, 0), (1, 1.25)])
def test_a_sound_track_is_timed_from_the_first_frame(tmp_path, name, video_at_s, sound_at_s):
    path = write_video(tmp_path / name, steady(60) + video_at_s, sound=beep(0.7), sound_at_s=sound_at_s)
    assert beeps_s(sound_track(open_video(path))) == [0.7 + sound_at_s - video_at_s]


def test_chapters_of_video_and_of_sound_follow_on(tmp_path):
    videos = [write_video(tmp_path / f"{n}.mp4", steady(60), sound=beep(0.5)) for n in range(2)]
    waves = [write_wav(tmp_path / f"{n}.wav", beep(0.5)) for n in range(2)]
    assert beeps_s(sound_track(open_video(videos))) == [0.5, 2.5]
    assert beeps_s(open_audio(waves)) == [0.5, 2.5]


@pytest.mark.parametrize("name", ["all.wav", "all.mov"])
def test_channels_count_through_all_tracks(tmp_path, name):
    tracks = [beep(0.2), beep(0.6), beep(1.0)]
    write_wav(tmp_path / "all.wav", *tracks)
    write_video(tmp_path / "all.mov", steady(60), sound=tracks)
    session = write_session(
        tmp_path, A={"audio": name, "audio_channel": 2}, B={"audio": name, "audio_channel": 4}, C={"audio": name}
    )
    assert beeps_s(open_microphone(session, "A")) == [0.6]
    with pytest.raises(CofpvError, match=r'wearer "B".*has only 3'):
        open_microphone(session, "B")
    with pytest.raises(CofpvError, match=r"has 3 channels\. Set audio_channel"):
        open_microphone(session, "C")


def test_stereo_is_mixed_so_a_microphone_on_either_side_is_heard(tmp_path):
    assert beeps_s(open_audio([write_wav(tmp_path / "a.wav", 0 * beep(0), beep(0.6))])) == [0.6]


def test_a_wav_whose_recorder_never_finished_its_header_is_read_whole(tmp_path):
    path = write_wav(tmp_path / "a.wav", beep(1.5))
    content = path.read_bytes()
    path.write_bytes(content[:4] + bytes(4) + content[8:40] + bytes(4) + content[44:])
    audio = open_audio([path])
    assert beeps_s(audio) == [1.5]
    assert audio.duration_s == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize(("name", "codec"), [("a.mka", "pcm_s16le"), ("a.flac", "flac"), ("a.m4a", "aac")])
def test_a_sound_files_length_is_known_even_where_its_header_lacks_it(tmp_path, name, codec):
    with av.open(str(tmp_path / name), "w", options={"live": "1"}) as container:
        stream = container.add_stream(codec, RATE_HZ, layout="mono")
        frame = av.AudioFrame.from_ndarray(beep(1.5)[None], format="fltp", layout="mono")
        frame.sample_rate, frame.pts = RATE_HZ, 0
        container.mux(stream.encode(frame) + stream.encode())
    audio = open_audio([tmp_path / name])
    assert beeps_s(audio) == [1.5]
    assert audio.duration_s == pytest.approx(2, abs=0.05)


def test_a_face_video_with_no_sound_names_the_key_to_set(tmp_path):
    write_video(tmp_path / "A_face.mp4", steady(2))
    with pytest.raises(CofpvError, match=r'wearer "A": face A_face.mp4 has no sound.*audio = '):
        open_microphone(write_session(tmp_path, A={}, B={}), "A")


@pytest.mark.parametrize(("name", "seconds"), [("MVI_4823.AVI", 2.6), ("gopro_karma.mp4", 12.07)])
def test_real_cameras_sound(shared, name, seconds):
    sounds = list(sound_track(open_video(shared / "data/camera_files" / name)).sounds())
    assert sounds[0].time_ns == 0
    assert sum(len(sound.samples) / sound.rate_hz for sound in sounds) == pytest.approx(seconds, abs=0.01)


@pytest.mark.parametrize("gain", [-1, -0.7])
def test_one_channel_is_used_where_the_two_cancel(tmp_path, gain):
    audio = open_audio([write_wav(tmp_path / "a.wav", tone(440, 2.5), gain * tone(440, 2.5))])
    assert np.concatenate([sound.samples for sound in audio.sounds()]) == pytest.approx(tone(440, 2.5), abs=0.01)


def test_sound_that_damage_hides_in_an_avi_moves_no_other(tmp_path):
    path, samples = tmp_path / "a.avi", (beep(1.5) * 32767).astype(np.int16)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("pcm_s16le", RATE_HZ, layout="mono")
        for piece in samples.reshape(20, 1, -1):
            frame = av.AudioFrame.from_ndarray(piece, format="s16", layout="mono")
            frame.sample_rate = RATE_HZ
            container.mux(stream.encode(frame))
    with av.open(str(path)) as container:
        start, end = (container.streams[0].index_entries[entry].pos for entry in (5, 8))
    content = bytearray(path.read_bytes())
    content[start:end] = bytes(end - start)
    path.write_bytes(content)
    assert beeps_s(open_audio([path])) == [1.5]

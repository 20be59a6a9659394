import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import fftconvolve, resample_poly

from cofpv_nodes.power import PowerMeter
from cofpv_nodes.sources import Sound
from tests.nodes.recordings import tone
from tests.voices import babble


def measure(*sounds):
    meter = PowerMeter()
    messages = [message for sound in sounds for message in meter.measure(sound)]
    return [time_ns for time_ns, _ in messages], np.array([body.power for _, body in messages]).ravel()


@pytest.mark.parametrize("rate_hz", [8000, 22050, 44100, 48000])
def test_a_tone_in_the_voice_band_gives_its_mean_square_every_10_ms(rate_hz):
    times_ns, power = measure(Sound(10**9, rate_hz, tone(1000, 1, 0.5, rate_hz)))
    assert times_ns == pytest.approx(10**9 + 40e6 * np.arange(1, 26), abs=5e4)
    assert power[1:] == pytest.approx(0.125, rel=0.01)


@pytest.mark.parametrize("hz", [0, 20, 50, 60, 7000])
def test_offset_rumble_hum_and_hiss_are_40_db_down(hz):
    _, power = measure(Sound(0, 48000, tone(hz, 1, 0.5, 48000) + np.float32(0.3)))
    assert power[1:].mean() < 0.125e-4


@given(st.lists(st.integers(0, 11025), max_size=30))
def test_how_the_sound_is_cut_changes_nothing(cuts):
    samples, edges = np.random.default_rng(0).normal(0, 0.1, 11025).astype(np.float32), sorted([0, *cuts])
    pieces = [
        Sound(at * 10**9 // 22050, 22050, part) for at, part in zip(edges, np.split(samples, edges[1:]), strict=True)
    ]
    (times_ns, power), (whole_ns, whole) = measure(*pieces), measure(Sound(0, 22050, samples))
    assert times_ns == pytest.approx(whole_ns, abs=2)
    assert power == pytest.approx(whole, rel=1e-5)


def measured(samples, rate_hz=16000, cut=10**9):
    meter = PowerMeter()
    pieces = (Sound(at * 10**9 // rate_hz, rate_hz, samples[at : at + cut]) for at in range(0, len(samples), cut))
    bodies = [body for piece in pieces for _, body in meter.measure(piece)]
    return np.array([(body.voicing, body.flux_db) for body in bodies]).swapaxes(0, 1).reshape(2, -1)


def test_voicing_and_flux_depend_on_neither_gain_nor_sampling_rate_nor_how_the_sound_is_cut():
    random = np.random.default_rng(0)
    voice = babble(2, 130, random) / 20 + random.normal(0, 1e-3, 32000).astype(np.float32)
    assert measured(voice / 100, cut=333) == pytest.approx(measured(voice), abs=1e-3)
    assert measured(resample_poly(voice, 3, 1), 48000).mean(1) == pytest.approx(measured(voice).mean(1), rel=0.03)


def test_a_voice_is_more_voiced_than_noise_and_its_echo_has_less_flux():
    random = np.random.default_rng(0)
    voice, noise = babble(3, 110, random), random.normal(size=48000).astype(np.float32)
    echo = fftconvolve(voice, noise[:6000] * np.exp(-np.arange(6000) / 1000))[: len(voice)].astype(np.float32)
    (voicing, flux_db), (_, echo_flux_db), (noise_voicing, _) = (
        measured(sound / 100) for sound in (voice, echo, noise)
    )
    assert np.median(voicing) > 0.15 > 0.1 > np.quantile(noise_voicing, 0.99)
    assert flux_db.mean() > echo_flux_db.mean() + 2


def test_a_gap_stays_a_gap_and_time_never_steps_back():
    piece = tone(1000, 0.1)
    times_ns, _ = measure(Sound(0, 16000, piece), Sound(500_000_000, 16000, piece), Sound(520_000_000, 16000, piece))
    assert [time_ns / 1e6 for time_ns in times_ns] == [40, 80, 540, 580, 600]

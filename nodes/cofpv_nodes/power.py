"""From sound to three numbers a step: its power, voicing and spectral flux. Nothing else of it leaves a helmet."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from cofpv_nodes.sources import Sound
from cofpv_protocol.messages import SECOND_NS
from cofpv_protocol.messages.measurements import POWER_PERIOD_NS, AudioPower

VOICE_BAND_HZ = (200, 4000)  # above mains hum, footsteps and a rubbing helmet; below hiss
STEPS_PER_MESSAGE = 4  # 40 ms: about a video frame's wait
WINDOW_STEPS = 2  # Hann windows that overlap by half leave no sample out, and keep rumble from leaking into the band
MAX_JITTER_NS = POWER_PERIOD_NS // 2  # a larger step between two pieces of sound is a gap

VOICING_STEPS = 4  # three periods of a deep voice
PITCH_HZ = (70, 400)
RIPPLE_HZ = 400  # harmonics are the part of a spectrum that is finer than this
RUMBLE_HZ = 400  # below this, breath on a microphone can outweigh a voice
COMPRESSION = 0.6  # of magnitudes, so that many harmonics count for more than one resonance
LAG_HZ = 8000  # periods are tried at this rate, which the voice band needs
FLUX_STEPS = 5  # a mouth changes its sound in this time, and a room's echo has hardly faded
FLUX_BAND_HZ = 400  # wider than the spacing of harmonics, so that a change of pitch is no flux
MOST_FLUX_DB = 25.0  # in one band: more is a noise gate that opens or shuts
SILENCE = 1e-16

Floats = NDArray[np.float32]


class PowerMeter:
    """The answer does not depend on how the sound is cut into pieces. No step is made up to bridge a gap."""

    def __init__(self) -> None:
        self._rate_hz = 0
        self._expected_ns = 0
        self._latest_ns: int | None = None
        self._held: Floats = np.empty(0, np.float32)  # the newest samples, which later steps need
        self._heard = 0  # samples since the last gap
        self._steps = 0  # reported since the last gap
        self._bands_db: Floats = np.empty(0, np.float32)  # of the last FLUX_STEPS steps

    def measure(self, sound: Sound) -> list[tuple[int, AudioPower]]:
        """The messages that this piece completes, each with the time at which its last step ends."""
        if not len(sound.samples):
            return []
        step = sound.rate_hz * POWER_PERIOD_NS / SECOND_NS  # in samples, and not always whole
        width = round(VOICING_STEPS * step)
        if sound.rate_hz != self._rate_hz or abs(sound.time_ns - self._expected_ns) > MAX_JITTER_NS:
            self._rate_hz, self._heard, self._steps = sound.rate_hz, 0, 0
            self._held = np.full(width, sound.samples[0], np.float32)  # zeros would make a click of an offset
        self._expected_ns = sound.time_ns + len(sound.samples) * SECOND_NS // sound.rate_hz
        samples = np.concatenate([self._held, sound.samples])
        piece_start, self._heard = self._heard, self._heard + len(sound.samples)
        self._held = samples[-(width + round(STEPS_PER_MESSAGE * step)) :]

        done = int(self._heard / step) // STEPS_PER_MESSAGE * STEPS_PER_MESSAGE
        if done == self._steps:
            return []
        ends = (np.arange(self._steps + 1, done + 1) * step).astype(int)
        windows = np.lib.stride_tricks.sliding_window_view(samples, width)[ends - width - self._heard + len(samples)]
        bins = _power_spectra(windows[:, -round(WINDOW_STEPS * step) :])
        measures = np.array([bins.sum(axis=1), _voicing(windows), self._flux_db(bins)])
        bodies = measures.reshape(len(measures), -1, STEPS_PER_MESSAGE).swapaxes(0, 1).tolist()
        self._steps = done

        messages = []
        for end, body in zip(ends[STEPS_PER_MESSAGE - 1 :: STEPS_PER_MESSAGE].tolist(), bodies, strict=True):
            time_ns = sound.time_ns + (end - piece_start) * SECOND_NS // sound.rate_hz
            if self._latest_ns is None or time_ns > self._latest_ns:  # a file's times can step back
                self._latest_ns = time_ns
                messages.append((time_ns, AudioPower(*map(tuple, body))))
        return messages

    def _flux_db(self, bins: Floats) -> Floats:
        starts = range(0, bins.shape[1], _bin(FLUX_BAND_HZ, WINDOW_STEPS))
        bands_db = 10 * np.log10(np.add.reduceat(bins, starts, axis=1) + SILENCE)
        earlier_db = self._bands_db if self._steps else bands_db[:1].repeat(FLUX_STEPS, axis=0)
        all_db = np.concatenate([earlier_db, bands_db])
        self._bands_db = all_db[-FLUX_STEPS:]
        flux_db: Floats = np.minimum(np.abs(bands_db - all_db[:-FLUX_STEPS]), MOST_FLUX_DB).mean(axis=1)
        return flux_db


def _bin(frequency_hz: float, window_steps: int) -> int:
    return round(frequency_hz * window_steps * POWER_PERIOD_NS / SECOND_NS)


@cache
def _taper(width: int) -> Floats:
    """A Hann window, scaled so that the squares of a one-sided spectrum sum to the mean square (Parseval's theorem)."""
    hann = np.hanning(width + 1)[:-1]
    return np.asarray(hann * np.sqrt(2 * width / (hann @ hann)), np.float32)


def _magnitudes(windows: Floats, bins: int) -> Floats:
    spectra = np.fft.rfft(windows * _taper(windows.shape[1]), norm="forward")  # the default takes five times as long
    magnitudes = np.zeros((len(windows), bins), np.float32)  # sound at under 8 kHz does not fill them
    magnitudes[:, : spectra.shape[1]] = np.abs(spectra[:, :bins])
    return magnitudes


def _power_spectra(windows: Floats) -> Floats:
    low, high = (_bin(edge_hz, WINDOW_STEPS) for edge_hz in VOICE_BAND_HZ)
    return _magnitudes(windows, high)[:, low:] ** 2


def _voicing(windows: Floats) -> Floats:
    """The share of each spectrum that ripples at its best pitch. Breath and rumble are strong, but have no ripple."""
    combs = _combs()
    bins = np.arange(len(combs), dtype=np.float32)
    weights = np.minimum(bins / _bin(RUMBLE_HZ, VOICING_STEPS), 1) * (bins >= _bin(PITCH_HZ[0], VOICING_STEPS))
    magnitudes = (_magnitudes(windows, len(combs)) * weights) ** COMPRESSION
    voicing: Floats = (magnitudes @ combs).max(axis=1) / (magnitudes.sum(axis=1) + SILENCE)
    return voicing


@cache
def _combs() -> Floats:
    """Bin by period: a cosine that peaks at each harmonic, less its running mean."""
    bins = np.arange(_bin(VOICE_BAND_HZ[1], VOICING_STEPS))
    periods_s = np.arange(LAG_HZ // PITCH_HZ[1], LAG_HZ // PITCH_HZ[0]) / LAG_HZ
    combs = np.cos(2 * np.pi * np.outer(bins * SECOND_NS / (VOICING_STEPS * POWER_PERIOD_NS), periods_s))
    near = np.abs(bins[:, None] - bins) <= _bin(RIPPLE_HZ / 2, VOICING_STEPS)
    return np.asarray(combs - near @ combs / near.sum(axis=1, keepdims=True), np.float32)

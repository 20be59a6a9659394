"""A made-up voice."""

import numpy as np
from scipy.signal import lfilter

from tests.nodes.recordings import RATE_HZ


def babble(seconds, pitch_hz, random):
    """One voice at unit power: syllables with a pitch and two formants."""
    syllables = []
    while sum(map(len, syllables)) < seconds * RATE_HZ:
        length = random.integers(RATE_HZ // 8, RATE_HZ // 4)
        cycles = np.cumsum(np.linspace(*random.uniform(0.9, 1.1, 2), length)) * pitch_hz / RATE_HZ
        sound = np.diff(cycles // 1, prepend=0)
        for hz in random.uniform((300, 1000), (800, 2500)):
            sound = lfilter([1], [1, -1.92 * np.cos(2 * np.pi * hz / RATE_HZ), 0.92], sound)
        syllables.append(np.pad(np.hanning(length) * sound / sound.std() * random.uniform(0.5, 1), (0, RATE_HZ // 30)))
    voice = np.concatenate(syllables)[: seconds * RATE_HZ]
    return (voice / voice.std()).astype(np.float32)

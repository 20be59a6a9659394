"""Conversations with known turns, mixed from recorded voices: in varied rooms, by varied microphones."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage, signal

RATE_HZ = 16_000
STEP = RATE_HZ // 100


@dataclass(frozen=True)
class Mix:
    people: int = 3
    mouth_m: float = 0.2  # from one's own microphone
    gain: str = ""  # a law of GAIN_LAWS, or "mixed" for another in each microphone
    gate: bool = False
    apart_db: float | None = None  # in place of a room: each voice is this much fainter in the others' microphones
    noises: bool = False  # breath, coughs, knocks, laughter
    outsider: bool = False  # somebody with no microphone takes turns too


# The attack's time constant in s, the release in dB a second, the most gain in dB, and the share that is levelled.
GAIN_LAWS = {"slow": (0.05, 3, 24, 1.0), "fast": (0.005, 25, 20, 1.0), "soft": (0.02, 12, 30, 0.7)}


def turns(people, seconds, random):
    """Person by step: whether they speak. Turns have pauses, overlaps and short answers."""
    speaking, at, who = np.zeros((people, seconds * 100), bool), 50, 0
    while at < seconds * 100:
        who = (who + random.integers(1, people)) % people
        length = int(np.clip(random.lognormal(np.log(400), 0.7), 80, 1800))
        speaking[who, at : at + length] = True
        if length > 200 and random.random() < 0.6:
            start = at + random.integers(50, length - 70)
            speaking[(who + random.integers(1, people)) % people, start : start + random.integers(25, 70)] = True
        at += length + random.integers(-30, 120)
    return speaking


def made_noises(random, count=4):
    """Breaths, knocks, coughs and laughs, about as loud as a voice. With each, whether it carries to the others."""

    def resonant(excitation, peaks_hz, width_hz):
        return sum(signal.lfilter(*signal.iirpeak(hz, hz / width_hz, RATE_HZ), excitation) for hz in peaks_hz)

    def puff(seconds, pitch_hz, voiced):
        times_s = np.arange(int(seconds * RATE_HZ)) / RATE_HZ
        cycles = np.cumsum(pitch_hz * (1 - times_s) * random.normal(1, 0.3, len(times_s))) / RATE_HZ
        pulses = np.diff(cycles // 1, prepend=0) * np.sqrt(RATE_HZ / pitch_hz)
        sound = resonant(voiced * pulses + (1 - voiced) * random.normal(size=len(times_s)), (700, 1300, 2600), 250)
        return sound * np.minimum(times_s / 0.01, 1) * np.exp(-4 * times_s / seconds)

    noises = []
    for _ in range(count):
        length = int(random.uniform(0.4, 1.2) * RATE_HZ)
        air = signal.lfilter(*signal.butter(2, random.uniform(150, 2000), fs=RATE_HZ), random.normal(size=length))
        knock = resonant(np.r_[1, np.zeros(RATE_HZ // 4)], random.uniform(150, 2500, 4), random.uniform(15, 60))
        cough = np.concatenate([puff(0.3, random.uniform(150, 300), 0.3) for _ in range(2)])
        laugh = np.concatenate([puff(0.2, random.uniform(200, 350), 0.6) for _ in range(random.integers(3, 7))])
        noises += [(air * np.hanning(length) / 2, False), (knock, True), (cough, True), (laugh, True)]
    return [(noise / noise.std() / (1 if carries else 2), carries) for noise, carries in noises]


def record(mix, voices, seconds, random, noises=()):
    """Each microphone's sound, and who speaks in each step. `voices` talk without long pauses, at unit power."""
    talkers = mix.people + mix.outsider
    speaking = turns(talkers, seconds, random)
    sources = np.zeros((talkers, seconds * RATE_HZ), np.float32)
    for source, voice, gate in zip(sources, random.permutation(len(voices)), speaking, strict=False):
        talk = np.resize(np.roll(voices[voice], random.integers(len(voices[voice]))), len(source))
        source += talk * ndimage.uniform_filter1d(gate.repeat(STEP).astype(np.float32), STEP) * _db(random, 4)
    near = np.zeros_like(sources)
    for person in range(mix.people * mix.noises):
        for start in random.integers(len(near[0]) - 2 * RATE_HZ, size=seconds // 10):
            noise, carries = noises[random.integers(len(noises))]
            if not speaking[person, start // STEP : (start + len(noise)) // STEP].any():
                (sources if carries else near)[person, start : start + len(noise)] += noise * _db(random, 6)
    heard = _in_a_room(mix, sources, random) if mix.apart_db is None else _blended(mix, sources, random)
    noise_level = 0.008 * _db(random, 6) * mix.mouth_m / 0.2
    return [_microphone(mix, sum(pair), noise_level, random) for pair in zip(heard, near, strict=False)], speaking


def _db(random, spread_db):
    return 10 ** (random.uniform(-spread_db, spread_db) / 20)


def _blended(mix, sources, random):
    others = 10 ** (-mix.apart_db / 20)
    return [own + others * np.roll(sources.sum(0) - own, random.integers(80)) for own in sources[: mix.people]]


def _in_a_room(mix, sources, random):
    angles = 2 * np.pi * (np.arange(len(sources)) + random.uniform(-0.2, 0.2, len(sources))) / mix.people
    places = random.uniform(0.5, 1.1) * np.exp(1j * angles)
    places[mix.people :] = 2.5 * np.exp(1j * np.pi / mix.people)
    decay = np.exp(-6.9 * np.arange(RATE_HZ // 2) / RATE_HZ / random.uniform(0.25, 0.8))
    critical_m = random.uniform(0.7, 1.8)  # where the echo is as loud as the direct sound
    size = fft.next_fast_len(sources.shape[1] + RATE_HZ, real=True)
    spectra, heard = fft.rfft(sources, size), []
    for place in places[: mix.people]:
        responses = np.zeros((len(sources), RATE_HZ), np.float32)
        for response, distance_m in zip(responses, np.maximum(np.abs(places - place), mix.mouth_m), strict=True):
            echo, first = random.normal(size=len(decay)) * decay, round(distance_m / 343 * RATE_HZ)
            response[first] = mix.mouth_m / distance_m
            response[first + 50 : first + 50 + len(echo)] = echo / np.linalg.norm(echo) * mix.mouth_m / critical_m
        heard.append(fft.irfft((spectra * fft.rfft(responses, size)).sum(0), size)[: sources.shape[1]])
    return heard


def _microphone(mix, sound, noise_level, random):
    hiss = random.standard_normal((2, len(sound)), np.float32)
    sound = sound + noise_level * (0.3 * signal.lfilter([1], [1, -0.95], hiss[0]) + 0.3 * _db(random, 5) * hiss[1])
    if mix.apart_db is None:
        sound = signal.lfilter([1, random.uniform(-0.4, 0.4)], 1, sound)  # brighter or duller
    levels_db = 10 * np.log10((sound.reshape(-1, STEP) ** 2).mean(1))
    gains_db = np.zeros(len(levels_db))
    if law := GAIN_LAWS.get(random.choice(["", *GAIN_LAWS]) if mix.gain == "mixed" else mix.gain):
        attack_s, release_db, most_db, share = law
        held_db = 0.0
        for step, level_db in enumerate(levels_db.tolist()):
            rise_db = (level_db - held_db) * min(1, 0.01 / attack_s)
            held_db = max(held_db + max(rise_db, -release_db / 100), 4 - most_db)
            gains_db[step] = -share * held_db
    if mix.gate:
        is_open = ndimage.maximum_filter1d(levels_db > 20 * np.log10(noise_level) + 8, 15, origin=7)
        gains_db -= random.uniform(15, 50) * ~is_open
    gains = np.interp(np.arange(len(sound)) / STEP - 0.5, np.arange(len(gains_db)), 10 ** (gains_db / 20))
    late = random.integers(-RATE_HZ // 250, RATE_HZ // 250)  # its clock's error, of up to 4 ms
    return np.roll(sound * gains * 0.02 * _db(random, 6), late).astype(np.float32)

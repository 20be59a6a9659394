import numpy as np
import pytest

from cofpv_hub.engine.speech import SpeechDetector
from cofpv_protocol.messages.measurements import AudioPower

TURNS = [(0, 1, 4), (1, 5, 8), (2, 9, 12), (0, 13, 17), (1, 15, 16)]  # who, from, to; the last is an overlap


def detected(gains, leak=0.06, outsider=(), dead=()):
    rng = np.random.default_rng(1)
    times = np.arange(2200) / 100
    voices = np.zeros((3, len(times)))
    for who, start, end in TURNS:
        voices[who] += ((start <= times) & (times < end)) * (1.05 + np.sin(times * (22 + 3 * who)))
    room = voices.sum(0) + sum(((start <= times) & (times < end)) * 1.0 for start, end in outsider)
    power = np.array(gains)[:, None] * (voices * (1 - leak) + leak * room + 1e-4 * rng.gamma(20, 1 / 20, voices.shape))
    detector, spells, since = SpeechDetector(3), [], {}
    for step in range(4, len(times), 4):
        for wearer in {0, 1, 2} - set(dead):
            detector.hear(wearer, step / 100, AudioPower(tuple(power[wearer, step - 4 : step])))
        for who, speaking, _, since_s in detector.advance(step / 100, robot_speaks=False):
            if speaking:
                since[who] = since_s
            else:
                spells.append((who, since[who], since_s))
    return np.array(sorted(spells, key=lambda spell: spell[1]))


@pytest.mark.parametrize("gains", [(1, 1, 1), (0.1, 1.5, 0.3), (1e-4, 1e-5, 1e-4)], ids=["equal", "unequal", "faint"])
def test_turns_and_an_overlap_are_found_whatever_the_microphones_gains(gains):
    assert detected(gains) == pytest.approx(np.array(TURNS), abs=0.25)


def test_a_voice_from_outside_the_group_is_nobodys():
    assert detected((1, 0.3, 1), outsider=[(18, 21)]) == pytest.approx(np.array(TURNS), abs=0.25)


def test_a_dead_microphone_holds_nobody_up_and_its_wearers_voice_is_not_passed_on():
    assert detected((1, 1, 1), dead=[2]) == pytest.approx(np.array([t for t in TURNS if t[0] != 2]), abs=0.25)

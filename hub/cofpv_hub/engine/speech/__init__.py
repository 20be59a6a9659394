"""Who speaks: Kumano et al.'s Eq. 4, made causal, open to overlaps, and proof against automatic gain.

A wearer speaks while their microphone holds a voice that no other wearer, and nobody outside the group, can explain.
`cues` reads each microphone, `contrast` learns how they differ, `evidence` weighs each step by that, and `spells`
joins the steps. `review` does the last two again for a finished session.
"""

from dataclasses import dataclass

import numpy as np

from cofpv_calib.arrays import Array
from cofpv_hub.engine.speech.contrast import VOCAL_SHARE, first_contrast, learn
from cofpv_hub.engine.speech.cues import AUDIBLE, CUES, FLOOR_DB, LEVEL_DB, STEP_S, STRENGTH, VOCAL, Microphones
from cofpv_hub.engine.speech.evidence import onward
from cofpv_hub.engine.speech.review import Review
from cofpv_hub.engine.speech.spells import Change, Spells
from cofpv_protocol.messages.measurements import AudioPower

__all__ = ["Change", "Examples", "SpeechDetector"]

EXAMPLE_STEPS = 25
FAINTEST_EXAMPLE = 0.1  # in amplitude, of loud talk: fainter sound shows the microphones' noise
MOST_EXAMPLES = 240  # a minute of talk
RELEARN_SHARE = 0.1  # of the examples are new
UNEXPLAINED_EXAMPLES = 40  # after 10 s of talk with no contrast, the voices cannot be told apart


@dataclass(frozen=True)
class Examples:
    """All that the detector has learned: the contrast follows from these."""

    times_s: Array  # at which each ended
    cues: Array  # [example, wearer, cue]

    def select(self, which: Array) -> "Examples":
        return Examples(self.times_s[which], self.cues[which])


class SpeechDetector:
    """With `remember` it keeps every step's cues, for `in_hindsight`."""

    def __init__(self, wearers: int, remember: bool = False) -> None:
        self._wearers = wearers
        self._review = Review(MOST_EXAMPLES * EXAMPLE_STEPS) if remember else None
        self.resume(Examples(np.empty(0), np.empty((0, wearers, CUES), np.float32)))

    def resume(self, examples: Examples, step: int = 0) -> None:
        """Starts afresh, knowing only these."""
        self.examples, self._new_examples = examples, 0
        self.voices_alike = False  # there was talk in several microphones, and nothing in it told the wearers apart
        self._microphones, self._spells = Microphones(self._wearers, step), Spells(self._wearers, step)
        self._contrast, self._established = first_contrast(np.zeros(self._wearers)), False
        self._evidence = np.zeros((self._wearers, self._wearers))
        self._talk = np.empty((0, self._wearers, CUES), np.float32)  # the next example's steps
        if len(examples.cues):
            self._learn()

    def hear(self, wearer: int, end_s: float, sound: AudioPower) -> None:
        self._microphones.hear(wearer, end_s, sound)

    def interrupt(self) -> None:
        self._spells = Spells(self._wearers, self._microphones.step)

    def advance(self, now_s: float, robot_speaks: bool) -> list[Change]:
        """Judge every step for which all living microphones have reported."""
        cues = self._microphones.cues(now_s)
        if not len(cues):
            return []
        first = self._microphones.step - len(cues)
        if self._review:
            self._review.keep(first, cues, robot_speaks)
        if not len(self.examples.cues):
            self._contrast = first_contrast(cues[-1, :, FLOOR_DB])
        evidence = onward(cues, np.full(len(cues), robot_speaks), self._contrast, self._evidence)
        self._evidence = evidence[-1]
        if not robot_speaks:
            self._collect(cues)
        return self._spells.follow(first, cues, evidence * (not self.voices_alike))

    def in_hindsight(self) -> list[Change]:
        """The whole session's changes. `voices_alike` then holds for all of it."""
        assert self._review
        if len(self.examples.cues):
            self._learn()
        return [] if self.voices_alike else self._review.changes(self._contrast)

    def _collect(self, cues: Array) -> None:
        self._talk = np.concatenate([self._talk, cues[(cues[..., AUDIBLE] > 0).any(1)]])
        if len(self._talk) < EXAMPLE_STEPS:
            return
        example, strengths = self._talk.mean(0), np.fmax.reduce(self._talk[..., STRENGTH], 1)
        example[:, LEVEL_DB] = strengths @ self._talk[..., LEVEL_DB] / strengths.sum()
        self._talk = self._talk[:0].copy()
        if (example[:, VOCAL] > VOCAL_SHARE).any() and strengths.mean() > FAINTEST_EXAMPLE:
            times_s, known = np.append(self.examples.times_s, self._microphones.step * STEP_S), self.examples.cues
            self.examples = Examples(times_s, np.concatenate([known, example[None]]))
            self._new_examples += 1
            if self._new_examples > RELEARN_SHARE * len(known):
                self._learn()

    def _learn(self) -> None:
        (contrast, labels), self._new_examples = learn(self.examples.cues), 0
        # A slight contrast can sink under a long turn's own variation, and is no less there.
        if contrast.learned or not self._established:
            self._contrast, self._established = contrast, contrast.learned and len(labels) >= UNEXPLAINED_EXAMPLES
        compared = np.count_nonzero(np.isfinite(self.examples.cues[..., LEVEL_DB]).sum(1) > 1)
        self.voices_alike = bool(compared >= UNEXPLAINED_EXAMPLES) and not self._contrast.learned
        if self._review and contrast.learned and len(labels) >= MOST_EXAMPLES:
            self._review.contrasts.append((self._microphones.step, contrast))
        # The oldest examples of whoever has most make room, so that a monologue does not displace the other voices.
        later = np.triu(labels[:, None] == labels).sum(1)
        self.examples = self.examples.select(np.sort(np.argsort(later, kind="stable")[:MOST_EXAMPLES]))

"""Who speaks: Kumano et al.'s Eq. 4, made causal, open to overlaps, and proof against automatic gain.

A wearer speaks while their microphone holds a voice that no other wearer, and nobody outside the group, can explain.
Evidence against each of those rivals adds up from step to step, at a rate that the learned contrast sets.
"""

from dataclasses import dataclass

import numpy as np

from cofpv_calib.arrays import Array, compiled
from cofpv_hub.engine.speech_contrast import VOCAL_SHARE, Contrast, first_contrast, learn
from cofpv_hub.engine.speech_cues import AUDIBLE, COMPARED, CUES, FLOOR_DB, LEVEL_DB, STEP_S, VOCAL, Microphones
from cofpv_protocol.messages.measurements import AudioPower

EXAMPLE_STEPS = 25
MOST_EXAMPLES = 240  # a minute of talk
RELEARN_SHARE = 0.1  # of the examples are new
UNEXPLAINED_EXAMPLES = 60  # after 15 s of talk with no contrast, the voices cannot be told apart

RATE = 2.0
START = 0.6
SURE = 4.0  # nats: evidence stops here, so that it can turn quickly
FADING = 0.95  # a silent step
OVERLAP_SPREADS, OVERLAP_SHARE = 1.0, 0.18  # a second voice shows this far, and this share of the way, from the first
OUTSIDER_SHARE, ROBOT_SHARE = 0.25, 0.6  # of their contrast, that a wearer must show against a voice from outside
OUTSIDER_ODDS = 0.5  # nats an example, against such a voice
FIRM_DB = 4.0  # under their usual level, down to which a voice is surely the wearer's, given twice that contrast
ALONE_DB = 8.0  # the same, for a microphone that has no other to be compared with

ONSET_STEPS = 3  # of voicing: a knock rings for less
AGAIN_STEPS, LATELY_STEPS = 1, 100
KEEP = 0.0
PLAIN_NATS = 25.0
LEAD_STEPS = 1  # voicing shows this late
UNVOICED_STEPS = 45  # sound counts for this long after voicing
HOLD_STEPS = 16  # bridges stops and the gaps between words
TURN_STEPS = 100  # who has spoken this long holds the floor, and keeps it through a longer breath
BREATH_STEPS = 26

BLOCK_STEPS, MARGIN_STEPS = 1500, 200  # hindsight judges a block at a time, with a run-up from either side

VOCAL_RUN, SOUND_RUN, VOCAL_STEP, SOUND_STEP, EDGE_STEP, SPEAKING, COLUMNS = range(7)  # of a wearer's spell

Change = tuple[int, bool, float, float]  # who, whether they now speak, when we could tell, and since when it is so


@dataclass
class Examples:
    """All that the detector has learned: the contrast follows from these."""

    times_s: Array  # at which each ended
    cues: Array  # [example, wearer, cue]


class SpeechDetector:
    """With `remember` it keeps every step's cues, for `in_hindsight`."""

    def __init__(self, wearers: int, remember: bool = False) -> None:
        self._wearers, self._remember = wearers, remember
        self._history: list[tuple[int, Array, bool]] = []  # the first step, the cues, and whether a robot spoke
        self._contrasts: list[tuple[int, Contrast]] = []  # each with the step at which it was learned
        self.resume(Examples(np.empty(0), np.empty((0, wearers, CUES), np.float32)))

    def resume(self, examples: Examples, step: int = 0) -> None:
        """Starts afresh, knowing only these."""
        self.examples = examples
        self._microphones = Microphones(self._wearers, step)
        self._evidence = np.zeros((self._wearers, self._wearers))
        self._spells = np.zeros((self._wearers, COLUMNS), np.int64)
        self.interrupt()
        self._talk = np.empty((0, self._wearers, CUES), np.float32)  # the next example's steps
        self._contrast, self._new_examples, self.voices_alike = first_contrast(np.zeros(self._wearers)), 0, False
        if len(examples.cues):
            self._learn()

    def hear(self, wearer: int, end_s: float, sound: AudioPower) -> None:
        self._microphones.hear(wearer, end_s, sound)

    def interrupt(self) -> None:
        self._spells[:] = 0
        self._spells[:, EDGE_STEP] = self._microphones.step

    def forget(self, since_s: float) -> None:
        """Keeps nothing that was heard from then on."""
        earlier = self.examples.times_s < since_s
        self.resume(Examples(self.examples.times_s[earlier], self.examples.cues[earlier]), self._microphones.step)

    def advance(self, now_s: float, robot_speaks: bool) -> list[Change]:
        """Judge every step for which all living microphones have reported."""
        cues = self._microphones.cues(now_s)
        if not len(cues):
            return []
        first = self._microphones.step - len(cues)
        if self._remember:
            self._history.append((first, cues, robot_speaks))
        if not len(self.examples.cues):
            self._contrast = first_contrast(cues[-1, :, FLOOR_DB].copy())
        evidence = _weigh(cues, np.full(len(cues), robot_speaks), self._contrast, self._evidence.copy())
        self._evidence = evidence[-1]
        if not robot_speaks:
            self._collect(cues)
        return _changes(cues, evidence * (not self.voices_alike), first, self._spells)

    def in_hindsight(self) -> list[Change]:
        """Every step judged again, by the contrast that was learned after it, and by the evidence on both sides."""
        if len(self.examples.cues):
            self._learn()
        if any(contrast.learned for _, contrast in self._contrasts):
            self.voices_alike = False
        if self.voices_alike:
            return []
        changes: list[Change] = []
        firsts = np.array([first for first, _, _ in self._history], int)
        ends = firsts + [len(cues) for _, cues, _ in self._history]
        for run in np.split(np.arange(len(firsts)), np.flatnonzero(firsts[1:] != ends[:-1]) + 1):
            if len(run):
                changes += self._judge_again([self._history[at] for at in run])
        return changes

    def _judge_again(self, run: list[tuple[int, Array, bool]]) -> list[Change]:
        silence = np.full((BREATH_STEPS + 1, self._wearers, CUES), np.nan, np.float32)  # ends every spell
        first, pieces = run[0][0], [*run, (0, silence, False)]
        cues = np.concatenate([cues for _, cues, _ in pieces])
        robot = np.repeat([robot for _, _, robot in pieces], [len(cues) for _, cues, _ in pieces])
        changes, spells = [], np.zeros_like(self._spells)
        learned = [(step, contrast) for step, contrast in self._contrasts if contrast.learned]
        for start in range(0, len(cues), BLOCK_STEPS):
            centred = first + start + (BLOCK_STEPS + MOST_EXAMPLES * EXAMPLE_STEPS) / 2
            contrast = min(learned, key=lambda each: abs(each[0] - centred))[1] if learned else self._contrast
            lead = min(start, MARGIN_STEPS)
            wide = slice(start - lead, start + BLOCK_STEPS + MARGIN_STEPS)
            onward = _weigh(cues[wide], robot[wide], contrast, np.zeros_like(self._evidence))
            back = _weigh(cues[wide][::-1].copy(), robot[wide][::-1].copy(), contrast, np.zeros_like(self._evidence))
            evidence = (onward + back[::-1])[lead : lead + BLOCK_STEPS]
            changes += _changes(cues[start : start + BLOCK_STEPS], evidence, first + start, spells)
        return changes

    def _collect(self, cues: Array) -> None:
        self._talk = np.concatenate([self._talk, cues[(cues[..., AUDIBLE] > 0).any(1)]])
        if len(self._talk) < EXAMPLE_STEPS:
            return
        example, self._talk = self._talk.mean(0), self._talk[:0].copy()
        if (example[:, VOCAL] > VOCAL_SHARE).any():
            times_s, known = self.examples.times_s, self.examples.cues
            self.examples = Examples(
                np.append(times_s, self._microphones.step * STEP_S), np.concatenate([known, example[None]])
            )
            self._new_examples += 1
            if self._new_examples > RELEARN_SHARE * len(known):
                self._learn()

    def _learn(self) -> None:
        (self._contrast, labels), self._new_examples = learn(self.examples.cues), 0
        compared = np.count_nonzero(np.isfinite(self.examples.cues[..., LEVEL_DB]).sum(1) > 1)
        self.voices_alike = bool(compared >= UNEXPLAINED_EXAMPLES) and not self._contrast.learned
        if self._remember:
            self._contrasts.append((self._microphones.step, self._contrast))
        # The oldest examples of whoever has most make room, so that a monologue does not displace the other voices.
        later = np.array([np.count_nonzero(labels[at:] == label) for at, label in enumerate(labels)])
        kept = np.sort(np.argsort(later, kind="stable")[:MOST_EXAMPLES])
        self.examples = Examples(self.examples.times_s[kept], self.examples.cues[kept])


def _weigh(cues: Array, robot: Array, contrast: Contrast, evidence: Array) -> Array:
    outsider_share = min(OUTSIDER_SHARE + contrast.outside_talk, 0.5)
    shares = np.where(robot, ROBOT_SHARE, outsider_share)
    return _add_evidence(cues, shares, contrast.expected, contrast.spread, contrast.usual_db, evidence)


@compiled
def _add_evidence(cues: Array, shares: Array, expected: Array, spread: Array, usual_db: Array, now: Array) -> Array:
    """[step, wearer, rival], in nats, going on from `now`. A wearer's own column is for a voice from outside."""
    wearers = cues.shape[1]
    evidence = np.empty((len(cues), wearers, wearers))
    for step in range(len(cues)):
        heard, robot = cues[step], shares[step] == ROBOT_SHARE
        for wearer in range(wearers):
            rivals, outside, least_db = 0, 0.0, np.inf
            for rival in range(wearers):
                if rival != wearer and np.isnan(heard[wearer, LEVEL_DB] + heard[rival, LEVEL_DB]):
                    now[wearer, rival] = SURE / 2
                elif rival != wearer:
                    nats = _against_rival(heard, wearer, rival, expected, spread)
                    _add(now[wearer], rival, nats, heard[wearer, AUDIBLE] + heard[rival, AUDIBLE] > 0)
                    outside += _against_outsider(heard, wearer, rival, expected, spread, shares[step])
                    least_db = min(least_db, -expected[LEVEL_DB, wearer, rival] - expected[LEVEL_DB, rival, wearer])
                    rivals += 1
            below_db = usual_db[wearer] - heard[wearer, LEVEL_DB]
            if least_db > 4 * FIRM_DB and below_db < (0 if robot else FIRM_DB if rivals else ALONE_DB):
                nats = PLAIN_NATS
            elif rivals:
                nats = outside / rivals + OUTSIDER_ODDS * (not robot)
            else:
                nats = PLAIN_NATS if np.isnan(usual_db[wearer]) and not robot else -SURE
            _add(now[wearer], wearer, nats, heard[wearer, AUDIBLE] > 0)
        evidence[step] = now
    return evidence


@compiled
def _add(evidence: Array, rival: int, nats: float, audible: bool) -> None:
    total = evidence[rival] + RATE * nats / EXAMPLE_STEPS if audible else evidence[rival] * FADING
    evidence[rival] = min(max(total, -SURE), SURE)


@compiled
def _against_rival(now: Array, wearer: int, rival: int, expected: Array, spread: Array) -> float:
    """Fisher's discriminant between the two voices. Where they lie far apart, both can pass it at once."""
    excess = squared = 0.0
    for cue in range(COMPARED):
        apart = max(-expected[cue, wearer, rival] - expected[cue, rival, wearer], 0)
        weight = 2 * apart / (spread[cue, wearer, rival] ** 2 + spread[cue, rival, wearer] ** 2)
        excess += weight * (now[wearer, cue] - now[rival, cue] - expected[cue, rival, wearer])
        squared += weight * apart
    return excess - min(squared / 2, OVERLAP_SPREADS * np.sqrt(squared) + OVERLAP_SHARE * squared)


@compiled
def _against_outsider(now: Array, wearer: int, other: int, expected: Array, spread: Array, share: float) -> float:
    """A voice from outside the group, such as a robot's, is alike in the two microphones."""
    nats = 0.0
    for cue in range(COMPARED):
        offset = expected[cue, -1, wearer] - expected[cue, -1, other]
        contrast = max(-expected[cue, wearer, other] - offset, 0)
        excess = now[wearer, cue] - now[other, cue] - offset - share * contrast
        nats += contrast * excess / spread[cue, wearer, other] ** 2
    return nats


def _changes(cues: Array, evidence: Array, first: int, spells: Array) -> list[Change]:
    changes = _follow_spells(cues, evidence.min(2), first, spells)
    return [(who, bool(on), step * STEP_S, since * STEP_S) for who, on, step, since in changes.tolist()]


@compiled
def _follow_spells(cues: Array, evidence: Array, first: int, spells: Array) -> Array:
    changes, count = np.empty((evidence.size, 4), np.int64), 0
    for step in range(first, first + len(cues)):
        for wearer in range(len(spells)):
            own, now, nats = spells[wearer], cues[step - first, wearer], evidence[step - first, wearer]
            own[VOCAL_RUN] = own[VOCAL_RUN] + 1 if now[VOCAL] > 0 else 0
            own[SOUND_RUN] = own[SOUND_RUN] + 1 if now[AUDIBLE] > 0 and nats > 0 else 0
            lately = own[SOUND_STEP] > 0 and step - own[SOUND_STEP] < LATELY_STEPS
            if nats > (KEEP if own[SPEAKING] else START) and own[VOCAL_RUN] >= (AGAIN_STEPS if lately else ONSET_STEPS):
                own[VOCAL_STEP] = own[SOUND_STEP] = step
            elif own[SPEAKING] and own[SOUND_RUN] and step - own[VOCAL_STEP] < UNVOICED_STEPS:
                own[SOUND_STEP] = step
            holds_floor = own[SPEAKING] > TURN_STEPS and own[SOUND_STEP] >= spells[:, VOCAL_STEP].max()
            speaking = own[SOUND_STEP] > 0 and step - own[SOUND_STEP] < (BREATH_STEPS if holds_floor else HOLD_STEPS)
            if speaking != bool(own[SPEAKING]):
                began = step - LEAD_STEPS - min(max(own[SOUND_RUN], ONSET_STEPS), UNVOICED_STEPS)
                changes[count, 0], changes[count, 1], changes[count, 2] = wearer, speaking, step + 1
                changes[count, 3] = own[EDGE_STEP] = max(began if speaking else own[SOUND_STEP], own[EDGE_STEP] + 1)
                count += 1
            own[SPEAKING] = own[SPEAKING] + 1 if speaking else 0
    return changes[:count]

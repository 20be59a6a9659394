"""Turns one wearer's eye frames into looks, a moment after the fact, when the head's motion and speech are known."""

from bisect import bisect_left

import numpy as np

from cofpv_calib.arrays import Array, compiled
from cofpv_calib.eye_map import EyeMap, ray_from_eye
from cofpv_calib.fixations import find_fixations
from cofpv_calib.head_motion import orientation_at
from cofpv_calib.lag import Lag
from cofpv_calib.looks import EYE, LOOK, NOBODY, NOISE, SLIP, TIME, describe
from cofpv_calib.rotations import rotate
from cofpv_hub.engine.room.view import SILENT_S, View
from cofpv_hub.engine.speech.turns import SpeakingTurns
from cofpv_protocol.messages.measurements import Eyes

SETTLING_S = 0.4  # longer than the wait for a slow microphone, and than any lag that we look for
MOST_FRAMES = 1000


class Collector:
    def __init__(self, lag: Lag) -> None:
        self.lag = lag
        self._frames: list[tuple[float, ...]] = []
        self._lag_learned_s = -np.inf

    def add(self, time_s: float, eyes: Eyes) -> None:
        if eyes.direction is not None and len(self._frames) < MOST_FRAMES:
            self._frames.append((time_s, *eyes.direction, eyes.noise, *eyes.slip_m))

    def clear(self) -> None:
        self._frames.clear()

    def collect(self, now_s: float, view: View, turns: SpeakingTurns, eye_map: EyeMap, plain_map: EyeMap) -> Array:
        """The looks that have ended. `plain_map` never changes, so that looks of any age can be compared by it."""
        settled = bisect_left(self._frames, (now_s - SETTLING_S,))
        if view.silent(now_s - SETTLING_S):
            del self._frames[:settled]
        if not settled or view.silent(now_s - SETTLING_S):
            return np.zeros(0, LOOK)
        frames, history = np.array(self._frames[:settled]), view.head.history
        self.lag.learn(frames[frames[:, TIME] >= self._lag_learned_s], history, eye_map)
        self._lag_learned_s = frames[-1, TIME]
        frames[:, TIME] -= self.lag.lag_s

        heads, gaze, forward = _steady(frames, history, eye_map.terms, eye_map.spherical)
        plain = _steady(frames, history, plain_map.terms, plain_map.spherical)[1]
        spans, unfinished = find_fixations(frames[:, TIME], gaze, forward, frames[:, NOISE])
        del self._frames[:unfinished]

        sightings = list(view.sightings)
        sighted_s = np.array([sighting.time_s for sighting in sightings])
        nearest = np.abs(frames[:, TIME, None] - sighted_s).argmin(1)
        looks = np.zeros(len(spans), LOOK)
        looks["label"] = looks["person"] = NOBODY
        for number, (first, end) in enumerate(spans.tolist()):
            times_s, during = frames[first:end, TIME], [sightings[at] for at in nearest[first:end]]
            if np.abs(sighted_s[nearest[first:end]] - times_s).max() > SILENT_S:
                continue
            tracks = sorted(set(during[0].rows).intersection(*(sighting.rows for sighting in during)))
            places = np.array([sighting.places[[sighting.rows[track] for track in tracks]] for sighting in during])
            describe(
                looks[number : number + 1], frames[first:end], heads[first:end], gaze[first:end],
                np.array(tracks, np.int64), places, plain[(first + end) // 2],
            )  # fmt: skip
            looks["speaker"][number] = turns.clear_speaker(times_s[0], times_s[-1])
        described: Array = looks[looks["time_s"] > 0]
        return described


@compiled
def _steady(frames: Array, history: Array, terms: Array, spherical: bool) -> tuple[Array, Array, Array]:
    """For each frame: the head's orientation, and the rays of the gaze and of the head in the steadied frame."""
    heads, gaze, forward = np.empty((len(frames), 4)), np.empty((len(frames), 3)), np.empty((len(frames), 3))
    for at in range(len(frames)):
        frame = frames[at]
        head = orientation_at(history, frame[TIME])
        ray = ray_from_eye(terms, spherical, (frame[EYE], frame[EYE + 1]), (frame[SLIP], frame[SLIP + 1]))
        heads[at, 0], heads[at, 1], heads[at, 2], heads[at, 3] = head
        gaze[at, 0], gaze[at, 1], gaze[at, 2] = rotate(head, ray)
        forward[at, 0], forward[at, 1], forward[at, 2] = rotate(head, (0.0, 0.0, 1.0))
    return heads, gaze, forward

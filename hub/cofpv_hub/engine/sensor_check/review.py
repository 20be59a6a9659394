"""The wiring of a finished session, from its first frame, and the moments at which it changed."""

from collections.abc import Sequence

import numpy as np

from cofpv_calib.arrays import Array
from cofpv_hub.engine.sensor_check.evidence import PLAIN_NATS, SAME_EYES, TURNS, VOICES
from cofpv_hub.engine.sensor_check.verdict import Sounds, judge
from cofpv_hub.wiring import Wiring

CHANGE_NATS = 2 * PLAIN_NATS  # what a change within a session must explain


def review(
    starts_s: Sequence[float], blocks: Array, candidates: Sequence[Wiring], sounds: Sounds
) -> list[tuple[float, Wiring]]:
    """Each wiring, with the time from which it holds. `candidates` are all that were held as the session went on."""
    stated = Wiring.stated(blocks.shape[-1])
    chosen = _best_path(np.column_stack([_support(blocks, wiring) for wiring in candidates]))
    changes = np.flatnonzero(np.diff(chosen)) + 1
    wirings: list[tuple[float, Wiring]] = []
    for first, part in zip([0, *changes], np.split(blocks, changes), strict=True):
        wiring = judge(part.sum(0, float), sounds, stated, final=True)
        if not wirings or wiring != wirings[-1][1]:
            wirings.append((starts_s[first] if wirings else 0.0, wiring))
    return wirings


def _support(blocks: Array, wiring: Wiring) -> Array:
    faces, scenes = list(wiring.face), list(wiring.scene)
    sides = np.where(np.isin(faces, wiring.mirrored_faces) ^ np.isin(scenes, wiring.mirrored_scenes), -1, 1)
    cameras = blocks[:, TURNS, faces, scenes] + (sides * blocks[:, SAME_EYES, faces, scenes]).clip(max=0)
    return np.asarray((cameras + blocks[:, VOICES, faces, list(wiring.audio)]).sum(1))


def _best_path(support: Array) -> list[int]:
    """Viterbi's, through [block, candidate]."""
    totals, came_from = np.zeros(support.shape[1]), []
    for row in support:
        came_from.append(np.where(totals >= totals.max() - CHANGE_NATS, np.arange(len(totals)), totals.argmax()))
        totals = np.maximum(totals, totals.max() - CHANGE_NATS) + row
    path = [int(totals.argmax())]
    for earlier in came_from[:0:-1]:
        path.append(int(earlier[path[-1]]))
    return path[::-1]

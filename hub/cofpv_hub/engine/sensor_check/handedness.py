"""A head that turns to its own right points to the left in others' pictures, unless one of the two is mirrored.

That tells a mirrored scene camera from a mirrored face camera. It needs no names: a face is taken for whoever's turns
explain its own clearly best, either way round.
"""

import math

import numpy as np

from cofpv_calib.arrays import Array
from cofpv_hub.engine.sensor_check.turns import Movements
from cofpv_protocol.messages.measurements import Scene

FEWEST_SAMPLES = 10
MOST_TRACKS = 64  # of one camera, between two votes
LIVELY_RAD = math.radians(3)  # the standard deviation of a yaw that tells anything
LEAD = 1.5  # nobody, and whoever turns the other way, must leave this many times as much unexplained
VOTE_NATS = 2.0  # about nine votes in ten are right


class SeenTurns:
    def __init__(self, wearers: int) -> None:
        self._tracks: list[dict[int, list[tuple[float, float]]]] = [{} for _ in range(wearers)]

    def see(self, source: int, time_s: float, scene: Scene) -> None:
        tracks = self._tracks[source]
        for face in scene.faces:
            if face.yaw_rad is not None and abs(face.yaw_rad) < math.pi and len(tracks) < MOST_TRACKS:
                tracks.setdefault(face.track, []).append((time_s, face.yaw_rad))

    def votes(self, movements: Movements, times_s: Array) -> Array:
        """SAME_SCENES, of all faces seen since the last call. `times_s` are even steps over that time."""
        heads = movements.heads(times_s)[..., 0]
        votes = np.zeros((len(heads), len(heads)))
        for source, tracks in enumerate(self._tracks):
            for samples in tracks.values():
                seen_s, yaws = np.array(samples).T
                steps = np.rint((seen_s - times_s[0]) / (times_s[1] - times_s[0])).astype(int)
                inside = (steps >= 0) & (steps < len(times_s))
                if inside.sum() >= FEWEST_SAMPLES and yaws[inside].std() > LIVELY_RAD:
                    fits = _correlations(-heads[:, steps[inside]], yaws[inside])
                    fits[source] = 0
                    best = int(np.abs(fits).argmax())
                    side = np.sign(fits[best])
                    rival = max((-side * fits).max(), 0)
                    if 1 - rival**2 > LEAD * (1 - fits[best] ** 2):
                        votes[source, best] += side * VOTE_NATS
            tracks.clear()
        return votes


def _correlations(heads: Array, yaws: Array) -> Array:
    """0 for a head that was still, or not measured throughout."""
    heads, yaws = heads - heads.mean(1, keepdims=True), yaws - yaws.mean()
    spreads = heads.std(1)
    return np.where(spreads > LIVELY_RAD, heads @ yaws / (len(yaws) * yaws.std() * np.fmax(spreads, LIVELY_RAD)), 0)

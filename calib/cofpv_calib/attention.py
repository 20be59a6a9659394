"""The attention rule: which target a gaze ray is on (Siegfried and Odobez, Eq. 1), and when a look begins and ends."""

import math

import numpy as np

from cofpv_calib.arrays import Array, compiled
from cofpv_calib.looks import NOBODY
from cofpv_calib.rotations import Vector, angle_between, length, vector

HEAD_RADIUS_M = 0.13  # round the point between the eyes: takes in the chin, the ears and the hair
ERROR_MULTIPLE = 1.0  # of the gaze's expected error, added to a target's apparent radius
HYSTERESIS = 1.15  # the threshold of the target that is being looked at is this much wider
USUAL_DISTANCE_M = 2.0  # of what is looked at, when no target tells
DEPTH_REACH_RAD = math.radians(10)  # what is looked at this near to a target is taken to be about as far away
SOLID_SHARE = 0.6  # of a radius: a face fills this much from side to side, and a wide screen from top to bottom
BACKDROP_RATIO = 1.5  # of apparent radii: whatever stands before something this much larger takes all looks near it
DEPTH_DOUBT = 1.1  # distances that differ by a smaller factor do not tell which thing is in front
ARRIVAL_NS = 60_000_000  # on a target; a saccade crosses one in less
DEPARTURE_NS = 90_000_000


@compiled
def attend(
    ray: Vector, places: Array, radii_m: Array, named: int, error_rad: float, fixed_rad: float, present: int
) -> tuple[int, int, float, float]:
    """The target that `ray` is on, the nearest of the first `named` with its angle, and a distance for the gaze point.

    `places` are vectors from the eyes, NaN where unknown. The nearer thing hides the further, except under a positive
    `fixed_rad`, which is the papers' rule: a fixed threshold, and the least angle.
    """
    angles, radii, distances_m = np.full(len(places), np.inf), np.zeros(len(places)), np.zeros(len(places))
    shares = angles.copy()  # of each target's threshold
    for target in range(len(places)):
        place = vector(places[target])
        if not math.isnan(place[0]):
            angles[target], distances_m[target] = angle_between(ray, place), length(place)
            radii[target] = math.atan2(radii_m[target], distances_m[target])
            threshold = (radii[target] + ERROR_MULTIPLE * error_rad) * (HYSTERESIS if target == present else 1.0)
            shares[target] = angles[target] / (fixed_rad or threshold)

    chosen, nearest, least_share, least_rad = NOBODY, NOBODY, 1.0, np.inf
    weights, nearness = 1e-3, 1e-3 / USUAL_DISTANCE_M
    for target in range(len(places)):
        if angles[target] < least_rad and target < named:
            nearest, least_rad = target, angles[target]
        if angles[target] == np.inf or (not fixed_rad and _hidden(target, angles, radii, distances_m, shares, named)):
            continue
        if shares[target] < least_share and (target < named or not NOBODY < chosen < named):
            chosen, least_share = target, shares[target]
        weight = math.exp(-((angles[target] / DEPTH_REACH_RAD) ** 2))
        weights += weight
        nearness += weight / distances_m[target]
    return chosen, nearest, least_rad, weights / nearness


@compiled
def _hidden(target: int, angles: Array, radii: Array, distances_m: Array, shares: Array, named: int) -> bool:
    """Whether the ray meets something else before it reaches this target."""
    for other in range(len(angles)):
        if radii[target] > BACKDROP_RATIO * radii[other]:
            hides = shares[other] < 1 and distances_m[other] < distances_m[target] * DEPTH_DOUBT
        else:  # a nameless face may be a second sighting of a named one, so it hides only a backdrop
            solid = other < named and angles[other] < SOLID_SHARE * radii[other]
            hides = solid and distances_m[other] * DEPTH_DOUBT < distances_m[target]
        if hides:
            return True
    return False


class Dwell:
    """Turns the gazee of each frame into whole looks, dated from their first frame."""

    def __init__(self) -> None:
        self.target: str | None = None
        self._candidate: str | None = None
        self._candidate_ns = 0
        self._left_ns: int | None = None

    def update(self, time_ns: int, target: str | None) -> tuple[int, int] | None:
        """When `self.target` has changed: when the look before it ended, and when this one began."""
        if target == self.target:
            self._left_ns = None
            return None
        if self._left_ns is None or target != self._candidate:
            self._candidate, self._candidate_ns = target, time_ns
        if self._left_ns is None:
            self._left_ns = time_ns
        if time_ns - self._candidate_ns < (DEPARTURE_NS if target is None else ARRIVAL_NS):
            return None
        change = self._left_ns, self._candidate_ns
        self.target, self._left_ns = target, None
        return change

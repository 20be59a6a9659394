"""Collective head-pose fusion: everyone's place and head orientation, from how they all see each other.

Where p appears in q's picture gives q's head pose relative to p (Kumano et al., III-B). One Kalman filter takes every
such bearing, every face's size and every camera's own rotation, in three dimensions and with roll.
"""

import math

import numpy as np

from cofpv_calib.arrays import Array, compiled
from cofpv_calib.rotations import (
    IDENTITY,
    Quaternion,
    Vector,
    across,
    angle_between,
    compose,
    cross,
    dot,
    from_rotation_vector,
    inverse,
    length,
    minus,
    plus,
    quaternion,
    rotate,
    times,
    to_rotation_vector,
    turn_between,
    unit,
    vector,
)
from cofpv_hub.engine.roster import Roster
from cofpv_hub.engine.snapshot.records import Moment, SavedPlace

# The columns of the state, a row for each member of the roster. The filter's own terms are six a row: the pivot's
# position, and a small rotation on the room's axes.
PIVOT, ORIENTATION, EYES, CAMERA, PLACED, SEEN_S, TURNED_S, SEAT, SEATED_S, COLUMNS = (
    0,
    3,
    7,
    10,
    13,
    14,
    15,
    16,
    19,
    20,
)

EYES_FROM_PIVOT_M = (0.0, 0.0, 0.09)  # a head turns about the top of the spine
SWAY_M = 0.03  # in a second, and growing with the root of time, as do the next two
DRIFT_RAD = math.radians(0.3)
BLIND_DRIFT_RAD = math.radians(30)  # while the camera's own rotation is a guess
TURN_SHARE = 0.05  # the error of a measured turn
BEARING_RAD = math.radians(0.4)
RANGE_SHARE = 0.4  # faces differ in size, and a frame says little that the last one did not
MISFIT_RAD = math.radians(8)
FIRST_SPREAD = (0.3, math.radians(10))  # of a new position and orientation
RESTORED_SPREAD = (0.05, math.radians(1))  # of saved ones: the room must not slide away from its targets
STALE_S = 2.0
TAG_SHARE = 0.15

# Bearings leave the room free to slide and turn as a whole. Seats, and upright heads, hold it still.
SEAT_M = 0.15
NEW_SEAT_M = 0.6
SETTLED_S = 10.0
LEVELLING_S = 20.0  # at first everyone is taken to sit equally high, which levels a room begun by a bowed head
UPRIGHT_RAD = math.radians(15)


class Room:
    def __init__(self, roster: Roster) -> None:
        self.state = np.zeros((len(roster), COLUMNS))
        self.state[:, ORIENTATION:EYES] = IDENTITY
        self.state[: roster.wearers, EYES:CAMERA] = EYES_FROM_PIVOT_M
        self.state[: roster.wearers, CAMERA:PLACED] = [
            np.add(EYES_FROM_PIVOT_M, wearer.scene_camera_m) for wearer in roster.setup.wearers
        ]
        self.covariance = np.zeros((6 * len(roster), 6 * len(roster)))
        self.placed = [False] * len(roster)
        self._wearers = roster.wearers

    @property
    def empty(self) -> bool:
        return not any(self.placed[: self._wearers])

    def orientation(self, member: int) -> Quaternion:
        x, y, z, w = self.state[member, ORIENTATION:EYES].tolist()
        return x, y, z, w

    def eyes(self, member: int) -> Vector:
        return _point(self.state[member], EYES)

    def fresh(self, member: int, time_s: float) -> bool:
        return self.placed[member] and bool(time_s - self.state[member, SEEN_S] < STALE_S)

    def found(self, wearer: int, time_s: float) -> None:
        """Begin the room at one wearer. Whatever was fixed in an earlier room is lost with it."""
        for member in range(len(self.placed)):
            self.remove(member)
        self._put(wearer, time_s, (0.0, 0.0, 0.0), IDENTITY)

    def place_wearer(self, wearer: int, by: int, there: Vector, back: Vector, time_s: float) -> None:
        """Place a wearer who is `there` in a placed one's camera, and who sees that one at `back`."""
        eyes = self.to_room(by, there)
        camera = plus(eyes, minus(vector(self.state[wearer, CAMERA:]), EYES_FROM_PIVOT_M))
        orientation = compose(facing(minus(self.eyes(by), camera)), inverse(facing(back)))
        self._put(wearer, time_s, minus(eyes, rotate(orientation, EYES_FROM_PIVOT_M)), orientation)

    def place_target(self, target: int, position: Vector, time_s: float) -> None:
        self._put(target, time_s, position, IDENTITY)

    def fix_target(self, target: int, position: Vector) -> None:
        """Place a target that nobody will see again, and that so never goes stale."""
        self._put(target, math.inf, position, IDENTITY)

    def turn_target(self, target: int, by: int, orientation: Quaternion) -> None:
        """Take one more sighting of a tag, whose tilt is far noisier than its bearing."""
        present = self.orientation(target)
        turn = turn_between(present, compose(self.orientation(by), orientation))
        share = 1.0 if present == IDENTITY else TAG_SHARE
        self.state[target, ORIENTATION:EYES] = compose(present, from_rotation_vector(times(turn, share)))

    def remove(self, member: int) -> None:
        terms = slice(6 * member, 6 * member + 6)
        self.covariance[terms] = self.covariance[:, terms] = 0
        self.state[member, PLACED] = self.placed[member] = False

    def to_room(self, wearer: int, point: Vector) -> Vector:
        """A point of a wearer's scene camera, in the room."""
        return plus(_point(self.state[wearer], CAMERA), rotate(self.orientation(wearer), point))

    def settled(self, member: int) -> bool:
        return self.placed[member] and bool(self.state[member, SEATED_S] > SETTLED_S)

    def saved(self, moment: Moment) -> tuple[SavedPlace, ...]:
        """Without whoever was lost in a pause, but for one wearer: the targets would go with the last."""
        placed, last_s = np.flatnonzero(self.placed).tolist(), self.state[:, [SEEN_S, TURNED_S]].max(1)
        kept = [member for member in placed if not moment.paused_s < last_s[member] < moment.now_s - STALE_S]
        if min(kept, default=self._wearers) >= self._wearers:
            kept = sorted({*kept, *placed[:1]})
        return tuple(
            SavedPlace(
                member,
                row[PIVOT:ORIENTATION],
                row[ORIENTATION:EYES],
                row[SEAT:SEATED_S],
                max(row[SEATED_S], (moment.now_s - moment.paused_s) // 1 if moment.paused else 0),  # not when they sat
                math.isinf(row[SEEN_S]),
                self.fresh(member, moment.now_s),
            )
            for member, row in zip(kept, self.state[kept], strict=True)
        )

    def restore(self, places: tuple[SavedPlace, ...], now_s: float) -> None:
        for place in places:
            self._put(place.member, now_s, vector(place.pivot), quaternion(place.orientation), RESTORED_SPREAD)
            row = self.state[place.member]
            row[SEAT:SEATED_S], row[SEATED_S] = place.seat, place.seated_s
            row[SEEN_S] = math.inf if place.fixed else now_s - STALE_S * (not place.in_sight)

    def hold_still(self) -> list[int]:
        """Call once a second. Returns the wearers who have just left their seats."""
        seated_s = self.state[: self._wearers, SEATED_S].copy()
        _hold_still(self.state, self.covariance, self._wearers)
        left: list[int] = np.flatnonzero(self.state[: self._wearers, SEATED_S] < seated_s).tolist()
        return left

    def _put(
        self,
        member: int,
        time_s: float,
        pivot: Vector,
        orientation: Quaternion,
        spread: tuple[float, float] = FIRST_SPREAD,
    ) -> None:
        self.remove(member)
        row = self.state[member]
        row[PIVOT:ORIENTATION] = row[SEAT:SEATED_S] = pivot
        row[ORIENTATION:EYES], row[SEEN_S], row[TURNED_S], row[SEATED_S] = orientation, time_s, time_s, 0
        row[PLACED] = self.placed[member] = True
        terms = np.arange(6 * member, 6 * member + 6)
        self.covariance[terms, terms] = np.square(spread).repeat(3)


def facing(ray: Vector) -> Quaternion:
    """The upright orientation that looks along a ray."""
    x, y, z = ray
    pitch = from_rotation_vector((-math.atan2(y, math.hypot(x, z)), 0.0, 0.0))
    return compose(from_rotation_vector((0.0, math.atan2(x, z), 0.0)), pitch)


@compiled
def _point(row: Array, lever: int) -> Vector:
    return plus(vector(row[PIVOT:]), rotate(quaternion(row[ORIENTATION:]), vector(row[lever:])))


@compiled
def fuse(
    state: Array, covariance: Array, viewer: int, time_s: float, turn: Quaternion, steady: bool, seen: Array
) -> tuple[Array, Array]:
    """Take one frame of `viewer`'s camera: its `turn` since the last, and where it has `seen` each member, or NaN.

    Returns where the room puts each member in that camera, NaN if it does not know, and who was seen far from there.
    """
    expected, misfits = np.full(seen.shape, np.nan), np.zeros(len(seen), np.bool_)
    own = state[viewer]
    if not own[PLACED]:
        return expected, misfits
    own[ORIENTATION], own[ORIENTATION + 1], own[ORIENTATION + 2], own[ORIENTATION + 3] = compose(
        quaternion(own[ORIENTATION:]), turn
    )
    step_s, own[TURNED_S] = max(time_s - own[TURNED_S], 0.0), time_s
    drift = (DRIFT_RAD if steady else BLIND_DRIFT_RAD) ** 2 * step_s + (
        TURN_SHARE * length(to_rotation_vector(turn))
    ) ** 2
    for axis in range(3):
        covariance[6 * viewer + axis, 6 * viewer + axis] += SWAY_M**2 * step_s
        covariance[6 * viewer + 3 + axis, 6 * viewer + 3 + axis] += drift

    change, slope = np.zeros(len(covariance)), np.zeros(len(covariance))
    camera = _point(own, CAMERA)
    for member in range(len(seen)):
        other = state[member]
        if math.isnan(seen[member, 0]) or not other[PLACED]:
            continue
        measured = rotate(quaternion(own[ORIENTATION:]), vector(seen[member]))
        apart = minus(_point(other, EYES), camera)
        if angle_between(measured, apart) > MISFIT_RAD:
            misfits[member] = True
            continue
        if not other[EYES + 2]:  # a target has no frames of its own in which to sway
            for axis in range(3):
                covariance[6 * member + axis, 6 * member + axis] += SWAY_M**2 * min(max(time_s - other[SEEN_S], 0), 1)
        own[SEEN_S] = other[SEEN_S] = time_s
        range_m = length(apart)
        right, down = across(apart)
        for along in range(3):
            line = (right, down, unit(apart))[along]
            miss = length(measured) - range_m if along == 2 else dot(line, unit(measured)) * range_m
            by_own = cross(minus(_point(other, EYES), vector(own[PIVOT:])), line)
            by_other = cross(minus(_point(other, EYES), vector(other[PIVOT:])), line)
            slope[:] = 0
            for term in range(3):
                slope[6 * viewer + term], slope[6 * viewer + 3 + term] = -line[term], -by_own[term]
                slope[6 * member + term], slope[6 * member + 3 + term] = line[term], by_other[term]
            _update(covariance, change, slope, miss, (RANGE_SHARE if along == 2 else BEARING_RAD) * range_m)
    _apply(state, change)

    to_camera, camera = inverse(quaternion(own[ORIENTATION:])), _point(own, CAMERA)
    for member in range(len(seen)):
        fresh = time_s - min(own[SEEN_S], state[member, SEEN_S]) < STALE_S
        if member != viewer and state[member, PLACED] and fresh:
            place = rotate(to_camera, minus(_point(state[member], EYES), camera))
            expected[member, 0], expected[member, 1], expected[member, 2] = place
    return expected, misfits


@compiled
def _hold_still(state: Array, covariance: Array, wearers: int) -> None:
    change, slope = np.zeros(len(covariance)), np.zeros(len(covariance))
    for wearer in range(wearers):
        row = state[wearer]
        if not row[PLACED]:
            continue
        moved = length(minus(vector(row[PIVOT:]), vector(row[SEAT:]))) > NEW_SEAT_M
        row[SEATED_S] = 1 if moved else row[SEATED_S] + 1
        tilt = cross(rotate(quaternion(row[ORIENTATION:]), (0.0, 1.0, 0.0)), (0.0, 1.0, 0.0))
        for axis in range(3):
            row[SEAT + axis] += (row[PIVOT + axis] - row[SEAT + axis]) / row[SEATED_S]
            if axis == 1 and row[SEATED_S] < LEVELLING_S:
                row[SEAT + axis] = 0
            slope[:] = 0
            slope[6 * wearer + axis] = 1
            _update(covariance, change, slope, row[SEAT + axis] - row[PIVOT + axis], SEAT_M)
            if axis != 1:
                slope[6 * wearer + axis], slope[6 * wearer + 3 + axis] = 0, 1
                _update(covariance, change, slope, tilt[axis], UPRIGHT_RAD)
    _apply(state, change)


@compiled
def _update(covariance: Array, change: Array, slope: Array, miss: float, noise: float) -> None:
    """The Kalman update for one number, added to the `change` that is due to the state."""
    shared, variance = np.zeros(len(slope)), noise**2
    for term in range(len(slope)):
        if slope[term]:
            miss -= slope[term] * change[term]
            for other in range(len(slope)):
                shared[other] += slope[term] * covariance[term, other]
    for term in range(len(slope)):
        variance += slope[term] * shared[term]
    for term in range(len(slope)):
        gain = shared[term] / variance
        change[term] += gain * miss
        for other in range(len(slope)):
            covariance[term, other] -= shared[term] * shared[other] * (1 / variance)


@compiled
def _apply(state: Array, change: Array) -> None:
    for member in range(len(state)):
        row = state[member]
        turned = compose(from_rotation_vector(vector(change[6 * member + 3 :])), quaternion(row[ORIENTATION:]))
        for axis in range(4):
            row[ORIENTATION + axis] = turned[axis]
        for axis in range(3):
            row[PIVOT + axis] += change[6 * member + axis]

"""A look is one fixation with the faces that it could have been meant for. Looks are what calibration learns from."""

import math

import numpy as np

from cofpv_calib.arrays import Array, compiled
from cofpv_calib.rotations import (
    angle_between,
    dot,
    inverse,
    length,
    minus,
    plus,
    quaternion,
    rotate,
    times,
    unit,
    vector,
)

NOBODY = -1
MOST_FACES = 8  # the nearest to the gaze; even twelve people put fewer within the eyes' reach

# Rays are unit vectors from between the eyes, on the scene camera's axes. A swing is the change from one half of a
# fixation to the other, as the head turns and the eyes stay on their target: it shows the gain by itself.
LOOK = np.dtype(
    [
        ("time_s", "f8"),
        ("span_s", "f8", 2),  # its first and last frame
        ("frozen", "?"),  # made while the calibration was, so that speech must not teach from it
        ("eye", "f4", 2),
        ("eye_swing", "f4", 2),
        ("eye_spread", "f4", 2),  # standard deviation of the gaze within the fixation
        ("noise", "f4"),  # of `eye`
        ("slip_m", "f4", 2),
        ("steadied", "f4", 3),  # the gaze in the steadied frame, by the prior map
        ("speaker", "i4"),  # the one person who spoke
        ("label", "i4"),  # the person known to be looked at
        ("held_out", "?"),
        ("faces", "i4"),  # how many rows of the fields below are filled
        ("track", "i8", MOST_FACES),
        ("person", "i4", MOST_FACES),
        ("ray", "f4", (MOST_FACES, 3)),
        ("ray_swing", "f4", (MOST_FACES, 3)),
        ("distance_m", "f4", MOST_FACES),
    ],
    align=True,
)
# The columns of a frame of the face camera.
TIME, EYE, NOISE, SLIP, FRAME_COLUMNS = 0, 1, 3, 4, 6

SLOW_SHARE = 0.5  # of a frame's variance: glints, shadows and lids err alike throughout a fixation
VISIT_RAD = math.radians(3.5)  # successive looks this close are one visit to one thing
VISIT_GAP_S = 2.0
FIELD_SR = math.radians(90) * math.radians(50)  # where looks fall when nothing is known
EVEN_SHARE = 0.15


@compiled
def describe(
    look: Array, frames: Array, heads: Array, gaze: Array, tracks: Array, places: Array, steadied: Array
) -> None:
    """Fill in one look, `look[0]`, from its fixation.

    `heads` are the orientations at its frames and `gaze` the steadied rays; `places` is frames by tracks by the
    steadied vector from the eyes to each face.
    """
    count, record = len(frames), look[0]
    middle = (0.0, 0.0, 0.0)
    for at in range(count):
        middle = plus(middle, vector(gaze[at]))
    middle = unit(middle)
    halves = _halves(heads, middle)
    record["time_s"] = frames[:, TIME].mean()
    record["span_s"][0], record["span_s"][1] = frames[0, TIME], frames[-1, TIME]
    record["noise"] = frames[:, NOISE].mean() * math.sqrt(SLOW_SHARE + (1 - SLOW_SHARE) / count)
    for axis in range(2):
        record["eye"][axis] = frames[:, EYE + axis].mean()
        record["eye_swing"][axis] = (frames[:, EYE + axis] * halves).sum()
        record["slip_m"][axis] = frames[:, SLIP + axis].mean()
        squares = 0.0
        for at in range(count):
            squares += rotate(inverse(quaternion(heads[at])), minus(vector(gaze[at]), middle))[axis] ** 2
        record["eye_spread"][axis] = math.sqrt(squares / count)
    for axis in range(3):
        record["steadied"][axis] = steadied[axis]

    apart = np.empty(len(tracks))
    for face in range(len(tracks)):
        apart[face] = angle_between(middle, vector(places[0, face]))
    record["faces"] = min(len(tracks), MOST_FACES)
    for slot in range(record["faces"]):
        face = int(apart.argmin())
        apart[face] = np.inf
        record["track"][slot] = tracks[face]
        for at in range(count):
            place = vector(places[at, face])
            ray = rotate(inverse(quaternion(heads[at])), unit(place))
            record["distance_m"][slot] += length(place) / count
            for axis in range(3):
                record["ray"][slot, axis] += ray[axis] / count
                record["ray_swing"][slot, axis] += ray[axis] * halves[at]


@compiled
def _halves(heads: Array, ray: tuple[float, float, float]) -> Array:
    """Weights that subtract the mean of one half of a fixation from that of the other, along the head's widest move.

    The halves follow the head's rotation alone. Chosen by the eyes or the face, they would count noise as movement.
    """
    count = len(heads)
    moved = np.empty((count, 3))
    for at in range(count):
        moved[at] = rotate(inverse(quaternion(heads[at])), ray)
    mean = (moved[:, 0].mean(), moved[:, 1].mean(), moved[:, 2].mean())
    widest = (0.0, 0.0, 0.0)
    for at in range(count):
        if length(minus(vector(moved[at]), mean)) > length(widest):
            widest = minus(vector(moved[at]), mean)
    along = np.empty(count)
    for at in range(count):
        along[at] = dot(minus(vector(moved[at]), mean), times(widest, 1e3))
    return along * 2 / max(np.abs(along).sum(), 1e-12)


@compiled
def visit_weights(looks: Array) -> Array:
    """How much each look counts as evidence. Ten fixations in one stare are not ten decisions to look there."""
    weights = np.empty(len(looks))
    run = 0
    for at in range(len(looks)):
        this, last = looks[at], looks[max(at - 1, 0)]
        near = angle_between(vector(this["steadied"]), vector(last["steadied"])) < VISIT_RAD
        run = run + 1 if near and this["time_s"] - last["time_s"] < VISIT_GAP_S else 1
        weights[at] = math.sqrt(run) - math.sqrt(run - 1)
    return weights


@compiled
def habit_density(looks: Array, bandwidths_rad: Array) -> Array:
    """How usual it is, per steradian, for this wearer to look thereabouts, whoever speaks and wherever faces are.

    It is what a face has to beat as the explanation of a look, and so keeps the table from passing for a face.
    """
    near, others = np.zeros(len(looks)), np.ones(len(looks))
    for at in range(len(looks)):
        ray = vector(looks[at]["steadied"])
        for other in range(at):
            if looks[at]["time_s"] - looks[other]["time_s"] > VISIT_GAP_S:
                half_square, density = 1 - dot(ray, vector(looks[other]["steadied"])), 0.0
                for bandwidth in bandwidths_rad:
                    if half_square < 6 * bandwidth**2:
                        density += math.exp(-half_square / bandwidth**2) / (2 * math.pi * bandwidth**2)
                for one in (at, other):
                    near[one] += density / len(bandwidths_rad)
                    others[one] += 1
    return EVEN_SHARE / FIELD_SR + (1 - EVEN_SHARE) * near / others

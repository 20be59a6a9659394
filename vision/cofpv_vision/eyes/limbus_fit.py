"""Fits the eyeball model to the visible parts of both irises' rims, to a fraction of a pixel."""

from typing import NamedTuple

import numpy as np

from cofpv_calib.arrays import Array, compiled, solve_in_place
from cofpv_vision.eyes.edges import WEIGHT, X, Y, find_edges
from cofpv_vision.eyes.eyeball import (
    AHEAD_X,
    AHEAD_Y,
    APART,
    ARM,
    FITTED,
    FLATTENING,
    GAZE_X,
    GAZE_Y,
    NORMALS,
    RADIUS,
    RAYS,
    SPLAY,
    UNEQUAL,
    UNEVEN,
    iris_radius,
    limbus,
    visible,
)
from cofpv_vision.eyes.lids import rows_between
from cofpv_vision.eyes.patches import LEFT_MM, PX_PER_MM, TOP_MM, WIDTH_PX

# Each round looks this many steps each way for the edge, and then forgives it this many mm.
ROUNDS = ((4, 0.6), (3, 0.35), (2, 0.25))
EDGE_NOISE_MM = 0.1  # of one mm of clear rim
# A fit this far above the gaze that the lids suggest may have taken the lower lid for the rim, and is tried lower.
DOUBT_SINE = 0.1
MIN_SUPPORT_MM = 0.4  # shadows and lashes on a shut eye give less
GLARE_SHARE = 0.9  # of the white: all that is brighter counts as this, so that highlights have no say
SHADOW_PARTS = 6  # the top one of so many parts of the opening lies in the lashes' shadow
PUPIL_SHARE = 0.42  # of the iris's radius, indoors


class Fit(NamedTuple):
    eyes: Array
    covariance: Array
    support_mm: float  # the length of rim that bears the fit out, discounted if it does not part dark from light
    weaker_mm: float = 0.0  # the part of that which the less certain eye gives


@compiled
def fit_limbus(patches: Array, lids_mm: Array, whites: Array, usual: Array, stiffness: Array, gazes: Array) -> Fit:
    """The best fit that starts from one of `gazes`, with each number drawn to `usual` by `stiffness` (1 / variance)."""
    best, best_score = Fit(usual.copy(), np.zeros((FITTED, FITTED)), 0.0, 0.0), 0.0
    edges = np.zeros((2, RAYS, 3))
    for guess in range(len(gazes) + 1):
        eyes, covariance, seen_mm = usual.copy(), np.zeros((FITTED, FITTED)), np.zeros(2)
        if guess < len(gazes):
            eyes[GAZE_X], eyes[GAZE_Y] = gazes[guess, 0], gazes[guess, 1]
        elif usual[GAZE_Y] - best.eyes[GAZE_Y] > DOUBT_SINE:
            eyes[GAZE_X] = best.eyes[GAZE_X]
        else:
            break
        for reach, tolerance_mm in ROUNDS:
            for eye in range(2):
                find_edges(patches[eye], lids_mm[eye], whites[eye], eyes, eye, reach, edges[eye])
            for _ in range(2):
                seen_mm = _improve(eyes, edges, usual, stiffness, tolerance_mm, covariance)
        for eye in range(2):
            seen_mm[eye] *= _explained(patches[eye], lids_mm[eye], whites[eye], eyes, eye) ** 2
        support_mm = seen_mm[0] + seen_mm[1]
        score = support_mm / (1 + (eyes[GAZE_Y] - usual[GAZE_Y]) ** 2 * stiffness[GAZE_Y])
        if score > best_score and visible(eyes):
            best, best_score = Fit(eyes, covariance, support_mm, min(seen_mm[0], seen_mm[1])), score
    return best


@compiled
def _explained(patch: Array, lids_mm: Array, white: float, eyes: Array, eye: int) -> float:
    """The share of the variance between the lids that three shades explain: the white, a darker iris, and its pupil."""
    centre_x, centre_y, axis_x, axis_y = limbus(eyes, eye)
    counts, totals, power = np.full(3, 1e-6), np.zeros(3), 0.0  # of the white, the iris and the pupil
    for column in range(0, WIDTH_PX, 2):
        top, bottom = rows_between(lids_mm, column)
        for row in range(top + (bottom - top) // SHADOW_PARTS, bottom, 2):
            x, y = LEFT_MM + column / PX_PER_MM - centre_x, TOP_MM + row / PX_PER_MM - centre_y
            reach = (x**2 + y**2 + (x * axis_x + y * axis_y) ** 2 / (1 - axis_x**2 - axis_y**2)) / eyes[RADIUS] ** 2
            zone = 0 if reach > 1 else 1 if reach > PUPIL_SHARE**2 else 2
            counts[zone] += 1
            shade = min(patch[row, column], GLARE_SHARE * white)
            totals[zone] += shade
            power += shade**2
    count, total = counts[0] + counts[1] + counts[2], totals[0] + totals[1] + totals[2]
    if not totals[0] / counts[0] > total / count:
        return 0.0
    if totals[2] / counts[2] > totals[1] / counts[1]:  # no pupil shows
        counts[1], totals[1], totals[2] = counts[1] + counts[2], totals[1] + totals[2], 0.0
    explained = -(total**2) / count
    for zone in range(3):
        explained += totals[zone] ** 2 / counts[zone]
    return float(min(max(explained, 0.0) / (power - total**2 / count + 1e-9), 1.0))


@compiled
def _improve(
    eyes: Array, edges: Array, usual: Array, stiffness: Array, tolerance_mm: float, covariance: Array
) -> Array:
    """One robust Gauss-Newton step, in place. Returns the mm of each rim that agree."""
    pull, slopes = np.empty(FITTED), np.zeros(FITTED)
    for row in range(FITTED):
        pull[row] = stiffness[row] * (usual[row] - eyes[row])
        for column in range(FITTED):
            covariance[row, column] = stiffness[row] if row == column else 0.0
    seen = np.zeros(2)
    for eye in range(2):
        side = 2 * eye - 1
        centre_x, centre_y, axis_x, axis_y = limbus(eyes, eye)
        forward = np.sqrt(1 - axis_x**2 - axis_y**2)
        for ray in range(RAYS):
            edge = edges[eye, ray]
            if edge[WEIGHT] == 0:
                continue
            normal_x, normal_y = NORMALS[ray, 0], NORMALS[ray, 1]
            radius, along = iris_radius(eyes, eye, normal_y), axis_x * normal_x + axis_y * normal_y
            squeeze = np.sqrt(1 - along**2)
            error = (edge[X] - centre_x) * normal_x + (edge[Y] - centre_y) * normal_y - radius * squeeze
            weight = edge[WEIGHT] / (1 + (error / tolerance_mm) ** 2) ** 2
            seen[eye] += weight
            tilt = -radius * along / squeeze
            slopes[GAZE_X], slopes[GAZE_Y] = (eyes[ARM] + tilt) * normal_x, (eyes[ARM] + tilt) * normal_y
            slopes[APART], slopes[UNEVEN] = side * normal_x, side * normal_y
            slopes[RADIUS], slopes[UNEQUAL] = squeeze, side * squeeze
            slopes[FLATTENING] = -radius * normal_y**2 * squeeze
            slopes[AHEAD_X], slopes[AHEAD_Y] = tilt * normal_x, tilt * normal_y
            slopes[SPLAY] = side * normal_x * (tilt * forward + eyes[ARM] * (forward - 1))
            for row in range(FITTED):
                weighted = weight / EDGE_NOISE_MM**2 * slopes[row]
                pull[row] += weighted * error
                for column in range(FITTED):
                    covariance[row, column] += weighted * slopes[column]
    step = solve_in_place(covariance, pull)  # which until now held the information
    for row in range(FITTED):
        eyes[row] += step[row]
    return seen

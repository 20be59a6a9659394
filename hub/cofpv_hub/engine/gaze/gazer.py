"""One wearer's eye frames to gaze rays, gaze points and gazees."""

import math

import numpy as np

from cofpv_calib.arrays import Array, compiled
from cofpv_calib.attention import Dwell, attend
from cofpv_calib.eye_map import EyeMap, error_rad, ray_from_eye
from cofpv_calib.fixations import DISPERSION_RAD, LONGEST_GAP_S, NOISE_MULTIPLE
from cofpv_calib.head_motion import orientation_at
from cofpv_calib.lens import project
from cofpv_calib.looks import NOBODY
from cofpv_calib.rotations import (
    Vector,
    across,
    angle_between,
    dot,
    inverse,
    length,
    minus,
    plus,
    rotate,
    times,
    unit,
    vector,
)
from cofpv_hub.engine.room.view import View
from cofpv_protocol.messages import Point
from cofpv_protocol.messages.measurements import Eyes
from cofpv_protocol.messages.results import AWAY, UNKNOWN, Gaze

BLINK_S = 0.5  # eyes that stay shut or lost for longer no longer hold their gazee
WORST_ERROR_RAD = math.radians(5)  # beyond this a gazee would be a guess
WANDER_RAD = math.radians(0.15)  # a frame, within a fixation: sets how much noise is smoothed away


class Gazer:
    def __init__(self, view: View) -> None:
        self.dwell = Dwell()
        self.frame_s = self.open_s = self.found_s = -math.inf  # the last frame, and the last with eyes open or found
        self.slip_m: Point = (0.0, 0.0)
        self._view = view
        self._name = view.roster.ids[view.wearer]
        self._fixed_rad = math.radians(view.roster.setup.method.threshold_deg or 0)
        self._gazee = UNKNOWN
        self._smoothed = np.zeros(4)  # the steadied ray and its variance

    def note(self, time_s: float, eyes: Eyes) -> None:
        self.frame_s = time_s
        if eyes.state != "lost":
            self.found_s, self.slip_m = time_s, eyes.slip_m

    def gaze(self, time_s: float, eyes: Eyes, eye_map: EyeMap | None) -> Gaze:
        view, roster = self._view, self._view.roster
        if eye_map is None or view.lens is None or view.silent(time_s):
            return self.unknown()
        if eyes.direction is None:
            return Gaze(self._name, self._gazee) if time_s - self.open_s < BLINK_S else self.unknown()
        if time_s - self.open_s > LONGEST_GAP_S:
            self._smoothed[:] = 0
        self.open_s, places = time_s, view.sightings[-1].places
        ray, error, point_px, fixating, chosen, nearest, nearest_rad, offset_m = _aim(
            eye_map.terms, eye_map.covariance, eye_map.scatter_rad, eye_map.spherical,
            eyes.direction, eyes.slip_m, eyes.noise, view.head.history, time_s, self._smoothed,
            places, view.radii_m, len(roster), self._fixed_rad, roster.numbers.get(self._gazee, NOBODY),
            view.lens.packed, view.camera_m,
        )  # fmt: skip
        if not error < WORST_ERROR_RAD:
            return self.unknown()
        if NOBODY < chosen < len(roster):
            self._gazee = roster.ids[chosen]
        else:
            # A nameless face, or the space outside the picture, might be someone whom we have not located.
            doubtful = chosen != NOBODY or not view.lens.sees(*point_px)
            self._gazee = UNKNOWN if doubtful and np.isnan(places[: roster.wearers, 0]).sum() > 1 else AWAY
            if any(target.kind == "removed" and math.isnan(places[at, 0]) for at, target in roster.targets.items()):
                self._gazee = UNKNOWN
        near = (None, None, None) if nearest == NOBODY else (roster.ids[nearest], math.degrees(nearest_rad), offset_m)
        return Gaze(self._name, self._gazee, ray, math.degrees(error), point_px, fixating, *near)

    def unknown(self) -> Gaze:
        self._gazee = UNKNOWN
        return Gaze(self._name, UNKNOWN)


@compiled
def _smooth(smoothed: Array, ray: Vector, noise_rad: float) -> tuple[Vector, bool]:
    """A Kalman filter within a fixation, and none across a saccade. Returns the ray, and whether it fixates."""
    last = vector(smoothed)
    fixating = length(last) > 0 and angle_between(last, ray) < DISPERSION_RAD + NOISE_MULTIPLE * noise_rad
    variance = smoothed[3] + WANDER_RAD**2
    gain = variance / (variance + noise_rad**2) if fixating else 1.0
    ray = unit(plus(last, times(minus(ray, last), gain)))
    smoothed[0], smoothed[1], smoothed[2] = ray
    smoothed[3] = gain * noise_rad**2
    return ray, fixating


@compiled
def _aim(
    terms: Array,
    covariance: Array,
    scatter_rad: Array,
    spherical: bool,
    eye: Point,
    slip_m: Point,
    noise: float,
    history: Array,
    time_s: float,
    smoothed: Array,
    places: Array,
    radii_m: Array,
    members: int,
    fixed_rad: float,
    present: int,
    lens: Array,
    camera_m: Vector,
) -> tuple[Vector, float, Point, bool, int, int, float, Point]:
    head = orientation_at(history, time_s)
    steadied, fixating = _smooth(smoothed, rotate(head, ray_from_eye(terms, spherical, eye, slip_m)), noise)
    ray = rotate(inverse(head), steadied)
    error = math.sqrt(error_rad(terms, covariance, scatter_rad, spherical, ray, slip_m) ** 2 + smoothed[3])
    chosen, nearest, nearest_rad, distance_m = attend(steadied, places, radii_m, members, error, fixed_rad, present)
    # The camera is not between the eyes, so the ray's pixel depends on how far away it lands.
    point = minus(times(ray, distance_m), camera_m)
    offset_m = (0.0, 0.0)
    if nearest != NOBODY:
        place = rotate(inverse(head), vector(places[nearest]))
        right, down = across(place)
        offset_m = (dot(ray, right) * length(place), dot(ray, down) * length(place))
    return ray, error, project(lens, point[0], point[1], point[2]), fixating, chosen, nearest, nearest_rad, offset_m

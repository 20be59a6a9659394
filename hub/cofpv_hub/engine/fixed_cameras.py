"""People who wear no helmet: from heads in fixed cameras to what a scene camera between their eyes would know."""

import math
from dataclasses import replace

import numpy as np

from cofpv_calib.eye_map import GAIN, MOUNT, OFFSET, EyeMap
from cofpv_calib.lag import Lag
from cofpv_calib.lens import Lens, project
from cofpv_calib.rotations import (
    Quaternion,
    Vector,
    compose,
    from_rotation_vector,
    inverse,
    length,
    minus,
    plus,
    rotate,
    unit,
)
from cofpv_hub.engine.gaze.calibration import LearnedCalibration
from cofpv_hub.engine.gaze.gazer import Gazer
from cofpv_hub.engine.room.fusion import facing
from cofpv_hub.engine.room.scenes import Scenes
from cofpv_hub.engine.room.view import Sighting
from cofpv_hub.engine.roster import Roster
from cofpv_protocol.messages.measurements import Eyes, Head, Scene
from cofpv_protocol.messages.results import AWAY, UNKNOWN, FaceInView, Faces, Gaze, Pose, Poses
from cofpv_protocol.messages.setup import FixedCamera, Method

# The pixel columns need a picture, so each head has an imagined one: 10 pixels a degree, with straight ahead at 900.
HEAD_LENS = Lens("equidistant", 1801, 1801, (1800 / math.pi, 1800 / math.pi), (900.0, 900.0))
STAYS_S = 5.0  # someone whose face is lost is taken to be where they were for this long: they have mostly just turned
NEAREST_M = 0.01
LEVER_M = 0.1  # that of a helmet, for which the eye map's prior is set

# What is not known of a person seen from afar, as standard deviations. Siegfried and Odobez met biases of 21°.
GAIN_SPREAD, OFFSET_SPREAD = 0.15, 0.2
UNSEEN_RAD = math.radians(2.5)  # from the eyeballs' place, which is off by half a millimetre as the head turns
MOUNT_SPREAD_RAD = math.radians(5)  # of the landmarks' idea of straight ahead


class Watch(Scenes):
    """Stands in for the scene cameras. Every view's steadied frame is the room's."""

    def __init__(self, roster: Roster) -> None:
        super().__init__(roster, None)
        cameras = [wearer.watched_by or FixedCamera() for wearer in roster.setup.wearers]
        self._cameras = [(camera.position_m, _orientation(camera)) for camera in cameras]
        self._places_m, self._seen_s = np.zeros((len(roster), 3)), np.full(len(roster), -np.inf)
        for number, target in roster.targets.items():
            if target.position_m is not None:
                self._places_m[number], self._seen_s[number] = target.position_m, np.inf
        for view in self.views:
            view.lens = HEAD_LENS

    def see_head(self, wearer: int, time_s: float, head: Head) -> Faces:
        view, (camera_m, camera) = self.views[wearer], self._cameras[wearer]
        view.orientation = compose(camera, head.orientation)
        view.head.add(time_s, view.orientation)
        self._places_m[wearer], self._seen_s[wearer] = plus(camera_m, rotate(camera, head.position_m)), time_s
        places = self._places_m - self._places_m[wearer]
        places[(self._seen_s < time_s - STAYS_S) | (np.linalg.norm(places, axis=1) < NEAREST_M)] = np.nan
        others = {member: place for member, place in enumerate(places.tolist()) if not math.isnan(place[0])}
        view.keep(Sighting(time_s, {~member: member for member in others}, places))
        faces = (self._face(member, rotate(inverse(view.orientation), tuple(at))) for member, at in others.items())
        return Faces(self.roster.ids[wearer], tuple(face for face in faces if HEAD_LENS.sees(face.x_px, face.y_px)))

    def see(self, wearer: int, time_s: float, scene: Scene) -> None:
        """Nobody here has a scene camera."""

    def restart(self, wearer: int) -> None:
        """The room's frame is stated, and so outlasts any tracker."""

    def poses(self, time_s: float) -> Poses:
        turns = [view.orientation for view in self.views] + [None] * len(self.roster.targets)
        members = zip(self.roster.ids, self._places_m.tolist(), turns, self._seen_s > time_s - STAYS_S, strict=True)
        return Poses(tuple(Pose(name, (x, y, z), turn) for name, (x, y, z), turn, fresh in members if fresh))

    def _face(self, member: int, point: Vector) -> FaceInView:
        width_px = HEAD_LENS.focal_px[0] * float(self.roster.widths_m[member]) / length(point)
        return FaceInView(self.roster.ids[member], *project(HEAD_LENS.packed, *point), width_px, None)


def from_afar(eye_map: EyeMap) -> EyeMap:
    """The map with a fixed camera's further error. A fit cannot see that: it takes the looks that miss for others."""
    return replace(eye_map, scatter_rad=np.hypot(eye_map.scatter_rad, UNSEEN_RAD))


def with_parallax(eyes: Eyes) -> Eyes:
    """How deep the eyeballs lie is a guess, whose error grows with the camera's bearing from the head.

    A helmet's slip has just that effect, so the bearing is given as a slip, and the eye map learns the depth.
    """
    if eyes.head is None:
        return eyes
    x, y, _ = rotate(inverse(eyes.head.orientation), unit(eyes.head.position_m))
    return replace(eyes, slip_m=(LEVER_M * x, LEVER_M * y))


class WatchedGazer(Gazer):
    def gaze(self, time_s: float, eyes: Eyes, eye_map: EyeMap | None) -> Gaze:
        """A lost face is no blink; and a look at nobody may be one at whoever cannot be placed."""
        if eyes.state == "lost":
            return self.unknown()
        gaze, view = super().gaze(time_s, eyes, from_afar(eye_map) if eye_map else None), self._view
        if gaze.gazee == AWAY and np.isnan(view.sightings[-1].places[: view.roster.wearers, 0]).sum() > 1:
            return replace(gaze, gazee=UNKNOWN)
        return gaze


class _SameFrame(Lag):
    def learn(self, *_: object) -> None:
        """The head and the eyes come from one picture."""


def watched_calibration(wearer: int, method: Method, remember: bool) -> LearnedCalibration:
    prior = EyeMap.prior(method.eye_map == "spherical")
    if prior.spherical:
        prior = prior.loosened(GAIN, GAIN_SPREAD)
        prior.covariance[[MOUNT, MOUNT + 1], [MOUNT, MOUNT + 1]] = MOUNT_SPREAD_RAD**2
    return LearnedCalibration(wearer, method, remember, prior.loosened(OFFSET, OFFSET_SPREAD), _SameFrame())


def _orientation(camera: FixedCamera) -> Quaternion:
    roll = from_rotation_vector((0.0, 0.0, math.radians(camera.roll_deg)))
    return compose(facing(minus(camera.aim_m, camera.position_m)), roll)

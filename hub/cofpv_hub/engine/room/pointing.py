"""Commands that point into a wearer's scene: naming a face, and fixing a target in the room."""

import math

import numpy as np

from cofpv_calib.attention import USUAL_DISTANCE_M
from cofpv_calib.head_motion import orientation_at
from cofpv_calib.lens import unproject
from cofpv_calib.looks import NOBODY
from cofpv_calib.rotations import Vector, angle_between, inverse, minus, rotate, times, unit, vector
from cofpv_hub.engine.room.scenes import Scenes
from cofpv_hub.engine.room.view import View
from cofpv_hub.engine.roster import Refused
from cofpv_hub.engine.snapshot.records import SavedClick
from cofpv_protocol.messages import Point
from cofpv_protocol.messages.commands import NameFace, PlaceTarget

NEAR_RAD = math.radians(6)  # from a click to the face that it means
RECENT_S = 1.0
CROSSING_RAD = math.radians(10)  # two rays that differ by less do not fix a distance
FARTHEST_M = 50  # of a target
SAME_SPOT_M = 0.4  # two rays that pass further apart were meant for different places


class Pointing:
    def __init__(self, scenes: Scenes) -> None:
        self._scenes = scenes
        self._rays: dict[int, tuple[Vector, Vector]] = {}  # each target's last click: its origin and point in the room

    def saved(self) -> tuple[SavedClick, ...]:
        """Not where on each line its wearer was."""
        return tuple(
            SavedClick(target, np.array(point), np.array(unit(minus(point, origin))))
            for target, (origin, point) in self._rays.items()
        )

    def restore(self, clicks: tuple[SavedClick, ...]) -> None:
        self._rays = {
            each.target: (vector(each.point - FARTHEST_M * each.along), vector(each.point)) for each in clicks
        }

    def name_face(self, time_s: float, command: NameFace) -> None:
        roster = self._scenes.roster
        view = self._scenes.views[roster.wearer(command.wearer)]
        person = NOBODY if command.person is None else roster.wearer(command.person)
        if person == view.wearer:
            raise Refused(f'"{command.wearer}" cannot be in their own scene.')
        number = command.track if command.at_px is None else _track_at(view, time_s, command.at_px)
        if number is None or number not in view.identity.tracks:
            raise Refused(f'"{command.wearer}" has no such face in view at {time_s:.1f} s.')
        track = view.identity.tracks[number]
        self._scenes.names.correct(view.wearer, view.key(number), person)
        view.identity.pin(track, person)
        self._scenes.names.note(view.wearer, view.key(number), time_s, track)

    def place_target(self, time_s: float, command: PlaceTarget) -> None:
        roster, room = self._scenes.roster, self._scenes.room
        target, view = roster.target(command.target), self._scenes.views[roster.wearer(command.wearer)]
        if roster.targets[target].tag is not None:
            raise Refused(f'"{command.target}" is found by its tag, and needs no click.')
        if not room.fresh(view.wearer, time_s):
            raise Refused(f'"{command.wearer}" has no place in the room yet: wait until they have seen someone.')
        if command.distance_m is not None and not 0.1 <= command.distance_m <= FARTHEST_M:
            raise Refused(f"a target is between 0.1 and {FARTHEST_M} m away.")
        ray = rotate(inverse(view.orientation), _steadied_ray(view, time_s, (command.x_px, command.y_px)))
        origin = room.to_room(view.wearer, (0.0, 0.0, 0.0))
        point = room.to_room(view.wearer, times(ray, command.distance_m or USUAL_DISTANCE_M))
        crossing = (
            None if command.distance_m or target not in self._rays else _cross(self._rays[target], (origin, point))
        )
        self._rays[target] = origin, point
        room.fix_target(target, crossing or point)


def _steadied_ray(view: View, time_s: float, pixel: Point) -> Vector:
    if view.lens is None or view.silent(time_s) or time_s < view.head.history[0, 0]:
        raise Refused(f'"{view.roster.ids[view.wearer]}" has no scene picture at {time_s:.1f} s.')
    return rotate(orientation_at(view.head.history, time_s), unproject(view.lens.packed, *pixel))


def _track_at(view: View, time_s: float, pixel: Point) -> int | None:
    ray = _steadied_ray(view, time_s, pixel)
    recent = {number: track for number, track in view.identity.tracks.items() if track.seen_s > time_s - RECENT_S}
    angle_rad, number = min(((angle_between(ray, track.place), n) for n, track in recent.items()), default=(math.pi, 0))
    return number if angle_rad < NEAR_RAD else None


def _cross(first: tuple[Vector, Vector], second: tuple[Vector, Vector]) -> Vector | None:
    """Where two rays, each an origin and a point, pass each other; None if they do not."""
    (a, a_to), (b, b_to) = np.array(first), np.array(second)
    along = np.array([a_to - a, b - b_to])
    if np.linalg.norm(np.cross(*along)) < math.sin(CROSSING_RAD) * np.linalg.norm(along, axis=1).prod():
        return None
    shares = np.linalg.lstsq(along.T, b - a)[0]
    on_first, on_second = a + shares[0] * along[0], b - shares[1] * along[1]
    x, y, z = ((on_first + on_second) / 2).tolist()
    return (x, y, z) if shares.min() > 0 and math.dist(on_first, on_second) < SAME_SPOT_M else None
